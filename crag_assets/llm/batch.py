"""Sends requests through the Batch API: it splits them into files, submits those, and collects the results by key.

A stopped run finds its open batches in `replies/batches/`, and submits nothing twice. Files are deleted from the
provider once their replies are stored. Batched and direct replies share the cache. Each parameter that a reasoning
model rejects wastes a whole batch, unless a direct request has already revealed it.
"""

import json
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any

from filelock import FileLock
from openai.types import Batch

from crag_assets.errors import CragError
from crag_assets.llm.batch_api import BatchApi, BatchApiError
from crag_assets.llm.bodies import error_message
from crag_assets.llm.budget import Budget, Charge
from crag_assets.llm.chat import Chat, Job
from crag_assets.llm.faults import Fault, response_fault
from crag_assets.llm.messages import Progress, Request
from crag_assets.llm.pending_batches import PendingBatch, PendingBatches
from crag_assets.llm.sdk import without_key

MOST_REQUESTS = 50_000
MOST_BYTES = 200_000_000
_ROUNDS = 3
"""A request fails once this many batches have left it unanswered. Each batch can take a day."""
_LONGEST_POLL = 60.0
_OVER_QUOTA = "token_limit_exceeded"
_QUOTA_WAITS = 60
_ENDED = ("completed", "failed", "expired", "cancelled")

log = logging.getLogger(__name__)


