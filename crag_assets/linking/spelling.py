"""Titles as plain words: the one spelling in which catalogue, query and text are compared."""

import re
import unicodedata
from functools import lru_cache

from crag_assets.datasets.titles import split_year


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


ARTICLES = word_set("the a an")
SMALL_WORDS = ARTICLES | word_set("of and or in on at to for from with by vs de la le as is n")
WORD = re.compile(r"(\w[\w\u0300-\u036f]*(?:['’‘`´]\w+)*|&)")

_LETTERS = str.maketrans(
    {"&": "and", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ı": "i"}
)
_DIGIT_AS_LETTER = re.compile(r"(?<=[a-z])[347](?=[a-z]{2})")


@lru_cache(maxsize=1 << 17)
def fold(word: str) -> str:
    """Lower case, without accents or apostrophes, and "Se7en" as "seven"."""
    if word.isascii() and word.isalpha():
        return word.lower()
    plain = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", word).casefold().translate(_LETTERS)))
    return _DIGIT_AS_LETTER.sub(lambda digit: {"3": "e", "4": "a", "7": "v"}[digit[0]], plain)


def words_of(text: str) -> list[str]:
    return list(filter(None, map(fold, WORD.findall(text))))


def key_of(text: str) -> str:
    """Spaces go too, so that "Spiderman" is "Spider-Man" and "Caddy Shack" is "Caddyshack"."""
    return "".join(map(fold, WORD.findall(text)))


def yearless_key(title: str) -> str:
    return key_of(split_year(title, "among words")[0])
