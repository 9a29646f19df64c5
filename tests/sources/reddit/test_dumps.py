import bz2
import gzip
import json
import lzma
import struct
import subprocess
import sys
import threading
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from crag_assets.errors import CragError
from crag_assets.sources.reddit import blocks, dumps
from crag_assets.sources.reddit.config import DumpConfig
from crag_assets.sources.reddit.dumps import read_dump
from crag_assets.sources.reddit.folder import find_dumps
from tests.support.dumps import comment, gather, ndjson, post, write_dump

GOOD = [comment(f"c{n}", "p", f"text {n * 7919}") for n in range(40)]
COMPRESS = {".zst": zstandard.compress, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}


def read(path, **config):
    output = read_dump(path, DumpConfig(**config))
    return gather(output).to_pylist(), output.notes


@pytest.fixture
def rows(tmp_path):
    return lambda *records, **config: read(write_dump(tmp_path / "RC.ndjson", records), **config)[0]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 500)


def test_finds_dumps_by_the_names_people_have(tmp_path):
    names = [
        "RC_2005-12",
        "RC_2015-01.bz2",
        "comments/RC_2020-09.zst",
        "RS_2020-09 (1).ZST",
        "RS_2020-10.json",
    ]
    names += ["a/b/movies_submissions", "r_movies_posts.jsonl", "x.ndjson.gz"]
    others = ["films.csv", "films.csv.zst", "README.md", "notes.json", "._RC_2020-09.zst", ".cache/RC_1.zst"]
    others += [
        "RC_2.zst.part",
        "RC_2.zst",
        "RC_3.zst.crdownload",
        "RC_4.zst.!qB",
        "RC_5.zst",
        "RC_5.zst.aria2",
    ]
    others += ["RC_6.zst.sha256", "comments.csv", "title.basics.tsv.gz"]
    for name in names + others:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert find_dumps(tmp_path) == [tmp_path / name for name in names]


def test_follows_a_linked_folder_once(tmp_path):
    write_dump(tmp_path / "disk/RC_1.zst", GOOD)
    (tmp_path / "dumps").mkdir()
    (tmp_path / "dumps/big").symlink_to(tmp_path / "disk")
    (tmp_path / "dumps/loop").symlink_to(tmp_path / "dumps")
    assert find_dumps(tmp_path / "dumps") == [tmp_path / "dumps/big/RC_1.zst"]


def test_no_dumps_or_no_file_is_an_error(tmp_path):
    with pytest.raises(CragError, match="holds no Reddit dumps"):
        find_dumps(tmp_path)
    with pytest.raises(CragError, match="gone is not a folder"):
        find_dumps(tmp_path / "gone")
    with pytest.raises(CragError, match=r"Cannot read .*gone\.zst"):
        read(tmp_path / "gone.zst")


def test_opens_a_two_gibibyte_window(tmp_path):
    parameters = zstandard.ZstdCompressionParameters.from_level(1, window_log=31)
    compressor = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    path = tmp_path / "RC.zst"
    path.write_bytes(compressor.compress(ndjson(GOOD)) + compressor.flush())
    assert zstandard.get_frame_parameters(path.read_bytes()).window_size == 2**31
    assert len(read(path)[0]) == len(GOOD)


