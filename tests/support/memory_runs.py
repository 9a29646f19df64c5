"""A scripted model for MemInsight's stages, and a way to run a memory experiment without Dagster."""

import json
import re
from unittest.mock import patch

from crag_assets.experiment.loading import load_experiment
from crag_assets.llm.messages import Reply
from crag_assets.pipeline.publishing import publish
from crag_assets.pipeline.runner import Runner
from crag_assets.plans.planning import make_plan
from crag_assets.warehouse import connection as warehouse


class Scripted:
    """An `Ask` whose `answer` turns a request's last message into a reply's text, or into a `Reply`."""

    name = "scripted"

    def __init__(self, answer):
        self.answer, self.requests = answer, []

    def __call__(self, requests):
        self.requests += requests
        replies = [self.answer(request.messages[-1][1]) for request in requests]
        return [Reply("ok", reply, key=reply) if isinstance(reply, str) else reply for reply in replies]

    def count(self, outcomes):
        pass

    @property
    def prompts(self):
        return [request.messages[-1][1] for request in self.requests]


def stage_of(messages):
    openings = {"Label": "annotate", "Answer": "answer", "These": "summarise", "You grade": "judge"}
    return next(
        (stage for start, stage in openings.items() if messages[0]["content"].startswith(start)), "recommend"
    )


def play_memory(messages):
    """Annotates a text with its longest words, and gives a fixed reply to everything else."""
    longest = sorted(set(re.findall(r"[a-z]+", messages[-1]["content"].lower())), key=lambda w: (-len(w), w))
    return {
        "annotate": "\n".join(f"[event]<{word}>" for word in longest[:4]),
        "answer": "Biscuit",
        "summarise": "Things happened.",
        "judge": "2",
        "recommend": "1. Alien\n2. Heat\n3. Zqxv\n4. Wvut\n5. Qqrs",
    }[stage_of(messages)]


def run_memory(source, home, server=None, data=None, **changes):
    """Gives the plan, and the names of the stages that were computed. `a__b` stands for the setting `a.b`."""
    models = {"model": "none"}
    if server:
        models = {"model": server.model(), "embedding": server.embedding()}
        models = {name: config.model_dump(exclude_unset=True) for name, config in models.items()}
    settings = {**models, **{key.replace("__", "."): value for key, value in changes.items()}}
    experiment = load_experiment(source, home, settings, data)
    plan = make_plan(experiment, home)
    # The next query builds the warehouse, once for however many runs.
    with Runner(home, experiment) as runner, patch.object(warehouse, "refresh"):
        runner.compute([*plan.stages.values()])
        publish(plan, runner)
        return plan, {stage.name for stage in runner.lookup.computed(plan.stages.values())}


def query(home, sql):
    with warehouse.connect(home) as connection:
        return connection.execute(sql).fetchall()


def write_llm_redial(folder, users, titles, dialogues):
    """`users` maps a reviewer to their history and, by conversation id, that conversation's rec_item."""
    folder.mkdir(parents=True, exist_ok=True)
    records = [
        {
            user: {
                "history_interaction": history,
                "user_might_like": list(talks.values()),
                "Conversation": [
                    {
                        f"conversation_{number}": {
                            "conversation_id": name,
                            "user_likes": [target],
                            "user_dislikes": [],
                            "rec_item": [target],
                        }
                    }
                    for number, (name, target) in enumerate(talks.items(), 1)
                ],
            }
        }
        for user, (history, talks) in users.items()
    ]
    (folder / "final_data.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    (folder / "item_map.json").write_text(json.dumps(titles))
    blocks = [block for name, turns in dialogues.items() for block in (str(name), *turns)]
    (folder / "Conversation.txt").write_text("\n\n".join(blocks) + "\n")
    return folder
