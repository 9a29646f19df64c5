import os

import pytest

from crag_assets.llm.endpoint import Endpoint
from crag_assets.llm.session import LlmSession
from tests.support.llm_server import LlmServer


@pytest.fixture(autouse=True)
def no_real_account(monkeypatch):
    for name in [name for name in os.environ if "OPENAI" in name]:
        monkeypatch.delenv(name)


@pytest.fixture
def remote(monkeypatch):
    """The client takes the loopback servers for hosts elsewhere."""
    monkeypatch.setattr(Endpoint, "is_loopback", False)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def server():
    with LlmServer() as server:
        yield server


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def session(home):
    with LlmSession(home) as session:
        yield session


@pytest.fixture(scope="session")
def tiny_gguf():
    """The embedded model's smallest sibling."""
    from crag_assets.llm.embedded.files import converted

    return converted("HuggingFaceTB/SmolLM2-135M-Instruct")
