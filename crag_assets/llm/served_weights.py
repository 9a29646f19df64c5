"""Asks a self-hosted server which weights it runs under a model's name."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai

from crag_assets.errors import CragError
from crag_assets.llm.bodies import as_object
from crag_assets.llm.endpoint import Endpoint
from crag_assets.llm.sdk import CONNECT_SECONDS, parse_body, sync_client


def ask_about_weights(endpoint: Endpoint) -> dict[str, Any]:
    """Return Ollama's digest, vLLM's path, or llama.cpp's file name and sizes. Other servers give an empty dict."""
    if endpoint.is_azure or urlsplit(endpoint.url).port is None:
        return {}
    names = (endpoint.config.name, f"{endpoint.config.name}:latest")
    seconds = min(endpoint.config.timeout or CONNECT_SECONDS, CONNECT_SECONDS)
    with suppress(openai.APIError, CragError), sync_client(endpoint, seconds) as client:

        def listed(path: str, field: str) -> list[dict[str, Any]]:
            body = parse_body(client.get(path, cast_to=httpx2.Response).content, endpoint.key())
            entries = as_object(body).get(field)
            return list(map(as_object, entries)) if isinstance(entries, list) else []

        models = listed("/models", "data")
        # llama.cpp serves one model, and accepts any name for it.
        if len(models) == 1 and (sizes := as_object(models[0].get("meta"))):
            return {"id": models[0].get("id"), "parameters": sizes.get("n_params"), "size": sizes.get("size")}
        for model in (each for each in models if each.get("id") in names):
            if model.get("root"):
                return {"root": model["root"]}
            for tag in listed(f"{endpoint.url.removesuffix('/v1')}/api/tags", "models"):
                if tag.get("name") in names and tag.get("digest"):
                    return {"digest": tag["digest"]}
    return {}
