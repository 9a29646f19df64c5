"""Reads the text and the items of some queries into a `QueryBatch`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from crag_assets.dialogue.query import Query, Utterance
from crag_assets.linking.dislikes import Turn, disliked_items
from crag_assets.retrievers.matrix import Floats, indicator, positions, scaled, unit_rows
from crag_assets.retrievers.ranker.content import Content
from crag_assets.retrievers.ranker.queries import Extras, QueryBatch
from crag_assets.retrievers.ranker.words import mannerisms, terms

MAX_UTTERANCES = 40
"""Utterances before the latest this many count only through the items that they liked."""
ITEM_DECAY = 0.6
WORD_DECAY = 0.7
MAX_TERMS = 30_000
MAX_MANNERISMS = 100_000


@dataclass(frozen=True)
class Vocabulary:
    """The terms or mannerisms that recur in the training dialogues, most frequent first."""

    entries: list[str]
    rarity: Floats
    """Inverse frequencies."""

    @classmethod
    def of(cls, texts: Sequence[Sequence[str]], limit: int) -> Vocabulary:
        counts = Counter(chain.from_iterable(map(dict.fromkeys, texts)))
        common = {entry: count for entry, count in counts.most_common(limit) if count >= 3}
        return cls(list(common), np.log((len(texts) + 1) / np.array([*common.values()], np.float32)))

    @cached_property
    def column_of(self) -> dict[str, int]:
        return positions(self.entries)


class _Contexts:
    """Every query's utterances, newest first, laid end to end. Its methods take one value for each."""

    def __init__(self, contexts: Sequence[Sequence[int]], utterances: int) -> None:
        self.lengths = np.array([len(rows) for rows in contexts], np.int32)
        self.starts = np.concatenate([[0], np.cumsum(self.lengths)]).astype(np.int32)
        self.rows = np.array([row for rows in contexts for row in rows], np.int32)
        self.shape = len(contexts), utterances

    def weighted(self, weights: NDArray) -> sparse.csr_array:
        """The weights as a matrix of shape (queries, utterances)."""
        matrix = sparse.csr_array((weights.astype(np.float32), self.rows, self.starts), self.shape, copy=True)
        matrix.eliminate_zeros()
        return matrix

    def fading(self, chosen: NDArray[np.bool_], decay: float) -> sparse.csr_array:
        """The chosen utterances, each worth `decay` times the next. With 0, only the last."""
        return self.weighted(chosen * decay ** self._later(chosen))

    def since(self, chosen: NDArray[np.bool_]) -> NDArray[np.intp]:
        """For each query, how many utterances follow its last chosen one."""
        passed = np.concatenate([[0], np.cumsum(~chosen & (self._later(chosen) == 0))])
        return np.diff(passed[self.starts])

    def _later(self, chosen: NDArray[np.bool_]) -> NDArray[np.intp]:
        passed = np.concatenate([[0], np.cumsum(chosen)])
        return passed[:-1] - np.repeat(passed[self.starts[:-1]], self.lengths)


