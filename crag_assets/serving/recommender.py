"""The recommender, which answers people's requests from a finished experiment."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crag_assets.closeable import Closeable
from crag_assets.dialogue.query import Query
from crag_assets.errors import CragError
from crag_assets.serving.answer import MAX_ITEMS, Answer, Opinion, Taste
from crag_assets.serving.artefacts import Artefacts
from crag_assets.serving.conditions import Conditions
from crag_assets.serving.dialogue import NO_LIST, Dialogue
from crag_assets.serving.dialogue_reader import DialogueReader
from crag_assets.serving.facets import Facets
from crag_assets.serving.items import fields_of
from crag_assets.serving.listing import Lister
from crag_assets.serving.messages import Conversation
from crag_assets.serving.ranking import Ranking
from crag_assets.serving.reading.lexicon import Lexicon
from crag_assets.serving.reading.local import LocalReader
from crag_assets.serving.reading.reading import Phrase
from crag_assets.serving.relatives import Relatives
from crag_assets.serving.replies import reply, too_few, understanding, unmet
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
        self._facets, relatives = Facets(self._artefacts), Relatives(self._artefacts)
        self._lexicon = Lexicon(self._facets, self._artefacts.linker.index.rarities)
        self._reader = DialogueReader(self._artefacts, LocalReader(self._artefacts, self._lexicon, relatives))
        self._ranking = Ranking(self._facets, relatives)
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
        dialogue = self._reader.read(conversation)
        past = [] if user is None else self._tastes.of(user)
        steps, outage = self._llm_steps and self._llm_steps.of(user), []
        answer = None
        if steps:
            try:
                with steps.breaker:
                    dialogue = steps.read(dialogue, self._lexicon)
                    answer = self._answer(dialogue, past, n, steps)
            except CragError as error:
                cause = "The LLM is unavailable" if steps.model else f"The system {steps.name} failed"
                outage = [f"{cause}, so the retriever answered alone. {error}"]
                dialogue = replace(dialogue, missed=frozenset())
        answer = answer or self._answer(dialogue, past, n, notices=outage)
        if user is not None:
            self._tastes.keep(user, dialogue, past)
        return answer

    def remembered(self, user: str) -> list[Taste]:
        """What is remembered of a user, newest first."""
        return self._tastes.of(user)

    def forget(self, user: str, taste: str | None = None) -> int:
        """Erase all that is remembered of a user, or only the `taste` of that name. Say how many memories went."""
        self._reader.forget()
        return self._tastes.memory.forget_user(user) if taste is None else self._tastes.forget(user, taste)

    @cached_property
    def _tastes(self) -> Tastes:
        from crag_assets.serving.tastes import Tastes

        return Tastes(self._artefacts, self._facets.genres)

    def _answer(
        self,
        dialogue: Dialogue,
        past: Sequence[Taste],
        n: int,
        steps: LlmSteps | None = None,
        notices: Sequence[str] = (),
    ) -> Answer:
        artefacts, name = self._artefacts, self.retriever if steps else self._alone
        conditions = Conditions(dialogue, past, self._facets, n)
        attitudes, remembered = dialogue.attitudes, conditions.remembered_items
        notices = [*notices, *conditions.notices, *unmet(dialogue.newest, self._facets)]
        items, recalled = [], []
        if dialogue.newest.intent not in NO_LIST:

            def query(without: Collection[Phrase | str] = ()) -> Query:
                asked = dialogue.query(conditions.request, without)
                kept = {item_id: level for item_id, level in remembered.items() if item_id not in without}
                return self._tastes.added(asked, kept) if kept else asked

            lister = Lister(artefacts, self._ranking, dialogue, conditions, query)
            items = lister.advised(steps, n) if steps else lister.alone(name, n)
            recalled = [each for each in (*lister.query.seeds, *lister.query.named) if each in remembered]
            if len(items) < n:
                own = steps.name if steps and steps.is_own and conditions.allowed.sum() > len(items) else None
                notices.append(too_few(len(items), conditions, own))
            if (
                not steps
                and name == "ease"
                and not lister.query.liked
                and not conditions.constraints
                and dialogue.newest.intent == "request"
            ):
                notices.append(
                    "EASE needs a title that you like. Without one, these are the most liked items."
                )
        understood = [
            Opinion(
                **fields_of(artefacts.items[item_id]), attitude=attitude, remembered=item_id not in attitudes
            )
            for item_id, attitude in (attitudes | {each: remembered[each] for each in recalled}).items()
        ]
        phrases = understanding(understood, conditions)
        return Answer(
            items=items,
            understood=understood,
            wanted=[each.name for each in conditions.constraints if each.is_wish],
            refused=[each.name for each in conditions.constraints if not each.is_wish],
            notices=notices,
            experiment=self.experiment,
            retriever=name,
            system=steps.name if steps else name,
            model=self.model if steps else None,
            reply=reply(dialogue.newest, artefacts, self._facets, bool(phrases)),
            understanding=phrases,
            request=conditions.request,
        )


def _llm_steps(
    artefacts: Artefacts, changes: dict[str, Any], retriever: str | None, system: str | None
) -> LlmSteps | None:
    """The steps that follow retrieval, or None if a retriever answers alone.

    Loading the experiment's settings takes longer than an answer. So with no LLM, they are loaded only if the user
    may have defined a system.
    """
    may_be_own = system or (artefacts.published.experiment.get("system") and not retriever)
    if changes == {"model": "none"} and not may_be_own:
        return None
    experiment = artefacts.settings(changes)
    # The embedded model takes a minute to do worse than the retriever, so it answers only when asked for.
    is_asked_for = bool({"model", "model.name"} & changes.keys())
    with_llm = experiment.llm is not None and (experiment.llm.name != "local" or is_asked_for)
    if not (with_llm or may_be_own):
        return None
    from crag_assets.serving.systems import served_steps

    return served_steps(artefacts, experiment, retriever, with_llm, system)
