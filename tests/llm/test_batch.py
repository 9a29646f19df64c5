from concurrent.futures import ThreadPoolExecutor

import pytest

from crag_assets.errors import CragError
from crag_assets.llm import batch
from crag_assets.llm.budget import BudgetExceeded
from crag_assets.llm.session import LlmSession
from tests.llm.asking import asked, echoes, questions, run, stored, texts, wait_until
from tests.support.llm_server import STOPS, Faults, Raw, error, reasoning_model


@pytest.fixture
def model(server):
    return server.model(batch=True, input_price=2, output_price=4)


def sizes(server):
    return [one["total"] for one in server.batches.values()]


def submit_and_stop(home, server, model, requests):
    server.hold_batches = True
    with ThreadPoolExecutor(1) as pool, LlmSession(home) as session:
        call = pool.submit(session.ask(model), requests)
        wait_until(lambda: call.done() or any("batch_0" in path for path, _ in server.seen))
    assert "stopped" in str(call.exception())
    server.hold_batches = False


def test_unordered_results_land_on_their_rows_at_half_price(home, server, model):
    replies = run(home, model, questions(30))
    assert texts(replies) == echoes(30)
    assert (sizes(server), server.files, list(home.rglob("batches/*/*.json"))) == ([30], {}, [])
    assert replies[0].cost_usd == pytest.approx(
        (replies[0].prompt_tokens + 2 * replies[0].completion_tokens) / 1e6
    )
    assert all(reply.cached for reply in run(home, server.model(), questions(30)))


@pytest.mark.parametrize(("limit", "value"), [("MOST_REQUESTS", 4), ("MOST_BYTES", 1000)])
def test_batches_are_split_to_the_limits(home, server, model, monkeypatch, limit, value):
    monkeypatch.setattr(batch, limit, value)
    assert texts(run(home, model, questions(10))) == echoes(10)
    assert sizes(server) == [4, 4, 2]


def test_what_failed_or_went_missing_is_submitted_again(home, server, model):
    server.faults = Faults(0.4)
    assert texts(run(home, model, questions(100))) == echoes(100)
    assert sizes(server)[0] == 100 > 60 > sizes(server)[1]


def test_lasting_failures_and_refusals_are_told_apart(home, server, model):
    server.faults = Faults(0.6, lasting=True, kinds=("server_error", "dropped", "filtered_prompt"))
    statuses = [reply.status for reply in run(home, model, questions(30))]
    assert set(statuses) == {"ok", "failed", "refused"}
    assert sizes(server) == [30, statuses.count("failed"), statuses.count("failed")]


def test_an_expired_batch_keeps_what_it_finished(home, server, model):
    server.batch_expires_after = 2
    assert texts(run(home, model, questions(10))) == echoes(10)
    assert len(server.requests) == 10


def test_over_the_quota_of_enqueued_tokens_smaller_batches_take_turns(home, server, model):
    server.batch_quota = 6
    assert texts(run(home, model, questions(20))) == echoes(20)
    assert sizes(server) == [20, 10, 5, 5, 5, 5]


def test_a_quota_that_is_full_at_submission_shrinks_the_batches_too(home, server, model):
    server.batch_refusals = [error(400, "token_limit_exceeded")]
    assert texts(run(home, model, questions(10), requests=10)) == echoes(10)
    assert (sizes(server), server.files) == ([5, 5], {})


@pytest.mark.parametrize("refusal", [Raw(404, "no such page"), STOPS["no_credit"]])
def test_a_batch_that_never_started_is_not_taken_for_paid(home, server, model, refusal):
    server.batch_refusals = [refusal]
    with pytest.raises(CragError, match=r"model\.batch=false|no credit"):
        run(home, model, questions(3))
    assert texts(run(home, server.model(), questions(3))) == echoes(3)


def test_a_reasoning_model_works_in_batches_too(home, server, model):
    server.check = reasoning_model
    assert texts(run(home, model, questions(5, max_tokens=50))) == echoes(5)


def test_a_restart_resumes_the_batch_even_when_its_requests_have_changed(home, server, model):
    submit_and_stop(home, server, model, questions(10))
    assert texts(run(home, model, questions(10, 5))) == echoes(10, 5)
    assert sizes(server) == [10, 5]
    assert texts(stored(home, model, questions(15))) == echoes(15)


def test_a_run_without_batch_does_not_pay_again_for_what_was_submitted(home, server, model):
    submit_and_stop(home, server, model, questions(3))
    with pytest.raises(CragError, match=r"batch_0.*model\.batch=true"):
        run(home, server.model(), questions(5))
    assert not server.requests


@pytest.mark.parametrize("restart", [False, True])
def test_a_batch_whose_receipt_was_lost_is_found_not_submitted_twice(home, server, model, restart):
    server.batch_receipt = Raw(0)
    if restart:
        with pytest.raises(CragError, match="Run again to resume"):
            run(home, model.model_copy(update={"retries": 0}), questions(5))
    assert texts(run(home, model, questions(5))) == echoes(5)
    assert sizes(server) == [5]


def test_two_runs_at_once_submit_once(home, server, model):
    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(lambda _: texts(run(home, model, questions(10))), range(2)))
    assert (answers, sizes(server)) == ([echoes(10)] * 2, [10])


def test_a_batch_that_the_endpoint_does_not_know_is_not_silently_bought_again(home, server, model):
    submit_and_stop(home, server, model, questions(3))
    server.batches.clear()
    with pytest.raises(CragError, match=r"Cannot resume batch_0.*delete .*\.json"):
        run(home, model, questions(3))


def test_a_cancelled_batch_stops_the_run(home, server, model):
    submit_and_stop(home, server, model, questions(3))
    server.batches["batch_0"]["status"] = "cancelled"
    with pytest.raises(CragError, match="cancelled"):
        run(home, model, questions(3))
    assert texts(run(home, model, questions(3))) == echoes(3)


def test_limits_hold_for_batches(home, server, model):
    with pytest.raises(BudgetExceeded):
        run(home, model, questions(10), requests=6)
    assert len(stored(home, model, questions(10))) == len(server.requests) == 6
    assert texts(run(home, model, questions(10), tokens=1200)) == echoes(10)
    assert sizes(server) == [6, 2, 2]


def test_a_wrong_key_or_no_credit_stops_the_run(home, server, model):
    server.answer = lambda messages: STOPS["no_credit"] if len(server.requests) > 2 else "fine"
    with pytest.raises(CragError, match="no credit"):
        run(home, model, questions(5))
    assert (len(stored(home, model, questions(5))), len(asked(server))) == (2, 5)
    server.key = "another"
    with pytest.raises(CragError, match="needs a key"):
        run(home, model, questions(5))


def test_only_the_key_meant_for_the_endpoint_is_sent(home, server, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "not-for-here")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: not-for-here")
    monkeypatch.setenv("OWN_KEY", "own")
    server.key = "own"
    for number, version in enumerate([None, "2024-10-21"]):
        url = server.base_url.removesuffix("/v1") if version else server.base_url
        model = server.model(batch=True, base_url=url, api_key_env="OWN_KEY", api_version=version)
        assert texts(run(home, model, questions(1, number))) == echoes(1, number)
    assert "not-for-here" not in str([dict(headers) for _, headers in server.seen])
    assert "/openai/batches?api-version=2024-10-21" in dict(server.seen)
