"""What the wording of an English question or turn gives away, whatever it is about."""

import re

from crag_assets.memory.search.passages import size_of

ASKS_WHEN = re.compile(r"^\W*when\b|\bhow long\b|\b(?:what|which) (?:year|month|week|day|date)\b", re.I)
ASKS_SEVERAL = re.compile(
    r"\b(?:has|have|both|how many|are|were)\b|^(?:what|which) (?:\w+ ){0,3}?\w+[^s]s (?:do|does|did|of)\b",
    re.I,
)
ASKS_PAST = re.compile(r"\b(?:did|was|were|had|said|told|happened|(?:have|has) (?:i|we|you))\b", re.I)
ASKS_EARLIER = re.compile(
    r"\b(?:used to|before|earlier|first|ever|(?<!how )old|(?:previous|former|original|initial)(?:ly)?)\b"
    r"|^(?!.*\bdid (?:i|we|you) (?:say|tell|mention)\b).*\b(?:did|was|were|had)\b",
    re.I | re.S,
)
"""A question about how things were, to which the newest fact need not be the answer."""
ASKS_ASSISTANT = re.compile(
    r"\b(?:(?:did|have|had) (?:you|the (?:assistant|bot|agent|ai))"
    r"|(?:you|the (?:assistant|bot|agent|ai)) (?:\w+ly )?(?:\w\w+[^e]ed|said|told|gave|wrote|made|sent|found|came up)"
    r"|your (?:\w+ )?(?:advice|suggestion|recommendation|answer|reply|explanation|tip|idea)s?)\b",
    re.I,
)
SAYING = frozenset({"say", "said", "tell", "told", "talk", "mention", "discuss", "ask", "happen", "chat"})
"""The stems of a question that asks for anything that was said."""
TELLS_CHANGE = re.compile(
    r"\b(?:now(?:adays)?|these days|no longer|any ?more|instead|currently|(?:down|up) to"
    r"|(?:gave|given|broke|took) (?:up|over)"
    r"|mov(?:ed|ing)|relocated|switch(?:ed|ing)|changed|migrated|transferred|replaced|swapped|traded|upgraded|updated?"
    r"|rescheduled|postponed|pushed|extended|raised|lowered|increased|reduced|renamed|promoted|retired|graduated"
    r"|quit|left|stopped|dropped|cancell?ed|sold|closed|finished|started|began|joined|became|become|turned|adopted"
    r"|married|engaged|divorced|bought|correction)\b|(?:^|\b(?:my|our|a) )new\b|^actually\b",
    re.I,
)
SUBJECT = re.compile(r"\W*(?:my|our) (?:(?:new|current|old) )?(\w+)", re.I)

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
_SENTENCE_END = re.compile(r"[.!] ")
_NAME = re.compile(r' (?<=[a-z] )"?[A-Z][a-z]')


def traits(text: str, new_stems: int, has_extra: bool) -> tuple[float, ...]:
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


def is_question(text: str) -> bool:
    return text.rstrip().endswith("?") and not _SENTENCE_END.search(text)
