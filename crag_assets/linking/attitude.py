"""Reads a writer's attitude to a span of their text, with a small trained network and no LLM.

| 2 | A stated like |
| 1 | Named with no verdict, as in "something like Alien" |
| 0 | Asked about, not seen, or seen with indifference |
| -1 | Ruled out with no verdict, as in "anything but Alien" |
| -2 | A stated dislike |

The weights were trained on ReDial (Li et al., 2018; CC BY 4.0) and on model-written sentences, with word lists
from VADER (Hutto and Gilbert, 2014; MIT). The repository's `training/attitudes` rebuilds them.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain, compress, islice, repeat
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crag_assets.linking.finder import Found
from crag_assets.linking.windows import Passage, Span, Window, windows, words_in

WEIGHTS = Path(__file__).with_name("attitude_weights.npz")
UNKNOWN = 1
"""The row of a word that training never met. Row 0 is padding."""
_LIKELY = 0.6
"""The chance from which an attitude is negative, chosen on ReDial's validation forms."""
_SURE, _CERTAIN = 0.85, 0.97
"""The chances from which a dislike becomes a label, with an unfavourable word and without. Forums hold far fewer
dislikes than training did, and below these most that were found in r/MovieSuggestions were wrong."""
_WINDOWS_AT_ONCE = 128
_MARGIN = 2
"""How far each convolution looks to either side."""
_TAPS = np.arange(2 * _MARGIN + 1)

Floats = NDArray[np.float32]


class AttitudeReader:
    """Embeddings of words and places, two convolutions, a maximum over the window and two dense layers."""

    def __init__(self, file: Path) -> None:
        with np.load(file) as stored:
            words = stored["words"].tobytes().decode().split(" ")
            self._rows = dict(zip(words, stored["rows"].tolist(), strict=True))
            self.warnings = frozenset(compress(words, stored["warnings"].tolist()))
            """Words of which nearly every dislike holds one."""
            self.unfavourable = frozenset(compress(words, stored["unfavourable"].tolist()))
            """Those of them that are unfavourable in themselves, unlike a negation or a part of an idiom."""
            self._weights = {
                name: stored[name].astype(np.float32)
                for name in stored
                if name not in ("words", "rows", "warnings", "unfavourable")
            }

    def chances(self, batch: Sequence[Window]) -> Floats:
        """(windows, the five attitudes from -2 to 2)."""
        weights, lengths = self._weights, np.array([len(each.words) for each in batch])
        is_word = np.arange(lengths.max()) < lengths[:, None]
        words = chain.from_iterable(each.words for each in batch)
        rows = list(map(self._rows.get, words, repeat(UNKNOWN)))
        places = list(chain.from_iterable(each.places for each in batch))

        def convolve(values: Floats, layer: str, step: int) -> Floats:
            padded = np.zeros((len(batch), is_word.shape[1] + 2 * _MARGIN, values.shape[1]), np.float32)
            flat = padded.reshape(-1, values.shape[1])
            flat[starts + _MARGIN] = values
            return dense(flat.take(starts[:, None] + _TAPS[::step], axis=0).reshape(len(starts), -1), layer)

        def dense(values: Floats, layer: str) -> Floats:
            return values @ weights[layer] + weights[f"{layer}_bias"]

        window, position = is_word.nonzero()
        starts = window * (is_word.shape[1] + 2 * _MARGIN) + position
        embedded = weights["word"].take(rows, axis=0) + weights["place"].take(places, axis=0)
        near = np.maximum(convolve(embedded, "near", 1), 0)
        spread = np.zeros((*is_word.shape, near.shape[1]), np.float32)
        spread[is_word] = near + convolve(near, "far", 2)
        scores = dense(np.maximum(dense(np.maximum(spread.max(axis=1), 0), "hidden"), 0), "scores")
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def read(self, asked: Sequence[Window], least: float = _LIKELY) -> list[int]:
        """An attitude is negative if the chances of the two negative ones add up to more than `least`."""
        distinct = sorted(dict.fromkeys(asked), key=lambda each: len(each.words))
        attitudes = {}
        for start in range(0, len(distinct), _WINDOWS_AT_ONCE):
            batch = distinct[start : start + _WINDOWS_AT_ONCE]
            for window, (hates, shuns, *others) in zip(batch, self.chances(batch).tolist(), strict=True):
                is_negative = hates + shuns > least
                attitudes[window] = -1 - (hates > shuns) if is_negative else others.index(max(others))
        return [attitudes[each] for each in asked]


@cache
def _reader() -> AttitudeReader:
    return AttitudeReader(WEIGHTS)


def passage_attitudes(passages: Iterable[tuple[Passage, Passage | None]]) -> list[list[int]]:
    """The attitude to each span of each passage: its writer's, or that of its reply's writer if it has one."""
    rows = [windows(passage, reply) if passage.spans else [] for passage, reply in passages]
    read = iter(_reader().read([*chain.from_iterable(rows)]))
    return [list(islice(read, len(row))) for row in rows]


def span_attitudes(text: str, spans: Sequence[Span], reply: str = "") -> list[int]:
    """The attitude to each `text[start:end]`, which may be a title, a genre or "the second one".

    Give all the spans of a text at once, since each tells where talk of the others ends. With a `reply`, these
    are the attitudes of its writer.
    """
    ordered = sorted(set(spans))
    (read,) = passage_attitudes([(Passage(text, ordered), Passage(reply) if reply else None)])
    by_span = dict(zip(ordered, read, strict=True))
    return [by_span[span] for span in spans]


def may_be_unfavourable(text: str) -> bool:
    """Whether it holds any word that could carry a dislike."""
    return not _reader().warnings.isdisjoint(words_in(text))


def found_attitudes(texts: Sequence[str], found: Sequence[Sequence[Found]]) -> list[list[int]]:
    """For each of the mentions that `Linker.find` gives."""
    return passage_attitudes((passage, None) for passage in map(_passage, texts, found))


def sure_dislikes(texts: Sequence[str], found: Sequence[Sequence[Found]]) -> list[list[int | None]]:
    """The same, with None for all but a sure dislike. Most of a forum has no word of warning, and is not read."""
    reader = _reader()
    rows = [
        windows(_passage(text, row)) if row and may_be_unfavourable(text) else []
        for text, row in zip(texts, found, strict=True)
    ]
    doubtful = [each for each in chain.from_iterable(rows) if not reader.warnings.isdisjoint(each.words)]
    sure: dict[Window, int] = {}
    for least, lacks_word in (_SURE, False), (_CERTAIN, True):
        some = [each for each in doubtful if reader.unfavourable.isdisjoint(each.words) == lacks_word]
        sure |= {each: read for each, read in zip(some, reader.read(some, least), strict=True) if read < 0}
    return [[*map(sure.get, row)] or [None] * len(own) for row, own in zip(rows, found, strict=True)]


def _passage(text: str, found: Sequence[Found]) -> Passage:
    return Passage(text, [(one.start, one.end) for one in found])
