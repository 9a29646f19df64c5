"""The time and memory of one process."""

import os
import re
import resource
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def timed(words, folder, figures, name):
    """Starts a command, and notes its seconds, CPU seconds and peak megabytes once it has ended."""
    home = {"CRAG_HOME": str(folder / "home"), "DAGSTER_HOME": str(folder / "home/dagster")}
    started, peak, place = time.perf_counter(), 1, Path.cwd() if words[0] == "dg" else folder
    with (folder / "log").open("w+") as log:
        process = subprocess.Popen(
            [Path(sys.executable).with_name(words[0]), *words[1:]],
            cwd=place,
            env=os.environ | home,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
        )
        try:
            yield process
        finally:
            process.stdin.close()
            while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
                shown = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
                peak = max([peak, *map(int, shown)])
                time.sleep(0.01)
    _, status, used = ended
    assert not status or words[1] == "serve", (folder / "log").read_text()[-2000:]
    # The peak that wait4 gives covers the command's children too, but is never below this process's own.
    if used.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
        peak = used.ru_maxrss
    figures[name] = time.perf_counter() - started, used.ru_utime + used.ru_stime, peak / 1024
