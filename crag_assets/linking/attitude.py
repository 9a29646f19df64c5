"""A reading of attitudes by rule: for chat and labels with no LLM, and to tell thrifty mode when to ask."""

import re
from collections.abc import Sequence

from crag_assets.linking.finder import Found

_NOT = r"(?:not|never|\w+n['’]t|dont|didnt|doesnt|cant|wasnt|isnt|wouldnt|couldnt)"
_FILLER = r"(?:(?:really|very|so|that|too|just|much|even|quite|pretty|totally|absolutely|a|an|my|big|huge) )*"
_GOOD = (
    r"(?:good|great|fun|amazing|awesome|fantastic|excellent|brilliant|perfect|best|favou?rites?|masterpiece)"
)
_BAD = r"(?:bad|boring|dull|overrated|stale|disappointing|meh|stupid|lame|too \w+)"
_AWFUL = r"(?:awful|terrible|horrible|garbage|trash|worst)"
_IS = r"(?:was|is|were|are|['’]s)"

_BEFORE = (
    (
        1,
        rf"{_NOT} (?:mind|hate|dislike|go wrong|beat|only|just|forget|stop|get enough|wait)|nothing (?:but|beats)",
    ),
    (0, rf"{_NOT} (?:yet )?(?:seen|watched|read|played|heard|sure)"),
    (-2, r"hat(?:e|ed|es)|loathed?|despised?|detest(?:ed)?|(?:can|could)(?:not|n['’]?t) stand|worst"),
    (
        -1,
        rf"{_NOT} {_FILLER}(?:like|liked|love|enjoy|enjoyed|care for|want|into|fan|keen|finish|recommend|suggest)",
    ),
    (
        -1,
        r"(?:any|every)(?:thing| \w+) but|except|other than|apart from|unlike|nothing like|no more|instead of",
    ),
    (
        -1,
        r"disliked?|(?:tired|sick) of|bored (?:by|of|with)|avoid|skip|(?:not|no|nor|without)(?: \w+ like)?\W*$",
    ),
    (2, r"lov(?:e|ed|es)|adored?|favou?rites?|obsessed"),
    (1, r"liked|enjoy(?:ed)?|(?:i|we) like|recommend|suggest|try|want|prefer"),
)
_AFTER = (
    (2, r"(?:highly )?enough(?=\W*$|[.,;!])"),
    (1, rf"(?:{_IS} )?{_NOT} {_FILLER}{_BAD}"),
    (-1, rf"(?:{_IS} )?{_NOT} {_FILLER}(?:{_GOOD}|for me|thing|much|do it)|{_IS} {_FILLER}{_BAD}|bored me"),
    (-1, rf"(?:but|and|which) (?:i )?{_NOT} {_FILLER}(?:like|enjoy)(?: it| them|\W*$)"),
    (-2, rf"{_IS} (?:the )?{_FILLER}{_AWFUL}|suck(?:s|ed)|(?:but|and|which) (?:i )?hated(?: it| them|\W*$)"),
    (2, rf"{_IS} (?:the )?{_FILLER}{_GOOD}"),
)
_BEFORE_CUES = re.compile("|".join(rf"(\b(?:{cue})(?!\w))" for _, cue in _BEFORE), re.IGNORECASE)
_AFTER_CUES = re.compile(
    r"[\s,)*\"”]*(?:" + "|".join(f"({cue})" for _, cue in _AFTER) + r")(?!\w)", re.IGNORECASE
)
_DOUBT = re.compile(
    rf"\b(?:{_NOT}|{_BAD}|{_AWFUL}|no|nor|nah|cannot|but|except|hat(?:e|ed|es)|disliked?|suck\w*|bored|tired|sick)\b",
    re.IGNORECASE,
)
_CLAUSE = re.compile(r"[.!?;]\s|\b(?<!thing )(?:but|though|however)\b(?!\s*$)", re.IGNORECASE)
_CUE_ENDS = re.compile(rf"{_CLAUSE.pattern}|(?<!\d{{4}})\)|\n(?=.*[^\W\d])", re.IGNORECASE)
"""A cue also stays within its brackets, and reaches past its line only to a title that opens the next."""
_LISTING = re.compile(r"(?:\W|\d{4}|\b(?:and|or|nor)\b)*", re.IGNORECASE)
_LETTER = re.compile(r"[^\W\d]")
_YEAR = re.compile(r"^\W*\d{4}")
_REACH = 80
"""Characters on each side of a title in which a cue counts."""


def may_be_unfavourable(text: str) -> bool:
    """Whether it holds any word that could carry a dislike."""
    return bool(_DOUBT.search(text))


def rule_attitudes(text: str, mentions: Sequence[Found]) -> list[int]:
    """From -2 to 2 for each of `linker.find`'s mentions; 1 where nothing is said, as in "like Alien"."""
    attitudes: list[int] = []
    for place, mention in enumerate(mentions):
        start = mentions[place - 1].end if place else 0
        before = text[max(start, mention.start - _REACH) : mention.start]
        after = _AFTER_CUES.match(_YEAR.sub("", text[mention.end : mention.end + _REACH]))
        if after and after.lastindex:
            attitudes.append(_AFTER[after.lastindex - 1][0])
            _share_verdict(text, mentions, attitudes)
        elif _LETTER.search(before) and (cues := list(_BEFORE_CUES.finditer(_CUE_ENDS.split(before)[-1]))):
            attitudes.append(_BEFORE[(cues[-1].lastindex or 0) - 1][0])
        else:
            attitudes.append(attitudes[-1] if place and _continues_list(before) else 1)
    return attitudes


def _share_verdict(text: str, mentions: Sequence[Found], attitudes: list[int]) -> None:
    """In "Saw and Hostel were awful" the verdict is on both."""
    place = len(attitudes) - 1
    if re.match(r"\W*(?:\d{4}\W*)?(?:were|are)", text[mentions[place].end :][:_REACH]):
        while place and _continues_list(text[mentions[place - 1].end : mentions[place].start]):
            place -= 1
            attitudes[place] = attitudes[-1]


def _continues_list(between: str) -> bool:
    return len(between) < _REACH and bool(_LISTING.fullmatch(between)) and not _CLAUSE.search(between)


def span_attitudes(text: str, spans: Sequence[tuple[int, int]], reply: str = "") -> list[int]:
    """The writer's attitude to each `text[start:end]`, from -2 to 2."""
    ordered = sorted(spans)
    read = rule_attitudes(text, [Found(text[start:end], "", start, end, 1, "text") for start, end in ordered])
    return [read[ordered.index(span)] for span in spans]
