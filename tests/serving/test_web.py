"""The HTTP APIs, on a real loopback server."""

import json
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


def test_a_user_is_remembered_and_forgotten(shop, serve):
    url = serve(shop)

    def understood(text):
        return requests.post(f"{url}/recommend", json={"text": text, "user": "a/b é"}).json()["understood"]

    understood("I loved Dune")
    assert understood("hello")[0]["remembered"]
    assert requests.delete(f"{url}/users/a%2Fb é").json() == {"erased": 1}
    assert not understood("hello")


def test_other_sites_and_names_are_refused(shop, serve):
    url = serve(shop)

    def status(**headers):
        return requests.post(f"{url}/recommend", json={"text": "hi"}, headers=headers).status_code

    for origin in ("http://site.example", "null", "http://127.0.0.1", url + "0"):
        assert status(Origin=origin) == 403
    for host in ("site.example", "localhost.site.example", "127.0.0.1.site.example:80"):
        assert status(Host=host) == status(Host=host, Origin=f"http://{host}") == 403
    assert status(Origin=url) == status(Host="localhost:1") == status(Host="[::1]:1") == 200


def test_with_a_token_only_the_empty_pages_are_open(shop, serve):
    url = serve(shop, TOKEN)
    for path in ("/", "/docs", "/openapi.json", "/static/chat.js"):
        assert requests.get(url + path).status_code == 200
    for method, path in (("GET", "/health"), ("POST", "/recommend"), ("DELETE", "/users/ada")):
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
    from crag_assets.serving.web.app import Server

    port = int(serve(shop).rpartition(":")[2])
    with pytest.raises(CragError, match=f"port {port}.*--port"):
        Server(shop, "127.0.0.1", port, None)
