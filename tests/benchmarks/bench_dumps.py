"""A monthly comment dump to Parquet.

The peers write eight columns as they find them. We also unescape, mask usernames, mark bots and key speakers.
"""

import json
from functools import partial

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import zstandard

from crag_assets.sources.reddit.config import DumpConfig
from crag_assets.sources.reddit.dumps import read_dump
from crag_assets.store.parquet import count_rows, write_rows
from crag_assets.store.tables.sources import DUMPS
from tests.benchmarks.harness import Benchmark, Contender

DUMP = "RC_2022-10.zst"
FILMS = ("movies", "MovieSuggestions", "NetflixBestOf", "TrueFilm", "bestofnetflix")
COLUMNS = ("id", "parent_id", "link_id", "subreddit", "created_utc", "author", "body", "score")
# The fields of a comment in a 2022 dump, which make a line of about 1.3 kB.
LINE = (
    '{"all_awardings":[],"archived":false,"associated_award":null,"author":"%(author)s",'
    '"author_created_utc":%(joined)d,"author_flair_background_color":null,"author_flair_css_class":null,'
    '"author_flair_richtext":[],"author_flair_template_id":null,"author_flair_text":null,'
    '"author_flair_text_color":null,"author_flair_type":"text","author_fullname":"t2_%(joined)x",'
    '"author_patreon_flair":false,"author_premium":false,"body":"%(body)s","can_gild":true,"collapsed":false,'
    '"collapsed_because_crowd_control":null,"collapsed_reason":null,"collapsed_reason_code":null,'
    '"comment_type":null,"controversiality":0,"created_utc":%(time)d,"distinguished":null,"edited":false,'
    '"gilded":0,"gildings":{},"id":"%(id)x","is_submitter":false,"link_id":"t3_%(link)x","locked":false,'
    '"name":"t1_%(id)x","no_follow":true,"parent_id":"t3_%(link)x",'
    '"permalink":"/r/%(sub)s/comments/%(link)x/%(slug)s/%(id)x/","retrieved_on":%(fetched)d,"score":%(score)d,'
    '"score_hidden":false,"send_replies":true,"stickied":false,"subreddit":"%(sub)s",'
    '"subreddit_id":"t5_%(sub_id)x","subreddit_name_prefixed":"r/%(sub)s","subreddit_type":"public",'
    '"top_awarded_type":null,"total_awards_received":0,"treatment_tags":[],"unrepliable_reason":null}\n'
)


def prepare(size, folder):
    """Real dumps have a 2 GiB window, which DuckDB cannot open; this one has 128 MiB."""
    random = np.random.default_rng(0)
    letters = np.array(list("eeettaaooiinnsshrdlcumwfgypbvk"))
    words = ["".join(random.choice(letters, random.integers(2, 9))) for _ in range(20_000)]
    words[100:105] = ["movies", r"\n\n", r"it\u2019s", r"\"so\"", "&gt;"]
    words[300:303] = ["&amp;", "https://example.org/a/b", "u/someone"]
    parameters = zstandard.ZstdCompressionParameters.from_level(3, window_log=27, write_checksum=True)
    compressor = zstandard.ZstdCompressor(compression_params=parameters)
    with zstandard.open(folder / DUMP, "wb", cctx=compressor) as file:
        for start in range(0, size, 10_000):
            prose = [words[n] for n in (random.zipf(1.2, 400_000) % len(words)).tolist()]
            draws = random.integers(1 << 30, size=(10_000, 4)).tolist()
            lengths = random.geometric(1 / 32, 10_000).tolist()
            lines = []
            for n, (a, b, c, d), length in zip(range(start, size), draws, lengths, strict=False):
                time = 1664582400 + n * 2_600_000 // size
                fields = {
                    "id": (1 << 26) + n,
                    "link": (1 << 22) + n // 20 - a % 5000,
                    "author": f"{words[b % 20_000]}{b % 97}",
                    "joined": 1_200_000_000 + b % 400_000_000,
                    "body": " ".join(prose[n % 10_000 * 39 : n % 10_000 * 39 + length]),
                    "slug": "_".join(prose[d % 399_000 : d % 399_000 + 6]).replace("\\", "").replace('"', ""),
                    "sub": FILMS[a % 5] if c % 200 == 0 else words[1000 + c % 3000].title(),
                    "sub_id": c % 3000,
                    "time": time,
                    "fetched": time + 3_000_000,
                    "score": d % 50,
                }
                lines.append(LINE % fields)
            file.write("".join(lines).encode())


def ours(subreddits, folder):
    config = DumpConfig(subreddits=subreddits)
    pa.array([0])  # Arrow imports pandas on first use.

    def work():
        dump = read_dump(folder / DUMP, config)
        return count_rows(write_rows(DUMPS, dump.rows, folder / "ours", dump.partition_by))

    return work


def json_loads(subreddits, folder):
    wanted = {name.lower() for name in subreddits}
    schema = pa.schema(
        (name, pa.int64() if name in ("created_utc", "score") else pa.string()) for name in COLUMNS
    )
    pa.array([0])

    def work():
        rows = []
        with (
            zstandard.open(folder / DUMP, "rt", encoding="utf-8") as lines,
            pq.ParquetWriter(folder / "plain.parquet", schema, compression="zstd") as writer,
        ):
            for line in lines:
                record = json.loads(line)
                if not wanted or record["subreddit"].lower() in wanted:
                    rows.append({name: record[name] for name in COLUMNS})
                if len(rows) == 50_000:
                    writer.write_table(pa.Table.from_pylist(rows, schema))
                    rows = []
            writer.write_table(pa.Table.from_pylist(rows, schema))
        return count_rows([folder / "plain.parquet"])

    return work


def read_json(subreddits, folder):
    database = duckdb.connect().execute("SET enable_progress_bar = false")
    columns = {name: "BIGINT" if name in ("created_utc", "score") else "VARCHAR" for name in COLUMNS}
    where = f"WHERE lower(subreddit) IN {tuple(name.lower() for name in subreddits)}" if subreddits else ""

    def work():
        source = f"read_json('{folder / DUMP}', format = 'newline_delimited', columns = {columns})"
        database.execute(f"COPY (FROM {source} {where}) TO '{folder / 'duck.parquet'}' (COMPRESSION zstd)")
        return count_rows([folder / "duck.parquet"])

    return work


def zstd_alone(folder):
    def work():
        buffer = bytearray(1 << 20)
        with zstandard.open(folder / DUMP, "rb") as stream:
            while stream.readinto(buffer):
                pass

    return work


def _agree(ours, theirs):
    assert theirs in (None, ours), f"{ours} rows != {theirs}"
    return "none to compare" if theirs is None else f"the same {ours:,} rows"


def _benchmark(name, subreddits, loads_target, duckdb_target, zstd_target):
    peers = (
        Contender("baseline: zstandard and json.loads", partial(json_loads, subreddits), loads_target),
        Contender("DuckDB read_json", partial(read_json, subreddits), duckdb_target),
        Contender("zstd alone", zstd_alone, zstd_target),
    )
    us = Contender("crag-assets", partial(ours, subreddits))
    return Benchmark(name, "lines", (200_000, 2_000_000), prepare, us, peers, _agree)


BENCHMARKS = [
    _benchmark("Dump to Parquet, 0.5% of lines wanted", FILMS, 10, 2, 0.5),
    _benchmark("Dump to Parquet, every line wanted", (), 3, 1, None),
]
