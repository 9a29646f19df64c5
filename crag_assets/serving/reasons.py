"""Why each item is offered. A reason is given only if the item ranks lower when the request is tried without it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from crag_assets.dialogue.query import Query
from crag_assets.retrievers.matrix import Floats
from crag_assets.retrievers.ranker.words import words as ranker_words
from crag_assets.serving.answer import Recommendation
from crag_assets.serving.artefacts import Artefacts
from crag_assets.serving.batching import Call
from crag_assets.serving.choosing import Pick
from crag_assets.serving.conditions import Conditions
from crag_assets.serving.dialogue import Dialogue
from crag_assets.serving.facets import Constraint, Facets, Mask
from crag_assets.serving.items import fields_of
from crag_assets.serving.ranking import because, best_rows
from crag_assets.serving.reading.reading import Phrase
from crag_assets.serving.request import UserRequest

_RATINGS = {
    2: "an excellent fit",
    1: "a good fit",
    0: "a middling fit",
    -1: "a poor fit",
    -2: "plainly wrong",
}
_FIELDS = {"people": "is credited", "plots": "in its description", "title_words": "in its title"}
_MOST_TRIED = 6
"""Only this many of the latest liked items are tried, and as many words."""


class Trial(NamedTuple):
    """The request without one thing: a liked item's id, a constraint, or a word's column in the ranker."""

    cause: str | Constraint | int
    typed: str
    query: int
    """The row of its scores."""


class Reasons:
    """Explains one list. Score the request's query followed by `queries`, pass that to `scored`, then `explain`."""

    def __init__(
        self,
        artefacts: Artefacts,
        name: str,
        dialogue: Dialogue,
        conditions: Conditions,
        query: Query,
        query_without: Callable[[Collection[Phrase | str]], Query],
    ) -> None:
        self._artefacts, self._name, self._conditions, self._query = artefacts, name, conditions, query
        self._retriever = artefacts.retriever(name)
        self._content = getattr(self._retriever, "content", None)
        self._typed = {
            phrase: " ".join(message.text[phrase.start : phrase.end].split())
            for message in dialogue.telling
            for phrase in (*message.reading.phrases, *message.reading.hints)
            if phrase.is_wish
        }
        self._hints = {phrase for message in dialogue.telling for phrase in message.reading.hints}
        self.queries: list[Query] = []
        self._trials: list[Trial] = []
        reads_text = artefacts.method(name).reads != "likes"
        for cause, phrases in self._causes():
            if isinstance(cause, str):
                lesser = query_without([cause])
                self.queries.append(replace(lesser, liked=[each for each in query.liked if each != cause]))
            elif reads_text and phrases:
                self.queries.append(query_without(phrases))
            row = len(self.queries) if isinstance(cause, str) or (reads_text and phrases) else 0
            self._trials.append(Trial(cause, self._typed[phrases[-1]] if phrases else "", row))

    def scored(self, scores: Floats, down: Mask, facets: Facets) -> None:
        self._scores, self._down, self._facets = scores, down, facets

    def explain(self, picks: Sequence[Pick], depth: int = 0) -> list[Recommendation]:
        """Give each pick the reasons whose trials lower it.

        Only the retriever's own list is compared, down to `depth`, because an LLM is not asked again.
        """
        depth, conditions = max(depth, len(picks)), self._conditions
        ids = [pick.item_id for pick in picks]
        rows = [self._facets.row_of[item_id] for item_id in ids]

        def places(query: int, allowed: Mask) -> list[int]:
            best = best_rows(self._scores[query], allowed, self._down, depth).tolist() if ids else []
            return [best.index(row) if row in best else depth for row in rows]

        now = places(0, conditions.allowed)
        helped: list[list[Trial]] = [[] for _ in picks]
        for trial in self._trials:
            allowed = conditions.allowed
            if isinstance(trial.cause, Constraint):
                others = [each for each in conditions.constraints if each is not trial.cause]
                allowed = conditions.unseen & conditions.meeting(others)
            for trials, before, after in zip(helped, now, places(trial.query, allowed), strict=True):
                if after > before:
                    trials.append(trial)
        liked = [trial.cause for trial in self._trials if isinstance(trial.cause, str)]
        causes = because(Call.BECAUSE_OF_LIKE, self._retriever, liked, ids)
        return list(map(self._explained, picks, helped, causes))

    def _causes(self) -> Iterator[tuple[str | Constraint | int, list[Phrase]]]:
        """Each thing that could be a reason, with the phrases in which the user said it."""
        if hasattr(self._retriever, "because"):
            yield from ((item_id, []) for item_id in self._query.liked[-_MOST_TRIED:])
        for constraint in self._conditions.constraints:
            if constraint.is_wish:
                alone = UserRequest()
                alone.amend(constraint.statement)
                part = constraint.part
                yield (
                    constraint,
                    [
                        each
                        for each in self._typed
                        if each.part == part and any(alone.wants(part, value) for value in each.values)
                    ],
                )
        columns: dict[int, list[Phrase]] = {}
        column_of = self._content.column_of if self._content else {}
        for phrase, typed in self._typed.items():
            if phrase in self._hints and (column := column_of.get(" ".join(ranker_words(typed)))) is not None:
                columns.setdefault(column, []).append(phrase)
        yield from [*columns.items()][-_MOST_TRIED:]

    def _explained(self, pick: Pick, trials: Sequence[Trial], strongest: str | None) -> Recommendation:
        item, source, words, reasons = self._artefacts.items[pick.item_id], None, [], []
        for cause, typed, _ in trials:
            if isinstance(cause, Constraint):
                reason = self._for_constraint(cause, typed, pick.item_id)
            elif isinstance(cause, int):
                reason = self._for_word(cause, typed, pick.item_id)
            elif reason := self._for_like(cause) if cause == strongest else "":
                source = cause
            reasons += [reason] * bool(reason)
            words += [typed] * bool(reason and typed)
        if pick.source == "llm":
            reasons.insert(0, "the LLM's own idea")
        elif pick.source == "step":
            reasons.insert(0, "added by one of the system's steps")
        elif not reasons and pick.item_id in self._artefacts.widely_liked:
            reasons.append("widely liked")
        elif not reasons:
            reasons.append(
                "the next most liked" if pick.source == "popularity" else f"{self._name} scores it high"
            )
        if pick.reflection is not None:
            reasons.append(f"reflection found it {'fitting' if pick.reflection else 'unfitting'}")
        if pick.rating is not None:
            reasons.append(f"reranked as {_RATINGS[pick.rating]}")
        return Recommendation(
            **fields_of(item) | vars(pick), because=source, words=[*dict.fromkeys(words)], reasons=reasons
        )

    def _for_like(self, item_id: str) -> str:
        is_remembered = item_id in self._conditions.remembered_items
        aside = ", which you liked before" if is_remembered else ", a guess at your taste"
        return f"goes with {self._artefacts.items[item_id].label}{aside * (item_id in self._query.seeds)}"

    def _for_constraint(self, constraint: Constraint, typed: str, item_id: str) -> str:
        if constraint.part == "period":
            return "of the period asked for"
        if constraint.part == "audience":
            return f"suits {constraint.name.removeprefix('for ')}, by its genres"
        if constraint.part == "person":
            row = self._facets.row_of[item_id]
            return (
                f"{next(name for name in constraint.value if row in self._facets.people[name])} is credited"
            )
        genre = next(name for name in constraint.value if name in self._artefacts.items[item_id].genres)
        if genre in self._conditions.remembered_genres:
            return f"{genre}, which you said you like"
        is_plain = not typed or len(constraint.value) > 1 or ranker_words(typed) == ranker_words(genre)
        return f"{genre}, as asked" if is_plain else f"{genre}, for “{typed}”"

    def _for_word(self, column: int, typed: str, item_id: str) -> str:
        assert self._content
        row = self._content.row_of[item_id]
        for field, place in _FIELDS.items():
            texts = getattr(self._content, field)
            cells = slice(texts.indptr[row], texts.indptr[row + 1])
            if texts.data[cells][texts.indices[cells] == column].any():
                return f"“{typed}” {place}"
        return ""
