"""The messages that a caller sends: their form and their limits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from crag_assets.errors import CragError

Conversation = str | Sequence[Mapping[str, Any]]
"""A request, or OpenAI-style messages that end with one."""

MAX_MESSAGES = 200
MAX_REQUEST_CHARS = 20_000
MAX_CHARS = 500_000


def checked_turns(conversation: Conversation) -> list[tuple[bool, str]]:
    """For each message of the user or the assistant: whether it is the user's, and its text."""
    messages = [{"role": "user", "content": conversation}] if isinstance(conversation, str) else conversation
    if not isinstance(messages, Sequence) or not all(isinstance(each, Mapping) for each in messages):
        raise CragError(
            "Give a text, or a list of messages such as {'role': 'user', 'content': 'like Alien'}."
        )
    if len(messages) > MAX_MESSAGES:
        raise CragError(f"The conversation has over {MAX_MESSAGES} messages. Start a new one.")
    turns = [
        (each["role"] == "user", text_of(each.get("content") or ""))
        for each in messages
        if each.get("role") in ("user", "assistant")
    ]
    if not turns or not turns[-1][0] or not turns[-1][1].strip():
        raise CragError("There is no request. The last message must be the user's, and say what they want.")
    if any(is_seeker and len(text) > MAX_REQUEST_CHARS for is_seeker, text in turns):
        raise CragError(f"A request has over {MAX_REQUEST_CHARS:,} characters. Shorten it.")
    if sum(len(text) for _, text in turns) > MAX_CHARS:
        raise CragError(f"The conversation has over {MAX_CHARS:,} characters. Start a new one.")
    return turns


def text_of(content: Any) -> str:
    """The text of a message's `content`, with any character that UTF-8 cannot encode replaced."""
    if isinstance(content, list) and all(isinstance(part, Mapping) for part in content):
        content = "\n".join(str(part["text"]) for part in content if part.get("text"))
    if not isinstance(content, str):
        raise CragError("A message's content must be a text, or a list of parts with `text`.")
    return content.encode(errors="replace").decode()
