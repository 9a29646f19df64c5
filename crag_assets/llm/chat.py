"""Writes a chat request in the form that its endpoint takes, and stores, retries or fails the reply."""

import json
import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from crag_assets.errors import CragError
from crag_assets.llm.bodies import error_in, error_message
from crag_assets.llm.budget import Charge, most_tokens
from crag_assets.llm.cache import Cache
from crag_assets.llm.client import Client, Payload
from crag_assets.llm.completion import CUT_OFF, read_completion, read_tokens, shows_reasoning, written_texts
from crag_assets.llm.concurrency import WorkerPool
from crag_assets.llm.config import ModelConfig
from crag_assets.llm.endpoint import Endpoint
from crag_assets.llm.faults import Fault
from crag_assets.llm.messages import CHARS_A_TOKEN, Request, Token
from crag_assets.llm.prices import counted_price
from crag_assets.llm.usage import Usage, read_usage

_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")
_PAID_TRIES = 3
"""A request is tried this many times if its replies are billed but cut off or empty."""
_USELESS_ENLARGEMENTS = 20
"""Once requests that failed despite a raised token limit outnumber good replies by this many, no limit is raised."""
_ALTERNATIVES, _EMBEDDED_ALTERNATIVES = 5, 20
"""These are the values of `top_logprobs` for an endpoint and for an embedded model. Azure allows at most five."""
_TOO_LONG = "the prompt is too long for the embedded model; see model.context_tokens"
_OBJECTION = re.compile(
    r"unsupported|not support|unrecognized|unknown|not permitted|not allowed|only |deprecated|no longer", re.I
)
_WORDS_AND_MARKS = re.compile(r"\w+|[^\w\s]+")

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Job:
    """The state of one distinct request, until its reply is stored or it has failed."""

    key: str
    request: Request
    settings: dict[str, Any] = field(default_factory=dict)
    """These are the parameters of the latest try, apart from the model and the messages."""
    growth: int = 1
    """The token limit is multiplied by this, which doubles after each reply that is cut off."""
    paid_tries: int = 0
    usage: Usage = field(default_factory=Usage)
    """This is the total of all tries."""
    done: bool = False
    error: str | None = None
    """This says why the job failed, if it is done and no reply was stored."""

    @property
    def texts(self) -> list[str]:
        return [text for _, text in self.request.messages]

    @property
    def token_limit(self) -> int:
        """Return the reply's token limit in the latest try."""
        return next(self.settings[name] for name in _LIMIT_FIELDS if name in self.settings)

    def fail(self, error: str | None) -> None:
        self.error, self.done = error, True


