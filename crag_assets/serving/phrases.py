"""How people name items to a recommender: by title, carelessly, or by their place in its last list."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from crag_assets.linking.finder import Found
from crag_assets.linking.namesakes import Clues
from crag_assets.serving.artefacts import Artefacts
from crag_assets.sources.spelling import words_of

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_PLACE = rf"\b(?:{'|'.join(_ORDINALS)}|last|\d{{1,3}}(?:st|nd|rd|th))\b"
_JOINT = r"(?:,|,? (?:and|or|nor))"
_REFERENCE = re.compile(
    rf"\b(?:the )?(?P<first>first) (?P<count>two|three)\b(?= ones|\W*$|[.,;!?]| (?:are|were|but|and)\b)"
    rf"|\b(?:the )?(?P<places>{_PLACE}(?:{_JOINT} (?:the )?{_PLACE}){{0,9}})"
    r"(?: (?:ones?|suggestions?|options?|picks?)\b|(?<!at first)(?<!at last)(?=\s*$|[.,;!?]| (?:is|was|but)\b))"
    rf"|(?:#|\bnumbers? |\bno\. ?)(?P<numbers>\d{{1,3}}(?:{_JOINT} #?\d{{1,3}}){{0,9}})\b",
    re.IGNORECASE,
)
_OBJECT = re.compile(
    r"\b(?:like|liked|love|loved|hate|hated|enjoyed|similar to|seen|watched|read|but|not|except|than) "
    r"(?!(?:it|her|them|us|me|you|that|this)\b)(?=(\w[\w' -]{0,60}?) *(?:$|[.,;!?\n]| (?:and|but|or|please)\b))",
    re.IGNORECASE,
)
_NEXT_IN_LIST = re.compile(rf"{_JOINT} ([A-Z][\w'-]+(?: [A-Z][\w'-]+){{0,3}})")
_MOST_PHRASES = 20


def read_request(
    text: str, places: list[list[str]], artefacts: Artefacts, clues: Clues
) -> tuple[str, list[Found]]:
    """The text with references to `places` spelt out, and the items in it, in order."""
    text, found = _spelt_out(text, places, artefacts)

    def is_free(start: int, end: int) -> bool:
        return all(one.end <= start or end <= one.start for one in found)

    found += [one for one in artefacts.linker.find([text], clues=[clues])[0] if is_free(one.start, one.end)]
    # In "not saw" and "like toy stroy" the finder sees no title. Asked of a recommender, a well-known one is meant,
    # and so is any that has several words, one of them unusual.
    objects = [each for each in islice(_OBJECT.finditer(text), _MOST_PHRASES) if is_free(*each.span(1))]
    ids = artefacts.linker.link([each[1] for each in objects], [clues] * len(objects)) if objects else []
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
    return text, sorted(found, key=lambda one: one.start)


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


def for_retriever(text: str, found: Sequence[Found], artefacts: Artefacts) -> str:
    """With titles in full, so that "Star Wars" is no wish for war."""
    for one in reversed(found):
        text = text[: one.start] + artefacts.items[one.item_id].title + text[one.end :]
    return text


def _spelt_out(text: str, places: list[list[str]], artefacts: Artefacts) -> tuple[str, list[Found]]:
    """The text with titles in place of "the second one" and "#3", and where those stand."""
    written, found, done = "", [], 0
    for reference in islice(_REFERENCE.finditer(text), _MOST_PHRASES if places else 0):
        numbers = [number for number in _numbers(reference, len(places)) if 0 < number <= len(places)]
        for at, item_id in enumerate(ids[0] for number in numbers if (ids := places[number - 1])):
            written += " and " if at else text[done : reference.start()]
            title, done = artefacts.items[item_id].title, reference.end()
            found.append(Found(title, item_id, len(written), len(written) + len(title), 1.0, "text"))
            written += title
    return written + text[done:], found


def _numbers(reference: re.Match[str], length: int) -> Iterator[int]:
    if reference["first"]:
        yield from range(1, 3 if reference["count"].lower() == "two" else 4)
        return
    numbers = {word: number for number, word in enumerate(_ORDINALS, 1)} | {"last": length}
    for word in re.findall(r"\d+|[a-z]+", (reference["places"] or reference["numbers"]).lower()):
        if word.isdecimal() or word in numbers:
            yield numbers.get(word) or int(word)
