"""Checks that replies are usable. Every LLM step asks through here, so a bad reply never counts as an answer.

After an unusable reply the request is sent once more with a reminder, and if that fails too, its row fails. The
second request depends only on the first and on what that left unanswered, so a later run finds both in the cache.

A reply is unusable if it declines, is prose where a format was asked for, has a score off the scale, lists fewer
than half of the titles, or skips more than a tenth of the candidates. A skipped candidate counts as rejected in
reflection, and as 0 in reranking.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, NamedTuple, TypeVar

from crag_assets.llm.messages import Ask, Reply, Request, Status
from crag_assets.llm.refusals import is_refusal

P = TypeVar("P")
A = TypeVar("A")

NOT_IN_FORM = "the reply is not in the form that was asked for"
REMINDER = "An earlier reply was of no use. Answer in full, in exactly the form and on the scale asked for."
"""This is added to the instruction of a second request, and so is part of that request's cache key."""


class UnusableReply(Exception):
    """A parser raises this, with the cause, when nothing in a reply can be trusted."""


class Task(NamedTuple, Generic[P]):
    """One row's question, which has parts such as the candidates to score. A task with no parts sends nothing."""

    subject: str
    parts: Sequence[P]
    write: Callable[[Sequence[P]], Request]
    """This builds the request for some or all of the parts."""


@dataclass(slots=True)
class Outcome(Generic[A]):
    """The result for one row, after any second request."""

    subject: str
    answers: list[A | None]
    """There is one for each part. It is None for a skipped part, and for every part unless the status is `ok`."""
    status: Status = "ok"
    cause: str | None = None
    rejected: list[Reply] = field(default_factory=list)
    """These replies arrived complete but were unusable. Each has its status and error set to say why."""

    @property
    def answer(self) -> A | None:
        return self.answers[0]


def too_many_unanswered(unanswered: int, parts: int) -> bool:
    """Allow a tenth of the parts to be skipped, since even good models drop or garble a line of a long list."""
    return 10 * unanswered > parts


def ask_whole(
    ask: Ask,
    requests: Sequence[Request],
    read: Callable[[str, int], A],
    replies: Sequence[Reply] | None = None,
) -> list[Outcome[A]]:
    """Send requests that have one answer each. `read` parses a reply's text, and is also given its request's index.

    `replies` are used in place of the first requests, if they were obtained another way.
    """
    return ask_each(ask, requests, lambda reply, at: read(reply.text, at), replies)


def ask_each(
    ask: Ask,
    requests: Sequence[Request],
    read: Callable[[Reply, int], A | None],
    replies: Sequence[Reply] | None = None,
) -> list[Outcome[A]]:
    """Do as `ask_whole` does, but give `read` the whole `Reply`."""

    def write(places: Sequence[int]) -> Request:
        return requests[places[0]]

    tasks = [Task(request.subject, (at,), write) for at, request in enumerate(requests)]
    return _ask(ask, tasks, lambda reply, places: [read(reply, places[0])], replies)


def ask_in_parts(
    ask: Ask,
    tasks: Sequence[Task[P]],
    read: Callable[[str, Sequence[P]], Sequence[A | None]],
) -> list[Outcome[A]]:
    """Send one request for each task. `read` returns a reply's answer to each part that was asked, or None for it."""
    return _ask(ask, tasks, lambda reply, parts: read(reply.text, parts), None)


def _ask(
    ask: Ask,
    tasks: Sequence[Task[P]],
    read: Callable[[Reply, Sequence[P]], Sequence[A | None]],
    replies: Sequence[Reply] | None,
) -> list[Outcome[A]]:
    outcomes: list[Outcome[A]] = [Outcome(task.subject, [None] * len(task.parts)) for task in tasks]
    asked = [(task, outcome) for task, outcome in zip(tasks, outcomes, strict=True) if task.parts]
    if replies is None:
        replies = ask([task.write(task.parts) for task, _ in asked])
    for (task, outcome), reply in zip(asked, replies, strict=True):
        _record_reply(reply, task, outcome, read)

    if again := [(task, outcome) for task, outcome in asked if outcome.rejected]:
        requests = [_with_reminder(task.write(_unanswered(task, outcome))) for task, outcome in again]
        for (task, outcome), reply in zip(again, ask(requests), strict=True):
            _record_reply(reply, task, outcome, read)
            if outcome.status != "ok":
                outcome.answers = [None] * len(task.parts)
    ask.count(outcomes)
    return outcomes


def _record_reply(
    reply: Reply, task: Task[P], outcome: Outcome[A], read: Callable[[Reply, Sequence[P]], Sequence[A | None]]
) -> None:
    outcome.status, outcome.cause = reply.status, reply.error
    if reply.status != "ok":
        return
    try:
        answers = read(reply, _unanswered(task, outcome))
        if all(answer is None for answer in answers):
            raise UnusableReply(NOT_IN_FORM)
    except UnusableReply as fault:
        refuses = is_refusal(reply.text)
        outcome.status = "refused" if refuses else "failed"
        outcome.cause = "the reply is a refusal in words" if refuses else str(fault)
    else:
        fresh = iter(answers)
        outcome.answers = [next(fresh) if answer is None else answer for answer in outcome.answers]
        if not too_many_unanswered(outcome.answers.count(None), len(task.parts)):
            return
        outcome.status, outcome.cause = "failed", "the reply leaves more than a tenth unanswered"
    outcome.rejected.append(replace(reply, status=outcome.status, error=outcome.cause))


def _unanswered(task: Task[P], outcome: Outcome[A]) -> list[P]:
    return [part for part, answer in zip(task.parts, outcome.answers, strict=True) if answer is None]


def _with_reminder(request: Request) -> Request:
    (role, instruction), *rest = request.messages
    return replace(request, messages=((role, f"{instruction}\n{REMINDER}"), *rest))
