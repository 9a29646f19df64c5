"""Makes the list of one answer, from a retriever alone or with a system's steps."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import TYPE_CHECKING

from crag_assets.dialogue.contexts import make_query
from crag_assets.dialogue.lists import Entry
from crag_assets.dialogue.query import Query, Retriever, Utterance
from crag_assets.retrievers.matrix import Floats
from crag_assets.serving.answer import Recommendation
from crag_assets.serving.artefacts import Artefacts
from crag_assets.serving.choosing import Pick, merge, only_listed
from crag_assets.serving.conditions import Conditions
from crag_assets.serving.dialogue import Dialogue
from crag_assets.serving.facets import Mask
from crag_assets.serving.ranking import Ranking, best_rows
from crag_assets.serving.reading.reading import Phrase
from crag_assets.serving.reasons import Reasons

if TYPE_CHECKING:
    from crag_assets.serving.llm_steps import LlmSteps

_MOST_DISLIKES = 3
"""Only this many of the latest dislikes push down similar items. Every dislike pushes down its sequels."""


class Lister:
    def __init__(
        self,
        artefacts: Artefacts,
        ranking: Ranking,
        dialogue: Dialogue,
        conditions: Conditions,
        query_without: Callable[[Collection[Phrase | str]], Query],
    ) -> None:
        self._artefacts, self._ranking, self._dialogue = artefacts, ranking, dialogue
        self._conditions, self._query_without = conditions, query_without
        self.query = query_without(())

    def alone(self, name: str, n: int) -> list[Recommendation]:
        """The list of the retriever of that name, with no further steps."""
        scores, down, reasons = self._scored(name, self.query)
        return reasons.explain(self._picks(name, scores, self._conditions.allowed, down, n))

    def advised(self, steps: LlmSteps, n: int) -> list[Recommendation]:
        """The list of a system's steps. Whatever they return, only items that the conditions allow are kept."""
        facets, conditions, missed = self._ranking.facets, self._conditions, self._dialogue.missed
        allowed, k = conditions.allowed, steps.k
        if not allowed.any():
            return []
        name = steps.retriever or self._artefacts.retrievers[0]
        first = steps.system.retriever or name  # a blend's lists may start from another retriever
        needs_likes = self._artefacts.method(first).reads == "likes"
        searched = steps.seeded(self.query) if steps.model and k and needs_likes else self.query
        scores, down, reasons = self._scored(first, searched)
        shown = allowed | (facets.mask(missed) & conditions.fitting)
        picks = self._picks(first, scores, shown, down, n + len(missed) + k)
        # As in a run, the LLM is shown only what the retriever itself found.
        found = [
            pick for pick in picks if pick.source != "popularity" or first == pick.source or not steps.model
        ]
        entries = [
            Entry(pick.item_id, score=float(scores[facets.row_of[pick.item_id]])) for pick in found[:k]
        ]
        verdicts, listed = steps.advise(replace(self.query, context=self._dialogue.said), entries)
        if steps.blend:
            if first != name:
                scores, down, reasons = self._scored(name, self.query)

            def best(blended: Retriever) -> list[Pick]:
                return self._picks(name, self._ranking.scores(blended, [self.query])[0], allowed, down, n)

            picks = steps.blend.picks(self.query, listed, self._picks(name, scores, allowed, down, n), best)
        else:
            picks = merge(picks, verdicts, listed, lambda item_id: allowed[facets.row_of[item_id]])
            picks = only_listed(picks, listed, bool(steps.model)) if steps.is_own else picks
            picks.sort(key=lambda pick: bool(down[facets.row_of[pick.item_id]]))
        return reasons.explain(picks[:n], depth=n + k)

    def _scored(self, name: str, query: Query) -> tuple[Floats, Mask, Reasons]:
        """Score the request, the trials for its reasons and a fan of each hated item, all in one call."""
        artefacts, retriever = self._artefacts, self._artefacts.retriever(name)
        attitudes = dict(reversed(self._conditions.remembered_items.items())) | self._dialogue.attitudes
        hated = [item_id for item_id, attitude in attitudes.items() if attitude == -2]
        hated = hated[-_MOST_DISLIKES:] if hasattr(retriever, "because") else []
        fans = [make_query(each, [Utterance(each, True, "", [each], [2])]) for each in hated]
        reasons = Reasons(artefacts, name, self._dialogue, self._conditions, query, self._query_without)
        scores = self._ranking.scores(retriever, [query, *reasons.queries, *fans])
        down = self._ranking.pushed_down(
            retriever, attitudes, dict(zip(hated, scores[len(scores) - len(fans) :], strict=True))
        )
        reasons.scored(scores, down, self._ranking.facets)
        return scores[0], down, reasons

    def _picks(self, name: str, scores: Floats, allowed: Mask, down: Mask, count: int) -> list[Pick]:
        """The best allowed items. When the retriever has scored too few, the most liked fill the list."""
        ids, rows = self._ranking.facets.ids, best_rows(scores, allowed, down, count).tolist()
        return [
            Pick(ids[row], "retriever" if scores[row] and name != "popularity" else "popularity")
            for row in rows
        ]
