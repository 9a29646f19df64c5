"""Titles as data sets and people write them. Every reader, and the linker, takes them apart here."""

import re
from typing import Any, Literal, NamedTuple

from crag_assets.sources.spelling import key_of

YEAR = r"(?:1[5-9]|20)\d\d"
TO_TAKE_APART = r"[,)\]]"
"""A name with none of these marks, and single spaces, is a plain title. Readers of long tables skip it."""

_YEARS = {
    "alone": re.compile(rf"[(\[]({YEAR})(?:[-–] ?\d{{0,4}})?[)\]]$"),
    "among words": re.compile(rf"[(\[](?:[^()\[\]]{{0,30}}[ ,])?({YEAR})(?:\W[^()\[\]]{{0,30}})?[)\]]\W*$"),
    "bare": re.compile(rf"(?:[ ,–—-]| from )({YEAR})\W*$"),
}
_LAST_ARTICLE = re.compile(
    r"(.+), (the|an?|l[ae]s?|los?|l['’]|il|gli|el|un[ae]?|de[rnt]|die|das|eine?|het|os?)((?::| \().*)?",
    re.IGNORECASE,
)
_OTHER_TITLE = re.compile(r"(.+?) \((a\.?k\.?a\.? )?((?:[^()]|\([^()]*\))+)\)")
_PARENTHESES = re.compile(r"\([^()]*\)")


class Title(NamedTuple):
    title: str
    year: int | None
    aliases: list[str]


def read_title(name: str, whole: bool = False) -> Title:
    """`Postman, The (Postino, Il) (1994)` is The Postman of 1994, also called Il Postino.

    Parentheses hold another title when the year follows them, or when they open with "a.k.a." or end in an
    article. Otherwise they are part of the title, as in `I Am Curious (Yellow)`. With `whole`, for a
    source that gives each item one title, they always are.
    """
    title, year = split_year(name)
    aliases: list[str] = []
    while not whole and (other := _OTHER_TITLE.fullmatch(title)):
        alias = reading_order(other[3])
        if not (year or other[2] or alias != other[3]):
            break
        title = other[1]
        aliases.insert(0, alias)
    return Title(reading_order(title), year, aliases)


def item_row(
    item_id: str, name: str, popularity: float, whole: bool = True, **details: Any
) -> dict[str, Any]:
    """A row of `items`, from a data set's name for the item."""
    title = read_title(name, whole)._asdict()
    return {"item_id": item_id, **title, "popularity": popularity, "genres": [], "people": [], **details}


def split_year(name: str, form: Literal["alone", "among words", "bare"] = "alone") -> tuple[str, int | None]:
    """`Heat  (1995)` gives `Heat` and 1995. People also write `Heat (Mann, 1995)`, or a bare `Heat 1995`."""
    name = " ".join(name.split())
    found = _YEARS[form].search(name) if form == "bare" or ")" in name or "]" in name else None
    if found and (title := name[: found.start()].rstrip(" " if form == "alone" else " ,-–—")):
        return title, int(found[1])
    return name, None


def reading_order(title: str) -> str:
    """`Matrix, The` becomes `The Matrix`, and `Avventura, L'` becomes `L'Avventura`."""
    moved = _LAST_ARTICLE.fullmatch(title) if "," in title else None
    if not moved:
        return title
    rest, article, ending = moved.groups("")
    is_verb = article.lower() == "die" and "," in rest  # Die, Mommie, Die
    is_initials = article[1:].isupper() and not rest.isupper()  # Shreveport, LA
    if is_verb or is_initials:
        return title
    return f"{article}{' ' * article.isalpha()}{rest}{ending}"


def yearless_key(title: str) -> str:
    return key_of(split_year(title, "among words")[0])


def with_year(title: str, year: int | None) -> str:
    return f"{title} ({year})" if year else title


def without_parentheses(title: str) -> str:
    """As He et al. compare titles: also without what the parentheses hold, and with single spaces."""
    return " ".join(_PARENTHESES.sub("", title).split())
