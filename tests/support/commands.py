"""The installed commands, run as a user would, and what they leave behind."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from crag_assets.store.home import Home
from crag_assets.warehouse import connection as warehouse
from tests.support.scripted import QUICK

CHECKOUT = Path(__file__).parents[2]
_OF_THE_RUN = {"llm_calls", "variants", "notices", "earlier_mentions"}
"""Tables that say how the results came about, and so differ between two ways to the same results."""

# A test run in the background ignores Ctrl-C, and so would every command that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


def start(home, *words, program="crag", env=None, **options):
    """In a session of its own, as if at a terminal."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("OPENAI", "DAGSTER"))
    }
    return subprocess.Popen(
        [Path(sys.executable).with_name(program), *map(str, words)],
        env={
            **inherited,
            "CRAG_HOME": str(home),
            "OMP_NUM_THREADS": "1",
            "DAGSTER_DISABLE_TELEMETRY": "1",
            **(env or {}),
        },
        text=True,
        start_new_session=True,
        **{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
    )


def finish(process, ok=True):
    try:
        out, err = process.communicate(timeout=600)
    finally:
        process.kill()
    assert (process.returncode == 0) == ok, f"{out}\n{err}"
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def crag(home, *words, ok=True, **options):
    return finish(start(home, *words, **options), ok)


def run_words(server, **settings):
    """`crag run` of the sample against a server. `__` in a setting's name stands for a dot."""
    settings = {**QUICK, "model__retry_seconds": 0.001, **settings}
    changes = [f"--set={name.replace('__', '.')}={value}" for name, value in settings.items()]
    return [
        "run",
        "--model",
        "scripted",
        "--base-url",
        server.base_url,
        "--set=model.server=1",
        "--json",
        *changes,
    ]


def crag_run(home, server, env=None, **settings):
    return json.loads(crag(home, *run_words(server, **settings), env=env).stdout)


def complaint(result):
    """The one line with which a command gave up."""
    assert "Traceback" not in result.stderr, result.stderr
    [line] = [line for line in result.stderr.splitlines() if line.startswith("Error: ")]
    assert result.stderr.endswith(f"{line}\n")
    return line


def tables(folder, without=_OF_THE_RUN):
    from crag_assets.warehouse.tables import all_tables

    with warehouse.connect(Home.resolve(folder)) as connection:
        return {
            name: [
                row
                for (row,) in connection.execute(f'SELECT t::VARCHAR FROM "{name}" t ORDER BY 1').fetchall()
            ]
            for name in all_tables().keys() - without
        }


def processes_of(home):
    """Those that `start` began for this home, and all that they began."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("CRAG_HOME") == str(home) and process.pid != os.getpid():
                found.append(process)
    return found


@contextmanager
def background(home, *words, **options):
    """Whatever it leaves running is killed afterwards."""
    process = start(home, *words, **options)
    try:
        yield process
    finally:
        with suppress(psutil.Error):
            for child in (
                psutil.Process(process.pid).children(recursive=True) if process.poll() is None else ()
            ):
                with suppress(psutil.Error):
                    child.kill()
        process.kill()
        process.wait()


def eventually(condition, seconds=300, every=0.05):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(every)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