@pytest.mark.parametrize("level", [3, -1000])
@pytest.mark.parametrize("checksum", [True, False])
def test_a_frame_cut_at_any_byte_is_an_error(tmp_path, small_blocks, level, checksum):
    compressor = zstandard.ZstdCompressor(level, write_checksum=checksum).compressobj()
    whole = compressor.compress(ndjson(GOOD[:1])) + compressor.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
    whole += compressor.compress(ndjson(GOOD[1:2])) + compressor.flush()
    path = tmp_path / "RC.zst"
    for length in range(1, len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(CragError, match=r"RC\.zst is truncated.* bytes"):
            list(blocks.read_blocks(path, 1024))


@pytest.mark.parametrize("suffix", COMPRESS)
def test_each_compression_whole_joined_cut_and_corrupt(tmp_path, suffix):
    path, data = tmp_path / f"RC{suffix}", ndjson(GOOD)
    joined = COMPRESS[suffix](data[:999]) + COMPRESS[suffix](data[999:])
    path.write_bytes(joined)
    assert [row["id"] for row in read(path)[0]] == [record["id"] for record in GOOD]
    for damaged in (joined[:-9], joined[:20] + bytes(60) + joined[80:], data):
        path.write_bytes(damaged)
        with pytest.raises(CragError, match=rf"RC\{suffix} is truncated"):
            read(path)


@pytest.mark.parametrize("name", ["RC.ndjson", "RC.zst"])
@pytest.mark.parametrize("subreddit", ["moviesuggestions", "other"])
def test_a_cut_last_line_is_an_error_but_a_missing_newline_is_not(tmp_path, name, subreddit):
    path = tmp_path / name
    pack = COMPRESS.get(path.suffix, bytes)
    path.write_bytes(pack(ndjson(GOOD)[:-1]))
    assert read(path, subreddits=[subreddit])[1]["lines_parsed"] == 40
    path.write_bytes(pack(ndjson(GOOD)[:-20]))
    with pytest.raises(CragError, match="is truncated: it breaks off in line 40"):
        read(path, subreddits=[subreddit])


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"<html>404</html>",
        b"id,body\n" * 5000,
        b'{"title": "Alien"}\n',
        json.dumps(GOOD).encode(),
        json.dumps(GOOD[0], indent=1).encode()[:-1] + b',"a":1,}\n',
        ndjson(GOOD).decode().encode("utf-16"),
        b"[" * 100_000 + b"\n",
    ],
    ids=["empty", "html", "csv", "other json", "array", "indented", "utf-16", "nested"],
)
def test_a_file_that_is_no_dump_is_named(tmp_path, content):
    (tmp_path / "RC.ndjson").write_bytes(content)
    with pytest.raises(CragError, match=r"RC\.ndjson is not a Reddit dump"):
        read(tmp_path / "RC.ndjson")


def test_a_file_saved_on_windows_reads_the_same(tmp_path, rows):
    path = tmp_path / "windows.ndjson"
    path.write_bytes(b"\xef\xbb\xbf" + ndjson(GOOD).replace(b"\n", b"\r\n\r\n"))
    assert read(path)[0] == rows(*GOOD)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["movies", "MOVIES", "movies2", "TrueFilm", "pics", "news", "funny"]),
            st.text("é€😀\n\u2028\\ a", min_size=1) | st.just('"subreddit":"movies"'),
            st.sampled_from([(",", ":"), (", ", ": "), (" , ", "\t: ")]),
            st.booleans(),
        ),
        min_size=1,
        max_size=30,
    ),
    st.integers(1, 700),
)
def test_the_search_agrees_with_parsing_every_line_wherever_blocks_end(tmp_path_factory, lines, block_bytes):
    records, written = [], []
    for n, (subreddit, body, separators, crosspost) in enumerate(lines):
        source = [{"subreddit": "movies"}] * crosspost
        records.append(comment(f"c{n}", "p", body, subreddit=subreddit, crosspost_parent_list=source))
        written.append(json.dumps(records[-1], ensure_ascii=False, separators=separators).encode())
    path = write_dump(tmp_path_factory.mktemp("search") / "RC.zst", written)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", block_bytes)
        found, notes = read(path, subreddits=["r/Movies", "truefilm"])
    expected = [(r["id"], r["body"]) for r in records if r["subreddit"].lower() in ("movies", "truefilm")]
    assert [(row["id"], row["text"]) for row in found] == expected
    assert notes["lines_bad"] == notes["lines_repaired"] == 0


def test_types_that_drift_are_coerced(rows):
    found = rows(
        comment("a", "p", created_utc="1667260799", score="3"),
        comment(
            "b", "p", created_utc=1667260799.9, score=None, distinguished=float("nan"), edited=1667260900.0
        ),
        comment("c", "p", created_utc=1667260800, score="", edited=True, retrieved_on="1667270000"),
        {key: value for key, value in post("d").items() if key != "subreddit"},
        subreddits=[],
    )
    assert found[0]["created_at"] == datetime(2022, 10, 31, 23, 59, 59, tzinfo=UTC)
    assert [row["month"] for row in found] == ["2022-10", "2022-10", "2022-11", "2022-10"]
    assert [row["score"] for row in found] == [3, None, None, 1]
    fetched = [row["retrieved_at"] and row["retrieved_at"].timestamp() for row in found]
    assert fetched == [None, 1667260900, 1667270000, None]
    assert found[3]["subreddit"] is None


