"""The record of what one stage asked of its models."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from crag_assets.llm.messages import Ask, Reply, Request
from crag_assets.llm.usable import Outcome
from crag_assets.pipeline.stage import Stage
from crag_assets.store import parquet
from crag_assets.store.manifests import Stored
from crag_assets.store.tables.results import LLM_CALLS

_TOLERATED = 2
"""So few failures do not stop a small sample, unless they are over a quarter of it."""


@dataclass
class CallLog:
    stage: str
    calls: list[tuple[str, str, Reply]] = field(default_factory=list)
    """The model, the request's subject and the reply."""
    _asked: set[tuple[str, int]] = field(default_factory=set)
    """The rows that were asked about.

    Each is a subject and the number of a question on it, such as a judge's criterion.
    """
    _lost: dict[tuple[str, int], Outcome[Any]] = field(default_factory=dict)
    _rejected: dict[str, Reply] = field(default_factory=dict)
    _in_table: tuple[int, int] = (0, 0)
    """How many of the output's turns or rows this or an earlier step lost, and how many there are."""

    def logged(self, ask: Ask, announce: Callable[[int], None]) -> Ask:
        """An `Ask` that writes to this log. `announce` is told how many requests are about to be made."""

        def send(requests: Sequence[Request]) -> list[Reply]:
            announce(len(requests))
            replies = ask(requests)
            self.calls += [
                (ask.name, one.subject, reply) for one, reply in zip(requests, replies, strict=True)
            ]
            return replies

        return replace(ask, send=send, count=self.count)

    def count(self, outcomes: Sequence[Outcome[Any]]) -> None:
        """Record the outcomes.

        A row is lost if it failed or was refused, and counts once however often it was asked about.
        """
        seen: dict[str, int] = {}
        for outcome in outcomes:
            seen[outcome.subject] = question = seen.get(outcome.subject, -1) + 1
            self._asked.add(row := (outcome.subject, question))
            if outcome.status != "ok":
                self._lost[row] = outcome
            self._rejected.update((reply.key, reply) for reply in outcome.rejected)

    def count_output(self, stage: Stage, paths: list[Path]) -> None:
        """Count the lost rows of the output itself, since losses add up from step to step and each lost turn scores
        zero.
        """
        asks = stage.models or any(each.models and each.table is stage.table for each in stage.inputs)
        if asks and stage.table.key and "status" in stage.table.schema.names:
            names = [stage.table.key[0], *({"metric"} & set(stage.table.key))]
            rows = parquet.read_rows(paths, [*names, "status"])
            lost = rows.filter(pc.not_equal(rows["status"], "ok"))
            count, total = (len(each.group_by(names).aggregate([])) for each in (lost, rows))
            self._in_table = count, max(total, len(self._asked))  # a turn with no mention has no row

    def losses(self) -> dict[str, Any]:
        """Give the worst share of lost rows.

        The shares compared are those of all questions, of each question alone, and of the output, which includes what
        earlier steps lost.
        """
        asked, lost = (Counter(question for _, question in rows) for rows in (self._asked, self._lost))
        counts = [
            (lost.total(), asked.total()),
            *((lost[each], asked[each]) for each in lost),
            self._in_table,
        ]
        count, total = max(counts, key=lambda pair: pair[0] / max(pair[1], 1))
        cause = {"cause": _commonest(self._lost)} if self._lost else {}
        return {"rows": total, "rows_lost": count, **cause}

    @property
    def is_incomplete(self) -> bool:
        """Whether the next run has a request to retry."""
        return any(reply.status == "failed" for _, _, reply in self.calls)

    def _replies(self) -> list[Reply]:
        """Give the replies. One that proved unusable gets the status and the error that say why."""
        return [
            replace(reply, status=found.status, error=found.error)
            if (found := self._rejected.get(reply.key))
            else reply
            for _, _, reply in self.calls
        ]

    def usage(self) -> dict[str, Any]:
        """Add up the requests, tokens and cost. Equal requests count once, as they were paid for once."""
        if not self.calls:
            return self.losses() if self._in_table[0] else {}
        replies = list({reply.key: reply for reply in self._replies()}.values())
        costs = [reply.cost_usd for _, _, reply in self.calls if reply.status == "ok"]
        return {
            "requests": len(replies),
            "failed": sum(reply.status == "failed" for reply in replies),
            "refused": sum(reply.status == "refused" for reply in replies),
            "prompt_tokens": sum(reply.prompt_tokens for reply in replies),
            "completion_tokens": sum(reply.completion_tokens for reply in replies),
            "cost_usd": None if None in costs else sum(reply.cost_usd or 0.0 for reply in replies),
            **self.losses(),
        }

    def rows(self) -> pa.Table:
        models, subjects, _ = zip(*self.calls, strict=True)
        replies = self._replies()
        same = ("status", "error", "prompt_tokens", "completion_tokens", "cost_usd", "latency_ms", "cached")
        columns = {
            "stage": [self.stage] * len(replies),
            "subject_id": subjects,
            "model": models,
            "request_key": [reply.key for reply in replies],
            "reply": [reply.text for reply in replies],
            **{name: [getattr(reply, name) for reply in replies] for name in same},
        }
        return pa.table(columns, schema=LLM_CALLS.schema)


def too_many_lost(stored: Stored, max_share: float) -> str | None:
    """Why an output must not be used, if too much of it failed or was refused."""
    count, total = stored.usage.get("rows_lost", 0), stored.usage.get("rows", 0)
    is_tolerated = max_share > 0 and count <= min(_TOLERATED, total / 4)
    if count <= max_share * total or is_tolerated:
        return None
    return (
        f"{count:,} of {total:,} rows failed or were refused in this step or an earlier one"
        f"{stored.usage.get('cause', '.')} The replies are kept. "
        f"{'Run again' if stored.incomplete else 'Change the model or the prompt'}, or raise max_failed "
        f"(now {max_share:g}) to score those rows as zero."
    )


def _commonest(lost: Mapping[Any, Outcome[Any]]) -> str:
    [(cause, _)] = Counter(outcome.cause for outcome in lost.values()).most_common(1)
    shown = (reply.text for each in lost.values() for reply in each.rejected if reply.error == cause)
    example = next(shown, None)
    return f", most often with: {cause}" + (f", as in {example[:80]!r}." if example else ".")
