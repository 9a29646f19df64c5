"""Reads a writer's attitude to a span of their text, with a small trained network and no LLM.

| 2 | A stated like |
| 1 | Named with no verdict, as in "something like Alien" |
| 0 | Asked about, not seen, or seen with indifference |
| -1 | Ruled out with no verdict, as in "anything but Alien" |
| -2 | A stated dislike |

The weights were trained on ReDial (Li et al., 2018; CC BY 4.0) and on model-written sentences, with word lists
from VADER (Hutto and Gilbert, 2014; MIT). `python -m training.attitudes` rebuilds them.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain, islice, repeat
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crag_assets.linking.finder import Found
from crag_assets.linking.windows import Passage, Span, Window, windows

WEIGHTS = Path(__file__).with_name("attitude_weights.npz")
UNKNOWN = 1
"""The row of a word that training never met. Row 0 is padding."""
_WINDOWS_AT_ONCE = 128
_MARGIN = 2
"""How far each convolution looks to either side."""
_TAPS = np.arange(2 * _MARGIN + 1)
_DOUBT = re.compile(
    r"\b(?:not|never|\w+n['’]t|dont|didnt|doesnt|cant|wasnt|isnt|wouldnt|couldnt|bad|boring|dull|overrated|stale"
    r"|disappointing|meh|stupid|lame|too \w+|awful|terrible|horrible|garbage|trash|worst|no|nor|nah|cannot|but"
    r"|except|hat(?:e|ed|es)|disliked?|suck\w*|bored|tired|sick)\b",
    re.IGNORECASE,
)

Floats = NDArray[np.float32]


class AttitudeReader:
    """Embeddings of words and places, two convolutions, a maximum over the window and two dense layers."""

    def __init__(self, file: Path) -> None:
        with np.load(file) as stored:
            words = stored["words"].tobytes().decode().split(" ")
            self._rows = dict(zip(words, stored["rows"].tolist(), strict=True))
            self._weights = {
                name: stored[name].astype(np.float32) for name in stored if name not in ("words", "rows")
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

    def read(self, asked: Sequence[Window]) -> list[int]:
        """Whether it is negative is settled first, so that two likely kinds of dislike do not split the vote."""
        distinct = sorted(dict.fromkeys(asked), key=lambda each: len(each.words))
        attitudes = {}
        for start in range(0, len(distinct), _WINDOWS_AT_ONCE):
            batch = distinct[start : start + _WINDOWS_AT_ONCE]
            for window, (hates, shuns, *others) in zip(batch, self.chances(batch).tolist(), strict=True):
                is_negative = hates + shuns > 0.5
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
    return bool(_DOUBT.search(text))


def found_attitudes(texts: Sequence[str], found: Sequence[Sequence[Found]]) -> list[list[int]]:
    """For each of the mentions that `Linker.find` gives."""
    return passage_attitudes(
        (Passage(text, [(one.start, one.end) for one in row]), None)
        for text, row in zip(texts, found, strict=True)
    )
