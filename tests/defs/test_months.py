"""Months are the partitions of `mentions`."""

import json

import dagster as dg

from crag_assets.crag import labelling
from crag_assets.defs.definitions import defs
from tests.support.assets import failure, metadata, stale
from tests.support.commands import tables
from tests.support.dumps import thread, write_dump
from tests.support.scripted import compute, query, run

MONTHS = ["2022-10", "2022-11", "2022-12"]
OF_MONTH = """
    SELECT t.* FROM turns t JOIN turns post ON post.dialogue_id = t.dialogue_id AND post.position = 0
    WHERE strftime(post.created_at, '%Y-%m') = '{}'"""


def said_in(site, month):
    return {
        " ".join(text.split()) for (text,) in query(site.home, f"SELECT text FROM ({OF_MONTH.format(month)})")
    }


def extracted(server):
    asked = (body["messages"] for body in server.requests if "####attitude" in body["messages"][0]["content"])
    return {" ".join(json.loads(messages[-1]["content"]).split()) for messages in asked}


def test_each_month_of_posts_is_a_partition(site):
    assert site.instance.get_dynamic_partitions("sample_months") == MONTHS
    for month in MONTHS:
        counted = query(
            site.home,
            f"SELECT count(*) FROM mentions m SEMI JOIN ({OF_MONTH.format(month)}) USING (turn_id, variant_id)",
        )
        assert counted == [(metadata(site.instance, "mentions", month)["dagster/partition_row_count"],)]


def test_one_month_is_extracted_alone_and_a_backfill_does_the_rest(site, tmp_path):
    before = tables(site.home)
    site.save(extractor="scripted")
    assert site.launch("mentions", partition_key="2022-11").success
    assert extracted(site.server) == said_in(site, "2022-11") and tables(site.home) == before
    assert "mentions" in failure(site.launch("interactions"))

    every = {
        "dagster/asset_partition_range_start": MONTHS[0],
        "dagster/asset_partition_range_end": MONTHS[-1],
    }
    assert site.launch(tags=every).success
    assert [metadata(site.instance, "mentions", month)["computed"] for month in MONTHS] == [1, 0, 1]
    compute(tmp_path / "at_once", site.server, extractor="scripted")
    assert tables(site.home) == tables(tmp_path / "at_once")


def test_a_new_month_is_labelled_alone_though_it_moves_the_split(site, dumps):
    write_dump(dumps / "RS_2023-01.zst", thread("new", "2023-01-05", replies=["Try The Matrix"]))
    site.save(data__dumps=dumps, model="none")
    known = {
        "dagster/asset_partition_range_start": MONTHS[0],
        "dagster/asset_partition_range_end": MONTHS[-1],
    }
    site.launch(tags=known)
    assert [metadata(site.instance, "mentions", month)["computed"] for month in (*MONTHS, "2023-01")] == [
        0,
        0,
        0,
        1,
    ]


def test_a_month_whose_files_are_removed_goes(site, dumps):
    for path in dumps.glob("*2022-12*"):
        path.unlink()
    run(site.home, data__dumps=dumps)
    assert site.instance.get_dynamic_partitions("sample_months") == MONTHS[:2]


def test_files_that_come_and_go_leave_the_versions_alone(site, dumps):
    run(site.home, data__dumps=dumps)
    write_dump(dumps / "RS_2023-01.zst", thread("new", "2023-01-05"))
    assert stale(site.instance) == set()


def test_a_new_instance_is_given_the_months_without_a_run(site):
    loaded, instance = defs(), dg.DagsterInstance.ephemeral()
    context = dg.build_sensor_context(instance, repository_def=loaded.get_repository_def())
    assert not loaded.resolve_sensor_def("list_months_sample").evaluate_tick(context).run_requests
    assert instance.get_dynamic_partitions("sample_months") == MONTHS


def test_labelling_is_given_one_month_at_a_time(site, monkeypatch):
    sizes, usual = [], labelling.label_texts
    monkeypatch.setattr(
        labelling, "label_texts", lambda texts, *rest: sizes.append(len(texts)) or usual(texts, *rest)
    )
    site.save(extractor="scripted")
    site.launch("mentions")
    assert sizes == [len(query(site.home, OF_MONTH.format(month))) for month in MONTHS]
