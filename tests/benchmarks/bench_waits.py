"""What a user waits for, beside `python -c "import dagster"`. The home holds the full sweep, finished."""

import functools
import shutil
import subprocess
import sys
from pathlib import Path

from tests.benchmarks.harness import Benchmark, Contender

CRAG = Path(sys.executable).with_name("crag")
SYSTEMS = "popularity,ease,ranker,zero_shot,self_reflection,crag_nr12,crag_nr2,crag"
SWEEP = (
    "sample",
    "--set",
    f"systems={SYSTEMS}",
    "--set",
    "k=0,5,10,15,20,25,30,35",
    "--set",
    "endings=rag,rec",
)
COMMANDS = {
    "crag --help": (("--help",), 0.2),
    "crag sql": (("sql", "leaderboard"), 0.5),
    "crag recommend": (("recommend", "--model", "none", "I loved Alien. Something as tense?"), 1),
    "crag plan": (("plan", *SWEEP, "--model", "scripted", "--base-url", "URL"), 1.5),
    "crag run, nothing changed": (("run", *SWEEP, "--model", "scripted", "--base-url", "URL"), 3),
    "crag report": (("report",), None),
}


def _crag(words, folder, url="http://127.0.0.1:9/v1"):
    """Everything is cached after the first run, so the address is never used again."""
    words = [part for word in words for part in ((url, "--set=model.server=1") if word == "URL" else (word,))]
    subprocess.run([CRAG, "--home", folder / "home", *words], cwd=folder, check=True, capture_output=True)


@functools.cache
def _swept():
    import tempfile

    from tests.support.llm_server import LlmServer
    from tests.support.scripted import Scripted

    folder = tempfile.TemporaryDirectory()
    with LlmServer(Scripted()) as server:
        _crag(COMMANDS["crag run, nothing changed"][0], Path(folder.name), server.base_url)
    return folder


def prepare(words, size, folder):
    shutil.copytree(Path(_swept().name, "home"), folder / "home", ignore=shutil.ignore_patterns("dagster"))
    _crag(words, folder)


def command(words, folder):
    return lambda: _crag(words, folder)


def import_dagster(folder):
    return lambda: subprocess.run([sys.executable, "-c", "import dagster"], check=True).stdout


BENCHMARKS = [
    Benchmark(
        name,
        "runs",
        (1,),
        functools.partial(prepare, words),
        Contender(name, functools.partial(command, words)),
        (Contender("import dagster", import_dagster, multiple and 1 / multiple),),
        lambda ours, theirs: "none to compare",
    )
    for name, (words, multiple) in COMMANDS.items()
]
