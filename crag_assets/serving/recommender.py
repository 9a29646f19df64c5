"""A finished experiment, answering people."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crag_assets.closeable import Closeable
from crag_assets.dialogue.contexts import make_query
from crag_assets.errors import CragError
from crag_assets.serving.answer import MAX_ITEMS, Answer, Opinion, Taste
from crag_assets.serving.artefacts import Artefacts
from crag_assets.serving.choosing import explain, merge, only_listed, retrieve, scored
from crag_assets.serving.dialogue import Conversation, Dialogue, read_dialogue
from crag_assets.serving.wishes import Genres, Wish
from crag_assets.store.home import Home

if TYPE_CHECKING:
    from crag_assets.serving.llm_steps import LlmSteps
    from crag_assets.serving.tastes import Tastes


class Recommender(Closeable):
    """Answers from `experiment`: by default the home's latest that can recommend. Threads may share it.

    `model` is `none`, `local` or a name at the experiment's endpoint; by default the one that the experiment
    was run with, unless that was `local`. `retriever` is `ranker`, `ease`, `popularity` or a plug-in's name;
    by default the best that it has, or with an LLM that of its fullest system. `system` names one of the
    experiment's systems to answer with; with an LLM the default is its blend, if it has one. `settings` changes
    those of the LLM steps, such as `{"model.base_url": ..., "limits.usd": 20}`.
    """

    def __init__(
        self,
        experiment: str | None = None,
        *,
        home: Path | str | None = None,
        model: str | None = None,
        retriever: str | None = None,
        system: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self._artefacts = Artefacts(Home.resolve(home), experiment)
        self._genres = Genres(self._artefacts)
        if system in self._artefacts.retrievers:
            retriever, system, model = system, None, "none"
        self._alone = retriever or self._artefacts.retrievers[0]
        self._artefacts.retriever(self._alone)
        changes = {**(settings or {}), **({"model": model} if model else {})}
        self._llm_steps = steps = _llm_steps(self._artefacts, changes, retriever, system)
        self.experiment: str = self._artefacts.name
        self.system: str = steps.name if steps else self._alone
        self.retriever: str = (steps and steps.retriever) or self._alone
        self.model: str | None = steps.model.label if steps and steps.model else None
        note = self._artefacts.published.experiment.get("note", "")
        self.note: str = f"{note} {steps.blend.note}".strip() if steps and steps.blend else note

    def __str__(self) -> str:
        llm = f"the LLM {self.model}" if self.model else "no LLM"
        return f"Experiment {self.experiment}, with {self.system} and {llm}. {self.note}".strip()

    def close(self) -> None:
        """Stop the embedded model, if it was started."""
        if self._llm_steps:
            self._llm_steps.close()
        if "_tastes" in vars(self):
            self._tastes.memory.close()

    def recommend(self, conversation: Conversation, n: int = 10, *, user: str | None = None) -> Answer:
        """`n` items for a request, or for a list of messages with `role` and `content` that ends in one.

        With `user`, likes and dislikes are remembered across conversations. If the LLM fails, the retriever
        answers alone, and `notices` says so.
        """
        if not isinstance(n, int) or not 1 <= n <= MAX_ITEMS:
            raise CragError(f"n must be a whole number from 1 to {MAX_ITEMS}.")
        dialogue = read_dialogue(conversation, self._artefacts)
        past = {} if user is None else self._tastes.of(user)
        steps = self._llm_steps and self._llm_steps.of(user)
        answer = self._advised(dialogue, past, n, steps) if steps else self._answer(dialogue, past, n)
        if user is not None:
            self._tastes.keep(user, {each.item_id: each.attitude for each in answer.understood}, past)
        return answer

    def remembered(self, user: str) -> list[Taste]:
        """What is remembered of a user, newest first."""
        items = self._artefacts.items
        return [
            Taste("item", items[each].label, level, each) for each, level in self._tastes.of(user).items()
        ]

    def forget(self, user: str) -> int:
        """Erase all that is remembered of a user, and say how many memories there were."""
        return self._tastes.memory.forget_user(user)

    @cached_property
    def _tastes(self) -> Tastes:
        from crag_assets.serving.tastes import Tastes

        return Tastes(self._artefacts)

    def _advised(self, dialogue: Dialogue, past: dict[str, int], n: int, steps: LlmSteps) -> Answer:
        try:
            with steps.breaker:
                read = dialogue.reread(steps.read(dialogue)) if steps.reads_mentions else dialogue
                return self._answer(read, past, n, steps)
        except CragError as error:
            cause = "The LLM is unavailable" if steps.model else f"The system {steps.name} failed"
            notice = f"{cause}, so the retriever answered alone. {error}"
            return self._answer(replace(dialogue, notices=[notice]), past, n)

    def _answer(
        self, dialogue: Dialogue, past: dict[str, int], n: int, steps: LlmSteps | None = None
    ) -> Answer:
        artefacts, attitudes, notices = self._artefacts, dialogue.attitudes, [*dialogue.notices]
        name, k = (self.retriever, steps.k) if steps else (self._alone, 0)
        asked = [
            replace(said, text=dialogue.retold[said.turn_id]) for said in dialogue.telling if said.is_seeker
        ]
        wish = Wish(asked, artefacts, self._genres, artefacts.retriever(name))
        barred = dialogue.offered.union(
            attitudes, past, *(self._genres.items[genre] for genre in wish.refused)
        )
        query = make_query("request", dialogue.searched, artefacts.threshold)
        if past:
            query = self._tastes.added(query, past)
        first = (steps and steps.system.retriever) or name  # a blend's lists may start from another retriever
        needs_likes = artefacts.method(first).reads == "likes"
        searched = steps.seeded(query) if steps and steps.model and k and needs_likes else query
        picks = retrieve(
            artefacts,
            artefacts.retriever(first),
            searched,
            barred - dialogue.missed,
            n + len(dialogue.missed) + k,
        )
        if steps:
            # As in a run, the LLM is shown only what the retriever itself found.
            found = [pick for pick in picks if pick.source != "popularity" or first == pick.source][:k]
            entries = scored(artefacts.retriever(first), searched, found if steps.model else picks[:k])
            advice = steps.advise(replace(query, context=dialogue.said), entries)
            if steps.blend:
                picks, searched = steps.blend.picks(query, advice[1], barred, n), query
            else:
                picks = merge(picks, *advice, barred)
                picks = only_listed(picks, advice[1], bool(steps.model)) if steps.is_own else picks
        elif name == "ease" and not query.liked:
            notices.append("EASE needs a title that you like. Without one, these are the most liked items.")
        if len(picks) < n:
            lacking = f"The system {steps.name}" if steps and steps.is_own else "The catalogue"
            notices.append(f"{lacking} has nothing more to offer.")

        unsaid = [item_id for item_id in (*query.seeds, *query.named) if item_id not in attitudes]
        opinions = attitudes | {item_id: past[item_id] for item_id in unsaid if item_id in past}
        return Answer(
            items=explain(picks[:n], artefacts, name, searched, wish, past),
            understood=[
                Opinion(
                    **vars(artefacts.items[item_id]), attitude=attitude, remembered=item_id not in attitudes
                )
                for item_id, attitude in opinions.items()
            ],
            wanted=wish.wanted,
            refused=wish.refused,
            notices=notices,
            experiment=self.experiment,
            retriever=name,
            system=steps.name if steps else name,
            model=self.model if steps else None,
        )


def _llm_steps(
    artefacts: Artefacts, changes: dict[str, Any], retriever: str | None, system: str | None
) -> LlmSteps | None:
    """With no LLM, the settings are loaded only for a system of the user's: that takes longer than an answer."""
    may_be_own = system or (artefacts.published.experiment.get("system") and not retriever)
    if changes == {"model": "none"} and not may_be_own:
        return None
    experiment = artefacts.settings(changes)
    # The embedded model takes a minute to do worse than the retriever, so it answers only when asked for.
    is_asked_for = bool({"model", "model.name"} & changes.keys())
    with_llm = experiment.llm is not None and (experiment.llm.name != "local" or is_asked_for)
    if not (with_llm or may_be_own):
        return None
    from crag_assets.serving.llm_steps import served_steps

    return served_steps(artefacts, experiment, retriever, with_llm, system)
