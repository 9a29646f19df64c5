"""What the wording of an English turn says about its worth as a memory, whatever the question."""

import re

from crag_assets.memory.search.passages import size_of

TRAITS = ("length", "novelty", "asks", "tells_time", "tells_past", "self_share", "names", "has_extra")
_BYTES = (60, 600)
"""A turn's length counts within this range, so that neither "Yes." nor a long turn is ranked by length alone."""
_TIME = re.compile(
    r"\b(?:yesterday|today|tomorrow|tonight|ago|recently|since|(?:year|month|week)s?|(?:19|20)\d\d"
    r"|(?:last|next|this) (?:night|weekend|summer|winter|spring|fall|autumn|\w+day|mon|tues?|fri))\b"
)
_PAST = re.compile(
    r"\b(?:i|we) (?:just |even |also |finally )?(?:\w+ed|went|got|took|had|made|met|saw|was|did|lost|won)\b"
)
_PERSON = re.compile(r"\b(?:(i|my|me|we|our)|your?)\b")
_NAME = re.compile(r' (?<=[a-z] )"?[A-Z][a-z]')


def count_traits(text: str, new_stems: int, has_extra: bool) -> tuple[float, ...]:
    """Counts, in the order of `TRAITS`, that tell a turn with news in it from small talk."""
    lower = text.lower()
    persons = _PERSON.findall(lower)
    return (
        min(max(size_of(text), _BYTES[0]), _BYTES[1]) / _BYTES[0] - 1,
        new_stems,
        "?" in text,
        _TIME.search(lower) is not None,
        len(_PAST.findall(lower)),
        (len(persons) - persons.count("") + 0.5) / (len(persons) + 1),
        len(_NAME.findall(text)),
        has_extra,
    )
