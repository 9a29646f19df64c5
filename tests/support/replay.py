"""Endpoints that answer the zero-shot prompt with a list that was set for its turn."""

import json

from crag_assets.crag.prompting import transcript
from crag_assets.dialogue.query import read_queries
from crag_assets.experiment.loading import load_experiment
from crag_assets.pipeline.runner import Runner
from crag_assets.pipeline.stage import with_inputs
from crag_assets.plans.planning import make_plan
from crag_assets.store.home import Home


def evaluated(folder, source="sample", data=None, **changes):
    """The test and validation turns' queries, and their targets."""
    home = Home.resolve(folder)
    experiment = load_experiment(source, home, {"model": "none", "systems": "ease", **changes}, data)
    plan = make_plan(experiment, home)
    with Runner(home, experiment) as runner:

        def rows(step):
            (stage,) = plan.stages_of(step)
            runner.compute(with_inputs(stage))
            return runner.load(stage)

        queries = [query for step in ("queries", "tuning_queries") for query in read_queries(rows(step))]
        return queries, [*rows("targets").itertuples(), *rows("tuning_targets").itertuples()]


def recorded_lists(data):
    with (data / "large_model/redial_lists.jsonl").open(encoding="utf-8") as file:
        return {row["turn_id"]: row["titles"] for row in map(json.loads, file)}


def replaying(queries, lists):
    """A prompt that has no list is an error."""
    by_prompt = {transcript(each, 12_000): lists[each.turn_id] for each in queries if each.turn_id in lists}

    def answer(messages):
        titles = by_prompt[messages[1]["content"].rpartition("\n\nList ")[0]]
        return "\n".join(f"{number}. {title}" for number, title in enumerate(titles, 1))

    return answer
