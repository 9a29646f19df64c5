"""Titles as plain words: the one spelling in which catalogue, query and text are compared."""

import re
import unicodedata
from functools import lru_cache

WORD = re.compile(r"(\w[\w\u0300-\u036f]*(?:['’‘`´]\w+)*|&)")

_LETTERS = str.maketrans(
    {"&": "and", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ı": "i"}
)
_ASCII_SPELLINGS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "ø": "oe"})
_DIGIT_AS_LETTER = re.compile(r"(?<=[a-z])[347](?=[a-z]{2})")


@lru_cache(maxsize=1 << 17)
def fold(word: str) -> str:
    """Lower case, without accents or apostrophes, and "Se7en" as "seven"."""
    if word.isascii() and word.isalpha():
        return word.lower()
    plain = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", word).casefold().translate(_LETTERS)))
    return _DIGIT_AS_LETTER.sub(lambda digit: {"3": "e", "4": "a", "7": "v"}[digit[0]], plain)


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def respelt(title: str) -> str:
    """As it is typed where the keyboard lacks its letters: "Drachenzaehmen"."""
    return unicodedata.normalize("NFC", title).lower().translate(_ASCII_SPELLINGS)


def words_of(text: str) -> list[str]:
    return list(filter(None, map(fold, WORD.findall(text))))


def padded_words(text: str) -> str:
    """Without case or punctuation, and with a space at each end, so that `in` finds whole words only."""
    words = " ".join(re.findall(r"\w+", text.casefold()))
    return f" {words} "


def key_of(text: str) -> str:
    """Spaces go too, so that "Spiderman" is "Spider-Man" and "Caddy Shack" is "Caddyshack"."""
    return "".join(map(fold, WORD.findall(text)))
