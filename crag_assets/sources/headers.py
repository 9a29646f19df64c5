"""What the words of a header suggest about its column, where no reader knows the header as a whole."""

import re
from functools import lru_cache

from crag_assets.sources.spelling import word_set

_RECBOLE_TYPE = re.compile(r":(token|float)(_seq)?\s*$")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")

ID = word_set("id uid uuid guid key code ref sku isbn asin ean upc tconst const")
USER = word_set(
    "user username customer client member reader reviewer rater viewer visitor person account profile player "
    "buyer shopper session email login who name"
)
RATING = word_set(
    "rating rate rated star score like liked dislike disliked love loved thumb vote voted grade feedback label "
    "relevance preference favorite favourite recommend recommended sentiment opinion verdict reaction points"
)
OF_THE_CROWD = word_set(
    "average avg mean median imdb tmdb critic community global count num number total votes likes helpful "
    "content age mpaa maturity"
)
"""These turn a rating's word into a fact about the item: `IMDb Rating`, `ratings_count`."""
TIME = word_set("time timestamp date datetime ts at when created modified updated")
ORDER = word_set("order seq sequence index idx step position pos turn rank ranking number num no nr ordinal")
FACT = word_set(
    "title year month week weekday day hour minute mins second sec ms duration runtime length page genre "
    "category class type kind format binding url uri link tag shelf bookshelves author director cast "
    "publisher description review comment notes text spoiler rewatch copies season episode price cost amount "
    "revenue total discount tax fee shipping currency quantity qty unit item count num number size age "
    "gender country region city zip store shop channel device platform source status event action version "
    "click view play visit purchase listen token latency verified gift promo coupon sale returned unnamed "
    "popularity votes birth signup release"
)
"""Columns that logs and exports carry along, and that are neither a person, a rating nor an order."""
VAGUE = word_set(
    "amount total number num item rank ranking status class type kind event action tag notes comment"
)
"""Logs carry these along, but people head ratings with them too, so the values decide."""


@lru_cache(maxsize=4096)
def header_key(header: str) -> str:
    """Case, punctuation and RecBole's `:type` make no other name."""
    return re.sub(r"[\W_]+", "", _RECBOLE_TYPE.sub("", header).casefold())


def has_word(header: str, *vocabularies: frozenset[str]) -> bool:
    """Whether a word of the header, or its singular, is in one of the vocabularies."""
    header = _RECBOLE_TYPE.sub("", header)
    words = {word.casefold() for word in (*_WORD.findall(header), *re.split(r"[\W_]+", header))}
    words |= {word.removesuffix("s") for word in words}
    return any(words & vocabulary for vocabulary in vocabularies)


def is_id(header: str) -> bool:
    """Of something other than a person."""
    return (has_word(header, ID) or header_key(header).endswith("id")) and not has_word(header, USER)
