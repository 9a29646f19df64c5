"""The words that linking compares: the readers' spelling of titles, and the words that count for little."""

from crag_assets.sources.spelling import WORD, fold, key_of, words_of
from crag_assets.sources.titles import split_year

__all__ = ["ARTICLES", "SMALL_WORDS", "WORD", "fold", "key_of", "word_set", "words_of", "yearless_key"]


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


ARTICLES = word_set("the a an")
SMALL_WORDS = ARTICLES | word_set("of and or in on at to for from with by vs de la le as is n")


def yearless_key(title: str) -> str:
    return key_of(split_year(title, "among words")[0])
