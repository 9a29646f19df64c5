import duckdb
import pytest

from crag_assets.errors import CragError
from crag_assets.sources.reddit import comments
from crag_assets.sources.reddit.comments import merge_comments
from crag_assets.sources.reddit.config import DumpConfig
from crag_assets.sources.reddit.dumps import read_dump
from crag_assets.store import scratch
from crag_assets.store.parquet import write_rows
from crag_assets.store.tables.sources import DUMPS
from tests.support.dumps import comment, gather, post, write_dump, write_months


@pytest.fixture
def merge(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(comments, "BATCH_ROWS", 2)

    def merge(*dumps):
        folder = tmp_path_factory.mktemp("merge") / "it's [a] home" / "month=1999"
        files = [
            write_months(read_dump(write_dump(folder / f"{n}.zst", records), DumpConfig()), folder / str(n))
            for n, records in enumerate(dumps)
        ]
        output = merge_comments(files)
        return gather(output).to_pylist(), output.notes

    return merge


def copy(body, **fields):
    return comment("a", "p", body, **fields)


def test_repeats_go_by_kind_and_id_and_rows_come_in_order_of_time(merge):
    late = comment("b", "a", when="2022-11-01")
    rows, notes = merge([late, post("a"), late], [comment("a", "a"), post("a")])
    assert [(row["kind"], row["id"], row["month"]) for row in rows] == [
        ("post", "a", "2022-10"),
        ("comment", "a", "2022-10"),
        ("comment", "b", "2022-11"),
    ]
    assert notes == {"posts": 1, "comments": 2, "repeats_dropped": 2}


@pytest.mark.parametrize(
    ("older", "newer", "text"),
    [
        (copy("old", retrieved_on=1), copy("new", retrieved_on=2), "new"),
        (copy("old", retrieved_on=1), copy("new", retrieved_utc=2), "new"),
        (copy("old"), copy("new", edited=5), "new"),
        (copy("old", retrieved_on=1), copy("[deleted]", retrieved_on=2), None),
        (copy("old", retrieved_on=1), copy("[deleted]", retrieved_on=1), None),
        (copy("old", retrieved_on=1), copy("[removed]"), None),
        (copy("[removed]", retrieved_on=1), copy("restored", retrieved_on=2), "restored"),
        (post("p", selftext="old"), post("p", selftext="[deleted]"), None),
    ],
)
def test_the_newer_copy_wins_whichever_file_comes_first(merge, older, newer, text):
    rows, _ = merge([older], [newer])
    assert [row["text"] for row in rows] == [text]
    assert merge([newer], [older])[0] == rows


def test_without_dates_the_later_file_wins(merge):
    other = comment("z", "p", when="2022-09-01")
    for first, second in (("x", "y"), ("y", "x")):
        assert merge([other, copy(first)], [copy(second), other])[0][1]["text"] == second


def test_the_order_of_lines_within_a_dump_does_not_matter(merge):
    copies = [copy("x", score=2), copy("y"), copy("x", when="2022-11-01")]
    assert merge(copies) == merge(copies[::-1])


def test_a_deleted_account_keeps_its_role(merge):
    marked = copy("x", author="film_bot", is_submitter=True)
    [row], _ = merge([marked], [copy("x", author="[deleted]", is_submitter=False)])
    assert (row["is_submitter"], row["is_bot"], row["speaker_key"]) == (True, True, None)


def test_nothing_from_the_wanted_subreddits_is_an_error(merge):
    with pytest.raises(CragError, match=r"data\.dump\.subreddits"):
        merge([copy("x", subreddit="pics")])


@pytest.mark.slow
def test_two_dumps_that_overlap_wholly_merge_in_less_memory_than_they_take(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "_MEMORY", "400MB")
    rows = duckdb.sql(
        "SELECT hex(n) AS id, 'comment' AS kind, to_timestamp(n) AS created_at, '1970-01' AS month, "
        "repeat(md5(n::TEXT), 6) AS text FROM range(2000000) t(n)"
    )
    files = write_rows(DUMPS, rows.to_arrow_reader(30_000), tmp_path)
    assert sum(map(len, merge_comments([files, files]).rows)) == 2_000_000