def test_a_bare_true_for_edited_is_no_date(rows):
    assert rows(comment("a", "p", edited=True))[0]["retrieved_at"] is None


def test_broken_lines_are_repaired_or_counted(tmp_path):
    lines = [
        b"\0\0\0" + ndjson([comment("nul", "p", "a")]).strip(),
        comment("half", "p", "b \ud83d \U0001f600"),
        ndjson([comment("latin", "p", "caf?")]).strip().replace(b"?", b"\xe9"),
        b'{"id": "torn", "subreddit": "movies", "bo',
        comment("ms", "p", created_utc=1667260800000),
        comment("lost", "p", link_id=None, parent_id="t1_x"),
    ]
    found, notes = read(write_dump(tmp_path / "RC.zst", lines + GOOD))
    assert [row["text"] for row in found[:3]] == ["a", "b \ufffd \U0001f600", "caf\ufffd"]
    assert (notes["lines_kept"], notes["lines_repaired"], notes["lines_bad"]) == (43, 3, 3)


def test_too_many_bad_lines_fail_at_a_named_line(tmp_path, small_blocks):
    path = write_dump(tmp_path / "RC.zst", GOOD + [b"junk"] * 11 + GOOD)
    with pytest.raises(CragError, match=r"11 of the 91 lines .* line 41\. .*max_bad_share"):
        read(path)
    assert read(path, max_bad_share=0.2)[1]["lines_bad"] == 11
    with pytest.raises(CragError, match="3 of the 4 lines"):
        read(write_dump(path, [GOOD[0], b"a", b"b", b"c"]))


def test_a_bad_line_that_the_search_found_is_named(tmp_path, small_blocks):
    others = [comment(f"o{n}", "p", subreddit="pics") for n in range(20)]
    path = write_dump(tmp_path / "RC.zst", [*others, GOOD[0], *others, b'{"subreddit":"movies",', *others])
    with pytest.raises(CragError, match=r"the first at line 42\."):
        read(path, max_bad_share=0)


def test_damage_among_unwanted_lines_is_noticed(tmp_path, small_blocks):
    path = write_dump(tmp_path / "RC.ndjson", GOOD + [b"junk"] * 20_000)
    with pytest.raises(CragError, match="is damaged"):
        read(path, subreddits=["other"])


@pytest.mark.parametrize("length", [1100, 50_000])
@pytest.mark.parametrize("block_bytes", [300, 100_000])
def test_a_huge_line_is_skipped_and_counted(tmp_path, monkeypatch, length, block_bytes):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    path = write_dump(tmp_path / "RC.zst", [GOOD[0], comment("huge", "p", "x" * length), GOOD[1]])
    found, notes = read(path, max_line_bytes=1024)
    assert [row["id"] for row in found] == ["c0", "c1"]
    assert (notes["lines_too_long"], notes["lines_bad"]) == (1, 0)
    with pytest.raises(CragError, match=r"line 2\."):
        read(path, max_line_bytes=1024, max_bad_share=0)


def test_placeholders_keep_the_node_and_lose_the_text(rows):
    found = rows(
        comment("a", "p", "[deleted]", author="[deleted]"),
        comment("b", "p", "[removed]", author="[deleted]"),
        comment("c", "p", "secret", _meta={"was_deleted_later": True}),
        post("p", selftext="[removed]"),
        comment("d", "p", "[deleted] scenes are the best", author="[deleted]"),
    )
    assert [row["text"] for row in found] == [None, None, None, None, "[deleted] scenes are the best"]
    assert [row["speaker_key"] is None for row in found] == [True, True, False, False, True]


