"""The replies of particular providers, and the networks on the way to them."""

import json
import os
import shutil
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from crag_assets.errors import CragError
from crag_assets.llm import client, sdk
from crag_assets.llm.config import ModelConfig
from tests.llm.asking import echoes, questions, request, run, texts
from tests.support.llm_server import LlmServer, Raw, completion, error

DEPRECATED = error(400, "invalid_request_error", "`temperature` is deprecated for this model.")


def wrapped(cause):
    """As OpenRouter passes on its provider's error."""
    return error(400, 400, "Provider returned error", metadata={"raw": cause})


@pytest.mark.parametrize("objection", [DEPRECATED, wrapped(json.dumps(DEPRECATED.body))])
def test_a_deprecated_temperature_is_left_out(home, server, objection):
    server.check = lambda body: objection if "temperature" in body else None
    assert texts(run(home, server.model(concurrency=64), questions(100))) == echoes(100)


@pytest.mark.parametrize(
    ("stop", "words"),
    [
        (error(429, "credit_balance_exhausted", type="insufficient_quota"), "no credit"),
        (error(429, "a_code_of_the_future", type="insufficient_quota"), "no credit"),
        (error(429, "exceeded_current_quota_error"), "no credit"),
        (error(429, "1113", "Insufficient balance or no resource package. Please recharge."), "no credit"),
        (error(429, "project_spend_limit_exceeded"), "no credit"),
        (
            error(400, "invalid_request_error", "Your credit balance is too low to access the API."),
            "no credit",
        ),
        (
            Raw(400, [{"error": {"code": 400, "message": "API key not valid. Please pass a valid one."}}]),
            "key",
        ),
    ],
)
def test_no_credit_or_a_bad_key_stops_the_run_under_any_status(home, server, stop, words):
    server.answer = lambda _: stop
    with pytest.raises(CragError, match=words):
        run(home, server.model(concurrency=4), questions(500))
    assert len(server.requests) <= 4


@pytest.mark.parametrize(("status", "tries"), [(400, 1), (422, 1), (504, 3), (524, 3), (502, 9), (0, 9)])
def test_an_error_that_the_first_requests_all_share_stops_the_run(home, server, status, tries):
    server.answer = lambda _: error(status, None, "The organisation is suspended")
    with pytest.raises(CragError, match=r"in a row.*(suspended|connection broke)"):
        run(home, server.model(), questions(500))
    assert len(server.requests) <= 32 * tries


@pytest.mark.parametrize("cause", ["The maximum context length is 8192 tokens", "Invalid character"])
def test_rows_that_fail_for_their_own_reasons_stop_no_run(home, server, cause):
    bad = [request(f"a bad one {number}") for number in range(40)]
    server.answer = lambda messages: error(400, None, cause) if "bad" in messages[0]["content"] else "fine"
    for concurrency in (1, 16):
        replies = run(home, server.model(concurrency=concurrency), bad + questions(60))
        assert texts(replies) == [""] * len(bad) + ["fine"] * 60


def test_an_error_that_says_the_output_limit_was_reached_gets_more_room(home, server):
    words = "Could not finish the message because max_tokens or model output limit was reached."
    server.check = lambda body: error(400, None, words) if body["max_tokens"] < 6000 else None
    assert texts(run(home, server.model(), questions(1, max_tokens=50))) == echoes(1)
    assert [body["max_tokens"] for body in server.requests] == [50, 4146, 8292]


def test_a_reply_that_was_broken_off_is_retried_after_growing_waits(home, server, monkeypatch):
    waits, backoff = [], client.backoff
    monkeypatch.setattr(client, "backoff", lambda *given: waits.append(backoff(*given)) or 0)
    server.answer = lambda _: "fine" if len(server.requests) > 6 else Raw(200, completion("1. Ali", "error"))
    assert texts(run(home, server.model(retry_seconds=1), questions(1))) == ["fine"]
    assert waits == sorted(waits) and len(waits) == 6 and waits[-1] >= 16


@pytest.mark.parametrize("cause", ["no such region", '{"error": {"message": "no such region"}}'])
def test_the_cause_behind_a_gateways_error_is_told(home, server, cause):
    server.answer = lambda _: wrapped(cause)
    assert run(home, server.model(), questions(1))[0].error.endswith("returned error: no such region")


def test_a_prompt_that_fills_ollamas_context_exactly_was_cut(home, server):
    server.answer = lambda _: Raw(
        200, {**completion("plausible", read=4096), "system_fingerprint": "fp_ollama"}
    )
    assert "OLLAMA_CONTEXT_LENGTH" in run(home, server.model(), [request("word " * 4200)])[0].error


@pytest.mark.parametrize("settings", [{}, {"batch": True}, {"api_version": "2024-10-21"}])
def test_nothing_that_the_sdk_finds_in_the_environment_is_sent(home, server, remote, monkeypatch, settings):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "WEBHOOK_SECRET", "API_VERSION"):
        monkeypatch.setenv(f"OPENAI_{name}", "secret")
    for name in ("API_KEY", "AD_TOKEN"):
        monkeypatch.setenv(f"AZURE_OPENAI_{name}", "secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: secret\nAuthorization: secret\nUser-Agent: secret")
    model = server.model(**settings)
    if model.api_version:
        model = server.model(**settings, base_url=server.base_url.removesuffix("/v1"))
    assert texts(run(home, model, questions(1))) == echoes(1)
    assert "secret" not in str(server.seen) and "unused" not in str(server.seen)


@pytest.mark.parametrize(("variable", "scheme"), [("ALL_PROXY", "http://"), ("HTTP_PROXY", "")])
def test_a_proxy_is_used_unless_the_host_is_exempt(home, server, remote, monkeypatch, variable, scheme):
    with LlmServer(lambda _: "by proxy") as proxy:
        monkeypatch.setenv(variable, scheme + proxy.base_url.split("/")[2])
        assert texts(run(home, server.model(), questions(1))) == ["by proxy"]
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert texts(run(home, server.model(), questions(1, 1))) == echoes(1, 1)


def test_a_server_on_this_machine_is_reached_with_no_proxy(home, server, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with LlmServer() as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.base_url.removesuffix("/v1"))
        assert texts(run(home, server.model(), questions(1))) == echoes(1)
    assert not proxy.seen


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_certificates_are_checked_against_those_that_the_system_trusts(home, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with LlmServer(tls=tls) as server:
        with pytest.raises(CragError, match=r"Cannot reach.*certificate"):
            run(home, server.model(retries=0), questions(1))
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert texts(run(home, server.model(), questions(1))) == echoes(1)


def test_a_connection_that_times_out_at_a_busy_server_is_tried_again(home, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(completion("fine")).encode())

    monkeypatch.setattr(sdk, "CONNECT_SECONDS", 0.1)
    monkeypatch.setattr(client, "_FIRST_CONTACT_SECONDS", 0)
    faults = []
    # It accepts nothing until many connections have timed out, while a few wait in its backlog.
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as busy:
        serving = threading.Thread(target=busy.serve_forever, daemon=True)

        def note(fault, *_):
            faults.append(fault.kind)
            if len(faults) == 20:
                serving.start()
            return 0

        monkeypatch.setattr(client, "backoff", note)
        url = f"http://127.0.0.1:{busy.server_port}/v1"
        model = ModelConfig(name="m", base_url=url, retries=100, input_price=0, output_price=0)
        assert texts(run(home, model, questions(12))) == ["fine"] * 12
        busy.shutdown()
    assert set(faults) == {"unreachable"}