class BatchRun:
    def __init__(
        self,
        chat: Chat,
        budget: Budget,
        notes: PendingBatches,
        jobs: Sequence[Job],
        pause: Callable[[float], None],
    ) -> None:
        """`pause` sleeps, and raises if the run is to stop."""
        self._chat, self._budget, self._notes, self._pause = chat, budget, notes, pause
        self._api = BatchApi(chat.endpoint, pause)
        self._jobs = {job.key: job for job in jobs}
        self._unanswered = dict[str, int]()
        self._reserved: dict[str, Charge] = {}
        """This maps each file that this run submitted to its reserved cost. Earlier runs reserved for their own."""
        self._most_enqueued: int | None = None
        """This limits a batch's requests, once the account's quota of enqueued tokens has rejected a batch."""
        self._quota_waits = 0

    def run(self, report: Progress) -> None:
        idle = 0
        try:
            self._notes.folder.mkdir(parents=True, exist_ok=True)
            with closing(self._api):
                while not all(job.done for job in self._jobs.values()):
                    with FileLock(self._notes.folder / "lock"):
                        answered = self._step()
                    self._budget.give_back()
                    report(sum(job.done for job in self._jobs.values()))
                    idle = 0 if answered else min(idle + 1, 30)
                    if idle:
                        self._pause(min(self._chat.config.retry_seconds * 2**idle + 0.01, _LONGEST_POLL))
        except OSError as error:
            raise CragError(
                f"Cannot keep track of batches in {self._notes.folder}: {error.strerror}."
            ) from None

    def _step(self) -> bool:
        """Collect the batches that have ended and submit what fits. Return whether any results arrived."""
        answered, in_progress = False, set[str]()
        for note in self._notes.holding({key for key, job in self._jobs.items() if not job.done}):
            batch = self._status(note)
            if batch and batch.status not in _ENDED:
                in_progress.update(note.settings)
            elif batch:
                answered |= self._collect(note, batch)
        rest = [key for key, job in self._jobs.items() if not job.done and key not in in_progress]
        # Another process may have collected some of them.
        for key in self._chat.cache.get(rest):
            self._jobs[key].done = True
        jobs = [self._jobs[key] for key in rest if not self._jobs[key].done]
        if self._most_enqueued is not None:
            jobs = [] if in_progress else jobs[: self._most_enqueued]
        for lines, worst in self._split(jobs, waiting=bool(in_progress)):
            self._submit(lines, worst)
        return answered

    def _status(self, note: PendingBatch) -> Batch | None:
        try:
            if note.batch_id is None:
                note.batch_id = self._api.start(note.file_id, note.uploaded_at, perhaps_started=True)
                self._notes.save(note)
            return self._api.status(note.batch_id)
        except BatchApiError as error:
            if error.fault.is_transient:
                raise
            raise self._lost(note, error) from None

    def _split(self, jobs: list[Job], waiting: bool) -> Iterator[tuple[dict[str, bytes], Charge]]:
        """Yield files that fit the API's limits and the budget. The other jobs wait until these release their
        budget."""
        lines: dict[str, bytes] = {}
        worst, size = Charge(), 0
        for job in jobs:
            payload = self._chat.payload(job)
            entry = {"custom_id": job.key, "method": "POST", "url": self._api.path, "body": payload.body}
            line = json.dumps(entry).encode() + b"\n"
            if len(line) > MOST_BYTES:
                self._chat.handle_fault(job, Fault("rejected", "the request is larger than a batch may be"))
                continue
            if len(lines) == MOST_REQUESTS or size + len(line) > MOST_BYTES:
                yield lines, worst
                lines, worst, size, waiting = {}, Charge(), 0, True
            if not self._budget.reserve(payload.worst):
                if not (lines or waiting):
                    raise self._budget.exceeded(payload.worst, self._chat.config)
                break
            lines[job.key] = line
            worst = worst.plus(payload.worst)
            size += len(line)
        if lines:
            yield lines, worst

    def _submit(self, lines: dict[str, bytes], worst: Charge) -> None:
        try:
            file_id = self._api.upload(list(lines.values()))
        except CragError:
            self._budget.settle(worst, Charge())
            raise
        self._reserved[file_id] = worst
        note = PendingBatch(file_id, time.time(), {key: self._jobs[key].settings for key in lines})
        self._notes.save(note)
        try:
            note.batch_id = self._api.start(file_id, note.uploaded_at, perhaps_started=False)
        except CragError as error:
            if self._api.in_doubt:
                raise
            self._notes.path(note).unlink()
            self._api.discard(file_id)
            self._budget.settle(self._reserved.pop(file_id), Charge())
            # Azure says at once that the quota is full, where OpenAI fails the batch later.
            if (
                isinstance(error, BatchApiError)
                and _OVER_QUOTA in str(error.fault.body)
                and self._shrink(note)
            ):
                return
            raise
        self._notes.save(note)
        log.warning(
            "Submitted %s with %d requests. It is safe to stop, and run again later.",
            note.batch_id,
            len(lines),
        )

    def _collect(self, note: PendingBatch, batch: Batch) -> bool:
        """Store the results and then delete the batch's record, so that a run stopped in between collects them
        again."""
        try:
            results = {result.get("custom_id"): result for result in self._api.results(batch)}
        except BatchApiError as error:
            raise error if error.fault.is_transient else self._lost(note, error) from None
        ran_out_of_time = batch.status == "expired" and batch.output_file_id is not None
        billed, stop = Charge(), None
        for key, settings in note.settings.items() if batch.status != "failed" else ():
            # The batch may also hold another stage's requests. They are paid for, so their replies are stored too.
            job = self._jobs.get(key) or Job(key, Request("", (), 0))
            job.settings = settings
            try:
                billed = billed.plus(self._handle_result(job, results.get(key, {}), ran_out_of_time))
            except CragError as error:
                stop = error
        self._chat.cache.flush()
        self._notes.path(note).unlink()
        self._api.discard(note.file_id, batch.output_file_id, batch.error_file_id)
        if reserved := self._reserved.pop(note.file_id, None):
            self._budget.settle(reserved, billed)
        if stop:
            raise stop
        if batch.status == "cancelled":
            raise CragError(f"{batch.id} was cancelled. Its replies are kept; run again to submit the rest.")
        if batch.status == "failed":
            self._handle_failure(note, batch)
        return batch.status != "failed"

    def _handle_result(self, job: Job, result: dict[str, Any], excused: bool) -> Charge:
        """Store or fail one job, and return its cost. An `excused` miss does not count towards `_ROUNDS`."""
        response = result.get("response") or {"body": {"error": result.get("error") or "not in the results"}}
        body: Any = response.get("body")
        fault = response_fault(self._chat.endpoint, response.get("status_code", 200), body, "choices")
        if fault is None:
            self._chat.handle_reply(job, body)
            return self._chat.bill(job, body)
        rounds = self._unanswered[job.key] = self._unanswered.get(job.key, 0) + (not excused)
        if not fault.is_transient or rounds >= _ROUNDS:
            self._chat.handle_fault(job, fault)
        return self._chat.worst(job) if fault.billed else Charge()

    def _handle_failure(self, note: PendingBatch, batch: Batch) -> None:
        problems = (batch.errors.data if batch.errors else None) or []
        if any(problem.code == _OVER_QUOTA for problem in problems) and self._shrink(note):
            return
        message = without_key(str(problems[0].message), self._chat.endpoint.key()) if problems else ""
        reason = error_message({"message": message})
        raise CragError(f"{self._chat.endpoint.host} rejected {batch.id}: {reason or 'no explanation'}")

    def _shrink(self, note: PendingBatch) -> bool:
        """Switch to one smaller batch at a time. Return False once single requests have been rejected too often."""
        self._most_enqueued = min(self._most_enqueued or MOST_REQUESTS, max(1, len(note.settings) // 2))
        self._quota_waits += len(note.settings) == 1
        return self._quota_waits <= _QUOTA_WAITS

    def _lost(self, note: PendingBatch, error: BatchApiError) -> CragError:
        """The batch may be running under another account's key, so only the user can decide to pay again."""
        return CragError(
            f"Cannot resume {note.name} ({error.fault}). Use the key that submitted it, "
            f"or delete {self._notes.path(note)} to submit its requests again."
        )
