"""Whole jobs at a usual size and at ten times it: python -m tests.benchmarks.growth [INPUT ...]

Every job is a process of its own. The inputs are seeded and synthetic, and the LLM is a scripted server, whose own
work is not counted.
"""

import argparse
import itertools
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import requests
from wordfreq import top_n_list

from crag_assets.experiment.loading import BUNDLED
from tests.support.dumps import thread, write_dump
from tests.support.llm_server import LlmServer
from tests.support.scripted import Scripted

BIN = Path(sys.executable).parent
ITEMS, TASTES = 3000, 30
WORDS = [word for word in top_n_list("en", 20_000) if word.isalpha()]
GENRES = ["comedy", "horror", "drama", "action", "romance", "thriller"]
OWN = '[data]\ncatalog = "items.csv"\ndialogues = "dialogues.jsonl"\n'
NO_LLM = 'model = "none"\nsystems = ["popularity", "ease"]\n'
SWEEP = f"""
systems = ["popularity", "ease", "crag", "rare"]
repeats = 2
sweep.k = [10, 20]
plugin_files.rare_first = []
steps.rare_first = {{ function = "{BUNDLED}/own_step/steps.py:rare_first", settings = {{ weight = 0.5 }} }}
system.rare = {{ retriever = "ease", steps = ["rare_first"] }}
"""
ANALYSES = {
    "crag run, unchanged": ["crag", "run", "job.toml"],
    "crag sql miss_counts": ["crag", "sql", "miss_counts"],
    "crag compare": ["crag", "compare", "job/ease", "job/popularity"],
    "crag report": ["crag", "report"],
    "crag export": ["crag", "export", "exported"],
    "Python: table('rankings')": ["python", "-c", "import crag_assets; crag_assets.table('rankings')"],
}


class Writer:
    """Writes a catalogue, and then messages in which each dialogue keeps mostly to one taste."""

    def __init__(self, folder):
        self.folder, self.dice = folder, random.Random(0)
        self.titles = [" ".join(self.dice.sample(WORDS[5000:], 2)).title() for _ in range(ITEMS)]
        items = [
            (title, self.dice.randint(1950, 2020), self.dice.choice(GENRES), self.prose())
            for title in self.titles
        ]
        pd.DataFrame(items, columns=["title", "year", "genres", "plot"]).to_csv(
            folder / "items.csv", index_label="item_id"
        )

    def prose(self):
        return " ".join(self.dice.choices(WORDS[:2000], k=self.dice.randint(4, 20)))

    def texts(self, count):
        taste = self.dice.randrange(TASTES)
        for n in range(count):
            title = self.titles[(taste * 100 + int(self.dice.expovariate(1 / (20 + count / 3)))) % ITEMS]
            named = f'You could try "{title}".' if n % 2 else f'I loved "{title}".'
            yield f"{named} {self.prose()}" if self.dice.random() < 0.6 else self.prose()

    def messages(self, count):
        roles = itertools.cycle(["user", "assistant"])
        return [{"role": next(roles), "content": text} for text in self.texts(count)]

    def dialogues(self, count, length):
        lines = (json.dumps({"id": n, "messages": self.messages(length)}) + "\n" for n in range(count))
        (self.folder / "dialogues.jsonl").write_text("".join(lines))

    def month(self, month, threads):
        records = []
        for n in range(threads):
            request, *replies = self.texts(12)
            day = f"2022-{month:02}-{1 + n % 28:02}"
            records += thread(f"m{month}t{n}", day, f"Looking for more. {request}", replies[::2])
        write_dump(self.folder / f"dumps/RC_2022-{month:02}.zst", records)


@contextmanager
def timed(words, folder, figures, name):
    """Starts a command, and notes its seconds, CPU seconds and peak megabytes once it has ended."""
    home = {"CRAG_HOME": str(folder / "home"), "DAGSTER_HOME": str(folder / "home/dagster")}
    started, peak, place = time.perf_counter(), 1, Path.cwd() if words[0] == "dg" else folder
    with (folder / "log").open("w+") as log:
        process = subprocess.Popen(
            [BIN / words[0], *words[1:]], cwd=place, env=os.environ | home, stdout=log, stderr=log
        )
        try:
            yield process
        finally:
            # The peak that wait4 gives is never below this process's own.
            while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
                shown = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
                peak = max([peak, *map(int, shown)])
                time.sleep(0.01)
    _, status, used = ended
    assert not status or words[1] == "serve", (folder / "log").read_text()[-2000:]
    figures[name] = time.perf_counter() - started, used.ru_utime + used.ru_stime, peak / 1024


