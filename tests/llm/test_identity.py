"""One server's replies are never passed off as another's."""

import pytest

from crag_assets.errors import CragError
from crag_assets.llm.session import LlmSession
from crag_assets.llm.transfer import export_replies, import_replies
from tests.llm.asking import questions, run, texts
from tests.support import scripted
from tests.support.llm_server import STOPS, LlmServer

DOUBT = r"same model, add --set model\.server=1 .* different one, add --set model\.server=2\."
RECORD = """{"format": 1, "sightings": [
    {"model": "localhost:scripted", "address": "ADDRESS", "server": 2, "weights": {}}
]}"""


@pytest.fixture
def first():
    with LlmServer(lambda _: "first") as server:
        yield server


@pytest.fixture
def second():
    with LlmServer(lambda _: "second") as server:
        yield server


def said(home, server, /, **settings):
    return texts(run(home, server.model(**settings), questions(1)))[0]


def test_a_known_name_at_a_new_port_stops_before_sending(home, first, second):
    said(home, first)
    for requests in (questions(1), questions(1, 5)):
        with pytest.raises(CragError, match=DOUBT):
            run(home, second.model(), requests)
    assert not second.seen


@pytest.mark.parametrize(("number", "answer"), [(1, "first"), (2, "second")])
def test_the_setting_says_same_or_different_and_is_remembered(home, first, second, number, answer):
    said(home, first)
    assert [said(home, second, server=number), said(home, second), said(home, first)] == [
        answer,
        answer,
        "first",
    ]
    assert (len(first.requests), len(second.requests)) == (1, number - 1)


def test_stored_stages_are_not_passed_off_either(finished):
    with LlmServer(scripted.Scripted()) as other:
        with pytest.raises(CragError, match=DOUBT):
            scripted.compute(finished.home, other, model__server=None)
        assert not other.seen
        assert (
            scripted.compute(finished.home, other, model__server=2).llm_requests
            == finished.result.llm_requests
        )


def test_embeddings_are_kept_apart_too(home, first, second):
    with LlmSession(home) as session:
        session.embedder(first.embedding()).embed(["a"])
    with LlmSession(home) as session, pytest.raises(CragError, match=r"--set embedding\.server=2"):
        session.embedder(second.embedding()).embed(["a"])
    with LlmSession(home) as session:
        assert session.embedder(second.embedding()).forget(["a"]) == 1, "no doubt holds up forgetting"


def test_two_servers_are_told_apart_before_either_has_answered(home, first, second):
    with LlmSession(home) as one, LlmSession(home) as another:
        assert one.identity(first.model()) == another.identity(second.model())
        with pytest.raises(CragError, match=DOUBT):
            one.identity(second.model())
        one.ask(first.model())(questions(1))
        for requests in (questions(1, 1), questions(1)):
            with pytest.raises(CragError, match=DOUBT):
                another.ask(second.model())(requests)
    assert texts(run(home, first.model(), questions(2))) == ["first"] * 2


def test_an_address_that_gave_no_reply_does_not_take_the_name(home, first, second):
    said(home, first, name="another")
    first.check = lambda _: STOPS["no_model"]
    with pytest.raises(CragError, match="no model"):
        said(home, first)
    assert said(home, second) == "second"


@pytest.mark.parametrize(
    ("shown", "then", "is_same"),
    [
        ({"digest": "a1"}, {"digest": "a1"}, True),
        ({"digest": "a1"}, {"digest": "b2"}, False),
        ({"digest": "a1"}, {}, False),
        ({"root": "/model"}, {"root": "/model"}, False),
    ],
)
def test_only_a_digest_shows_that_a_new_port_is_the_same(home, first, second, shown, then, is_same):
    first.card, second.card = ({"id": "scripted:latest", **each} for each in (shown, then))
    said(home, first)
    if is_same:
        assert texts(run(home, second.model(), questions(2))) == ["first", "second"]
    else:
        with pytest.raises(CragError, match=DOUBT):
            said(home, second)


@pytest.mark.parametrize(
    ("shown", "then"),
    [
        ({"digest": "a1"}, {"digest": "b2"}),
        ({"root": "meta/llama"}, {"root": "qwen/qwen"}),
        ({"meta": {"size": 1}}, {"meta": {"size": 2}}),
    ],
)
def test_other_weights_at_the_same_port_are_noticed(home, first, shown, then):
    first.card = {"id": "scripted", **shown}
    assert said(home, first) == said(home, first) == "first"
    first.card, first.answer = {"id": "scripted", **then}, lambda _: "swapped"
    with pytest.raises(CragError, match=f"other weights.*{DOUBT}"):
        said(home, first)
    assert said(home, first, server=2) == said(home, first) == "swapped"


def test_replies_answer_while_their_server_is_down(home):
    with LlmServer(lambda _: "first") as server:
        server.card = {"id": "scripted", "digest": "a1"}
        said(home, server)
    assert said(home, server) == "first"


def test_replies_from_before_the_record_go_to_the_first_address_that_asks(home, first, second):
    said(home, first)
    (home / "replies" / "servers.json").unlink()
    assert said(home, second) == "first"
    with pytest.raises(CragError, match=DOUBT):
        said(home, first)


def test_the_record_of_format_1_is_read_and_a_damaged_one_is_named(home, first):
    said(home, first, server=2)
    record = home / "replies" / "servers.json"
    record.write_text(
        RECORD.replace("ADDRESS", first.base_url.split("/")[2].replace("127.0.0.1", "localhost"))
    )
    assert (said(home, first), len(first.requests)) == ("first", 1)
    record.write_text(RECORD.replace("2", '"two"'))
    with pytest.raises(CragError, match=r"servers\.json is damaged"):
        said(home, first)


def test_an_export_says_whose_replies_it_holds(home, tmp_path, first, second):
    theirs, file = tmp_path / "theirs", tmp_path / "replies.parquet"
    said(theirs, first), said(theirs, second, server=2)
    assert export_replies(theirs, file) == import_replies(home, file) == 2
    assert import_replies(home, file) == 0
    first.seen, second.seen = [], []
    assert (said(home, first), said(home, second), first.seen, second.seen) == ("first", "second", [], [])
    with LlmServer() as third, pytest.raises(CragError, match=r"different one, add --set model\.server=3"):
        said(home, third)


def test_an_import_does_not_mix_two_servers_replies(home, tmp_path, first, second):
    theirs, file = tmp_path / "theirs", tmp_path / "replies.parquet"
    run(theirs, first.model(), questions(2))
    export_replies(theirs, file)
    said(home, second)
    with pytest.raises(CragError, match="--same-servers"):
        import_replies(home, file)
    assert import_replies(home, file, same_servers=True) == 1