@pytest.mark.parametrize(
    ("given", "parent"),
    [("t1_ab", "t1_ab"), ("t3_p", "t3_p"), (None, "t3_p"), (371, "t1_ab"), ("371", "t1_371"), ("p", "t3_p")],
)
def test_parents(rows, given, parent):
    [row] = rows(comment("0123", "p", parent_id=given))
    assert (row["id"], row["parent_id"], row["thread_id"]) == ("0123", parent, "p")


def test_a_post(rows):
    [row] = rows(post("p", "Q &amp; A", selftext="Body", link_flair_text="I'M REQUESTING"))
    assert (row["kind"], row["parent_id"], row["thread_id"]) == ("post", None, "p")
    assert (row["text"], row["flair"], row["subreddit"]) == (
        "Q & A\n\nBody",
        "i'm requesting",
        "moviesuggestions",
    )


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("Tucker &amp; Dale &lt;3 &amp;amp;", "Tucker & Dale <3 &amp;"),
        ("example.org/?a=1&copy=2", "example.org/?a=1&copy=2"),
        (r"u/Some-One, /U/some\_one and u\/someone", r"u/[user], /U/[user] and u\/[user]"),
        ("(https://old.reddit.com/user/someone/posts)", "(https://old.reddit.com/user/[user]/posts)"),
        ("reddit.com/u/someone /user/someone r/u_someone", "reddit.com/u/[user] /user/[user] r/[user]"),
        ("Hulu/Netflix, you/your, r/movies, Face/Off", "Hulu/Netflix, you/your, r/movies, Face/Off"),
    ],
)
def test_text_is_unescaped_once_and_masked(rows, given, stored):
    assert rows(comment("a", "p", given))[0]["text"] == stored


def test_usernames_are_not_stored_and_keys_hold_within_a_thread_only(rows):
    places = [("a", "p", "movies"), ("b", "p", "movies"), ("c", "q", "u_someone")]
    found = rows(*(comment(id, t, author="someone", subreddit=sub) for id, t, sub in places), subreddits=[])
    assert "someone" not in str(found)
    assert found[0]["speaker_key"] == found[1]["speaker_key"] != found[2]["speaker_key"]


def test_bots(rows):
    bots = [
        "AutoModerator",
        "cinephile_bot",
        "GANDHI-BOT",
        "haikusbot",
        "RemindMeBot",
        "movies-ModTeam",
        "Lister",
    ]
    people = ["Talbot", "sad_robot42", "bottle", "[deleted]"]
    records = [comment(name, "p", author=name) for name in bots + people]
    found = rows(*records, comment("notice", "p", distinguished="moderator"), bots=["u/lister"])
    assert [row["id"] for row in found if row["is_bot"]] == [*bots, "notice"]


def test_a_mistyped_list_of_subreddits_is_refused():
    with pytest.raises(ValueError, match="not a name on Reddit"):
        DumpConfig(subreddits=["movies, TrueFilm"])


def test_an_abandoned_stream_leaves_no_thread(tmp_path):
    before = set(threading.enumerate())
    path = write_dump(tmp_path / "RC.zst", [comment("a", "p", "x" * 100_000)] * 400)
    batches = read_dump(path, DumpConfig()).rows
    assert len(next(batches)) < 400
    batches.close()
    assert set(threading.enumerate()) <= before


def test_real_dumps_agree_with_plain_json(data):
    for path in find_dumps(data / "pushshift") + find_dumps(data / "reddit_moviesuggestions"):
        content = path.read_bytes()
        if path.suffix == ".zst":
            content = zstandard.ZstdDecompressor(max_window_size=2**31).decompressobj().decompress(content)
        expected = [(r["id"], float(r["created_utc"])) for r in map(json.loads, content.splitlines())]
        found, _ = read(path, subreddits=[])
        assert [(row["id"], row["created_at"].timestamp()) for row in found] == expected
        assert not any("u/user_" in (row["text"] or "") for row in found)


