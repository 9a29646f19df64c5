"""The routes, and the server that listens for them."""

import socket
from contextlib import suppress
from dataclasses import dataclass, fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import uvicorn
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, StreamingResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from crag_assets.errors import CragError
from crag_assets.serving.answer import Answer
from crag_assets.serving.recommender import Recommender
from crag_assets.serving.web.bodies import ChatRequest, RecommendRequest, completion, events
from crag_assets.serving.web.guard import STATIC, Guard, checked_token, error_response

_FILES = Path(__file__).with_name("static")
_PAGE_POLICY = (
    "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)
_ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": 'Refused: `{"error": {"message": "why"}}`.'}
}
_BACKLOG = 1024
_SECONDS_TO_FINISH = 3


@dataclass(frozen=True)
class Health:
    experiment: str
    system: str
    retriever: str
    model: str | None
    note: str


class Server:
    """Takes its port at once, so that clients may connect before `run`."""

    def __init__(self, recommender: Recommender, host: str, port: int, token: str | None) -> None:
        app = make_app(recommender, checked_token(host, token))
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family, backlog=_BACKLOG)
        except OSError as error:
            raise CragError(
                f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port or --host."
            ) from None
        # Connections inherit this. Without it, a reply's body waits 40 ms for its header's acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._socket.getsockname()[1]}"
        config = uvicorn.Config(
            app, log_level="warning", ws="none", lifespan="off", timeout_graceful_shutdown=_SECONDS_TO_FINISH
        )
        self.uvicorn = uvicorn.Server(config)

    def run(self) -> None:
        with self._socket, suppress(KeyboardInterrupt):
            self.uvicorn.run([self._socket])


def make_app(recommender: Recommender, token: str | None) -> FastAPI:
    app = FastAPIOffline(
        title="crag-assets", version=version("crag-assets"), redoc_url=None, static_url=f"{STATIC}/docs"
    )
    app.add_middleware(Guard, token=token)
    for kind in (CragError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _refuse)
    # The guard checks the token. This tells the docs page to offer a field for it.
    app.include_router(
        _routes(recommender), dependencies=[Depends(HTTPBearer())] if token else [], responses=_ERRORS
    )
    app.mount(STATIC, StaticFiles(directory=_FILES))

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_FILES / "chat.html", headers={"Content-Security-Policy": _PAGE_POLICY})

    return app


def _routes(recommender: Recommender) -> APIRouter:
    routes = APIRouter()

    @routes.post("/recommend", response_model=Answer)
    def recommend(body: RecommendRequest) -> Response:
        """Items for a request or a conversation, with what was understood and why each is there."""
        conversation = body.text or [vars(message) for message in body.messages or ()]
        return _json(recommender.recommend(conversation, body.n, user=body.user))

    @routes.post("/v1/chat/completions")
    def chat_completions(body: ChatRequest) -> Response:
        """The same, for OpenAI's clients. Unless it is streamed, the reply has the whole answer under `crag`."""
        answer = recommender.recommend([*map(vars, body.messages)], body.items, user=body.user or None)
        if body.stream:
            return StreamingResponse(events(answer), media_type="text/event-stream")
        return _json(completion(answer))

    @routes.get("/v1/models")
    async def models() -> dict[str, Any]:
        """The experiment, as the one model."""
        model = {"id": recommender.experiment, "object": "model", "created": 0, "owned_by": "crag-assets"}
        return {"object": "list", "data": [model]}

    @routes.delete("/users/{user:path}")
    def forget(user: str) -> dict[str, int]:
        """Erase all that is remembered of a user."""
        return {"erased": recommender.forget(user)}

    @routes.get("/health")
    async def health() -> Health:
        """What the server answers from."""
        return Health(*(getattr(recommender, each.name) for each in fields(Health)))

    return routes


def _json(value: Any) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return error_response(error.status_code, error.detail)
    if not isinstance(error, RequestValidationError):
        return error_response(400, str(error))
    problem = error.errors()[0]
    if problem["type"] == "json_invalid" or isinstance(problem.get("input"), bytes):
        return error_response(400, "The body must be JSON, sent with `Content-Type: application/json`.")
    place = ascii(".".join(map(str, problem["loc"][1:]))[:100] or "body")
    return error_response(400, f"{place}: {problem['msg'].removeprefix('Value error, ')}.")
