"""Where requests and keys go. Only the loopback server is ever contacted."""

import pytest
from pydantic import ValidationError

from crag_assets.errors import CragError
from crag_assets.llm.config import EmbeddingConfig, ModelConfig
from crag_assets.llm.endpoint import Endpoint
from crag_assets.llm.sdk import sync_client
from tests.llm.asking import all_bytes, questions, request, run
from tests.support.llm_server import LlmServer, Raw, error

KEY = "sk-test-0123456789abcdef"
GATEWAY = "https://gateway.example/v1"


@pytest.mark.parametrize(
    ("settings", "environment_url", "gets_key"),
    [
        ({}, None, True),
        ({}, GATEWAY, True),
        ({"base_url": "https://eu.api.openai.com/v1"}, None, True),
        ({"base_url": "http://localhost:8000/v1"}, None, True),
        ({"base_url": "http://[::1]:8000/v1"}, None, True),
        ({"base_url": GATEWAY}, GATEWAY + "/", True),
        ({"base_url": GATEWAY, "api_key_env": "OPENAI_API_KEY"}, None, True),
        ({"base_url": GATEWAY}, None, False),
        ({"base_url": "http://gateway.example/v1"}, GATEWAY, False),
        ({"base_url": "https://api.openai.com.example/v1"}, None, False),
        ({"base_url": "http://api.openai.com/v1"}, None, False),
        ({"base_url": "http://localhost.example/v1"}, None, False),
        ({"base_url": "https://mine.openai.azure.com"}, None, False),
        ({"base_url": GATEWAY, "api_version": "2024-10-21"}, None, False),
    ],
)
def test_the_openai_key_goes_only_where_it_was_meant_to(monkeypatch, settings, environment_url, gets_key):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    monkeypatch.setenv("OPENAI_BASE_URL", environment_url or "")
    headers = str(Endpoint.of(ModelConfig(name="m", **settings)).headers())
    assert (KEY in headers) == gets_key
    assert ("azure-key" in headers) == ("azure.com" in settings.get("base_url", ""))


@pytest.mark.parametrize(
    "settings",
    [
        {"base_url": f"https://me:{KEY}@gateway.example/v1"},
        {"base_url": f"https://gateway.example/v1?key={KEY}"},
        {"base_url": f"gateway.example/{KEY}"},
        {"base_url": f"https://gateway.example:{KEY}/v1"},
        {"api_key_env": KEY},
        {"api_key": KEY},
    ],
)
def test_a_key_among_the_settings_is_refused_and_not_repeated(settings):
    with pytest.raises(ValidationError) as caught:
        ModelConfig(name="m", **settings)
    assert KEY not in str(caught.value)


@pytest.mark.parametrize(
    ("settings", "cure"),
    [
        ({"base_url": GATEWAY}, "--model NAME"),
        ({"batch": True}, "Batch API"),
        ({"name": "m", "input_price": 1}, "both"),
        ({"name": "m", "extra_body": {"n": 50}}, "cannot set n"),
    ],
)
def test_settings_that_cannot_work_together_are_refused(settings, cure):
    with pytest.raises(ValidationError, match=cure):
        ModelConfig(**settings)


def test_names_say_what_is_embedded_and_labels_hold_no_folder():
    kinds = {
        ModelConfig(): (True, "local"),
        ModelConfig(name="/models/Big.GGUF"): (True, "Big.GGUF"),
        ModelConfig(name="/models/big.gguf", base_url=GATEWAY): (False, "big.gguf"),
        ModelConfig(name="meta/llama", extra_body={"seed": 1}): (False, "meta/llama"),
        EmbeddingConfig(): (True, "all-MiniLM-L6-v2"),
        EmbeddingConfig(name="text-embedding-3-small"): (False, "text-embedding-3-small"),
    }
    assert {config: (config.is_embedded, config.label) for config in kinds} == kinds


def test_a_bare_name_goes_to_the_url_in_the_environment(home, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.base_url}/chat/completions/")
    monkeypatch.setenv("OPENAI_API_KEY", f" {KEY}\n")
    server.key = KEY
    assert run(home, ModelConfig(name="m"), questions(1))[0].status == "ok"


def test_a_missing_key_is_named(monkeypatch):
    with pytest.raises(CragError, match="export OPENAI_API_KEY"):
        Endpoint.of(ModelConfig(name="gpt-6-luna")).headers()
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\nX-Other: 1")
    with pytest.raises(CragError, match="line break"):
        Endpoint.of(ModelConfig(name="gpt-6-luna")).headers()


def test_a_key_that_the_endpoint_echoes_is_neither_shown_nor_stored(home, server, monkeypatch, caplog):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    caplog.set_level("DEBUG")
    answers = {"a": f"got {KEY}", "b": error(400, "bad", KEY), "c": error(400, "content_filter", KEY)}
    server.answer = lambda messages: answers[messages[0]["content"]]
    replies = run(home, server.model(), [request(text) for text in answers])
    server.key = "another"
    with pytest.raises(CragError, match="does not accept the key in OPENAI_API_KEY") as caught:
        run(home, server.model(), questions(1))
    assert [reply.status for reply in replies] == ["ok", "failed", "refused"]
    assert KEY.encode() not in f"{replies}{caught.value}{caplog.text}".encode() + all_bytes(home)


def test_a_redirect_is_not_followed(home, server):
    with LlmServer() as elsewhere:
        server.answer = lambda _: Raw(307, "", {"Location": f"{elsewhere.base_url}/chat/completions"})
        with pytest.raises(CragError, match="Redirects are not followed"):
            run(home, server.model(), questions(1))
    assert not elsewhere.seen


def test_azure_is_addressed_by_deployment_with_its_own_header(home, server, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    model = server.model(
        name="my gpt", base_url=server.base_url.removesuffix("/v1"), api_version="2024-10-21"
    )
    run(home, model, questions(1))
    ((path, headers),) = server.seen
    assert path == "/openai/deployments/my%20gpt/chat/completions?api-version=2024-10-21"
    assert (headers["api-key"], headers.get("Authorization")) == (KEY, None)
    assert server.requests[0]["max_completion_tokens"] == 512


@pytest.mark.parametrize("path", ["", "/", "/openai/v1/", "/openai/deployments/d/chat/completions"])
def test_azures_undated_api_is_found_from_any_url_of_the_resource(path, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    endpoint = Endpoint.of(ModelConfig(name="d", base_url=f"https://mine.openai.azure.com{path}"))
    with sync_client(endpoint, 1) as client:
        assert client.base_url == "https://mine.openai.azure.com/openai/v1/"
