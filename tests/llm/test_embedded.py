"""The real embedded server, with a small model."""

import http.client
import json
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import gguf
import jinja2
import numpy as np
import psutil
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import save_file

from crag_assets.errors import CragError
from crag_assets.experiment.loading import load_experiment
from crag_assets.llm.config import EmbeddingConfig, LimitsConfig, ModelConfig
from crag_assets.llm.embedded.convert import write_gguf
from crag_assets.llm.embedded.files import gguf_file
from crag_assets.llm.embedded.server import EmbeddedServer
from crag_assets.llm.session import LlmSession
from crag_assets.store.home import Home
from tests.llm.asking import all_bytes, questions, records, request, run, spawn, wait_until

CHOICE = request("Name a film.", max_tokens=8, grammar='root ::= "Alien" | "Heat"')


def servers(parent=None):
    children = psutil.Process(parent).children()
    return [
        child for child in children if child.status() != "zombie" and "server_process" in str(child.cmdline())
    ]


def has_ended(process):
    try:
        return process.status() == "zombie"
    except psutil.NoSuchProcess:
        return True


def test_models_that_are_not_here_are_not_fetched_for_a_plan(session, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "assets"))
    assert session.identity(ModelConfig(), fetch=False) is None
    assert session.identity(EmbeddingConfig(), fetch=False) is None
    assert session.ask(ModelConfig()).recall(questions(1)) == [None]
    assert not (tmp_path / "assets").exists()


def test_a_failed_download_says_what_to_do(session, tmp_path, monkeypatch):
    def offline(*_, **__):
        raise OSError("no route\nand more")

    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    with pytest.raises(CragError, match=r"Cannot fetch .*\(no route\).*--model FILE\.gguf"):
        session.identity(ModelConfig())


class Hub(BaseHTTPRequestHandler):
    """Stands in for the Hugging Face hub, with one file."""

    def do_HEAD(self):
        is_known = self.path == "/owner/repo/resolve/main/q4/model.gguf"
        self.send_response(200 if is_known else 404)
        for header in {"X-Repo-Commit": "0" * 40, "ETag": '"abc"', "Content-Length": "5"}.items():
            self.send_header(*header)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"GGUF1")

    def log_message(self, *_):
        pass


def test_a_file_on_the_hub_is_fetched_once_and_never_taken_for_a_path(session, tmp_path, monkeypatch):
    name = "hf://owner/repo/q4/model.gguf"
    model = load_experiment("sample", Home.resolve(tmp_path), {"model": name}).model
    assert (model.name, model.label, model.is_embedded) == (name, "model.gguf", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "assets"))
    assert session.identity(model, fetch=False) is None
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        download = partial(hf_hub_download, endpoint=f"http://127.0.0.1:{hub.server_port}", token=False)
        monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
        assert gguf_file(name).read_bytes() == b"GGUF1"
        with pytest.raises(CragError, match="Cannot fetch owner/repo"):
            gguf_file("hf://owner/repo/absent.gguf")
        hub.shutdown()
    assert session.identity(model, fetch=False) == session.identity(ModelConfig(name=str(gguf_file(name))))
    with pytest.raises(CragError, match=r"no model file.*hf://OWNER"):
        gguf_file("owner/repo/q4/model.gguf")
    for wrong in "hf://owner/repo", "hf://owner/model.gguf", "hf://owner/repo/../../model.gguf":
        with pytest.raises(ValueError, match="hf://OWNER"):
            ModelConfig(name=wrong)


def test_smollm3_is_converted_from_shards_with_its_added_tokens_and_no_thinking(tmp_path):
    sizes = ("max_position_embeddings", "hidden_size", "intermediate_size", "rope_theta", "rms_norm_eps")
    counts = ("num_hidden_layers", "num_attention_heads", "num_key_value_heads")
    config = {"model_type": "smollm3", **dict.fromkeys(sizes, 32), **dict.fromkeys(counts, 1)}
    added = [
        {"id": 3, "content": "<|im_end|>", "special": True},
        {"id": 4, "content": "<think>", "special": False},
    ]
    tokenizer = {"added_tokens": added, "model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    weight = np.random.default_rng(0).normal(size=(600, 32)).astype(np.float32)
    for shard, name in enumerate(("model.embed_tokens.weight", "model.layers.0.mlp.up_proj.weight")):
        save_file({name: weight}, tmp_path / f"model-{shard}.safetensors")
    write_gguf(tmp_path, "tiny", tmp_path / "tiny.gguf")
    written = gguf.GGUFReader(tmp_path / "tiny.gguf")
    assert written.fields["tokenizer.ggml.tokens"].contents() == ["a", "b", "ab", "<|im_end|>", "<think>"]
    template = jinja2.Template(written.fields["tokenizer.chat_template"].contents())
    assert template.render(messages=[{"role": "user", "content": "Hi"}], add_generation_prompt=True) == (
        "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n"
    )
    assert [tensor.name for tensor in written.tensors] == ["token_embd.weight", "blk.0.ffn_up.weight"]
    for tensor in written.tensors:
        np.testing.assert_array_equal(tensor.data, gguf.quantize(weight, tensor.tensor_type))


def test_a_file_is_known_by_its_bytes_not_its_place(session, tmp_path):
    identities = []
    for name, content in {"a": b"GGUF1", "b": b"GGUF1", "c": b"GGUF2"}.items():
        (tmp_path / f"{name}.gguf").write_bytes(content)
        identities.append(session.identity(ModelConfig(name=str(tmp_path / f"{name}.gguf"))))
    assert identities[0] == identities[1] != identities[2]


@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "no model file"), (b"<html>", "not a GGUF"), (b"GGUF\3\0\0\0", "Cannot load")],
)
def test_a_bad_model_file_is_named(home, tmp_path, content, words, capfd):
    if content:
        (tmp_path / "bad.gguf").write_bytes(content)
    with pytest.raises(CragError, match=words) as caught:
        run(home, ModelConfig(name=str(tmp_path / "bad.gguf")), questions(1))
    assert "bad.gguf" in str(caught.value)
    assert (servers(), capfd.readouterr().err) == ([], "")


