"""How He et al. (CIKM 2023) read a reply. Their quirks are kept, since the point is to match their figures."""

import re
from collections.abc import Sequence

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from crag_assets.sources.titles import without_parentheses

MAX_EDITS = 2
_NUMBERING = re.compile(r"\d+[.)、]?\s*[-—–]?\s*")
_TITLES_AT_ONCE = 512


def reply_lines(reply: str) -> list[str]:
    """Split a reply into titles. Blank lines stay, and a number that opens an unnumbered title is lost."""
    _, marker, listed = reply.partition("1.")
    lines = map(without_parentheses, (listed if marker else reply.replace(",", "\n")).split("\n"))
    return [line[number.end() :] if (number := _NUMBERING.match(line)) else line for line in lines]


def nearest_names(titles: Sequence[str], names: Sequence[str], filtered: bool) -> list[str | None]:
    """Find the name nearest to each title, by edit distance in lower case.

    He et al. break ties by chance. We take the exact spelling, and then the shortest name.
    """
    names = sorted(names, key=lambda name: (len(name), name))
    spelt, lowered = set(names), [name.lower() for name in names]
    titles = list(map(without_parentheses, titles))
    found: dict[str, str | None] = {title: title for title in titles if title in spelt}
    rest = sorted({title for title in titles if title not in found}, key=len)
    for start in range(0, len(rest), _TITLES_AT_ONCE):
        batch = rest[start : start + _TITLES_AT_ONCE]
        edits = process.cdist(
            [title.lower() for title in batch],
            lowered,
            scorer=Levenshtein.distance,
            score_cutoff=MAX_EDITS if filtered else None,
            dtype=np.int32,
            workers=-1,
        )
        for title, row, best in zip(batch, edits, edits.argmin(axis=1), strict=True):
            found[title] = None if filtered and row[best] > MAX_EDITS else names[best]
    return [found[title] for title in titles]
