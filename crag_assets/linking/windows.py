"""What the attitude reader sees of a span: the words around it and where they stand, with all spans masked."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

Span = tuple[int, int]
"""The start and end of a piece of text."""

TARGET, OTHER, REPLY = "<target>", "<other>", "<reply>"
PLACES = (6, 7, 3, 2, 3)
"""A word's place is one number for five things: its part of the window; how many words, sentences and clauses
lie between it and the target; and whether it shares a sentence or a clause with another span."""
_LIST, _BEFORE, _AFTER, _BEFORE_REPLY, _AFTER_REPLY, _REPLY = (part * 7 * 18 for part in range(6))
_MOST_BEFORE, _MOST_AFTER, _MOST_ANSWERED = 18, 30, 8
_ELLIPSIS = 4
"""Across so few words, what was said of the span before still matters: "I liked A but not B", "I saw A but not B"."""

_NOISE = re.compile(
    r"https?://[^\s)]*\)?|\A[\s*_\"”\]]*[(\[]?(?:19|20)\d\d(?![\w'’])[)\]]?|(?<=\n)\W{0,4}\d+\\?[.)]"
    r"|\+1\b|\b1\+|\A \d(?=,| and | & )"
)
"""Links, a title's year, a list's numbers, and a 1 that is no score: "+1", "Alien 1 and 2"."""
_DIGIT = re.compile(r"\d")
_SCORE = re.compile(r"(?<![\d/.])(\d\d?(?:\.\d)?) ?(?:/|out of) ?(10|5)\b")
_TOKEN = re.compile(
    r" ?([^\W_]+|[:;]-?[()]|[.!?\n](?:[.!?\s]*[.!?\n])?|[,;:&/|\U0001f300-\U0001faff]|(?<!\w)[-–]|[—()])"
)
_SENTENCE_ENDS = frozenset(".?\n")
_CLAUSE_ENDS = frozenset([*",;:-–—()", "but", "though", "although", "however", "whereas", "while", "because"])
_JOINS = frozenset([*",&/|\n-(", "and", "or", "nor", "the"])


class Passage(NamedTuple):
    text: str
    spans: Sequence[Span] = ()
    """In order."""


class Window(NamedTuple):
    words: tuple[str, ...]
    places: tuple[int, ...]


def windows(passage: Passage, reply: Passage | None = None) -> list[Window]:
    """One for each span. The members of a list, as in "I hated A, B and C", all see the words around the list."""
    gaps = _gaps(passage)
    count = len(passage.spans)
    joined = [0 < n < count and len(gap) < 4 and _JOINS.issuperset(gap) for n, gap in enumerate(gaps)]
    firsts, lasts = list(range(count)), list(range(count))
    for n in range(1, count):
        if joined[n]:
            firsts[n] = firsts[n - 1]
    for n in range(count - 1, 0, -1):
        # A heading covers the lines below it, but what follows a title on its line does not cover those above.
        if joined[n] and "\n" not in gaps[n]:
            lasts[n - 1] = lasts[n]

    answer: list[str] = []
    if reply:
        answer = [word for gap in _gaps(reply) for word in (OTHER, *gap)][1 : _MOST_AFTER + 1]
        answer = [REPLY, *answer]
    answer_places = _places(answer, _REPLY)
    before_part, after_part = (_BEFORE_REPLY, _AFTER_REPLY) if reply else (_BEFORE, _AFTER)
    most_before, most_after = (_MOST_ANSWERED, _MOST_ANSWERED) if reply else (_MOST_BEFORE, _MOST_AFTER)

    found = []
    for n, (first, last) in enumerate(zip(firsts, lasts, strict=True)):
        if first == n:
            before = gaps[first][: -most_before - 1 : -1] + [OTHER] * (first > 0)
            if first and len(before) <= _ELLIPSIS:
                before += gaps[firsts[first - 1]][: -_ELLIPSIS - 1 : -1]
            del before[most_before:]
            before_places = _places(before, before_part)
        if n == 0 or last != lasts[n - 1]:
            after = (gaps[last + 1][:most_after] + [OTHER] * (last + 1 < count))[:most_after]
            after_places = _places(after, after_part)
        listed = [TARGET]
        if first < n:
            listed[:0] = [OTHER, "\n"] if "\n" in gaps[n] else [OTHER, *gaps[n][-1:]]
        if last > n:
            listed += [*gaps[last][-1:], OTHER]
        places = (
            *reversed(before_places),
            *[_LIST] * len(listed),
            *after_places,
            *answer_places,
        )
        found.append(Window((*reversed(before), *listed, *after, *answer), places))
    return found


def words_in(text: str) -> list[str]:
    """In lower case, with the marks that bear on attitudes. A score such as 2/10 becomes a word."""
    text = text.lower()
    if "http" in text or _DIGIT.search(text):
        text = _NOISE.sub("", text)
    text = text.replace("'", "").replace("’", "")
    if "/" in text or "out of" in text:
        text = _SCORE.sub(lambda score: " good " if float(score[1]) > int(score[2]) / 2 else " bad ", text)
    return [
        word if word[0] not in ".!?\n" else "?" if "?" in word else "\n" if "\n" in word else "."
        for word in _TOKEN.findall(text)
    ]


def _gap(text: str) -> list[str]:
    return _short_gap(text) if len(text) < 16 else words_in(text)


_short_gap = lru_cache(maxsize=4096)(words_in)
"""Short gaps are cached, since lists of titles repeat the same few."""


def _gaps(passage: Passage) -> list[list[str]]:
    """The words before, between and after the spans."""
    edges = [(0, 0), *passage.spans, (len(passage.text), 0)]
    return [_gap(passage.text[end:start]) for (_, end), (start, _) in pairwise(edges)]


def _places(words: Sequence[str], part: int) -> list[int]:
    """Each word's place, as `PLACES` describes it. The words are given from the target outwards."""
    places, sentences, clauses, sentence_start, clause_start = [], 0, 0, 0, 0
    for distance, word in enumerate(words):
        places.append(part + (distance if distance < 6 else 6) * 18 + sentences + clauses)
        if word in _SENTENCE_ENDS:
            sentences, clauses = min(sentences + 6, 12), 0
            sentence_start = clause_start = distance + 1
        elif word in _CLAUSE_ENDS:
            clauses, clause_start = 3, distance + 1
        elif word == OTHER:
            for n in range(sentence_start, distance):
                places[n] += 1 + (n >= clause_start)
            sentence_start = clause_start = distance + 1
    return places
