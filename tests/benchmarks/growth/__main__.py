"""Whole jobs at a usual size and at ten times it: python -m tests.benchmarks.growth [INPUT ...]

Every job is a process of its own, so its figures include starting up. The inputs are seeded and synthetic, and the
LLM is a scripted server, whose own work is not counted.
"""

import argparse
import tempfile
from pathlib import Path

from tests.benchmarks.growth.jobs import INPUTS, Jobs


def measure(name, times):
    with tempfile.TemporaryDirectory() as folder:
        jobs = Jobs(Path(folder))
        getattr(jobs, name)(times)
        return jobs.figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help=f"any of {', '.join(INPUTS)}; default all")
    for name in parser.parse_args().inputs or INPUTS:
        usual, large = measure(name, 1), measure(name, 10)
        print(f"\n{name}: {getattr(Jobs, name).__doc__}")
        print(f"{'':34}{'seconds':>24}{'CPU seconds':>24}{'peak MB':>24}")
        for job in usual:
            pairs = zip(usual[job], large[job], strict=True)
            print(f"{job:34}" + "".join(f"{a:10.1f}{b:8.1f}{b / a:5.1f}x" for a, b in pairs), flush=True)


if __name__ == "__main__":
    main()
