"""Schedules and sensors, evaluated as the daemon does."""

import json
import time

import dagster as dg
import pytest

from crag_assets.defs.definitions import defs
from crag_assets.errors import CragError
from crag_assets.store.home import Home
from crag_assets.store.locks import at_work
from tests.support import dumps as made
from tests.support.commands import tables
from tests.support.scripted import compute, query, run


def evaluated(site, kind):
    loaded = defs()
    given = {"instance": site.instance, "repository_def": loaded.get_repository_def()}
    if kind == "sensor":
        return loaded.resolve_sensor_def("watch_sample").evaluate_tick(dg.build_sensor_context(**given))
    return loaded.resolve_schedule_def("refresh_sample").evaluate_tick(dg.build_schedule_context(**given))


def tick(site, kind="sensor"):
    [request] = evaluated(site, kind).run_requests
    return site.launch(tags=request.tags)


def labelled(site, dumps, **more):
    settings = {"data__dumps": dumps, "extractor": "scripted", "schedule__settle_seconds": 0, **more}
    site.save(**settings)
    return settings


def extracted(server):
    return [
        json.loads(body["messages"][-1]["content"])
        for body in server.requests
        if "####attitude" in body["messages"][0]["content"]
    ]


def test_nothing_runs_by_itself_until_it_is_asked_to(site):
    def statuses():
        return [
            each.default_status.value
            for each in (*defs().sensors, *defs().schedules)
            if each.name != "list_months_sample"
        ]

    assert statuses() == ["STOPPED", "STOPPED"]
    site.save(schedule__watch=True, schedule__cron="*/15 1-5 * * 0,6")
    assert statuses() == ["RUNNING", "RUNNING"]


@pytest.mark.parametrize("cron", ["nightly", "0 3 * *", "0 24 * * *", "*/0 * * * *", "0 3 0 * *"])
def test_a_bad_cron_is_refused_by_name(tmp_path, cron):
    with pytest.raises(CragError, match=r"schedule\.cron"):
        run(tmp_path, schedule__cron=cron)


def test_only_new_and_edited_words_are_read_and_deleted_ones_leave_every_table(
    site, dumps, tmp_path, monkeypatch
):
    secret, usual = "Zanzibar Regrets", site.server.answer

    def quoting(messages):
        is_quoted = secret in messages[-1]["content"] and "####attitude" in messages[0]["content"]
        return f"{secret}####1" if is_quoted else usual(messages)

    monkeypatch.setattr(site.server, "answer", quoting)
    asked = made.thread("zz", "2022-12-31T23:50", replies=(f"Try {secret}", "A first draft", "Left alone"))
    made.write_dump(dumps / "late.ndjson", [{**each, "retrieved_on": 1} for each in asked])
    settings = labelled(site, dumps)
    assert tick(site).success
    assert {"dumps", "comments", "mentions", "llm_calls"} <= holding(site, secret)
    assert evaluated(site, "sensor").skip_message == "No dump has changed."

    site.server.requests.clear()
    changed = [{**asked[1], "body": "[deleted]"}, {**asked[2], "body": "A second draft"}, asked[3]]
    changed.append(made.comment("zzlate", "zz", "An answer in the new year", when="2023-01-01T00:10"))
    made.write_dump(dumps / "RC_2023-01.zst", [{**each, "retrieved_on": 2} for each in changed])
    assert tick(site).success
    assert sorted(extracted(site.server)) == ["A second draft", "An answer in the new year"]
    assert holding(site, secret) == holding(site, "A first draft") == set()
    assert query(site.home, "SELECT dialogue_id, split FROM turns WHERE turn_id = 't1_zzlate'") == [
        ("zz", "test")
    ]
    compute(tmp_path / "scratch", site.server, **settings)
    assert tables(site.home) == tables(tmp_path / "scratch")


def holding(site, words):
    return {name for name, rows in tables(site.home, without=set()).items() if words in json.dumps(rows)}


def test_a_tick_stops_at_its_budget_and_the_next_goes_on(site, dumps):
    before = tables(site.home)
    labelled(site, dumps, schedule__limits={"requests": 200})
    assert tick(site, "schedule").success
    assert len(site.server.requests) == 200 and tables(site.home) == before
    assert tick(site, "schedule").success
    texts = [json.dumps(body["messages"]) for body in site.server.requests]
    assert 200 < len(texts) == len(set(texts))
    assert query(site.home, "SELECT DISTINCT extractor FROM mentions") == [("scripted",)]
    assert query(site.home, "SELECT DISTINCT extractor FROM earlier_mentions") == [("none",)]


def test_a_file_that_is_being_replaced_is_not_read_and_its_rows_stay(site, dumps):
    site.save(data__dumps=dumps, schedule__settle_seconds=0)
    [request] = evaluated(site, "sensor").run_requests
    before, december = query(site.home, "FROM comments ORDER BY ALL"), dumps / "RC_2022-12.ndjson"
    december.write_bytes(december.read_bytes().splitlines(keepends=True)[0])
    site.save(data__dumps=dumps, schedule__settle_seconds=600)
    assert "changed in the last 600 s" in evaluated(site, "sensor").skip_message
    assert site.launch(tags=request.tags).success  # it was queued before the copy began

    site.save(data__dumps=dumps, schedule__settle_seconds=0)
    (dumps / "RC_2022-12.ndjson.aria2").touch()
    assert december.name in evaluated(site, "schedule").skip_message
    assert query(site.home, "FROM comments ORDER BY ALL") == before and site.server.requests == []


def test_ticks_do_not_pile_up_and_a_killed_one_is_tried_again(site, dumps, monkeypatch):
    site.save(data__dumps=dumps, schedule__settle_seconds=0)
    with at_work(Home.resolve(), "sample", "another"):
        assert "under way" in evaluated(site, "schedule").skip_message
    job, now = defs().resolve_job_def("run_sample"), time.time()
    for hours in (1, 2, 3):
        [request] = evaluated(site, "sensor").run_requests
        started = site.instance.create_run_for_job(
            job, status=dg.DagsterRunStatus.STARTED, tags={**job.tags, **request.tags}
        )
        with at_work(Home.resolve(), "", started.run_id):
            monkeypatch.setattr(time, "time", lambda hours=hours: now + 3600 * hours)
            assert "under way" in evaluated(site, "sensor").skip_message
        evaluated(site, "sensor")
        assert site.instance.get_run_by_id(started.run_id).is_failure
        monkeypatch.setattr(time, "time", lambda hours=hours: now + 3600 * hours + 1800)
    assert "3 runs on these dumps failed" in evaluated(site, "sensor").skip_message
