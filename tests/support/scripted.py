"""A stand-in for an LLM that answers each of CRAG's prompts in the right form, the same way every time.

with LlmServer(Scripted()) as server:
    run(home, model="scripted", base_url=server.base_url)
"""

import csv
import json
import random
import re
import zlib
from unittest.mock import patch

from crag_assets.experiment.loading import BUNDLED, load_experiment
from crag_assets.pipeline.publishing import publish
from crag_assets.running import run_experiment
from crag_assets.store.home import Home
from crag_assets.warehouse import connection as warehouse
from tests.support.llm_server import with_odds

INVENTED = "The Zqxv That Never Was"
QUICK = {"systems": "popularity,ease,zero_shot,crag"}


def sample_titles():
    with (BUNDLED / "sample/films.csv").open(encoding="utf-8") as file:
        return list(dict.fromkeys(row["title"] for row in csv.DictReader(file)))


def dice(*parts):
    return zlib.crc32("|".join(parts).encode())


class Scripted:
    """Its verdict on a title depends on the dialogue and the title alone, so both modes get the same ones."""

    def __init__(self, titles=None, steady=True):
        """Unless `steady`, the titles that it adds of its own change with what was retrieved."""
        self.steady = steady
        self.titles = titles or sample_titles()
        spelt = sorted((title for title in self.titles if len(title) > 3), key=len, reverse=True)
        self.named = re.compile(r"\b(?:" + "|".join(map(re.escape, spelt)) + r")(?!\w)")

    def __call__(self, messages):
        system, question = messages[0]["content"], messages[-1]["content"]
        if question.endswith("Answer Yes or No."):
            yes = (1 + dice(system, question) % 98) / 100
            return with_odds({"Yes": yes, "No": 1 - yes})
        if "\n\nAttitude to " in question:
            return with_odds("4")
        if system.startswith("Read one message"):
            return self.read(json.loads(question))
        if "Candidates:" in question:
            return self.judge(question, "number:score" in system, "1 if it does" in system)
        if wanted := re.search(r"List (\d+) titles\.$", question):
            return self.recommend(question, int(wanted[1]))
        if "| char:" in question:
            return "\n".join(f"{name}####char" for name in re.findall(r"name: (.*?) \| char:", question))
        if "listed after the message" in system:
            return "\n".join(f"{title}####1" for title in question.splitlines()[1:])
        if "numbered and unrelated" in system:
            packed = (line.split("|", 1) for line in question.splitlines())
            return "\n".join(f"{number}|{line}" for number, text in packed for line in self.extract(text))
        if "####attitude" in system:
            return "\n".join(self.extract(question))
        return f"[genre]<kind {dice(question) % 5}> [mood]<mood {dice(question) % 3}>"

    def read(self, text):
        """It adds nothing to what the local reader found in a request."""
        return "request"

    def extract(self, text):
        return [f"{title}####1" for title in dict.fromkeys(self.named.findall(text))] or ["NONE"]

    def judge(self, question, by_number, binary):
        dialogue, candidates = question.split("Candidates:\n")
        lines = []
        for line in candidates.splitlines():
            label, title = line.split(". ", 1) if by_number else (line.partition(" | ")[0], line)
            roll = dice(dialogue, title)
            score = int(roll % 3 > 0) if binary else roll % 5 - 2
            lines.append(f"{label}:{score}" if by_number else f"{label}####{score}")
        return "\n".join(lines)

    def recommend(self, question, n):
        """Copies most of what was retrieved, as real models do, and invents one title."""
        dialogue = question.split("\n\n")[0]
        hint = re.search(r"most often first:\n(.*)", question)
        copied = [title for title in hint[1].split("; ") if dice(title) % 5] if hint else []
        own = random.Random(dice(dialogue if self.steady else question)).sample(
            self.titles, min(n, len(self.titles))
        )
        titles = [*list(dict.fromkeys([*copied, *own]))[: n - 1], INVENTED]
        return "\n".join(f"{number}. {title}" for number, title in enumerate(titles, 1))


def run(folder, server=None, source="sample", data=None, **changes):
    """Run an experiment against a server, or with no model. `__` in a setting's name stands for a dot."""
    settings = {"model": "scripted", "model.base_url": server.base_url} if server else {"model": "none"}
    settings |= {"model.server": 1} if server else {}  # every scripted server plays the same model
    settings |= QUICK if source == "sample" else {}
    settings |= {name.replace("__", "."): value for name, value in changes.items()}
    home = Home.resolve(folder)
    return run_experiment(load_experiment(source, home, settings, data), home)


def compute(*args, **changes):
    """As `run`, in a quarter of the time: the stages are computed and published without Dagster."""

    def materialise(plan, runner):
        runner.compute([*plan.stages.values()])
        publish(plan, runner)

    with patch("crag_assets.defs.launch.materialise", materialise):
        return run(*args, **changes)


def query(folder, sql):
    with warehouse.connect(Home.resolve(folder)) as connection:
        return connection.execute(sql).fetchall()