class Chat:
    """Talks to one model at one endpoint, and learns from its errors which parameters it accepts."""

    def __init__(
        self, config: ModelConfig, endpoint: Endpoint, cache: Cache, confirm: Callable[[], None]
    ) -> None:
        """`confirm` is called before each reply is stored."""
        self.config, self.endpoint, self.cache, self._confirm = config, endpoint, cache, confirm
        self._price = counted_price(config)
        first_party = endpoint.is_openai or endpoint.is_azure
        self._limit_field: str = config.max_tokens_field or _LIMIT_FIELDS[first_party]
        self._limit_field_switched = False
        self._temperature = config.temperature
        self._reasons = False
        self._useless_enlargements = 0

    async def send(self, client: Client, job: Job, pool: WorkerPool[Job]) -> None:
        while not job.done:
            try:
                body, seconds = await client.post(
                    "/chat/completions", "choices", lambda: self.payload(job), pool, again=job.paid_tries > 0
                )
                self.handle_reply(job, body, seconds)
            except Fault as fault:
                self.handle_fault(job, fault)
                if not job.error or fault.kind in ("too_long", "cut_off"):
                    # The endpoint works, and the fault lay with this request.
                    pool.breaker.reset()

    def payload(self, job: Job) -> Payload:
        config, request = self.config, job.request
        token_limit = self._next_token_limit(job)
        messages = [{"role": role, "content": text} for role, text in request.messages]
        job.settings = config.body
        if self._temperature is not None:
            job.settings["temperature"] = self._temperature
        if config.is_embedded:
            # The server would take <|im_end|> in a user's text as the end of a turn.
            for message in messages:
                message["content"] = message["content"].replace("<|", "< |")
        if request.odds:
            alternatives = _EMBEDDED_ALTERNATIVES if config.is_embedded else _ALTERNATIVES
            job.settings |= {"logprobs": True, "top_logprobs": alternatives}
            if config.is_embedded:
                job.settings.setdefault("chat_template_kwargs", {"enable_thinking": False})
        job.settings[self._limit_field] = token_limit
        body = {"model": config.name, "messages": messages, **job.settings}
        if config.is_embedded and request.grammar:
            body["grammar"] = request.grammar
        return Payload(body, self.worst(job), lambda reply: self.bill(job, reply))

    def worst(self, job: Job) -> Charge:
        return Charge.of(self._price, most_tokens(job.texts), job.token_limit, self.config.batch)

    def bill(self, job: Job, body: dict[str, Any]) -> Charge:
        """Return the charge against the budget. A missing count is overestimated, since reasoning may be hidden."""
        texts = written_texts(body)
        usage = read_usage(body, *texts)
        usage = usage._replace(
            read=usage.read or most_tokens(job.texts) // 2,
            written=usage.written or max(job.token_limit, most_tokens(texts) // 2),
        )
        return Charge(1, usage.read + usage.written, usage.cost(self._price, self.config.batch))

    def handle_reply(self, job: Job, body: dict[str, Any], seconds: float = 0.0) -> None:
        """Store the reply, fail the job, or leave it to be sent again."""
        usage = _likely_usage(job, body)
        job.usage = job.usage.plus(usage)
        job.paid_tries += 1
        tokens = self._tokens(body) if job.request.odds else []
        completion = read_completion(body, tokens)
        self._reasons |= shows_reasoning(body)
        if _prompt_was_cut(job, body):
            job.fail(
                f"the server read only {usage.read:,} tokens of a longer prompt; give it a larger context "
                "(for Ollama, set OLLAMA_CONTEXT_LENGTH)",
            )
        elif completion.status != "failed":
            self._store(job, body, seconds, tokens)
            self._useless_enlargements = max(0, self._useless_enlargements - 1)
        elif self._next_token_limit(job) > job.token_limit and job.paid_tries < _PAID_TRIES:
            # The model has turned out to reason, so the job is sent again with a limit that allows for that.
            return
        elif self.config.is_embedded:
            if completion.error == CUT_OFF and usage.written < job.token_limit:
                job.fail(_TOO_LONG)
            # The failed reply is stored, since another try at temperature 0 would repeat it.
            elif self._temperature == 0:
                self._store(job, body, seconds)
            else:
                job.fail(completion.error)
        elif job.paid_tries >= min(_PAID_TRIES, self.config.retries + 1):
            self._useless_enlargements += job.growth > 1
            job.fail(completion.error)
        elif completion.error == CUT_OFF:
            job.growth *= 2
            if self._useless_enlargements >= _USELESS_ENLARGEMENTS:
                job.fail(completion.error)

    def handle_fault(self, job: Job, fault: Fault) -> None:
        if fault.kind == "refused":
            self._store(job, fault.body, 0.0)
        # OpenAI returns this error when reasoning has used up the token limit.
        elif fault.kind == "cut_off":
            self._reasons = True
            self.handle_reply(
                job, {"choices": [{"finish_reason": "length"}], "usage": {"output_tokens": job.token_limit}}
            )
        elif fault.kind == "rejected" and job.request.odds and "logprobs" in str(fault).lower():
            raise self._no_odds(f"gives no log-probabilities ({fault})")
        elif self.config.is_embedded and "context" in str(fault):
            job.fail(f"{_TOO_LONG} ({fault})")
        elif fault.kind != "rejected" or not self._adapt(job, fault):
            job.fail(str(fault))

    def _tokens(self, body: dict[str, Any]) -> list[Token]:
        tokens = read_tokens(body)
        if shows_reasoning(body, tokens):
            raise self._no_odds("reasons before it answers, which leaves the odds of its answer unknown")
        if not tokens and written_texts(body)[0] and read_completion(body).status != "refused":
            raise self._no_odds("gives no log-probabilities")
        return tokens

    def _no_odds(self, trouble: str) -> CragError:
        return CragError(
            f"{self.config.label} at {self.endpoint.host} {trouble}, so it cannot work in the mode 'odds'. "
            "Use --set mode=faithful, or another model."
        )

    def _next_token_limit(self, job: Job) -> int:
        """Return the limit for the next try. An embedded model is slow to retry, so it gets twice the limit at once."""
        thinking = self.config.reasoning_tokens * self._reasons
        if self.config.is_embedded:
            return 1 if job.request.max_tokens == 1 else 2 * job.request.max_tokens + thinking
        return (job.request.max_tokens + thinking) * job.growth

    def _adapt(self, job: Job, fault: Fault) -> bool:
        """Drop or rename a parameter that the endpoint rejects. Return whether another try would differ."""
        error = error_in(fault.body) or {}
        complaint = f"{error.get('param')} {error.get('code')} {error_message(error)}"
        if not _OBJECTION.search(complaint):
            return False
        named = [name for name in job.settings if re.search(rf"\b{re.escape(name)}\b", complaint)]
        if "temperature" in named:
            if self._temperature is not None:
                log.warning("%s accepts no temperature, so its own default applies.", self.config.label)
            self._temperature = None
            return True
        if limit_field := next((name for name in named if name in _LIMIT_FIELDS), None):
            if not self._limit_field_switched:
                self._limit_field = _LIMIT_FIELDS[limit_field == _LIMIT_FIELDS[0]]
                self._limit_field_switched = True
            return limit_field != self._limit_field
        if named:
            raise CragError(f"{self.endpoint.host} does not accept model.extra_body.{named[0]} ({fault}).")
        return False

    def _store(self, job: Job, body: Any, seconds: float, tokens: Sequence[Token] = ()) -> None:
        if self.config.is_embedded:
            # The server reports the file's full path, which should not be stored.
            body["model"] = self.config.label
        else:
            self._confirm()
        record = {
            "model": self.config.label,
            "settings": job.settings,
            "tokens": (job.usage.read, job.usage.written),
            "cache_tokens": (job.usage.cache_read, job.usage.cache_written),
            "usd": job.usage.usd,
            "batch": self.config.batch,
            "latency_ms": round(seconds * 1000, 1),
            "body": body,
        }
        if tokens:
            record["odds"] = tokens
            # The log-probabilities hold the same as `odds`, at ten times the size.
            del body["choices"][0]["logprobs"]
        self.cache.put(job.key, json.dumps(record, separators=(",", ":")).encode())
        job.done = True


def _likely_usage(job: Job, body: dict[str, Any]) -> Usage:
    """Return the usage for the tables, with estimates for any counts that the endpoint does not report."""
    texts = written_texts(body)
    usage = read_usage(body, *texts)
    return usage._replace(
        read=usage.read or sum(len(text) // CHARS_A_TOKEN + 4 for text in job.texts),
        written=usage.written or sum(map(len, texts)) // CHARS_A_TOKEN + 1,
    )


def _prompt_was_cut(job: Job, body: dict[str, Any]) -> bool:
    """Detect that the server silently truncated the prompt, as Ollama does.

    Each word or run of punctuation is at least one token, so a much lower count of prompt tokens reveals it.
    """
    read, is_ollama = read_usage(body).read, body.get("system_fingerprint") == "fp_ollama"
    if not read or (read < 1000 and not is_ollama):
        return False
    if is_ollama and read >= 2047 and 1 in (read.bit_count(), (read + 1).bit_count()):
        # The prompt exactly fills a context of a usual size, so it was cut to fit.
        return True
    return read < 0.85 * sum(len(_WORDS_AND_MARKS.findall(text)) for text in job.texts)
