"""A system's LLM steps for one dialogue, with an LLM that may be down."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from crag_assets.crag.catalog import Catalog
from crag_assets.crag.extract import read_mentions
from crag_assets.crag.seed import STEP as SEED
from crag_assets.crag.step import SystemStep, as_step_input, main_step
from crag_assets.crag.systems import BLENDED, System
from crag_assets.dialogue.lists import Entry, Listing, Listings, kept
from crag_assets.dialogue.query import Query
from crag_assets.errors import CragError
from crag_assets.experiment.experiment import Experiment
from crag_assets.llm.budget import BudgetExceeded
from crag_assets.llm.config import ModelConfig
from crag_assets.llm.messages import Ask, Reply, Request
from crag_assets.llm.session import LlmSession
from crag_assets.plugins import Plugin, ServedPlugin
from crag_assets.serving.artefacts import Artefacts
from crag_assets.serving.blending import ServedBlend
from crag_assets.serving.breaker import TIMEOUT, Breaker, Unusable
from crag_assets.serving.dialogue import NO_LIST, Dialogue
from crag_assets.serving.reading.lexicon import Lexicon
from crag_assets.serving.reading.llm import LlmReader


def _insist(ask: Ask, requests: Sequence[Request]) -> list[Reply]:
    """Send the requests, and raise an error if the budget is spent or any of them gets no answer at all."""
    try:
        replies = ask(requests)
    except BudgetExceeded as error:
        limit = str(error).partition(". ")[0]
        raise CragError(f"{limit}. A restart gives a fresh allowance; `limits` sets its size.") from None
    for reply in replies:
        if reply.status == "failed" and not reply.completion_tokens:
            raise CragError(f"{ask.name} failed: {reply.error}.")
    return replies


class LlmSteps:
    """Runs one of the experiment's systems. The spending limits apply to this object's whole life."""

    def __init__(
        self,
        artefacts: Artefacts,
        experiment: Experiment,
        name: str,
        system: System,
        blend: ServedBlend | None = None,
    ) -> None:
        """With a `blend`, the `system` makes the lists that are blended."""
        self.blend = blend
        self._artefacts, self._experiment, self.name, self.system = artefacts, experiment, name, system
        self._catalog = Catalog(artefacts.titles, artefacts.linker, artefacts.likes)
        self._session = LlmSession(artefacts.home.root, experiment.limits)
        self._user: str | None = None
        self.breaker = Breaker()
        self.k = experiment.depth_of(system)
        self._steps = experiment.steps_of(system, retrieves=bool(self.k))
        self._plugins = {
            name: {"plugin": ServedPlugin(Plugin(own.function))}
            for name, own in experiment.steps.items()
            if name in system.steps
        }
        self.model = self._model(main_step(self._steps).name) if experiment.asks(system) else None
        self.is_own = name in experiment.system
        self.retriever = BLENDED if blend else system.retriever
        # A blend of the zero-shot list was measured without extraction.
        self._extracts = bool(self.k or not blend)

    def close(self) -> None:
        self._session.close()

    def of(self, user: str | None) -> LlmSteps:
        """A copy that stores its replies as this user's, so that they are erased with the user."""
        personal = copy.copy(self)
        personal._user = user
        return personal

    def read(self, dialogue: Dialogue, lexicon: Lexicon) -> Dialogue:
        """Let the LLM read the messages. A system that was measured with extraction also takes its titles from that."""
        if not self.model:
            return dialogue
        ask, kind = self._ask("extract"), self._experiment.item_kind
        dialogue = LlmReader(ask, lexicon, self._catalog.linker, kind, not self._extracts).reread(dialogue)
        self._session.replies.flush()
        if not self._extracts or dialogue.newest.intent in NO_LIST:
            return dialogue
        texts = [message.text for message in dialogue.telling]
        clues = [message.clues for message in dialogue.telling]
        config = self._experiment.extraction_config(self._model("extract"))
        return dialogue.with_mentions(read_mentions(texts, self._catalog.linker, ask, config, clues=clues))

    def seeded(self, query: Query) -> Query:
        return self._run(SEED, query, None)[0]

    def advise(self, query: Query, retrieved: Sequence[Entry]) -> tuple[Sequence[Entry], Sequence[Entry]]:
        """The retrieved items with any verdicts on them, and the system's final list."""
        lists = {query.turn_id: Listing(retrieved)} if self.k else None
        verdicts: Sequence[Entry] = ()
        entries = retrieved
        for step in self._steps:
            lists = self._run(step, query, lists)
            entries, status = lists[query.turn_id]
            if status != "ok":
                outcome = "was refused" if status == "refused" else "got no usable reply"
                raise Unusable(f"The request to {step.name} {outcome}.")
            if "keep" in step.table.schema.names:
                verdicts, lists = entries, kept(lists, True)
                entries = lists[query.turn_id].entries
        self._session.replies.flush()  # a score that was stored after the answer could outlive `forget`
        return verdicts, [entry for entry in entries if entry.item_id in self._catalog.titles]

    def _run(self, step: SystemStep, query: Query, lists: Listings | None) -> Any:
        settings = self._experiment.step_settings(step, self._experiment.endings[0])
        settings |= self._plugins.get(step.name, {})
        given: dict[str, Any] = {"catalog": self._catalog, "titles": self._catalog.titles}
        given |= {"ask": self._ask(step.name)} if step.asks else {}
        given |= {"item_rows": self._artefacts.item_rows} if step.takes("item_rows") else {}
        lists = lists and as_step_input(lists, self._catalog.titles, step.takes_any_title)
        # A short list does no harm here, since the retriever fills the places that are left.
        return step.run([query], **step.arguments(lists=lists, may_be_short=True, **given | settings))

    def _model(self, stage: str) -> ModelConfig:
        model = self._experiment.model_for(stage)
        assert model
        if model.is_embedded:
            return model
        return model.model_copy(update={"batch": False, "retries": 0, "timeout": model.timeout or TIMEOUT})

    def _ask(self, stage: str) -> Ask:
        ask = self._session.ask(self._model(stage), user=self._user)
        return replace(ask, send=partial(_insist, ask))