class Jobs(Writer):
    """Has a method for each input, which takes 1 or 10."""

    def __init__(self, folder):
        super().__init__(folder)
        self.figures = {}

    def do(self, name, words):
        with timed(words, self.folder, self.figures, name):
            pass

    def run(self, settings, analyses=ANALYSES):
        (self.folder / "job.toml").write_text(settings)
        for name, words in {"crag run": ["crag", "run", "job.toml"], **analyses}.items():
            self.do(name, words)

    def run_with_llm(self, settings, analyses):
        with LlmServer(Scripted(self.titles)) as server:
            model = f'model = {{ name = "scripted", base_url = "{server.base_url}" }}\nlimits.usd = 10000\n'
            self.run(model + settings, analyses)

    def serve(self, length):
        with timed(
            ["crag", "serve", "--port", "0"], self.folder, self.figures, "HTTP: 20 requests"
        ) as server:
            try:
                while not (url := re.search(r"http://\S+", (self.folder / "log").read_text())):
                    assert server.poll() is None
                    time.sleep(0.05)
                for _ in range(20):
                    body = {"messages": self.messages(length - 1)}
                    requests.post(f"{url[0]}/recommend", json=body, timeout=600).raise_for_status()
            finally:
                server.terminate()

    def many(self, times):
        """10,000 and 100,000 dialogues of 6 messages"""
        self.dialogues(10_000 * times, 6)
        self.run(NO_LLM + OWN)
        self.serve(6)

    def long(self, times):
        """20 dialogues of 150 and 1,500 messages"""
        self.dialogues(20, 150 * times)
        self.run(NO_LLM + OWN)
        self.serve(20 * times)  # The server refuses more than 200 messages.

    def months(self, times):
        """12 months of 300 and 3,000 Reddit threads"""
        for month in range(1, 12):
            self.month(month, 300 * times)
        self.run(NO_LLM + '[data]\nkind = "reddit"\ndumps = "dumps"\ncatalog = "items.csv"', {})
        self.month(12, 300 * times)
        self.do("Dagster: one month more", ["dg", "launch", "--job", "run_job"])
        self.do("crag export", ANALYSES["crag export"])

    def sweep(self, times):
        """CRAG and a step of one's own, at two k and two repeats, on 100 and 1,000 turns"""
        self.dialogues(6000, 6)
        self.run_with_llm(f"turns = {100 * times}" + SWEEP + OWN, ANALYSES)

    def blend(self, times):
        """The ranker and the blend, on 500 and 5,000 dialogues of 6 messages"""
        self.dialogues(500 * times, 6)
        self.run_with_llm('systems = ["ranker", "blend"]\n' + OWN, {})

    def long_blend(self, times):
        """The ranker, CRAG and the blend, on 10 dialogues of 150 and 1,500 messages"""
        self.dialogues(10, 150 * times)
        self.run_with_llm('systems = ["ranker", "crag", "blend"]\n' + OWN, {})

    def baselines(self, times):
        """One epoch of the autoencoder, KBRD and KGSF, on 10 dialogues of 150 and 1,500 messages; needs PyTorch"""
        self.dialogues(10, 150 * times)
        names = ["redial_autoencoder", "kbrd", "kgsf"]
        epochs = "".join(f"{name}.epochs = 1\n" for name in names)
        self.run(f'model = "none"\nsystems = {json.dumps(names)}\n{epochs}{OWN}', {})


INPUTS = ("many", "long", "months", "sweep", "blend", "long_blend", "baselines")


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
        print(
            f"\n{name}: {getattr(Jobs, name).__doc__}\n{'':26}{'seconds':>24}{'CPU seconds':>24}{'peak MB':>24}"
        )
        for job in usual:
            pairs = zip(usual[job], large[job], strict=True)
            print(f"{job:26}" + "".join(f"{a:10.1f}{b:8.1f}{b / a:5.1f}x" for a, b in pairs), flush=True)


if __name__ == "__main__":
    main()
