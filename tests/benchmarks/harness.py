"""Runs contenders on one seeded input, each in a fresh process, and compares time, memory and answers.

A module in this folder named `bench_*.py` lists its `Benchmark`s in `BENCHMARKS`.
"""

import multiprocessing
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Contender:
    name: str
    setup: Callable[[Path], Callable[[], Any]]
    """A module-level function. It imports and loads, untimed, and returns the work to time."""
    target: float | None = None
    """For a peer: how many times faster we mean to be."""
    share: Callable[[int], float] = lambda size: 1.0
    """For a peer too slow to do it all: the part of the work that it does. Its time is scaled up."""


@dataclass(frozen=True)
class Benchmark:
    name: str
    unit: str
    sizes: tuple[int, ...]
    prepare: Callable[[int, Path], None]
    """Writes the seeded input of this size into the folder."""
    ours: Contender
    peers: tuple[Contender, ...] = ()
    agree: Callable[[Any, Any], str] = lambda ours, theirs: _same(ours, theirs)
    """Raises AssertionError when two answers differ; otherwise says in a few words how they compare."""
    goal: str = ""
    """A target that is not a ratio to a peer."""


def _same(ours, theirs):
    assert ours == theirs, f"{ours!r:.200} != {theirs!r:.200}"
    return "same"


def _cpu_seconds():
    """Of this process, and of the commands that it has waited for."""
    commands = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + commands.ru_utime + commands.ru_stime


def _measure(setup, folder):
    work = setup(folder)
    started, cpu = time.perf_counter(), _cpu_seconds()
    answer = work()
    seconds, cpu = time.perf_counter() - started, _cpu_seconds() - cpu
    own = next(line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line)
    peak = max(int(own.split()[1]), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
    return seconds, cpu, peak / 1024, answer


def _run(contender, folder, repeats):
    """The median of `repeats` runs; work that takes over ten seconds runs once."""
    runs = []
    while len(runs) < repeats and not (runs and runs[0][0] > 10):
        with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
            runs.append(pool.submit(_measure, contender.setup, folder).result())
    return (*(statistics.median(run[i] for run in runs) for i in range(3)), runs[0][3])


def run(benchmark, sizes, repeats):
    for size in sizes:
        print(f"\n{benchmark.name}: {size:,} {benchmark.unit}. {benchmark.goal}", flush=True)
        with tempfile.TemporaryDirectory() as name:
            benchmark.prepare(size, Path(name))
            seconds, cpu, peak, answer = _run(benchmark.ours, Path(name), repeats)
            _print(benchmark.ours.name, seconds, cpu, peak, f"{size / seconds:,.0f} {benchmark.unit}/s")
            for peer in benchmark.peers:
                their_seconds, their_cpu, their_peak, theirs = _run(peer, Path(name), repeats)
                scale = 1 / peer.share(size)
                ratio = their_seconds * scale / seconds
                verdict = f"we are {ratio:.2f}x as fast"
                if peer.target:
                    verdict += f" (target {peer.target:g}x: {'met' if ratio >= peer.target else 'MISSED'})"
                verdict += f"; answers: {benchmark.agree(answer, theirs)}"
                _print(peer.name, their_seconds * scale, their_cpu * scale, their_peak, verdict)


def _print(name, seconds, cpu, peak, remark):
    print(f"  {name:<38}{seconds:>9.3f} s {cpu:>9.2f} s CPU {peak:>7,.0f} MB  {remark}", flush=True)
