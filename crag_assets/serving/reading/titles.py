"""Finds the items that a message names, including by the careless titles that people give a recommender."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import islice

from crag_assets.linking.attitude import span_attitudes
from crag_assets.linking.finder import Found
from crag_assets.linking.linker import Linker
from crag_assets.linking.namesakes import Clues
from crag_assets.serving.artefacts import Artefacts
from crag_assets.serving.batching import Call, batched
from crag_assets.serving.reading.places import JOINT, Places, spelt_out
from crag_assets.sources.spelling import words_of

_OBJECT = re.compile(
    r"\b(?:like|liked|love|loved|hate|hated|enjoyed|similar to|seen|watched|read|but|not|except|than"
    r"|fan of|version of|the original) "
    r"(?!(?:it|her|them|us|me|you|that|this)\b)(?=(\w[\w' -]{0,60}?) *(?:$|[.,;!?\n]| (?:and|but|or|please)\b))",
    re.IGNORECASE,
)
_NEXT_IN_LIST = re.compile(rf"{JOINT} ([A-Z][\w'-]+(?: [A-Z][\w'-]+){{0,3}})")
_WORD = re.compile(r"\b[^\W\d_]{3,12}\b")
_MOST_PHRASES = 20
_RARE = 9.5
"""A word of this rarity or more seldom opens a request, unless it is a title."""


def find_titles(texts: Sequence[str], artefacts: Artefacts, clues: Clues) -> list[list[Found]]:
    return (
        batched(Call.FIND, partial(_find, artefacts.linker), [(text, clues) for text in texts])
        if texts
        else []
    )


def _find(linker: Linker, asked: Sequence[tuple[str, Clues]]) -> list[list[Found]]:
    return linker.find([text for text, _ in asked], clues=[clues for _, clues in asked])


def _link(linker: Linker, asked: Sequence[tuple[str, Clues]]) -> list[str | None]:
    return linker.link([title for title, _ in asked], [clues for _, clues in asked])


def find_items(
    text: str, places: Places, artefacts: Artefacts, clues: Clues
) -> tuple[str, list[Found], list[str]]:
    """The text with references to `places` spelt out, its items in order, and notes on references that failed."""
    text, found, notices = spelt_out(text, places, artefacts)

    def is_free(start: int, end: int) -> bool:
        return all(one.end <= start or end <= one.start for one in found)

    found += [one for one in find_titles([text], artefacts, clues)[0] if is_free(one.start, one.end)]
    # In "not saw" and "like toy stroy" the finder sees no title. Asked of a recommender, a well-known one is meant,
    # and so is any that has several words, one of them unusual.
    objects = [each for each in islice(_OBJECT.finditer(text), _MOST_PHRASES) if is_free(*each.span(1))]
    ids = (
        batched(Call.LINK, partial(_link, artefacts.linker), [(each[1], clues) for each in objects])
        if objects
        else []
    )
    for each, item_id in zip(objects, ids, strict=True):
        words = words_of(each[1])
        is_distinctive = len(words) > 1 and not _are_ordinary(words, artefacts)
        if item_id and (item_id in artefacts.widely_liked or is_distinctive) and is_free(*each.span(1)):
            found.append(Found(each[1], item_id, *each.span(1), 1.0, "text"))
    # In "loved Spirited Away and Totoro", part of a title stands for it.
    listed = (_NEXT_IN_LIST.match(text, one.end) for one in found[:_MOST_PHRASES])
    for each in [*objects, *filter(None, listed)]:
        if each[1][0].isupper() and is_free(*each.span(1)) and (item_id := _only_holder(each[1], artefacts)):
            found.append(Found(each[1], item_id, *each.span(1), 1.0, "text"))
    found = found or _lone_names(text, artefacts) or _judged_opening(text, artefacts, clues)
    return text, sorted(found, key=lambda one: one.start), notices


def _lone_names(text: str, artefacts: Artefacts) -> list[Found]:
    """Well-known items that a very short message names by a word that is not English, such as "lotr"."""
    words, found = [*islice(_WORD.finditer(text), 4)], []
    odd = [each for each in words if len(words) < 4 and not _are_ordinary(words_of(each[0]), artefacts)]
    options = artefacts.linker.namesakes(each[0] for each in odd) if odd else {}
    for each in odd:
        ids = (artefacts.linker.index.item_ids[one.item] for one in options[each[0]])
        if known := sorted(artefacts.widely_liked.intersection(ids)):
            found.append(
                Found(each[0], max(known, key=artefacts.likes.__getitem__), *each.span(), 1.0, "text")
            )
    return found


def _judged_opening(text: str, artefacts: Artefacts, clues: Clues) -> list[Found]:
    """A first word has a capital anyway, so it counts as a title only with a verdict: "Gravity bored me"."""
    word = _WORD.match(text)
    if not word or not word[0].istitle() or artefacts.linker.index.rarities.get(word[0].lower(), 0) < _RARE:
        return []
    (item_id,) = artefacts.linker.link([word[0]], [clues])
    if not item_id or item_id not in artefacts.widely_liked or artefacts.items[item_id].title != word[0]:
        return []
    is_judged = abs(span_attitudes(text, [word.span()])[0]) == 2
    return [Found(word[0], item_id, *word.span(), 1.0, "text")] if is_judged else []


def _are_ordinary(words: list[str], artefacts: Artefacts) -> bool:
    return all(word in artefacts.linker.index.rarities for word in words)


def _only_holder(name: str, artefacts: Artefacts) -> str | None:
    """The one widely liked item whose title holds the name, unless that is only ordinary words."""
    if _are_ordinary(words_of(name), artefacts):
        return None
    holders = [
        item_id for item_id in artefacts.widely_liked if f" {name} " in f" {artefacts.titles[item_id]} "
    ]
    return holders[0] if len(holders) == 1 else None
