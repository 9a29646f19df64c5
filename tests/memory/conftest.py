import pytest

from crag_assets.memory.memory import Memory
from tests.support.llm_server import LlmServer


@pytest.fixture
def server():
    """Annotates a text with its last word, backwards."""
    with LlmServer(lambda messages: f"[mirror]<{messages[-1]['content'].split()[-1][::-1]}>") as scripted:
        yield scripted


@pytest.fixture
def memory(tmp_path, server):
    with Memory(tmp_path, embedding=server.embedding()) as opened:
        yield opened
