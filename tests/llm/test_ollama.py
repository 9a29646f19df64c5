"""A real Ollama, which must be on the PATH (conda-forge has it), serving a small model on loopback."""

import os
import shutil
import signal
import socket
import subprocess

import pytest

from crag_assets.errors import CragError
from crag_assets.llm.config import ModelConfig
from crag_assets.llm.messages import Request
from tests.llm.asking import request, run, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("ollama"), reason="needs ollama")]


@pytest.fixture(scope="module")
def model(tiny_gguf, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ollama")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        host = f"127.0.0.1:{probe.getsockname()[1]}"
    settings = {"HOST": host, "MODELS": str(folder), "CONTEXT_LENGTH": "512", "NO_CLOUD": "1"}
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "OMP_WAIT_POLICY": "passive"}
    env |= {f"OLLAMA_{name}": value for name, value in settings.items()}
    (folder / "Modelfile").write_text(f"FROM {tiny_gguf}\nPARAMETER num_thread 1\n")
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(
            ["ollama", "serve"], env=env, stdout=log, stderr=log, start_new_session=True
        )
    try:
        wait_until(lambda: "Listening on" in (folder / "log").read_text())
        subprocess.run(["ollama", "create", "tiny"], env=env, cwd=folder, check=True, capture_output=True)
        yield ModelConfig(name="tiny", base_url=f"http://{host}/v1")
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_it_answers_from_settings_alone(home, model):
    (reply,) = run(home, model, [request("What is the capital of France?", max_tokens=40)])
    assert (reply.status, "Paris" in reply.text, reply.prompt_tokens > 10) == ("ok", True, True)


def test_it_gives_the_odds_of_one_token(home, model):
    (reply,) = run(home, model, [request("Is Paris in France? Answer Yes or No.", max_tokens=1, odds=True)])
    assert (reply.status, len(reply.tokens), reply.tokens[0].likeliest["Yes"] > 0.1) == ("ok", 1, True)


def test_it_keeps_to_the_token_limit(home, model):
    (reply,) = run(home, model, [request("Tell a long story about a dragon.", max_tokens=2)])
    assert (reply.status, reply.completion_tokens) == ("failed", 2 + 4 + 8)


def test_a_prompt_beyond_its_context_is_never_taken_for_answered(home, model):
    example = (("user", "Remember this list. " + "apple pear plum. " * 200), ("assistant", "I will."))
    requests = [Request("row", (*example, ("user", "Say yes.")), 20), Request("row", example[:1], 20)]
    for reply in run(home, model, requests):
        assert (reply.status, "context" in reply.error) == ("failed", True), reply


def test_an_unknown_model_and_a_url_without_v1_stop_the_run(home, model):
    with pytest.raises(CragError, match="no model 'absent'"):
        run(home, ModelConfig(name="absent", base_url=model.base_url), [request("hi")])
    with pytest.raises(CragError, match="ends in /v1"):
        run(home, ModelConfig(name="tiny", base_url=model.base_url.removesuffix("/v1")), [request("hi")])
