"""CRAG's LLM steps for one dialogue, with an LLM that may be down."""

from __future__ import annotations

import copy
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from time import monotonic
from typing import TYPE_CHECKING

from crag_assets.errors import CragError
from crag_assets.linking.mention import Mention
from crag_assets.linking.reading import read_mentions
from crag_assets.llm.budget import BudgetExceeded
from crag_assets.llm.config import ModelConfig
from crag_assets.llm.messages import Ask, Reply, Request
from crag_assets.llm.personal import PersonalAsk
from crag_assets.llm.session import LlmSession
from crag_assets.recommend import steps
from crag_assets.recommend.listings import Entry, Listing, Listings
from crag_assets.recommend.query import Query
from crag_assets.recommend.shelf import Shelf
from crag_assets.serving.dialogue import Dialogue
from crag_assets.serving.stock import Stock

if TYPE_CHECKING:
    from crag_assets.experiment.settings import Experiment, LlmStage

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


@dataclass(frozen=True)
class _Insisting:
    """An `Ask` for which a request that got no answer at all is an outage."""

    ask: Ask

    @property
    def name(self) -> str:
        return self.ask.name

    def __call__(self, requests: Sequence[Request]) -> list[Reply]:
        try:
            replies = self.ask(requests)
        except BudgetExceeded as error:
            limit = str(error).partition(". ")[0]
            raise CragError(f"{limit}. A restart gives a fresh allowance; `limits` sets its size.") from None
        for reply in replies:
            if reply.status == "failed" and not reply.completion_tokens:
                raise CragError(f"{self.name} failed: {reply.error}.")
        return replies

    def recall(self, requests: Sequence[Request]) -> list[Reply | None]:
        return self.ask.recall(requests)

    def remember(self, request: Request, text: str) -> None:
        self.ask.remember(request, text)


class Adviser:
    """The experiment's limits hold for as long as this lives."""

    def __init__(self, stock: Stock, experiment: Experiment) -> None:
        self._experiment, self._shelf = experiment, Shelf(stock.titles, stock.linker, stock.likes)
        self._session = LlmSession(stock.home.root, experiment.limits)
        self._user: str | None = None
        self.breaker = Breaker()
        self.model = self._model("recommend")
        self.k = max(experiment.k)

    def close(self) -> None:
        self._session.close()

    def of(self, user: str | None) -> Adviser:
        """The same adviser, with what it buys stored as this user's, so that it is forgotten with them."""
        personal = copy.copy(self)
        personal._user = user
        return personal

    def read(self, dialogue: Dialogue) -> list[list[Mention]]:
        texts = [said.text for said in dialogue.requests]
        clues = [dialogue.clues[said.turn_id] for said in dialogue.requests]
        return read_mentions(
            texts, self._shelf.linker, self._ask("extract"), self._experiment.reading, clues=clues
        )

    def seeded(self, query: Query) -> Query:
        wording = self._experiment.wording("guess")
        return steps.guess_seeds([query], self._shelf, self._ask("guess"), wording)[0]

    def advise(self, query: Query, retrieved: Sequence[str]) -> tuple[Sequence[Entry], Sequence[Entry]]:
        """The retrieved items with reflection's verdicts, and the LLM's own list, reranked."""
        experiment, titles, queries = self._experiment, self._shelf.titles, [query]
        wording = experiment.wording

        def entries(listings: Listings, step: str) -> Sequence[Entry]:
            found, status = listings[query.turn_id]
            if status != "ok":
                outcome = "was refused" if status == "refused" else "got no usable reply"
                raise Unusable(f"The request to {step} {outcome}.")
            return found

        candidates = {query.turn_id: Listing([Entry(item_id) for item_id in retrieved])}
        reflected = steps.reflect(queries, candidates, titles, self._ask("reflect"), wording("reflect"))
        verdicts = entries(reflected, "reflect")
        opening, ending = (wording(name).instruction for name in ("retrieved", experiment.endings[0]))
        hints = steps.hints_from(reflected, titles, opening, ending, reflected=True)
        shelf = self._shelf.during({}, reflected, reflected=True)
        ask = self._ask("recommend")
        # A short list does no harm here, since the retriever fills the places that are left.
        listed = steps.recommend(
            queries, hints, {}, shelf, ask, wording("recommend"), experiment.titles, may_be_short=True
        )
        offerable = [entry for entry in entries(listed, "recommend") if entry.in_catalog]
        listed = {query.turn_id: Listing(offerable)}
        scored = steps.score_titles(queries, listed, self._ask("rerank"), wording("rerank"))
        self._session.replies.flush()  # a score that was stored after the answer could outlive `forget`
        return verdicts, entries(steps.order_by_score(listed, scored), "rerank")

    def _model(self, stage: LlmStage) -> ModelConfig:
        model = self._experiment.model_for(stage)
        assert model
        if model.is_embedded:
            return model
        return model.model_copy(update={"batch": False, "retries": 0, "timeout": model.timeout or TIMEOUT})

    def _ask(self, stage: LlmStage) -> Ask:
        session, model, user = self._session, self._model(stage), self._user
        return _Insisting(session.ask(model) if user is None else PersonalAsk(session, model, user))
