"""Calls OpenAI's Batch API, and classifies and retries its errors like those of single requests."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

import openai
from openai.types import Batch

from crag_assets.errors import CragError
from crag_assets.llm.client import backoff
from crag_assets.llm.endpoint import Endpoint
from crag_assets.llm.faults import Fault, response_fault
from crag_assets.llm.sdk import parse_body, sync_client

T = TypeVar("T")

_CLOCK_SLACK = 24 * 3600


class BatchApi:
    def __init__(self, endpoint: Endpoint, pause: Callable[[float], None]) -> None:
        self._endpoint, self._pause, self._key = endpoint, pause, endpoint.key()
        self.path: Any = "/chat/completions" if endpoint.config.api_version else "/v1/chat/completions"
        self._client = sync_client(endpoint, endpoint.config.timeout or 600)
        self._reached = False
        self.in_doubt = False
        """This says whether the latest call may have taken effect although it raised an error."""

    def upload(self, lines: list[bytes]) -> str:
        file = ("requests.jsonl", b"".join(lines))
        stored = self._call(self._client.files.create, file=file, purpose="batch")
        while str(stored.status) in ("pending", "running"):  # Azure checks a file before a batch may use it
            self._pause(10 * self._endpoint.config.retry_seconds)
            stored = self._call(self._client.files.retrieve, stored.id)
        return stored.id

    def start(self, file_id: str, uploaded_at: float, perhaps_started: bool) -> str:
        """Start a batch of this file and return its id. If an earlier try may have started one, look for that first."""

        def find_or_start() -> str:
            nonlocal perhaps_started
            for batch in self._client.batches.list(limit=100) if perhaps_started else ():
                if batch.input_file_id == file_id:
                    return batch.id
                if batch.created_at and batch.created_at < uploaded_at - _CLOCK_SLACK:
                    break
            perhaps_started = True
            return self._client.batches.create(
                input_file_id=file_id, endpoint=self.path, completion_window="24h"
            ).id

        return self._call(find_or_start)

    def status(self, batch_id: str) -> Batch:
        return self._call(self._client.batches.retrieve, batch_id)

    def results(self, batch: Batch) -> Iterator[dict[str, Any]]:
        """Yield the lines of the batch's output file and of its error file."""
        for file_id in filter(None, (batch.output_file_id, batch.error_file_id)):
            for line in self._call(self._client.files.content, file_id).content.split(b"\n"):
                if isinstance(result := parse_body(line, self._key), dict):
                    yield result

    def discard(self, *file_ids: str | None) -> None:
        """Delete files at the provider, since they hold users' text and count against the account's storage."""
        for file_id in filter(None, file_ids):
            with suppress(openai.APIError):
                self._client.files.delete(file_id)

    def close(self) -> None:
        self._client.close()

    def _call(self, call: Callable[..., T], *args: Any, **options: Any) -> T:
        config, tries, self.in_doubt = self._endpoint.config, 0, False
        while True:
            try:
                answer = call(*args, **options)
                self._reached = True
                return answer
            except openai.APIStatusError as error:
                fault = self._fault(error)
            except (openai.APIError, ValueError) as error:
                fault = Fault("transient" if self._reached else "unreachable", type(error).__name__)
            self.in_doubt |= fault.kind in ("transient", "timeout")
            never_there = fault.kind == "unreachable" and tries >= 1
            if never_there or not fault.is_transient or tries >= config.retries:
                raise BatchApiError(self._endpoint, fault)
            self._pause(backoff(fault, tries, config.retry_seconds))
            tries += 1

    def _fault(self, error: openai.APIStatusError) -> Fault:
        if error.status_code in (404, 405):
            return Fault("rejected", f"HTTP {error.status_code}: there is no such file, batch or Batch API")
        body = parse_body(error.response.content, self._key)
        fault = response_fault(self._endpoint, error.status_code, body, "", error.response.headers)
        assert fault
        return fault


class BatchApiError(CragError):
    def __init__(self, endpoint: Endpoint, fault: Fault) -> None:
        super().__init__(
            f"The Batch API at {endpoint.url} failed ({fault}). Run again to resume what was submitted, "
            "or do without: --set model.batch=false"
        )
        self.fault = fault
