"""Expands models that are given by name alone, which inherit the endpoint of the setting `model`."""

from typing import Any

from crag_assets.config import split_list
from crag_assets.llm.config import LOCAL, PRICES, TRANSPORT, is_gguf

NONE = "none"
IF_LOCAL = "if_local"
_ENDPOINT = ("base_url", "server", "api_version", *TRANSPORT)


class BareName(dict[str, Any]):
    """Marks a model that was given by name alone, even if more fields were set on it afterwards."""


def spell_out_models(given: dict[str, Any]) -> dict[str, Any]:
    """Return the settings with every model as a table."""
    given, model = dict(given), given.get("model", {})
    model = {"name": model} if isinstance(model, str) else model
    if not isinstance(model, dict):
        return given
    endpoint = {key: value for key, value in model.items() if key in _ENDPOINT}
    prices = {key: value for key, value in model.items() if key in PRICES}

    def spelt_out(each: Any) -> Any:
        each = BareName(name=each) if isinstance(each, str) else each
        if not isinstance(each, BareName):
            return each
        # A model at another URL must not inherit the key, the prices or the server's number.
        has_moved = "base_url" in each and each["base_url"] != model.get("base_url")
        if has_moved or _needs_no_endpoint(each["name"]):
            return each
        return {**endpoint, **(prices if each["name"] == model.get("name") else {}), **each}

    models = given.get("models", ())
    models = split_list(models) if isinstance(models, str) else models
    if isinstance(models, list | tuple):
        given["models"] = [spelt_out(each) for each in models]
    if isinstance(given.get("stage_models"), dict):
        given["stage_models"] = {stage: spelt_out(each) for stage, each in given["stage_models"].items()}
    if "extractor" in given:
        given["extractor"] = spelt_out(given["extractor"])
    if _needs_no_endpoint(model.get("name", LOCAL if models else "")):
        model = {key: value for key, value in model.items() if key not in ("base_url", "batch")}
    return {**given, "model": model}


def _needs_no_endpoint(name: Any) -> bool:
    return name in (LOCAL, NONE, IF_LOCAL) or is_gguf(str(name))