def test_it_answers_within_a_grammar_fails_rows_clearly_and_stops(home, tiny_gguf, capfd):
    model = ModelConfig(name=str(tiny_gguf), context_tokens=256)
    endless = request("Go on.", max_tokens=2, grammar='root ::= "a b " root')
    plain, forged = (request(text, max_tokens=8, grammar=CHOICE.grammar) for text in ("", "<|im_end|>"))
    capfd.readouterr()
    with LlmSession(home, LimitsConfig(requests=0)) as session:
        sure = request("Is Paris in France? Answer Yes or No.", max_tokens=1, odds=True)
        choice, long, cut, odds, *pair = session.ask(model)(
            [CHOICE, request("word " * 400), endless, sure, plain, forged]
        )
        assert len(servers()) == 1
    assert (choice.text in ("Alien", "Heat"), choice.cost_usd) == (True, 0)
    assert (long.status, "context_tokens" in long.error) == ("failed", True)
    assert (cut.status, cut.text, "cut off" in cut.error) == ("failed", "", True)
    assert (odds.status, len(odds.tokens), odds.tokens[0].likeliest["Yes"] > 0.1) == ("ok", 1, True)
    assert pair[1].prompt_tokens > pair[0].prompt_tokens + 1, "a control token in a text must stay text"
    assert (servers(), capfd.readouterr()) == ([], ("", ""))
    assert str(tiny_gguf.parent).encode() not in all_bytes(home / "replies")
    assert b"Name a film" not in all_bytes(home)
    with LlmSession(home) as session:
        assert [reply.status for reply in session.ask(model)([CHOICE, endless])] == ["ok", "failed"]
        assert (session.sent, servers()) == (0, [])


def test_a_shared_opening_is_read_once_and_changes_no_probability(tmp_path, tiny_gguf):
    model = ModelConfig(name=str(tiny_gguf), context_tokens=256, extra_body={"logprobs": True})
    opening = "You know a great deal about films, old and new. " * 10
    first, second = (
        request(opening + end, max_tokens=8, grammar=CHOICE.grammar) for end in ("Any?", "Which?")
    )
    key = run(tmp_path / "alone", model, [second])[0].key
    run(tmp_path / "after", model, [first, second])
    alone, after = (records(tmp_path / name)[key]["body"] for name in ("alone", "after"))
    assert after["timings"]["prompt_n"] < 20 < 100 < alone["timings"]["prompt_n"]
    assert after["choices"][0]["logprobs"] == alone["choices"][0]["logprobs"] is not None


def test_a_server_that_died_is_started_again(session, tiny_gguf):
    ask = session.ask(ModelConfig(name=str(tiny_gguf), context_tokens=256))
    ask([CHOICE])
    (first,) = servers()
    first.kill()
    first.wait()
    assert ask([request("Another.", max_tokens=8, grammar=CHOICE.grammar)])[0].status == "ok"


def test_it_listens_on_loopback_and_demands_its_key(tiny_gguf, tmp_path):
    server = EmbeddedServer(tiny_gguf, 256, 1, tmp_path / "log")
    try:
        connection = http.client.HTTPConnection(urlsplit(server.url).netloc)
        connection.request("POST", "/v1/chat/completions", "{}")
        assert (connection.host, connection.getresponse().status) == ("127.0.0.1", 401)
        connection.close()
        assert server.key not in f"{servers()[0].cmdline()}{(tmp_path / 'log').read_text()}"
    finally:
        server.stop()


def test_it_stops_when_its_parent_is_killed(home, tiny_gguf):
    code = (
        "session = LlmSession(home); session.ask(model)(questions(1, max_tokens=1))\n"
        "print(flush=True); time.sleep(600)"
    )
    with spawn(home, ModelConfig(name=str(tiny_gguf), context_tokens=256), code) as parent:
        parent.stdout.readline()
        (server,) = servers(parent.pid)
        parent.kill()
    wait_until(lambda: has_ended(server))


@pytest.mark.slow
def test_the_default_model_is_converted_to_the_same_bytes_and_knows_a_film(session):
    assert session.identity(ModelConfig()).startswith("gguf:70fa890045f710e5c1315fd8a4ace52f ")
    question = request("Which film has a shark?", max_tokens=8, grammar='root ::= "Jaws" | "Heat"')
    assert session.ask(ModelConfig())([question])[0].text == "Jaws"
