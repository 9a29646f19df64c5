"""Finds mentions in raw text, a whole batch at a time."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crag_assets.linking.config import LinkerConfig
from crag_assets.linking.evidence import Evidence
from crag_assets.linking.index import Ints, NameIndex
from crag_assets.linking.meanings import Meanings
from crag_assets.linking.namesakes import Clues
from crag_assets.linking.spans import Spans, exact_spans, misspelt_spans
from crag_assets.linking.tokens import Tokens

LONGEST_TEXT = 100_000
"""Characters of one text that are searched. Reddit allows 40,000."""
_CHARACTERS_AT_ONCE = 1_000_000
_PER_WORD = 2.5
"""Of two overlapping names the longer wins, unless it is this much less likely for each further word."""
_IMDB = re.compile(r"imdb\.com/(?:[a-z-]{2,5}/)?title/(tt(\d{1,12}))")
_LABEL = re.compile(r"\[[*_\"“ ]*([^\[\]\n]+?)[*_\"” ]*\]\\? ?\([^\s()]*$")


class Found(NamedTuple):
    raw_title: str
    item_id: str
    start: int
    end: int
    """`text[start:end]` is the raw title."""
    confidence: float
    """From 0 to 1. A ranking of matches, not a calibrated probability."""
    method: str
    """`text`, or `link` for an IMDb link."""


def find_in_texts(
    index: NameIndex,
    config: LinkerConfig,
    texts: Sequence[str],
    min_confidence: float,
    clues: Sequence[Clues],
) -> list[list[Found]]:
    found, least = [], np.log(min_confidence / (1 - min_confidence))
    texts = [text[:LONGEST_TEXT] for text in texts]
    batches = np.cumsum([len(text) + 1 for text in texts]) // _CHARACTERS_AT_ONCE
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(batches)) + 1), len(texts)]):
        found += _find_names(index, config, texts[start:stop], least, clues[start:stop])
    return [_with_links(index, text, row) for text, row in zip(texts, found, strict=True)]


def _find_names(
    index: NameIndex, config: LinkerConfig, texts: list[str], least: float, clues: Sequence[Clues]
) -> list[list[Found]]:
    tokens = Tokens(texts, index.rarities)
    evidence, meanings = Evidence(tokens, index), Meanings(tokens, index, config.year_tolerance, clues)

    def weigh(spans: Spans) -> NDArray[np.float64]:
        return evidence.odds(spans, *meanings.likeliest(spans)) if len(spans.first) else np.zeros(0)

    spans = exact_spans(tokens, index)
    spans = spans.take(evidence.plausible(spans))
    odds = weigh(spans)
    misspelt = misspelt_spans(tokens, index, spans.take(odds > 0), config.max_typos)
    spans, odds = spans.join(misspelt), np.concatenate([odds, weigh(misspelt)])
    if len(odds) > 1:
        odds += evidence.of_list(spans, spans.take(odds > 1))

    found: list[list[Found]] = [[] for _ in texts]
    if not len(chosen := _without_overlaps(spans, odds, least)):
        return found
    spans, confidences = spans.take(chosen), (1 / (1 + np.exp(-odds[chosen]))).round(4)
    rows, (starts, items) = tokens.rows[spans.first], meanings.meant(spans)
    offsets = tokens.text_starts[rows]
    columns = rows, items, starts - offsets, tokens.ends[spans.stop - 1] - offsets, confidences
    for row, item, start, end, confidence in zip(
        *(column[items >= 0].tolist() for column in columns), strict=True
    ):
        found[row].append(Found(texts[row][start:end], index.item_ids[item], start, end, confidence, "text"))
    return found


def _without_overlaps(spans: Spans, odds: NDArray[np.float64], least: float) -> Ints:
    """The spans to keep, in order of place. One that is only possible never displaces a likely one."""
    likely = np.flatnonzero(odds >= least)
    merit = odds[likely] + _PER_WORD * (spans.stop - spans.first)[likely]
    ranked = likely[np.lexsort((-merit.round(6), odds[likely] < 0))]
    taken, kept = bytearray(spans.stop.max(initial=0)), []
    for span, first, stop in zip(
        ranked.tolist(), spans.first[ranked].tolist(), spans.stop[ranked].tolist(), strict=True
    ):
        if 1 not in taken[first:stop]:
            taken[first:stop] = b"\1" * (stop - first)
            kept.append(span)
    chosen = np.array(kept, np.int64)
    return chosen[np.argsort(spans.first[chosen])]


def _with_links(index: NameIndex, text: str, named: list[Found]) -> list[Found]:
    """A link settles what its label means, also when that is something outside the catalogue."""
    if "imdb.com/" not in text or not index.by_imdb_number:
        return named
    linked, covered = [], bytearray(len(text))
    for link in _IMDB.finditer(text):
        label = _LABEL.search(text, max(0, link.start() - 300), link.start())
        start, end = (label or link).span(1)
        covered[start:end] = b"\1" * (end - start)
        if (item := index.by_imdb_number.get(int(link[2]))) is not None:
            linked.append(Found(text[start:end], index.item_ids[item], start, end, 1.0, "link"))
    others = [one for one in named if 1 not in covered[one.start : one.end]]
    return sorted(linked + others, key=lambda one: one.start)
