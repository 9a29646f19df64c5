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
from crag_assets.crag.step import SystemStep, as_step_input, main_step
from crag_assets.crag.systems import BLENDED, CRAG, System, crag_on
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
from crag_assets.serving.blending import ServedBlend, fitted_blends
from crag_assets.serving.dialogue import NO_LIST, Dialogue
from crag_assets.serving.reading.lexicon import Lexicon
from crag_assets.serving.reading.model import ModelReader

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

    def __init__(
        self,
        artefacts: Artefacts,
        experiment: Experiment,
        name: str,
        system: System,
        blend: ServedBlend | None = None,
    ) -> None:
        """With a `blend`, the `system` makes the lists for that."""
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
        """The same steps, with what they buy stored as this user's, to be forgotten with the user."""
        personal = copy.copy(self)
        personal._user = user
        return personal

    def read(self, dialogue: Dialogue, lexicon: Lexicon) -> Dialogue:
        """The model fills in the request. A system that was measured with extraction takes its titles from that."""
        if not self.model:
            return dialogue
        ask, kind = self._ask("extract"), self._experiment.item_kind
        dialogue = ModelReader(ask, lexicon, self._catalog.linker, kind, not self._extracts).reread(dialogue)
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


def served_steps(
    artefacts: Artefacts, experiment: Experiment, retriever: str | None, with_llm: bool, name: str | None
) -> LlmSteps | None:
    """The system of that name, or else the default. None when a retriever answers alone."""
    blends = fitted_blends(artefacts, experiment) if retriever in (None, BLENDED) else {}
    systems = {each: system for each, system in experiment.listed_systems.items() if not system.remembers}
    if not name:
        retrievers = [retriever] if retriever else [*artefacts.retrievers, None]
        name, system = _fullest(experiment, systems, retrievers, with_llm)
        if with_llm and name not in experiment.system:
            name = next((each for each, blend in blends.items() if blend.suits_model), name)
        if not name:
            return None
        systems[name] = system
    systems |= {each: blend.system for each, blend in blends.items()}
    if name not in systems:
        raise CragError(
            f"The experiment {experiment.name} can serve no system '{name}'. It has: {', '.join(systems)}."
        )
    if experiment.asks(systems[name]) and not experiment.llm:
        raise CragError(f"The system {name} needs an LLM. Name one with --model.")
    return LlmSteps(artefacts, experiment, name, systems[name], blends.get(name))


def _fullest(
    experiment: Experiment, systems: dict[str, System], retrievers: Sequence[str | None], with_llm: bool
) -> tuple[str | None, System]:
    """The user's own, or else the one with the most steps. Failing any, an LLM gets CRAG on the first retriever."""
    usable = [
        (name, system)
        for retriever in retrievers
        for name, system in systems.items()
        if system.steps and system.retriever == retriever and experiment.asks(system) == with_llm
    ]
    first = retrievers[0]
    crag = ("crag" if first == CRAG.retriever else f"crag_{first}") if with_llm else None
    return max(
        usable,
        key=lambda each: (each[0] in experiment.system, len(each[1].steps)),
        default=(crag, crag_on(first)),
    )
