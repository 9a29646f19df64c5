"""Tolerant readers for an endpoint's JSON, whose shape differs between servers."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

_MESSAGE_LENGTH = 300


def error_in(body: Any) -> dict[str, Any] | None:
    """Find the error in a body. It may be at the top, under `error`, in a list or in a choice, and may be a string."""
    if isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict):
        return None
    if body.get("object") == "error":
        return body
    error = body.get("error") or body.get("detail")
    if not error:
        return error_in(body.get("choices"))
    return error if isinstance(error, dict) else {"message": error}


def error_message(error: Mapping[str, Any]) -> str:
    """Return the error's message as one short line without control characters."""
    message = str(error.get("message") or error.get("code") or "")
    metadata = error.get("metadata")
    if isinstance(metadata, dict) and (cause := metadata.get("raw")):  # OpenRouter wraps its provider's error
        with suppress(ValueError, TypeError, RecursionError):
            cause = json.loads(cause)
        message = f"{message}: {(error_in(cause) or {}).get('message') or cause}"
    return " ".join(
        "".join(char if char.isprintable() else " " for char in message[:_MESSAGE_LENGTH]).split()
    )


def as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
