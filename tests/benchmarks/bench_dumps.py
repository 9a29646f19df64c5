"""Monthly comment dumps to Parquet, as a whole command: `dg launch --assets reddit/dumps` in a new home.

Our time includes starting Dagster and taking each file's digest, and the time of the slowest dump's stage is shown
beside it. The peers' times leave out their start. DuckDB writes eight columns as it finds them, with the same
compression as ours. We write fourteen, and also unescape, mask usernames, mark bots and key speakers. Each
contender finds the dumps in the page cache.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import zstandard

from crag_assets.experiment.loading import load_experiment
from crag_assets.experiment.saved import save_experiment
from crag_assets.store.digest import file_digest
from crag_assets.store.home import Home
from crag_assets.store.manifests import all_manifests
from crag_assets.store.parquet import count_rows
from tests.benchmarks.harness import Benchmark, Contender

FRAME_LINES = 250_000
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


def write_frame(path, seed):
    """Real dumps have a 2 GiB window, which DuckDB cannot open; this one has 128 MiB."""
    random, size = np.random.default_rng(seed), FRAME_LINES
    letters = np.array(list("eeettaaooiinnsshrdlcumwfgypbvk"))
    words = ["".join(random.choice(letters, random.integers(2, 9))) for _ in range(20_000)]
    words[100:105] = ["movies", r"\n\n", r"it\u2019s", r"\"so\"", "&gt;"]
    words[300:303] = ["&amp;", "https://example.org/a/b", "u/someone"]
    parameters = zstandard.ZstdCompressionParameters.from_level(3, window_log=27, write_checksum=True)
    compressor = zstandard.ZstdCompressor(compression_params=parameters)
    with zstandard.open(path, "wb", cctx=compressor) as file:
        for start in range(0, size, 10_000):
            prose = [words[n] for n in (random.zipf(1.2, 400_000) % len(words)).tolist()]
            draws = random.integers(1 << 30, size=(10_000, 4)).tolist()
            lengths = random.geometric(1 / 32, 10_000).tolist()
            lines = []
            for n, (a, b, c, d), length in zip(range(start, size), draws, lengths, strict=False):
                created = 1664582400 + n * 2_600_000 // size
                fields = {
                    "id": (1 << 26) + n,
                    "link": (1 << 22) + n // 20 - a % 5000,
                    "author": f"{words[b % 20_000]}{b % 97}",
                    "joined": 1_200_000_000 + b % 400_000_000,
                    "body": " ".join(prose[n % 10_000 * 39 : n % 10_000 * 39 + length]),
                    "slug": "_".join(prose[d % 399_000 : d % 399_000 + 6]).replace("\\", "").replace('"', ""),
                    "sub": FILMS[a % 5] if c % 200 == 0 else words[1000 + c % 3000].title(),
                    "sub_id": c % 3000,
                    "time": created,
                    "fetched": created + 3_000_000,
                    "score": d % 50,
                }
                lines.append(LINE % fields)
            file.write("".join(lines).encode())


def prepare(count, size, folder):
    """Each dump repeats one frame, which is longer than its window, so that writing it takes little time."""
    (folder / "dumps").mkdir()
    for n in range(count):
        write_frame(path := folder / f"dumps/RC_{n}.zst", n)
        frame = path.read_bytes()
        with path.open("ab") as file:
            file.writelines([frame] * (size // count // FRAME_LINES - 1))
    os.sync()
    time.sleep(2)  # The digest of a file that has only just been written is taken twice.


def read_into_cache(folder):
    for path in (folder / "dumps").iterdir():
        file_digest(path)


def ours(subreddits, folder):
    read_into_cache(folder)
    home = Home.resolve(tempfile.mkdtemp(dir=folder)).create()
    settings = {
        "model": "none",
        "data.dumps": str(folder / "dumps"),
        "data.dump.subreddits": list(subreddits),
    }
    save_experiment(home, load_experiment("reddit", home, settings))
    home.dagster.mkdir(exist_ok=True)
    environment = {**os.environ, "CRAG_HOME": str(home.root), "DAGSTER_HOME": str(home.dagster)}

    def work():
        command = [Path(sys.executable).with_name("dg"), "launch", "--assets", "reddit/dumps"]
        subprocess.run(command, env=environment, check=True, capture_output=True)
        stages = all_manifests(home).values()
        return sum(stage.rows for stage in stages), max(stage.seconds for stage in stages)

    return work


def read_json(folder):
    read_into_cache(folder)
    database = duckdb.connect().execute("SET enable_progress_bar = false")
    columns = {name: "BIGINT" if name in ("created_utc", "score") else "VARCHAR" for name in COLUMNS}

    def work():
        source = f"read_json('{folder}/dumps/*.zst', format = 'newline_delimited', columns = {columns})"
        database.execute("SET preserve_insertion_order = false")
        options = "COMPRESSION zstd, COMPRESSION_LEVEL 1"
        database.execute(f"COPY (FROM {source}) TO '{folder / 'duck.parquet'}' ({options})")
        return count_rows([folder / "duck.parquet"])

    return work


def zstd_alone(folder):
    read_into_cache(folder)

    def drain(path):
        buffer = bytearray(1 << 20)
        with zstandard.ZstdDecompressor().stream_reader(path.open("rb"), read_across_frames=True) as stream:
            while stream.readinto(buffer):
                pass

    def work():
        with ThreadPoolExecutor() as pool:
            list(pool.map(drain, (folder / "dumps").iterdir()))

    return work


def agree(ours, their_rows):
    rows, seconds = ours
    assert their_rows in (rows, None), (rows, their_rows)
    return f"{rows:,} rows kept, by a stage that took {seconds:.1f} s"


BENCHMARKS = [
    Benchmark(
        "One dump, every line wanted",
        "lines",
        (8_000_000,),
        partial(prepare, 1),
        Contender("dg launch", partial(ours, ())),
        (Contender("DuckDB read_json", read_json, 1),),
        agree,
    ),
    Benchmark(
        "Two dumps, 0.5% of lines wanted",
        "lines",
        (60_000_000,),
        partial(prepare, 2),
        Contender("dg launch", partial(ours, FILMS)),
        (Contender("zstd alone, a core for each dump", zstd_alone, 0.7),),
        agree,
    ),
]
