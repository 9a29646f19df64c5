"""References to items by their place in the last list, such as "the second one" and "#3"."""

import re
from collections.abc import Iterator
from itertools import islice

from crag_assets.linking.finder import Found
from crag_assets.serving.artefacts import Artefacts
from crag_assets.serving.reading.numbers import ORDINALS

_PLACE = rf"\b(?:{'|'.join(ORDINALS)}|last|(?:top|bottom)(?= one\b)|\d{{1,3}}(?:st|nd|rd|th))\b"
JOINT = r"(?:,|,? (?:and|or|nor))"
_REFERENCE = re.compile(
    rf"\b(?:the )?(?P<first>first) (?P<count>two|three)\b(?= ones|\W*$|[.,;!?]| (?:are|were|but|and)\b)"
    rf"|\b(?:the )?(?P<places>{_PLACE}(?:{JOINT} (?:the )?{_PLACE}){{0,9}})"
    r"(?: (?:ones?|suggestions?|options?|picks?|movie|film|book|title)\b"
    r"|(?<!at first)(?<!at last)(?=\s*$|[.,;!?]| (?:is|was|but|about|looks|sounds)\b))"
    rf"|(?:#|\bnumbers? |\bno\. ?)(?P<numbers>\d{{1,3}}(?:{JOINT} #?\d{{1,3}}){{0,9}})\b",
    re.IGNORECASE,
)
_MOST_REFERENCES = 20


Places = tuple[tuple[str, ...], ...]
"""The ids at each place of a list: several where items share title and year, none for an unknown title."""


def names_a_place(text: str) -> bool:
    return bool(_REFERENCE.search(text))


def spelt_out(text: str, places: Places, artefacts: Artefacts) -> tuple[str, list[Found], list[str]]:
    """The text with titles in place of its references, where those titles stand, and notes on failed references."""
    written, found, done, notices = "", [], 0, []
    for reference in islice(_REFERENCE.finditer(text), _MOST_REFERENCES):
        asked = [*_numbers(reference, len(places))]
        numbers = [number for number in asked if 0 < number <= len(places)]
        if places and (lacking := [number for number in asked if number not in numbers]):
            notices.append(f"The last list has no number {lacking[0]}: it ends at {len(places)}.")
        elif not places and re.search(r"#|\bones?$", reference[0]):
            notices.append(f"There is no list yet for “{reference[0]}” to refer to.")
        for at, item_id in enumerate(ids[0] for number in numbers if (ids := places[number - 1])):
            written += " and " if at else text[done : reference.start()]
            title, done = artefacts.items[item_id].title, reference.end()
            found.append(Found(title, item_id, len(written), len(written) + len(title), 1.0, "text"))
            written += title
    return written + text[done:], found, [*dict.fromkeys(notices)]


def _numbers(reference: re.Match[str], length: int) -> Iterator[int]:
    if reference["first"]:
        yield from range(1, 3 if reference["count"].lower() == "two" else 4)
        return
    numbers = {word: number for number, word in enumerate(ORDINALS, 1)} | {
        "top": 1,
        "last": length,
        "bottom": length,
    }
    for word in re.findall(r"\d+|[a-z]+", (reference["places"] or reference["numbers"]).lower()):
        if word.isdecimal() or word in numbers:
            yield numbers[word] if word in numbers else int(word)