class Utterances:
    """The distinct utterances of some queries, each read once."""

    def __init__(self, queries: Sequence[Query], content: Content) -> None:
        self.queries, self.content = queries, content
        self.said: list[Utterance] = []
        self.contexts: list[list[int]] = []
        """For each query, its rows of `said`, newest first."""
        row_of: dict[tuple[object, ...], int] = {}
        for query in queries:
            rows = []
            for said in query.context[: -MAX_UTTERANCES - 1 : -1]:
                key = said.turn_id, said.text, said.is_seeker, *said.item_ids
                rows.append(row_of.setdefault(key, len(self.said)))
                if rows[-1] == len(self.said):
                    self.said.append(said)
            self.contexts.append(rows)
        self._turns = [Turn(said.text, said.is_seeker, self._titles(said)) for said in self.said]
        self.terms = [terms(turn.text, [title for _, title in turn.titles]) for turn in self._turns]
        self.mannerisms = [() if said.is_seeker else mannerisms(said.text) for said in self.said]

    def _titles(self, said: Utterance) -> tuple[tuple[str, str], ...]:
        row_of, titles = self.content.row_of, self.content.titles
        return tuple((item_id, titles[row_of[item_id]]) for item_id in said.item_ids if item_id in row_of)

    def _liked(self) -> list[list[str]]:
        """Each query's likes, less those that nothing has judged and that the seeker's words speak against."""
        judged = [_judged(query) for query in self.queries]
        disliked = disliked_items(
            [
                [] if known.issuperset(query.liked) else [self._turns[row] for row in reversed(rows)]
                for query, known, rows in zip(self.queries, judged, self.contexts, strict=True)
            ]
        )
        return [
            [item_id for item_id in query.liked if item_id in known or item_id not in against]
            for query, known, against in zip(self.queries, judged, disliked, strict=True)
        ]

    def vocabularies(self) -> tuple[Vocabulary, Vocabulary]:
        """The vocabulary of terms, and that of mannerisms."""
        return Vocabulary.of(self.terms, MAX_TERMS), Vocabulary.of(self.mannerisms, MAX_MANNERISMS)

    def read(self, of_terms: Vocabulary, of_mannerisms: Vocabulary, extras: Extras) -> QueryBatch:
        content, queries = self.content, self.queries
        contexts = _Contexts(self.contexts, len(self.said))
        rows, fading = contexts.rows, contexts.fading
        items = indicator([said.item_ids for said in self.said], content.row_of)
        spoken = unit_rows(scaled(indicator(self.terms, of_terms.column_of), of_terms.rarity))
        whole = contexts.weighted(np.ones(len(rows)))
        typed = whole @ indicator(self.mannerisms, of_mannerisms.column_of)
        typed.data = of_mannerisms.rarity[typed.indices]
        item_terms = indicator(self.terms, content.column_of)
        wanted, unfit, refused, periods = self._wishes()
        is_seeker = np.array([said.is_seeker for said in self.said], bool)[rows]
        has_items = (np.diff(items.indptr) > 0)[rows]
        has_wish = wanted.sum(axis=1)[rows] > 0
        last, last_naming = fading(np.ones(len(rows), bool), 0.0), fading(has_items, 0.0)
        # Halving makes the seeker's last word on a genre outweigh all the earlier ones.
        last_word, seekers_words = fading(is_seeker, 0.5), fading(is_seeker, WORD_DECAY)

        liked = indicator(self._liked(), content.row_of)
        # An item that the seeker speaks against still tells what the talk is about.
        raised = indicator([query.liked for query in queries], content.row_of)
        named = indicator([query.named for query in queries], content.row_of)
        unspoken = liked - liked * (whole @ items).sign()
        period = fading(is_seeker & ~np.isnan(periods[rows, 0]), 0.0) @ periods
        period[period[:, 1] == 0] = np.nan
        shape = [
            contexts.lengths,
            named.sum(axis=1),
            contexts.since(has_items),
            contexts.since(has_wish),
            last_naming @ np.array([said.is_seeker for said in self.said], np.float32),
            last @ np.array([len(found) for found in self.terms], np.float32),
        ]
        return QueryBatch(
            liked=liked,
            named=named,
            recent=(fading(has_items, ITEM_DECAY) @ items) * raised + 0.5 * unspoken,
            last=(last_naming @ items) * raised,
            seekers=(fading(is_seeker & has_items, 0.8) @ items) * raised,
            last_terms=last @ spoken,
            seeker_terms=unit_rows(seekers_words @ spoken),
            recommender_terms=unit_rows(fading(~is_seeker, WORD_DECAY) @ spoken),
            manner=unit_rows(typed),
            asked=seekers_words @ item_terms,
            offered=fading(~is_seeker, 0.5) @ item_terms,
            wanted=np.minimum(fading(has_wish & is_seeker, 0.5) @ wanted, 1),
            last_wanted=fading(has_wish, 0.0) @ wanted,
            unfit=np.minimum(fading(is_seeker, 0.8) @ unfit, 1) * (last_word @ (unfit - wanted) > 0),
            refused=(last_word @ (refused - wanted) > 0).astype(np.float32),
            period=period,
            shape=np.log1p(np.column_stack(shape).astype(np.float32)),
            extras=extras,
        )

    def fading(self, chosen: NDArray[np.bool_], decay: float) -> sparse.csr_array:
        """(queries, `said`): the chosen utterances, each worth `decay` times the next."""
        contexts = _Contexts(self.contexts, len(self.said))
        return contexts.fading(chosen[contexts.rows], decay)

    def _wishes(self) -> tuple[Floats, ...]:
        wishes = self.content.wishes
        genres = np.zeros((3, len(self.said), len(self.content.genre_names)), np.float32)
        periods = np.full((len(self.said), 2), np.nan, np.float32)
        for row, found in enumerate(self.terms):
            for kind, columns in enumerate(wishes.genres(found)):
                if columns:
                    genres[kind, row, list(columns)] = 1
            if period := wishes.period(found):
                periods[row] = period
        return *genres, periods


def _judged(query: Query) -> set[str]:
    return {
        item_id
        for said in query.context
        for item_id, attitude in zip(said.item_ids, said.attitudes, strict=False)
        if attitude is not None
    }
