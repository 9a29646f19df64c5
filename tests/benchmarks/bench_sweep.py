"""The paper's whole sweep on the sample, 90 variants, from an empty home to the printed metrics."""

import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.benchmarks.harness import Benchmark, Contender

SWEEP = {
    "systems": "popularity,ease,ranker,crag_nr12,crag_nr2,crag",
    "k": "0,1,2,3,4,5,6,8,10,12,15,20,25,30,35",
    "endings": "rag,rec",
}


def sweep(folder):
    from tests.support.llm_server import LlmServer
    from tests.support.scripted import Scripted

    def run():
        with ExitStack() as stack:
            server = stack.enter_context(LlmServer(Scripted()))
            home = stack.enter_context(tempfile.TemporaryDirectory(dir=folder))
            words = ["run", "--model", "scripted", "--base-url", server.base_url, "--home", home]
            words += [f"--set={name}={value}" for name, value in SWEEP.items()]
            return subprocess.run(
                [Path(sys.executable).with_name("crag"), *words], check=True, capture_output=True
            ).stdout

    return run


BENCHMARKS = [
    Benchmark("crag run, a sweep", "runs", (1,), lambda size, folder: None, Contender("crag run", sweep))
]
