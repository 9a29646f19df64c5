"""What clients send, from which FastAPI describes the API, and answers in the form of OpenAI's chat completions."""

import json
import time
import uuid
from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from crag_assets.serving.answer import MAX_ITEMS, Answer
from crag_assets.serving.dialogue import MAX_MESSAGES

_USER = "Turns on memory: this user's likes and dislikes are kept across conversations."


class Message(BaseModel):
    role: Literal["user", "assistant", "system", "developer", "tool"] = Field(
        description="Only `user` and `assistant` messages are read."
    )
    content: str | list[dict[str, Any]] | None = None


class RecommendRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"text": "something funny", "n": 5}]}
    )

    text: str | None = Field(None, description="One request.")
    messages: list[Message] | None = Field(
        None,
        max_length=MAX_MESSAGES,
        description="In place of `text`: a conversation that ends in a request.",
    )
    n: int = Field(10, ge=1, le=MAX_ITEMS, description="How many items.")
    user: str | None = Field(None, description=_USER)

    @model_validator(mode="after")
    def _one_of_two(self) -> Self:
        if (self.text is None) == (self.messages is None):
            raise ValueError("give either `text` or `messages`")
        return self


class ChatRequest(BaseModel):
    """OpenAI's other fields, `model` included, are accepted and ignored."""

    messages: list[Message] = Field(max_length=MAX_MESSAGES)
    stream: bool | None = False
    user: str | None = Field(None, description=_USER)
    items: int = Field(5, ge=1, le=MAX_ITEMS, description="How many items. It is not one of OpenAI's fields.")


def completion(answer: Answer) -> dict[str, Any]:
    message = {"role": "assistant", "content": answer.text}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return {**_head(answer, "chat.completion"), "choices": [choice], "crag": answer}


def events(answer: Answer) -> Iterator[str]:
    """A line a chunk. The list's order is known only at the end, so nothing can be sent sooner."""
    head = _head(answer, "chat.completion.chunk")
    lines = ({"content": line} for line in answer.text.splitlines(keepends=True))
    for delta in ({"role": "assistant", "content": ""}, *lines, {}):
        choice = {"index": 0, "delta": delta, "finish_reason": None if delta else "stop"}
        yield f"data: {json.dumps({**head, 'choices': [choice]})}\n\n"
    yield "data: [DONE]\n\n"


def _head(answer: Answer, kind: str) -> dict[str, Any]:
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": kind,
        "created": int(time.time()),
        "model": answer.experiment,
    }
