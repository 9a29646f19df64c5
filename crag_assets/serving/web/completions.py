"""Answers in the form of OpenAI's chat completions."""

import json
import time
import uuid
from typing import Any

from crag_assets.llm.messages import CHARS_A_TOKEN
from crag_assets.serving.web.bodies import ChatRequest


def is_housekeeping(request: ChatRequest) -> bool:
    """After each answer, Open WebUI asks the model for a title, tags and follow-up questions, as JSON. It takes
    an empty object for "none", and a list of items would only cost LLM requests."""
    text = request.messages[-1].text if request.messages else ""
    return text.startswith("### Task:") and "<chat_history>" in text


def completion(request: ChatRequest, model: str, text: str) -> dict[str, Any]:
    message = {"role": "assistant", "content": text, "refusal": None}
    choice = {"index": 0, "message": message, "finish_reason": "stop", "logprobs": None}
    return {**_head(model, "chat.completion"), "choices": [choice], "usage": _usage(request, text)}


def events(request: ChatRequest, model: str, text: str) -> str:
    """The stream, with a chunk for each line. The list's order is known only at the end, so it is sent at once."""
    lines = ({"content": line} for line in text.splitlines(keepends=True))
    chunks: list[dict[str, Any]] = [
        {"choices": [{"index": 0, "delta": delta, "finish_reason": None if delta else "stop"}]}
        for delta in ({"role": "assistant", "content": ""}, *lines, {})
    ]
    head = _head(model, "chat.completion.chunk")
    if request.stream_options and request.stream_options.include_usage:
        head["usage"] = None
        chunks.append({"choices": [], "usage": _usage(request, text)})
    return "".join(f"data: {data}\n\n" for data in (*(json.dumps(head | each) for each in chunks), "[DONE]"))


def _usage(request: ChatRequest, text: str) -> dict[str, int]:
    """The size of the messages and of the answer. It says nothing of what an LLM behind the answer cost."""
    read = sum(1 + len(message.text) // CHARS_A_TOKEN for message in request.messages)
    written = 1 + len(text) // CHARS_A_TOKEN
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def _head(model: str, kind: str) -> dict[str, Any]:
    return {"id": f"chatcmpl-{uuid.uuid4().hex}", "object": kind, "created": int(time.time()), "model": model}
