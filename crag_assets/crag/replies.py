"""Parsers for the lists that models write."""

import re
from collections.abc import Sequence

from rapidfuzz import fuzz, process

from crag_assets.llm.usable import NOT_IN_FORM, UnusableReply
from crag_assets.sources.spelling import key_of
from crag_assets.sources.titles import YEAR, yearless_key

SEPARATOR = "####"
NOTHING = "NONE"
LONGEST_LINE = 1000
"""A longer line is prose, and only this many of its characters are parsed."""

ATTITUDES = range(-2, 3)
Pairs = list[tuple[str, int]]
"""Each pair is a title and its score."""

_SAME_TITLE = 90
_SCORE = re.compile(r"([-+]?\d{1,6}(?:[.,]\d{1,6})?)(?:\s*(?:/|out of)\s*(\d{1,6}))?")
_MINUS_SIGNS = str.maketrans("−–", "--")
_SCORE_WORDS = {"yes": 1, "no": 0}
_SENTENCE_WORDS = 6
_MARKER = re.compile(
    r"(?:[-*+•–—>]\s+|•|#{1,6}\s+)*(?:\*\*)?(?:#?\d{1,3}(?:[.)]\s+|[.)](?=[^\d\s.]))|\(\d\d?\)\s+)?"
)
_LOOSE_NUMBER = re.compile(r"(\d{1,3})\s?[:–—-]\s+")
_WRAPPED = re.compile(r"\*{1,3}(.+?)\*{1,3}|_{1,2}(.+?)_{1,2}(?!\w)|[\"“](.+?)[\"”]|`(.+?)`|\[(.+?)\]\(\S*\)")
_YEAR = re.compile(rf"\s*\(({YEAR})(?:\W[^()]*)?\)")
_DASH = re.compile(r"\s+[-–—]+\s+|—|:\s+")
_SEPARATOR = re.compile(r"\s*#{3,}\s*")
_COMMA = re.compile(r"[,;] (?:and |or )?|(?<=[a-z]{3})[.?!] (?=[A-Z]\w* [a-z])")
_LEAST_COMMAS = 4
_LEAD_IN = re.compile(r"^.*?\b(?:[a-z]+:|(?:like|about|try|recommend|include)(?= [A-Z0-9])) ")
_CHATTER = re.compile(
    r"(?:sure|sure thing|certainly|of course|okay|absolutely|sorry|yes|no problem)[,!]|(?:note|user|system):"
    r"|(?:here (?:are|is)|here['’]s (?:a|my|the|some)|based on (?:the|your|our)|i hope|hope (?:this|these|you)"
    r"|let me know|i['’]m sorry|i apologi[sz]e|i (?:cannot|can['’]t) (?:help|provide|recommend)|as an ai"
    r"|enjoy your)\b|enjoy!",
    re.IGNORECASE,
)
_SAYS_NONE = re.compile(
    r"\W*(?:(?:none|no|n/a|nothing)\W*$|(?:there (?:are|is) )?no \w+(?: titles?)? (?:\w+ )?(?:mentioned|named|found))",
    re.IGNORECASE | re.MULTILINE,
)


def parse_titles(text: str) -> list[str]:
    """Return the titles of a list in order, with their years and with any repeats."""
    lines = _lines(text)
    numbered = [line for marker, line in lines if any(map(str.isdigit, marker))]
    bulleted = [line for marker, line in lines if marker and "#" not in marker and not line.endswith(":")]
    if numbered:
        chosen = numbered if len(numbered) > 1 else _numbered_in_line(numbered[0])
        # A reply may carry on from a prompt that ends in "1.".
        if not lines[0][0] and lines[1][0].startswith("2") and not _is_prose(lines[0][1]):
            chosen = [lines[0][1], *chosen]
    else:
        chosen = bulleted or [title for marker, line in lines if not marker for title in _unmarked(line)]
    return [title for line in chosen if (title := _title(_SEPARATOR.split(line)[0], explained=True))]


def parse_pairs(text: str) -> list[tuple[str, str]]:
    """Return the two sides of each `left####right` line. If a line has more fields, take the first and the last."""
    pairs = []
    for _, line in _lines(text):
        left, *rest = _SEPARATOR.split(line)
        if rest and (title := _title(left, explained=False)):
            pairs.append((title, rest[-1].strip(" \t\"'“”*`.,;|[]<>").translate(_MINUS_SIGNS)))
    return pairs


def answer_pairs(reply: str) -> Pairs:
    """Return each title with its attitude. A reply that gives none, and does not say so, is unusable."""
    lines = parse_pairs(reply)
    if not (lines or _SAYS_NONE.match(reply)):
        raise UnusableReply(NOT_IN_FORM)
    pairs = []
    for title, score in lines:
        if not title.startswith(NOTHING):
            if (attitude := parse_score(score)) is None:
                raise UnusableReply("the reply gives a title no attitude")
            pairs.append((title, attitude))
    return pairs


