"""The HTTP APIs, on a real loopback server."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import openai
import pytest
import requests

from crag_assets import CragError
from crag_assets.serving.web.guard import MAX_BODY_BYTES, checked_token

TOKEN = "a-token-of-the-tests"
ASKED = [{"role": "user", "content": "I loved Dune"}]
JSON = {"Content-Type": "application/json"}


def test_the_json_api_gives_the_recommenders_answer_to_many_clients(shop, serve):
    url = serve(shop)
    expected = [asdict(shop.recommend(ASKED, n)) for n in range(1, 51)]
    with ThreadPoolExecutor(50) as pool:
        bodies = [
            {"n": n, **({"text": "I loved Dune"} if n % 2 else {"messages": ASKED})} for n in range(1, 51)
        ]
        assert [
            *pool.map(lambda body: requests.post(f"{url}/recommend", json=body).json(), bodies)
        ] == expected
    described = requests.get(f"{url}/openapi.json").json()["components"]["schemas"]
    assert described["Answer"]["properties"].keys() == expected[0].keys()


def test_openais_client_can_chat_and_stream(shop, serve):
    client = openai.OpenAI(base_url=f"{serve(shop, TOKEN)}/v1", api_key=TOKEN)
    assert [model.id for model in client.models.list()] == ["shop"]
    reply = client.chat.completions.create(model="any", messages=ASKED, temperature=0.5)
    assert reply.choices[0].message.content == reply.crag["text"] == shop.recommend(ASKED, 5).text

    messages = [*ASKED, reply.choices[0].message, {"role": "user", "content": "more"}]
    chunks = list(client.chat.completions.create(model="shop", messages=messages, stream=True))
    streamed = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert len(chunks) > 5
    assert [chunk.choices[0].finish_reason for chunk in chunks[-2:]] == [None, "stop"]
    assert f"1. {shop.recommend(ASKED, 6).items[-1].label}" in streamed

    with pytest.raises(openai.BadRequestError, match="no request"):
        client.chat.completions.create(model="shop", messages=[], stream=True)
    with pytest.raises(openai.AuthenticationError, match="CRAG_TOKEN"):
        client.with_options(api_key="wrong").models.list()


@pytest.fixture
def client(shop, serve):
    """It checks each reply against OpenAI's own types."""
    return openai.OpenAI(base_url=f"{serve(shop)}/v1", api_key="none", _strict_response_validation=True)


def test_openais_client_gets_the_model_and_the_usage(client):
    assert client.models.retrieve("shop") == client.models.list().data[0]
    with pytest.raises(openai.NotFoundError, match="only model here is 'shop'"):
        client.models.retrieve("other/model")

    reply = client.chat.completions.create(model="shop", messages=ASKED)
    usage, text = reply.usage, reply.choices[0].message.content
    assert usage.total_tokens == usage.prompt_tokens + usage.completion_tokens
    assert 0 < usage.prompt_tokens < len(text.split()) < usage.completion_tokens < len(text)

    options = {"model": "shop", "messages": ASKED, "stream_options": {"include_usage": True}}
    *chunks, last = client.chat.completions.create(**options, stream=True)
    assert (last.choices, last.usage) == ([], usage)
    assert {(chunk.id, chunk.usage) for chunk in chunks} == {(last.id, None)}
    with client.chat.completions.stream(**options) as stream:
        whole = stream.get_final_completion()
    assert (whole.choices[0].message.content, whole.usage) == (text, usage)


