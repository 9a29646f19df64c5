"""What clients send, from which FastAPI describes the API."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from crag_assets.serving.answer import MAX_ITEMS
from crag_assets.serving.messages import MAX_MESSAGES, text_of

_USER = "Turns on memory: this user's likes and dislikes are kept across conversations."


class Message(BaseModel):
    role: Literal["user", "assistant", "system", "developer", "tool", "function"] = Field(
        description="Only `user` and `assistant` messages are read."
    )
    content: str | list[dict[str, Any]] | None = None

    @property
    def text(self) -> str:
        return text_of(self.content or "")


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


class StreamOptions(BaseModel):
    include_usage: bool | None = False


class ChatRequest(BaseModel):
    """OpenAI's other fields, `model` included, are accepted and ignored."""

    messages: list[Message] = Field(max_length=MAX_MESSAGES)
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    user: str | None = Field(None, description=_USER)
    items: int = Field(5, ge=1, le=MAX_ITEMS, description="How many items. It is not one of OpenAI's fields.")