_PEAK = """
import sys
from pathlib import Path
from crag_assets.sources.reddit.config import DumpConfig
from crag_assets.sources.reddit.dumps import read_dump
from crag_assets.store.parquet import count_rows, write_rows
from crag_assets.store.tables.sources import DUMPS

path = Path(sys.argv[1])
files = write_rows(DUMPS, read_dump(path, DumpConfig()).rows, path.with_suffix(""), "month")
print(count_rows(files), Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.slow
def test_twenty_gigabytes_go_through_in_flat_memory(tmp_path):
    """One line in twenty is wanted, and each gigabyte also holds a line of 50 MB."""
    names = ["pics"] * 19 + ["movies"]
    chunk = ndjson(comment(f"c{n}", "p", f"word {n} " * 100, subreddit=names[n % 20]) for n in range(20_000))
    repeats = 10**9 // len(chunk) + 1
    gigabyte = zstandard.compress(chunk) * repeats + zstandard.compress(b"x" * 50_000_000 + b"\n")
    peaks = {}
    for size in (4, 20):
        path = tmp_path / f"RC_{size}.zst"
        path.write_bytes(gigabyte * size)
        kept, peak = map(int, subprocess.check_output([sys.executable, "-c", _PEAK, path]).split())
        assert kept == 1000 * repeats * size
        peaks[size] = peak // 1024
    print("Peak MB by GB of input:", peaks)
    assert peaks[20] < 1.2 * peaks[4]


def test_zst_blocks_give_the_same_rows_and_a_cut_one_is_refused(tmp_path, rows, small_blocks):
    packed = b""
    for start in range(0, len(GOOD), 7):
        records = [json.dumps(record).encode() for record in GOOD[start : start + 7]]
        places = (struct.pack("<II", len(b"".join(records[:n])), len(one)) for n, one in enumerate(records))
        frame = zstandard.compress(b"".join([struct.pack("<I", len(records)), *places, *records]))
        packed += struct.pack("<I", len(frame)) + frame
    path = tmp_path / "RC_2023-04.zst_blocks"
    path.write_bytes(packed)
    assert find_dumps(tmp_path) == [path]
    assert read(path)[0] == rows(*GOOD)
    for faulty in (packed[:-5], packed + b"\1"):
        path.write_bytes(faulty)
        with pytest.raises(CragError, match="truncated, corrupt"):
            read(path)


def test_a_dump_in_an_archive_is_refused_until_it_is_unpacked(tmp_path):
    write_dump(tmp_path / "RC_2020-01.zst", GOOD)
    (tmp_path / "RC_2020-02.7z").touch()
    with pytest.raises(CragError, match=r"RC_2020-02.7z is in a form that is not read"):
        find_dumps(tmp_path)
    write_dump(tmp_path / "RC_2020-02", GOOD)
    assert len(find_dumps(tmp_path)) == 2


def test_a_json_file_is_known_for_a_dump_by_its_contents(tmp_path):
    (tmp_path / "notes.json").write_text("{}")
    dump = write_dump(tmp_path / "horror.json", GOOD)
    assert find_dumps(tmp_path) == [dump]


def test_the_run_is_told_of_skipped_lines(tmp_path):
    notes = read(write_dump(tmp_path / "RC.ndjson", [*GOOD, b"{broken", *GOOD]))[1]
    assert notes["notice"] == "RC.ndjson: lines left out as unreadable or too long: 1."


def test_a_dump_with_nothing_wanted_can_be_stopped_before_its_end(tmp_path, monkeypatch, small_blocks):
    monkeypatch.setattr(dumps, "_BYTES_BETWEEN_STOPS", 100_000)
    path = write_dump(tmp_path / "RC.ndjson", GOOD * 300)
    path.write_bytes(path.read_bytes()[:-20])
    batches = read_dump(path, DumpConfig(subreddits=["other"])).rows
    assert len(next(batches)) == 0
    with pytest.raises(CragError, match="is truncated"):
        list(batches)


@pytest.mark.parametrize(("free", "container", "at_once"), [(3, "max", 1), (9, "max", 2), (99, 5 << 30, 1)])
def test_dumps_are_read_side_by_side_only_where_their_windows_fit(
    tmp_path, monkeypatch, free, container, at_once
):
    (limit := tmp_path / "memory.max").write_text(f"{container}\n")
    monkeypatch.setattr(dumps, "_CONTAINER_MEMORY", limit)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=free << 30))
    monkeypatch.setattr(dumps, "usable_cores", lambda: 8)
    assert dumps.dumps_at_once() == at_once