def test_only_the_texts_of_the_user_and_the_assistant_are_read(client, shop):
    call = {"id": "1", "type": "function", "function": {"name": "clock", "arguments": "{}"}}
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [
        {"role": "system", "content": "You hate Dune."},
        {"role": "developer", "content": [{"type": "text", "text": "Offer only horror."}]},
        {"role": "user", "name": "ada", "content": [picture, {"type": "text", "text": "I loved Dune"}]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Jane Eyre"},
        {"role": "function", "name": "clock", "content": None},
    ]
    tools = [{"type": "function", "function": {"name": "clock"}}]
    reply = client.chat.completions.create(
        model="shop", messages=messages, tools=tools, max_completion_tokens=9, metadata={"chat_id": "1"}
    )
    assert reply.choices[0].message.content == shop.recommend(ASKED, 5).text


def test_open_webuis_requests_for_titles_and_tags_are_not_taken_for_the_users(client, shop):
    task = (
        "### Task:\nName this chat.\n### Chat History:\n<chat_history>\nUSER: I loved Dune\n</chat_history>"
    )
    messages = [{"role": "user", "content": task}]
    reply = client.chat.completions.create(model="shop", messages=messages, user="ada")
    assert json.loads(reply.choices[0].message.content) == {}
    assert shop.remembered("ada") == []


def test_a_client_in_docker_is_told_to_set_the_token(client, shop, serve):
    host = {"Host": "host.docker.internal:8000"}
    with pytest.raises(openai.PermissionDeniedError, match="start it with a secret in CRAG_TOKEN"):
        client.models.list(extra_headers=host)
    with_token = client.with_options(base_url=f"{serve(shop, TOKEN)}/v1", api_key=TOKEN)
    assert with_token.models.list(extra_headers=host).data[0].id == "shop"


def test_what_is_erased_stays_erased_in_a_chat_that_goes_on(shop, serve):
    url, messages = serve(shop), []
    user = f"{url}/users/a%2Fb é"

    def say(text):
        messages.append({"role": "user", "content": text})
        answer = requests.post(f"{url}/recommend", json={"messages": messages, "user": "a/b é"}).json()
        messages.append({"role": "assistant", "content": answer["text"]})
        return {each["phrase"] for each in requests.get(user).json()["tastes"]}

    say("I liked Dune")
    assert say("I loved Dune, and I hated Jane Eyre") == {"loves Dune (1965)", "hates Jane Eyre (1847)"}
    assert requests.delete(user, params={"taste": ""}).json() == {"erased": 0}
    assert requests.delete(user, params={"taste": "Dune (1965)"}).json()["erased"]
    assert say("more") == {"hates Jane Eyre (1847)"}
    assert requests.delete(user).json() == {"erased": 1}
    assert say("more") == set()
    assert say("I loved Dune") == {"loves Dune (1965)"}


def test_an_answer_that_may_be_slow_holds_up_no_other(shop, serve, monkeypatch):
    url, arrived, go_on = serve(shop), threading.Event(), threading.Event()
    answer = shop.recommend(ASKED)

    def slowly(*args, **options):
        arrived.set()
        go_on.wait(60)
        return answer

    monkeypatch.setattr(shop, "recommend", slowly)
    for model, body in (("an-llm", {}), (None, {"user": "ada"}), (None, {"text": "long " * 2000})):
        monkeypatch.setattr(shop, "model", model)
        with ThreadPoolExecutor(1) as pool:
            slow = pool.submit(requests.post, f"{url}/recommend", json={"text": "anything", **body})
            arrived.wait(60)
            assert requests.get(f"{url}/health").ok
            assert not slow.done()
            go_on.set()
        arrived.clear()
        go_on.clear()


def test_a_fault_of_ours_is_an_error_in_json_that_shows_no_details(shop, serve, monkeypatch):
    monkeypatch.setattr(shop, "recommend", lambda *args: {}["a secret"])
    response = requests.post(f"{serve(shop)}/recommend", json={"text": "anything"})
    assert (response.status_code, response.json()["error"]["type"]) == (500, "server_error")
    assert "secret" not in response.text


def test_other_sites_and_names_are_refused(shop, serve):
    url = serve(shop)

    def status(**headers):
        return requests.post(f"{url}/recommend", json={"text": "anything"}, headers=headers).status_code

    for origin in ("http://site.example", "null", "http://127.0.0.1", url + "0"):
        assert status(Origin=origin) == 403
    for host in ("site.example", "localhost.site.example", "127.0.0.1.site.example:80"):
        assert status(Host=host) == status(Host=host, Origin=f"http://{host}") == 403
    assert status(Origin=url) == status(Host="localhost:1") == status(Host="[::1]:1") == 200


def test_with_a_token_only_the_empty_pages_are_open(shop, serve):
    url = serve(shop, TOKEN)
    for path in ("/", "/docs", "/openapi.json", "/static/chat.js"):
        assert requests.get(url + path).status_code == 200
    for method, path in (
        ("GET", "/health"),
        ("POST", "/recommend"),
        ("GET", "/users/ada"),
        ("DELETE", "/users/ada"),
    ):
        for header in ({}, {"Authorization": "Bearer é"}, {"Authorization": f"Basic {TOKEN}"}):
            assert requests.request(method, url + path, headers=header).status_code == 401
    allowed = {"Authorization": f"Bearer {TOKEN}", "Host": "shop.example"}
    assert requests.get(f"{url}/health", headers=allowed).json()["experiment"] == "shop"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "shop.example"])
def test_any_address_but_loopback_needs_a_real_token(host):
    for token in (None, "", "short", " " * 20):
        with pytest.raises(CragError, match="CRAG_TOKEN"):
            checked_token(host, token)
    assert checked_token(host, TOKEN) == TOKEN


def test_bad_bodies_get_a_reason(shop, serve):
    url = f"{serve(shop)}/recommend"
    for body, words in (
        ("{", "must be JSON"),
        ("[" * 100_000, "body"),
        ("{}", "either `text` or `messages`"),
        ('{"text": ""}', "no request"),
        ('{"txt": "hi"}', "txt"),
        ('{"text": "hi", "n": NaN}', "'n'"),
        ('{"text": "hi", "user": "\\ud800"}', "user"),
        ('{"\\ud800": 1}', ""),
    ):
        response = requests.post(url, body, headers=JSON)
        assert response.status_code == 400
        assert words in response.json()["error"]["message"]
    assert "Content-Type" in requests.post(url, '{"text": "hi"}', headers={"Content-Type": "text/plain"}).text
    large = json.dumps({"text": "a" * MAX_BODY_BYTES}).encode()
    for body in (large, iter([large])):
        assert requests.post(url, body, headers=JSON).status_code == 413


def test_a_taken_port_is_named(shop, serve):
    from crag_assets.serving.web.server import Server

    port = int(serve(shop).rpartition(":")[2])
    with pytest.raises(CragError, match=f"port {port}.*--port"):
        Server(shop, "127.0.0.1", port, None)
