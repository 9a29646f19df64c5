"""Reads a chat completion, whether it has just arrived or comes from the cache."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from crag_assets.llm.bodies import as_object, error_in, error_message
from crag_assets.llm.faults import BROKEN_OFF
from crag_assets.llm.messages import Reply, Status, Token
from crag_assets.llm.prices import Price
from crag_assets.llm.usage import Usage, read_usage

CUT_OFF = "the reply was cut off at its token limit"
_THOUGHT = r"(?:seed:)?(?:think|thinking|thought|reasoning)"
_THOUGHT_END = re.compile(rf"</{_THOUGHT}>|\[/THINK]|◁/think▷|<\|channel\|>final<\|message\|>")
_THOUGHT_START = re.compile(rf"\s*(?:<{_THOUGHT}>|\[THINK]|◁think▷|<\|channel\|>analysis)")


class Completion(NamedTuple):
    status: Status
    text: str = ""
    error: str | None = None


def read_completion(body: dict[str, Any], tokens: Sequence[Token] = ()) -> Completion:
    """Return a reply's status and its text without any reasoning.

    `tokens` are given for a request that asked for odds. Such a reply is complete even if it is cut off after one
    token.
    """
    # A refusal is the only kind of error that gets this far.
    if error := error_in(body):
        return Completion("refused", error=error_message(error))
    finish, message = body["choices"][0].get("finish_reason"), _message(body)
    if finish == "content_filter" or message.get("refusal"):
        reason = error_message({"message": message.get("refusal") or "the content filter withheld the reply"})
        return Completion("refused", error=reason)
    if finish == "length" and len(tokens) != 1:
        return Completion("failed", error=CUT_OFF)
    if finish in BROKEN_OFF:
        return Completion("failed", error="the endpoint broke off the reply")
    # Some chat templates open the thought in the prompt, so that only its closing tag is in the reply.
    text = _THOUGHT_END.split(_content(message))[-1].strip()
    if not text or _THOUGHT_START.match(text):
        return Completion("failed", error="the reply is empty, or nothing but reasoning")
    return Completion("ok", text.encode(errors="replace").decode())


def read_tokens(body: dict[str, Any]) -> list[Token]:
    """Return the reply's tokens with their likeliest alternatives, or none if it lacks OpenAI's `logprobs`."""
    tokens = []
    try:
        for place in body["choices"][0]["logprobs"]["content"]:
            likeliest: dict[str, float] = {}
            for other in place["top_logprobs"]:
                # llama.cpp writes the logarithm of zero as null. Two tokens can also be spelt alike.
                if other["logprob"] is not None and (chance := math.exp(min(other["logprob"], 0))) > 0:
                    likeliest[str(other["token"])] = likeliest.get(other["token"], 0) + chance
            tokens.append(Token(str(place["token"]), likeliest))
    except (LookupError, TypeError):
        return []
    return tokens if tokens and tokens[0].likeliest else []


def written_texts(body: dict[str, Any]) -> tuple[str, str]:
    """Return the reply's content, and any reasoning that the server reports separately."""
    message = _message(body)
    content = message.get("content")
    parts = (
        [part for part in content if as_object(part).get("type") != "text"] if type(content) is list else []
    )
    thought = message.get("reasoning_content") or message.get("reasoning") or message.get("reasoning_details")
    return _content(message), str(thought or parts or "")


def shows_reasoning(body: dict[str, Any], tokens: Sequence[Token] = ()) -> bool:
    content, thought = written_texts(body)
    return bool(
        thought
        or read_usage(body, content).thinking
        or _THOUGHT_START.match(tokens[0].text if tokens else content)
        or _THOUGHT_END.search(content)
    )


def stored_reply(key: str, stored: bytes, price: Price | None, cached: bool) -> Reply:
    """Decode a record of the cache. Its cost is computed at the given price."""
    record = json.loads(stored)
    tokens = [Token(text, dict(likeliest)) for text, likeliest in record.get("odds", ())]
    status, text, error = (
        Completion("ok", record["share"]) if "share" in record else read_completion(record["body"], tokens)
    )
    read, written = record.get("tokens", (0, 0))
    cache_read, cache_written = record.get("cache_tokens", (0, 0))
    usage = Usage(read, written, cache_read, cache_written, record.get("usd", 0.0))
    cost = usage.cost(price, record.get("batch", False)) if price else usage.usd or None
    return Reply(status, text, error, key, read, written, cost, record.get("latency_ms", 0.0), cached, tokens)


def _message(body: dict[str, Any]) -> dict[str, Any]:
    return as_object(body["choices"][0].get("message"))


def _content(message: dict[str, Any]) -> str:
    content = message.get("content")
    if isinstance(content, list):
        return "".join(
            str(part.get("text")) for part in map(as_object, content) if part.get("type") == "text"
        )
    return content if isinstance(content, str) else ""
