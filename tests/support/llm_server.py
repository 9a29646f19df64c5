"""A scripted OpenAI-compatible server on loopback: chat, embeddings, files and batches, with faults to order.

    with LlmServer(lambda messages: "Alien") as server:
        ModelConfig(name="scripted", base_url=server.base_url)  # or server.model()

`python -m tests.support.llm_server [LATENCY]` serves `echo` in a process of its own and prints its URL.
"""

import asyncio
import json
import math
import random
import re
import socket
import sys
import threading
import zlib
from collections import Counter
from dataclasses import dataclass

from aiohttp import web

from crag_assets.llm.config import EmbeddingConfig, ModelConfig

SOON = {"retry-after-ms": "1"}


def echo(messages):
    return f"echo: {messages[-1]['content'][-80:]}"


def completion(content, finish="stop", read=10, written=5, **message):
    return {
        "id": "chatcmpl-scripted",
        "object": "chat.completion",
        "created": 0,
        "model": "scripted",
        "choices": [
            {
                "index": 0,
                "finish_reason": finish,
                "message": {"role": "assistant", "content": content, **message},
            }
        ],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


@dataclass(frozen=True)
class Raw:
    """A response exactly as given. `answer` may return one. With status 0 the connection is dropped."""

    status: int
    body: object = None
    headers: dict | None = None


def with_odds(*places):
    """A reply with log-probabilities. Each place is a sure token, or maps tokens to their probabilities."""
    places = [{place: 1.0} if isinstance(place, str) else place for place in places]
    tops = [[{"token": token, "logprob": math.log(p)} for token, p in place.items()] for place in places]
    content = [{**top[0], "top_logprobs": top} for top in tops]
    body = completion(
        "".join(each["token"] for each in content), "length" if len(places) == 1 else "stop", 10, 1
    )
    body["choices"][0]["logprobs"] = {"content": content}
    return Raw(200, body)


def error(status, code, message="scripted fault", headers=None, **fields):
    return Raw(status, {"error": {"message": message, "code": code, **fields}}, headers)


FAILURES = {
    "rate_limit": error(429, "rate_limit_exceeded", "You exceeded your current quota", SOON),
    "rate_limit_seconds": error(429, "rate_limit_exceeded", headers={"Retry-After": "0"}),
    "rate_limit_date": error(429, None, headers={"Retry-After": "Mon, 01 Jan 2024 00:00:00 GMT"}),
    "server_error": error(500, "server_error", headers=SOON),
    "bad_gateway": Raw(502, "<html>Bad gateway</html>", SOON),
    "dropped": Raw(0),
    "broken_json": Raw(200, '{"choices": [{"mess', SOON),
    "error_in_200": error(200, 502, "upstream failed", SOON),
    "no_choices": Raw(200, {"id": "x", "choices": None}, SOON),
    "null_content": Raw(200, completion(None)),
    "cut_off": Raw(200, completion("1. The Wrong Fi", "length")),
    "endless_whitespace": Raw(200, completion("{" + " \n" * 200, "length")),
    "only_thinking": Raw(200, completion("<think>1. The Wrong Film</think>")),
    "only_reasoning_content": Raw(200, completion("", reasoning_content="1. The Wrong Film")),
}
"""Each leaves the request unanswered."""
REFUSALS = {
    "filtered_prompt": error(400, "content_filter", "The prompt was filtered"),
    "filtered_reply": Raw(200, completion(None, "content_filter")),
}
"""Final, so they change results even when they strike once. Name them in `Faults.kinds` to get them."""
STOPS = {
    "wrong_key": error(401, "invalid_api_key", "Incorrect API key provided"),
    "no_credit": error(429, "insufficient_quota", "You exceeded your current quota"),
    "no_model": error(404, "model_not_found", "The model does not exist"),
    "no_deployment": error(404, "DeploymentNotFound", "The API deployment does not exist"),
}
"""Each must stop a run."""


def reasoning_model(body):
    """A `check` with the ways of OpenAI's reasoning models. It thinks for 300 tokens."""
    if "max_tokens" in body:
        words = "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
        return error(400, "unsupported_parameter", words, param="max_tokens")
    if "temperature" in body:
        return error(400, "unsupported_value", "Only the default (1) is supported.", param="temperature")
    room = body["max_completion_tokens"]
    reply = completion(*((echo(body["messages"]), "stop") if room > 300 else ("", "length")))
    reply["usage"] |= {
        "completion_tokens": min(room, 305),
        "completion_tokens_details": {"reasoning_tokens": min(room, 300)},
    }
    return Raw(200, reply)


@dataclass(frozen=True)
class Faults:
    """Strikes a share of the distinct requests, chosen by their content and the seed, not by their order."""

    share: float = 0.3
    lasting: bool = False
    """A passing fault strikes a request's first try or two; a lasting one, every try."""
    kinds: tuple[str, ...] = tuple(FAILURES)
    seed: int = 0

    def strike(self, content, tries):
        dice = random.Random(f"{self.seed}{content}")
        if dice.random() < self.share and (self.lasting or tries < dice.randint(1, 2)):
            return (FAILURES | REFUSALS | STOPS)[dice.choice(self.kinds)]
        return None


def bag_of_words(text, size=64):
    """A stand-in embedding under which texts that share words are close."""
    vector = [0.01] * size
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % size] += 1
    return vector


