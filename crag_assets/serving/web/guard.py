"""Refuses requests that lack the token, come from another site's page, or are too large."""

import hmac
import re

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crag_assets.errors import CragError
from crag_assets.llm.endpoint import is_loopback

MAX_BODY_BYTES = 1 << 20
SHORTEST_TOKEN = 16
STATIC = "/static"
_PAGES = ("/", "/docs", "/openapi.json")
"""These and all under `STATIC` need no token: they hold no data, and a browser could not send one for them."""
_TOO_LARGE = f"The request is over {MAX_BODY_BYTES >> 20} MB."
_FOREIGN_HOST = (
    "This server answers only as localhost or 127.0.0.1. To reach it by another name, as from Docker, start it "
    "with a secret in CRAG_TOKEN, and give the client that secret as its API key."
)


def checked_token(host: str, token: str | None) -> str | None:
    token = (token or "").strip()
    if not is_loopback(host) and len(token) < SHORTEST_TOKEN:
        raise CragError(
            f"Other machines can reach --host '{host}', so it needs a token. Set CRAG_TOKEN to a secret of at "
            f"least {SHORTEST_TOKEN} characters, such as the output of `openssl rand -hex 16`."
        )
    return token or None


def error_response(status: int, message: str) -> JSONResponse:
    """An error in OpenAI's form, which its clients can show."""
    kind = "server_error" if status >= 500 else "invalid_request_error"
    error = {"message": message, "type": kind, "param": None, "code": None}
    return JSONResponse({"error": error}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if refusal := self._refusal(scope["path"], Headers(scope=scope)):
            await error_response(*refusal)(scope, receive, send)
            return
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > MAX_BODY_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        await self._app(scope, counted, send)

    def _refusal(self, path: str, headers: Headers) -> tuple[int, str] | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        # A foreign page can point its own name at this machine. It cannot know a token.
        if not self._token and not is_loopback(re.sub(r":\d+$", "", host)):
            return 403, _FOREIGN_HOST
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            return 403, "This server answers no other site's pages."
        if self._token and path not in _PAGES and not path.startswith(f"{STATIC}/"):
            scheme, _, given = headers.get("authorization", "").partition(" ")
            is_right = hmac.compare_digest(
                given.strip().encode("latin-1"), self._token.encode(errors="replace")
            )
            if scheme.lower() != "bearer" or not is_right:
                return 401, "Send the server's CRAG_TOKEN as `Authorization: Bearer TOKEN`."
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return 413, _TOO_LARGE
        return None
