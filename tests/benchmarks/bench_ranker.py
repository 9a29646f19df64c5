"""`crag run` training the ranker on ReDial, on an idle machine and while other programs use every core.

Compare the CPU times, which are the command's alone. The earlier stages are in the store already.
"""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from tests.benchmarks.bench_ratings import ENVIRONMENT
from tests.benchmarks.harness import Benchmark, Contender

_KILLED = []
"""Python would wait for a process whose object it frees."""


def _crag(folder, home, *settings):
    command = [
        Path(sys.executable).with_name("crag"),
        "--home",
        folder / home,
        "run",
        "redial",
        "--model=none",
    ]
    subprocess.run(
        [*command, *(f"--set={each}" for each in settings)], env=ENVIRONMENT, check=True, capture_output=True
    )


def prepare(turns, folder):
    (folder / "turns").write_text(str(turns))
    _crag(folder, "prepared", "systems=popularity")


def train(busy, folder):
    shutil.rmtree(folder / "home", ignore_errors=True)
    shutil.copytree(folder / "prepared", folder / "home")

    def work():
        others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(busy)]
        try:
            _crag(folder, "home", "systems=ranker", f"ranker.max_turns={(folder / 'turns').read_text()}")
        finally:
            for each in others:
                each.kill()  # and not waited for, so that its CPU time is not counted
        _KILLED.extend(others)
        (model,) = folder.glob("home/store/ranker_features/*.json")
        return json.loads(model.read_text())["digest"]

    return work


BENCHMARKS = [
    Benchmark(
        "Training the ranker",
        "training turns",
        (20_000,),
        prepare,
        Contender("idle", partial(train, 0)),
        (Contender("while other programs use the cores", partial(train, os.cpu_count())),),
        goal="The second should take at most 1.2 times the CPU of the first, and store the same model.",
    )
]