class LlmServer:
    """All attributes may be changed while it runs."""

    def __init__(self, answer=echo, latency=0.0, faults=None, key=None, check=None, tls=None):
        self.answer, self.latency, self.faults, self.key = answer, latency, faults, key
        self._tls = tls
        self.check = check
        """Sees each chat request's whole body first, and may return a `Raw` in place of the answer."""
        self.requests = []
        """The body of each chat request, retries and batch lines included."""
        self.embedding_requests = []
        self.seen = []
        """The path and headers of each HTTP request."""
        self.in_flight = self.most_in_flight = 0
        self.capacity = None
        """Requests in flight beyond this are throttled."""
        self.files, self.batches = {}, {}
        self.hold_batches = False
        """While set, no batch finishes."""
        self.batch_quota = None
        """The most requests that may be enqueued; a batch that passes it fails."""
        self.batch_expires_after = None
        """A batch with more lines than this expires with the rest undone."""
        self.batch_refusals = []
        """Given in turn to the next attempts to open a batch."""
        self.batch_receipt = None
        """Given in place of the receipt for a batch, which is opened all the same."""
        self.card = None
        """Its entry under `/models`, with no such page if None. A `digest` is shown as Ollama shows it."""
        self._tries = Counter()

    def model(self, **settings):
        """Settings that point here, at no price and with short waits between retries."""
        defaults = {"name": "scripted", "input_price": 0, "output_price": 0, "retry_seconds": 0.001}
        return ModelConfig(**{**defaults, "base_url": self.base_url, **settings})

    def embedding(self, **settings):
        defaults = {"name": "scripted", "input_price": 0, "retry_seconds": 0.001}
        return EmbeddingConfig(**{**defaults, "base_url": self.base_url, **settings})

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.base_url = f"{'https' if self._tls else 'http'}://127.0.0.1:{listener.getsockname()[1]}/v1"
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

        async def start():
            app = web.Application(client_max_size=1 << 28)
            app.router.add_route("*", "/{path:.*}", self._handle)
            self._runner = web.AppRunner(
                app, access_log=None, shutdown_timeout=0.01, handler_cancellation=True
            )
            await self._runner.setup()
            await web.SockSite(self._runner, listener, backlog=1024, ssl_context=self._tls).start()

        asyncio.run_coroutine_threadsafe(start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _handle(self, request):
        self.seen.append((request.path_qs, request.headers))
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            raw = await self._route(request)
        finally:
            self.in_flight -= 1
        if raw.status == 0:
            request.transport.abort()
        text = raw.body if isinstance(raw.body, str) else json.dumps(raw.body)
        kind = "text/html" if text.startswith("<html") else "application/json"
        return web.Response(status=raw.status or 500, text=text, headers=raw.headers, content_type=kind)

    async def _route(self, request):
        given = request.headers.get("api-key") or request.headers.get("Authorization", "")[len("Bearer ") :]
        if self.key and given != self.key:
            return error(401, "invalid_api_key", f"Incorrect API key provided: {given}")
        if self.capacity and self.in_flight > self.capacity:
            return FAILURES["rate_limit"]
        match request.method, re.sub(r"^(/openai)?(/v1)?(/deployments/[^/]+)?/", "", request.path).split("/"):
            case "POST", ["chat", "completions"]:
                raw = self._chat(json.loads(await request.read()))
                if self.latency:
                    await asyncio.sleep(self.latency)
                return raw
            case "POST", ["embeddings"]:
                return self._embed(await request.json())
            case "GET", ["models"] if self.card:
                return Raw(200, {"data": [{k: v for k, v in self.card.items() if k != "digest"}]})
            case "GET", ["api", "tags"] if self.card and "digest" in self.card:
                return Raw(200, {"models": [{"name": self.card["id"], "digest": self.card["digest"]}]})
            case "POST", ["files"]:
                name = self._keep((await request.post())["file"].file.read().decode())
                return Raw(200, {"id": name, "status": "pending"})
            case "GET", ["files", name] if name in self.files:
                return Raw(200, {"id": name, "status": "processed"})
            case "POST", ["batches"] if self.batch_refusals:
                return self.batch_refusals.pop(0)
            case "GET", ["files", name, "content"] if name in self.files:
                return Raw(200, self.files[name])
            case "DELETE", ["files", name] if name in self.files:
                return Raw(200, {"id": name, "deleted": bool(self.files.pop(name))})
            case "POST", ["batches"]:
                receipt = Raw(200, self._open_batch(await request.json()))
                return self.batch_receipt or receipt
            case "GET", ["batches"]:
                return Raw(200, {"object": "list", "data": [*self.batches.values()][::-1], "has_more": False})
            case "GET", ["batches", name] if name in self.batches:
                return Raw(200, self._advance(self.batches[name]))
        return Raw(404, "404 page not found")

    def _strike(self, content):
        if not self.faults:
            return None
        content = json.dumps(content)
        self._tries[content] += 1
        return self.faults.strike(content, self._tries[content] - 1)

    def _chat(self, body):
        self.requests.append(body)
        messages = body["messages"]
        answer = (self.check and self.check(body)) or self._strike(messages) or self.answer(messages)
        if isinstance(answer, Raw):
            return answer
        read = sum(len(message["content"]) // 4 + 4 for message in messages)
        return Raw(200, completion(answer, read=read, written=len(answer) // 4 + 1))

    def _embed(self, body):
        self.embedding_requests.append(body)
        texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
        if not all(texts):
            return error(400, None, "input cannot be an empty string")
        data = [{"index": index, "embedding": bag_of_words(text)} for index, text in enumerate(texts)]
        usage = {"prompt_tokens": sum(len(text) // 4 + 1 for text in texts)}
        return self._strike(texts) or Raw(200, {"object": "list", "data": data[::-1], "usage": usage})

    def _keep(self, text):
        name = f"file-{random.getrandbits(64):x}"
        self.files[name] = text
        return name

    def _open_batch(self, body):
        total = len(self.files[body["input_file_id"]].splitlines())
        enqueued = sum(one["total"] for one in self.batches.values() if one["status"] == "in_progress")
        batch = {**body, "id": f"batch_{len(self.batches)}", "status": "in_progress", "total": total}
        if self.batch_quota is not None and enqueued + total > self.batch_quota:
            problem = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached"}
            batch |= {"status": "failed", "errors": {"data": [problem]}}
        self.batches[batch["id"]] = batch
        return {**batch, "status": "validating", "errors": None}

    def _advance(self, batch):
        if batch["status"] != "in_progress" or self.hold_batches:
            return batch
        batch["status"] = "completed"
        results = {"output_file_id": [], "error_file_id": []}
        for number, line in enumerate(map(json.loads, self.files[batch["input_file_id"]].splitlines())):
            result = {"custom_id": line["custom_id"], "response": None, "error": None}
            if number >= (self.batch_expires_after or float("inf")):
                batch["status"] = "expired"
                result["error"] = {"code": "batch_expired", "message": "The completion window ended"}
            elif (raw := self._chat(line["body"])).status:
                result["response"] = {"status_code": raw.status, "body": raw.body}
            else:
                continue
            good = result["response"] and result["response"]["status_code"] == 200
            results["output_file_id" if good else "error_file_id"].append(json.dumps(result) + "\n")
        for name, lines in results.items():
            random.Random(0).shuffle(lines)
            batch[name] = self._keep("".join(lines)) if lines else None
        return batch


if __name__ == "__main__":
    with LlmServer(latency=float(sys.argv[1]) if sys.argv[1:] else 0) as server:
        print(server.base_url, flush=True)
        sys.stdin.read()
