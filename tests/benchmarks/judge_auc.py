"""How far a model's reflection agrees with a large model's recorded verdicts on ReDial. Needs CRAG_DATA.

python -m tests.benchmarks.judge_auc HOME [MODEL]

The lists are a seeded 60 of those that hold both verdicts. The question's wording was chosen on other dialogues.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
from scipy.stats import bootstrap, mannwhitneyu

from crag_assets.crag.reflect import STEP, reflect
from crag_assets.dialogue.contexts import build_queries
from crag_assets.dialogue.lists import Entry, Listing
from crag_assets.evaluate.sampling import sample_ids
from crag_assets.experiment.experiment import Experiment
from crag_assets.llm.session import LlmSession
from crag_assets.sources import redial
from crag_assets.store.tables.sources import TURNS

LISTS = 60


def main(home, model="local"):
    data, experiment = Path(os.environ["CRAG_DATA"]), Experiment(model=model, mode="odds")
    lines = (data / "large_model/redial_verdicts.jsonl").read_text(encoding="utf-8").splitlines()
    mixed = {row["turn_id"]: row for row in map(json.loads, lines) if len(set(row["keep"])) == 2}
    chosen = {turn_id: mixed[turn_id] for turn_id in sample_ids(mixed, LISTS)}
    files = [
        data / "redial" / name for name in ("movies_with_mentions.csv", "train_data.jsonl", "test_data.jsonl")
    ]
    turns = TURNS.frame(redial.read_redial_turns(*files, 0).rows)
    queries = build_queries(turns, redial.read_redial_marks(*files, 0), chosen)
    lists = {turn_id: Listing([*map(Entry, row["titles"])]) for turn_id, row in chosen.items()}
    titles = {title: title for row in chosen.values() for title in row["titles"]}
    with LlmSession(Path(home)) as session:
        prompt = experiment.step_settings(STEP)["prompt"]
        judged = reflect(queries, lists, titles, session.ask(experiment.model), prompt)

    aucs, by_rank, ours, theirs = [], [], [], []
    for turn_id, row in chosen.items():
        entries, kept = judged[turn_id].entries, np.array(row["keep"], bool)
        aucs.append(auc(np.array([entry.probability for entry in entries], float), kept))
        by_rank.append(auc(-np.arange(len(kept)), kept))
        ours += [bool(entry.keep) for entry in entries]
        theirs += list(kept)
    for name, values in ("the model", aucs), ("the order of retrieval", by_rank):
        low, high = bootstrap([values], np.mean, rng=0).confidence_interval
        print(f"Mean AUC of {name}, over {len(values)} lists: {np.mean(values):.3f} ({low:.3f}-{high:.3f})")
    print(
        f"Of {len(ours):,} candidates it keeps {np.mean(ours):.0%} and the large model {np.mean(theirs):.0%}; "
        f"they agree on {np.mean(np.equal(ours, theirs)):.0%}"
    )


def auc(scores, kept):
    return mannwhitneyu(scores[kept], scores[~kept]).statistic / kept.sum() / (~kept).sum()


if __name__ == "__main__":
    main(*sys.argv[1:])
