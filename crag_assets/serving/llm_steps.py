"""A system's LLM steps for one dialogue, with an LLM that may be down."""

from __future__ import annotations

import copy
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any

from crag_assets.crag.catalog import Catalog
from crag_assets.crag.extract import read_mentions
from crag_assets.crag.seed import STEP as SEED
from crag_assets.crag.step import LlmStep, handed_on, main_step
from crag_assets.crag.systems import CRAG, System, crag_on
from crag_assets.dialogue.lists import Entry, Listing, Listings, kept
from crag_assets.dialogue.query import Query
from crag_assets.errors import CragError
from crag_assets.experiment.settings import Experiment
from crag_assets.linking.mentions import Mention
from crag_assets.llm.budget import BudgetExceeded
from crag_assets.llm.config import ModelConfig
from crag_assets.llm.messages import Ask, Reply, Request
from crag_assets.llm.session import LlmSession
from crag_assets.serving.artefacts import Artefacts
from crag_assets.serving.dialogue import Dialogue

TIMEOUT = 30.0
"""Seconds that a person waits for one reply from an endpoint, unless `model.timeout` is set."""
FIRST_REST, LONGEST_REST = 5.0, 300.0


class Unusable(CragError):
    """The LLM answered, but not with anything of use for this dialogue."""


class Breaker:
    """After a fault the LLM is left alone, until one request tries it; if that fails, for twice as long."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._fault, self._rest, self._until = "", 0.0, 0.0

    def __enter__(self) -> None:
        with self._lock:
            if monotonic() < self._until:
                raise CragError(self._fault)
            if self._rest:
                self._rest, self._until = min(2 * self._rest, LONGEST_REST), monotonic() + TIMEOUT

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        with self._lock:
            if isinstance(error, CragError) and not isinstance(error, Unusable):
                self._rest = self._rest or FIRST_REST
                self._fault, self._until = str(error), monotonic() + self._rest
            else:
                self._rest = self._until = 0.0


def _insist(ask: Ask, requests: Sequence[Request]) -> list[Reply]:
    """A request that got no answer at all is an outage."""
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
    """Runs one of the experiment's systems. Its limits hold for as long as this lives."""

    def __init__(self, artefacts: Artefacts, experiment: Experiment, name: str, system: System) -> None:
        self._artefacts, self._experiment, self.name, self.system = artefacts, experiment, name, system
        self._catalog = Catalog(artefacts.titles, artefacts.linker, artefacts.likes)
        self._session = LlmSession(artefacts.home.root, experiment.limits)
        self._user: str | None = None
        self.breaker = Breaker()
        self.k = experiment.depth_of(system)
        self._steps = experiment.steps_of(system, retrieves=bool(self.k))
        self.model = self._model(main_step(self._steps).name) if experiment.asks(system) else None

    def close(self) -> None:
        self._session.close()

    def of(self, user: str | None) -> LlmSteps:
        """The same steps, with what they buy stored as this user's, to be forgotten with the user."""
        personal = copy.copy(self)
        personal._user = user
        return personal

    def read(self, dialogue: Dialogue) -> list[list[Mention]]:
        texts = [said.text for said in dialogue.telling]
        clues = [dialogue.clues[said.turn_id] for said in dialogue.telling]
        return read_mentions(
            texts, self._catalog.linker, self._ask("extract"), self._experiment.reading, clues=clues
        )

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

    def _run(self, step: LlmStep, query: Query, lists: Listings | None) -> Any:
        settings = self._experiment.step_settings(step, self._experiment.endings[0])
        given: dict[str, Any] = {"catalog": self._catalog, "titles": self._catalog.titles}
        given |= {"ask": self._ask(step.name)} if step.asks else {}
        given |= {"item_rows": self._artefacts.item_rows} if step.takes("item_rows") else {}
        lists = lists and handed_on(lists, self._catalog.titles, step.takes_any_title)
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


def served_system(
    experiment: Experiment, retrievers: Sequence[str | None], with_llm: bool, name: str | None
) -> tuple[str, System] | None:
    """The one of that name, or else, of those that the experiment measures, the user's own or the one with the most
    steps. Failing any, an LLM gets CRAG on the first retriever. None when a retriever answers alone."""
    listed = experiment.listed_systems
    if name:
        if name not in listed or listed[name].remembers:
            served = ", ".join(each for each, system in listed.items() if not system.remembers)
            raise CragError(
                f"The experiment {experiment.name} can serve no system '{name}'. It has: {served}."
            )
        if experiment.asks(listed[name]) and not experiment.llm:
            raise CragError(f"The system {name} needs an LLM. Name one with --model.")
        return name, listed[name]
    usable = [
        (name, system)
        for retriever in retrievers
        for name, system in listed.items()
        if system.steps and system.retriever == retriever and not system.remembers
        if experiment.asks(system) == with_llm
    ]
    first = retrievers[0]
    fallback = ("crag" if first == CRAG.retriever else f"crag_{first}", crag_on(first)) if with_llm else None
    return max(usable, key=lambda each: (each[0] in experiment.system, len(each[1].steps)), default=fallback)