def answers_by_title(text: str, titles: Sequence[str]) -> list[str]:
    """Return the right side of each title's line, or "" if it has none. A title may be respelt or lose its year."""
    pairs = [(key_of(left), yearless_key(left), right) for left, right in parse_pairs(text)]
    bare = [key for _, key, _ in pairs]
    answers = []
    for title in titles:
        exact = [right for key, _, right in pairs if key == key_of(title)]
        near = process.extractOne(yearless_key(title), bare, scorer=fuzz.ratio, score_cutoff=_SAME_TITLE)
        answers.append(exact[0] if exact else pairs[near[2]][2] if near else "")
    return answers


def parse_score(text: str, scale: range = ATTITUDES) -> int | None:
    """Read a score, or return None. A score off the scale makes its whole reply unusable."""
    found = _SCORE.search(text.translate(_MINUS_SIGNS))
    if not found:
        return _SCORE_WORDS.get(text.strip(" .*").lower())
    score = float(found[1].replace(",", "."))
    if score not in scale or int(found[2] or scale[-1]) != scale[-1]:
        raise UnusableReply(f"the reply is off the scale of {scale[0]} to {scale[-1]}")
    return int(score)


def are_sentences(lines: Sequence[str]) -> bool:
    """Check whether most of a list's lines read like advice or an explanation, and not like titles."""
    return 2 * sum(len(line.split()) >= _SENTENCE_WORDS and _is_wordy(line) for line in lines) > len(lines)


def _lines(text: str) -> list[tuple[str, str]]:
    """Split each line into its list marker and the rest."""
    lines = [line.strip()[:LONGEST_LINE] for line in text.splitlines()]
    lines = [line for line in lines if any(map(str.isalnum, line)) and not line.startswith("```")]
    # "1: Heat" counts as numbered only if a "2:" follows, or "300: Rise of an Empire" would lose its name.
    loose = [_LOOSE_NUMBER.match(line) for line in lines]
    counted = [int(found[1]) for found in loose if found][:2] == [1, 2]
    split = []
    for line, number in zip(lines, loose, strict=True):
        found = number if counted and number else _MARKER.match(line)
        marker = found[0] if found else ""
        bold = "**" if "**" in marker else ""
        rest = line[len(marker) :]
        split.append(
            (marker.replace("**", ""), rest[2:].strip() if rest.startswith("**") and bold else bold + rest)
        )
    return split


def _numbered_in_line(line: str) -> list[str]:
    """Split a list that is written on one line, such as "Heat 2. Alien 3. Up". Its "1." is already removed."""
    titles = [line]
    while len(parts := titles[-1].split(f" {len(titles) + 1}. ", 1)) > 1:
        titles[-1:] = parts
    return titles


def _unmarked(line: str) -> list[str]:
    """Return the titles in a line with no list marker, which is one title, a sentence that lists many, or prose."""
    if len(_COMMA.findall(line)) < _LEAST_COMMAS:
        return [] if _is_prose(line) else [line]
    parts = (_LEAD_IN.sub("", part).rstrip(".") for part in _COMMA.split(line))
    return [part for part in parts if not (part.islower() or _is_wordy(part) or _CHATTER.match(f"{part},"))]


def _is_prose(line: str) -> bool:
    if line.rstrip("*").endswith(":") or _CHATTER.match(line):
        return True
    return line[-1:] in ".!?" and _is_wordy(_title(line, explained=True))


def _is_wordy(text: str) -> bool:
    """Check for several long words in lower case, which a title would have capitalised."""
    return sum(word.islower() and len(word) > 3 for word in text.split()) >= 2


def _title(line: str, explained: bool) -> str:
    """Remove markup from a line. If it may be `explained`, also remove an explanation that follows the title."""
    line = line.strip()
    wrapped = _WRAPPED.match(line)
    if wrapped and not line[wrapped.end() :][:1].isalnum():
        rest = line[wrapped.end() :]
        year = _YEAR.match(rest)
        inner = _title(next(filter(None, wrapped.groups())).rstrip(":,"), explained)
        return f"{inner} ({year[1]})" if year and inner else inner
    if year := _YEAR.search(line, 1):
        line = f"{line[: year.start()]} ({year[1]})"
    elif explained:
        line = _without_explanation(line)
    return line.strip(' \t"“”`,;|').removeprefix("**").removesuffix("**")


def _without_explanation(line: str) -> str:
    """Cut what follows a dash or a colon if it is mostly in lower case. A subtitle is in title case, and stays."""
    for dash in reversed(list(_DASH.finditer(line))):
        if _is_wordy(_DASH.split(line[dash.end() :])[0]) and not line[: dash.start()].islower():
            line = line[: dash.start()]
    return line
