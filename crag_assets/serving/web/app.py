"""The routes."""

import mimetypes
from dataclasses import dataclass, fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from crag_assets.errors import CragError
from crag_assets.serving.answer import ATTITUDES, Answer
from crag_assets.serving.recommender import Recommender
from crag_assets.serving.web.answering import Answerer
from crag_assets.serving.web.bodies import ChatRequest, Message, RecommendRequest
from crag_assets.serving.web.completions import completion, events, is_housekeeping
from crag_assets.serving.web.guard import STATIC, Guard, error_response

_FILES = Path(__file__).with_name("static")
_PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    ),
    "Cache-Control": "no-cache",  # or an upgraded page would run the old script
}
_ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": 'Refused: `{"error": {"message": "why"}}`.'}
}


@dataclass(frozen=True)
class Health:
    experiment: str
    system: str
    retriever: str
    model: str | None
    note: str


def make_app(recommender: Recommender, token: str | None) -> FastAPI:
    # Windows' registry may call scripts plain text, which no browser runs.
    mimetypes.add_type("text/javascript", ".js")
    app = FastAPIOffline(
        title="crag-assets",
        version=version("crag-assets"),
        redoc_url=None,
        static_url=f"{STATIC}/docs",
        # The guard checks the token. This tells the docs page to offer a field for it.
        dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [],
        responses=_ERRORS,
    )
    app.add_middleware(Guard, token=token)
    for kind in (CragError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _refuse)
    _add_api(app, recommender)

    @app.get("/", include_in_schema=False)
    @app.get(STATIC + "/{name}", include_in_schema=False)
    def page(name: str = "chat.html") -> Response:
        if name not in (path.name for path in _FILES.iterdir()):
            raise HTTPException(404)
        return FileResponse(_FILES / name, headers=_PAGE_HEADERS)

    return app


def _add_api(app: FastAPI, recommender: Recommender) -> None:
    model = {"id": recommender.experiment, "object": "model", "created": 0, "owned_by": "crag-assets"}
    answerer = Answerer(recommender)

    @app.post("/recommend", response_model=Answer)
    async def recommend(body: RecommendRequest) -> Response:
        """Items for a request or a conversation, with what was understood and why each is there."""
        messages = body.messages or [Message(role="user", content=body.text)]
        return _json(await answerer.answer(messages, body.n, body.user))

    @app.post("/v1/chat/completions")
    async def chat_completions(body: ChatRequest) -> Response:
        """The same, for OpenAI's clients. Unless it is streamed, the reply has the whole answer under `crag`."""
        answer = None
        if not is_housekeeping(body):
            answer = await answerer.answer(body.messages, body.items, body.user or None)
        text = answer.text if answer else "{}"
        if body.stream:
            return Response(events(body, recommender.experiment, text), media_type="text/event-stream")
        return _json(completion(body, recommender.experiment, text) | {"crag": answer})

    @app.get("/v1/models")
    async def list_models() -> dict[str, Any]:
        """The experiment, as the one model."""
        return {"object": "list", "data": [model]}

    @app.get("/v1/models/{name:path}")
    async def retrieve_model(name: str) -> dict[str, Any]:
        """That model, by its name."""
        if name != recommender.experiment:
            raise HTTPException(404, f"The only model here is '{recommender.experiment}'.")
        return model

    @app.get("/users/{user:path}")
    def remembered(user: str, response: Response) -> dict[str, list[dict[str, Any]]]:
        """The tastes that are remembered of a user, newest first, each also as a `phrase`."""
        response.headers["Cache-Control"] = "no-store"
        tastes = recommender.remembered(user)
        return {
            "tastes": [vars(each) | {"phrase": f"{ATTITUDES[each.attitude]} {each.name}"} for each in tastes]
        }

    @app.delete("/users/{user:path}")
    def forget(user: str, taste: str | None = None) -> dict[str, int]:
        """Erase all that is remembered of a user, or only the `taste` of that name."""
        return {"erased": recommender.forget(user, taste)}

    @app.get("/health")
    async def health() -> Health:
        """What the server answers from."""
        return Health(*(getattr(recommender, each.name) for each in fields(Health)))


def _json(value: Any) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return error_response(error.status_code, error.detail)
    if isinstance(error, CragError):
        return error_response(400, str(error))
    if not isinstance(error, RequestValidationError):
        return error_response(500, "The server failed to answer. Its log says why.")
    problem = error.errors()[0]
    if problem["type"] == "json_invalid" or isinstance(problem.get("input"), bytes):
        return error_response(400, "The body must be JSON, sent with `Content-Type: application/json`.")
    place = ascii(".".join(map(str, problem["loc"][1:]))[:100] or "body")
    return error_response(400, f"{place}: {problem['msg'].removeprefix('Value error, ')}.")
