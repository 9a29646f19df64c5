"""Parsers for the replies in which a model scores a list of candidates."""

import re
from collections.abc import Sequence

from rapidfuzz import fuzz, process, utils

from crag_assets.crag.prompting import one_line
from crag_assets.crag.replies import SEPARATOR, parse_pairs, parse_score

_SCORE = r"[-+]?\d{1,3}(?:\.\d+)?(?: ?/ ?\d+| out of \d+)?"
_NUMBERED_SCORE = re.compile(rf"(?<![\w-])(\d{{1,6}})\W{{0,2}}?\s*[:=]\s*\**({_SCORE})")
_LISTED_SCORE = re.compile(rf"^\W*(\d{{1,6}})[.)]\s.*?(?<![\w-])({_SCORE})\W*$", re.MULTILINE)
_YEAR = re.compile(r"\s*\(\d{4}\)\s*$")
_SEQUEL = re.compile(r"\b(?:\d+|[ivx]+)\b")
_SAME_TITLE = 88


def parse_numbered_scores(text: str, n: int, scale: range) -> list[int | None]:
    """Read lines of `number:score` for `n` candidates. A candidate that the reply skips gets None."""
    scores: list[int | None] = [None] * n
    text = text.replace("−", "-")
    for number, score in _LISTED_SCORE.findall(text) or _NUMBERED_SCORE.findall(text):
        if 1 <= int(number) <= n and scores[int(number) - 1] is None:
            scores[int(number) - 1] = parse_score(score, scale)
    return scores


def parse_title_scores(text: str, titles: Sequence[str], scale: range) -> list[int | None]:
    """Read lines of `title####score`. A title that the reply skips gets None.

    Lines are matched by title and not by position, since models drop, reorder, respell and invent them.
    """
    scores: list[int | None] = [None] * len(titles)
    waiting = dict(enumerate(map(one_line, titles)))
    places: dict[str, list[int]] = {}
    for at, title in waiting.items():
        places.setdefault(title, []).append(at)

    def take(title: str, score: str) -> bool:
        """Give the score to the first unscored candidate with this title. Return whether any candidate has it."""
        if left := places.get(title):
            del waiting[at := left.pop(0)]
            scores[at] = parse_score(score, scale)
        return title in places

    lines = ((line, *line.rpartition(SEPARATOR)) for line in text.splitlines())
    respelt = [line for line, title, _, score in lines if not take(title.strip(), score)]
    for title, score in parse_pairs("\n".join(respelt)) if respelt else ():
        if places.get(title) and take(title, score):
            continue
        found = process.extractOne(
            title, waiting, scorer=fuzz.ratio, processor=_bare, score_cutoff=_SAME_TITLE
        )
        if found and _SEQUEL.findall(_bare(title)) == _SEQUEL.findall(_bare(found[0])):
            take(found[0], score)
    return scores


def _bare(title: str) -> str:
    return utils.default_process(_YEAR.sub("", title.partition(" | ")[0])).removeprefix("the ")
