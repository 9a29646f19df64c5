"""EASE retrieval and metrics for many turns, from 5,384 items to a catalogue of 4,752.

The stages run as in `crag run`: each reads and writes the store, and is checked. Their inputs are put in the store
beforehand, since reading and linking a million turns is another job.
"""

import numpy as np
import pyarrow as pa

from tests.benchmarks.harness import Benchmark, Contender

ITEMS, CATALOG_SIZE = 5_384, 4_752
IDS = [f"tt{n:07}" for n in range(ITEMS)]
DEPTH = 50


def _cases(turns):
    """For each turn: nine items without repeats, how many of the first three it hopes for and of the rest it likes."""
    random = np.random.default_rng(0)
    chance = 1 / (np.arange(ITEMS) + 10)
    drawn = np.sort(random.choice(ITEMS - 9, (turns, 9), p=chance[9:] / chance[9:].sum())) + np.arange(9)
    return random.permuted(drawn, axis=1), random.integers(1, 4, turns), random.integers(1, 7, turns)


def _lists(items, lengths):
    kept = items[np.arange(items.shape[1]) < lengths[:, None]]
    return pa.ListArray.from_arrays(np.r_[0, lengths.cumsum()].astype(np.int32), pa.array(IDS).take(kept))


def make_ease():
    from crag_assets.retrievers.ease import Ease

    random, shape = np.random.default_rng(1), (ITEMS, CATALOG_SIZE)
    weights = random.standard_normal(shape, np.float32) / 100
    weights += random.random(shape, np.float32) / (np.arange(CATALOG_SIZE, dtype=np.float32) + 10)
    return Ease(IDS, IDS[:CATALOG_SIZE], weights)


def make_catalog():
    return pa.table({"item_id": IDS[:CATALOG_SIZE]})


def make_queries(turns):
    items, _, likes = _cases(turns)
    liked, numbers = _lists(items[:, 3:], likes), np.arange(turns)
    ids = {"turn_id": numbers, "dialogue_id": numbers // 5}
    return pa.table({**ids, "named": liked, "liked": liked, "status": pa.repeat("ok", turns)})


def make_targets(turns):
    items, hopes, _ = _cases(turns)
    wanted = _lists(items[:, :3], hopes)
    return pa.table({"turn_id": wanted.value_parent_indices(), "item_id": wanted.flatten()})


def _stages(folder):
    """A runner, the four inputs, and the three stages that are timed."""
    from crag_assets.evaluate.final_lists import rank_by_id
    from crag_assets.evaluate.scoring import score_rankings
    from crag_assets.experiment.loading import load_experiment
    from crag_assets.pipeline.runner import Runner
    from crag_assets.pipeline.stage import Files, Plan
    from crag_assets.retrievers.ease import EASE_WEIGHTS, Ease
    from crag_assets.retrievers.retrieve import retrieve
    from crag_assets.store.home import Home
    from crag_assets.store.tables.recommending import CATALOG, QUERIES, RANKINGS, RETRIEVALS, TARGETS
    from crag_assets.store.tables.results import METRICS

    home, size = Home.resolve(folder / "home"), {"turns": int((folder / "turns").read_text())}
    plan = Plan("turns", None, home.root)
    ease, catalog = (
        plan.add(EASE_WEIGHTS, "", make_ease, {}, load=Ease.load),
        plan.add(CATALOG, "", make_catalog, {}),
    )
    asked = {"queries": Files(plan.add(QUERIES, "", make_queries, size))}
    both = {**asked, "targets": plan.add(TARGETS, "", make_targets, size)}
    listed = plan.add(RETRIEVALS, "", retrieve, {**asked, "retriever": ease, "k": DEPTH, "fill": True})
    ranked = plan.add(RANKINGS, "", rank_by_id, {**both, "listed": Files(listed), "catalog": catalog})
    args = {**both, "rankings": Files(ranked), "family": "default", "recency_year": None}
    plan.add(METRICS, "", score_rankings, args)
    every = [*plan.stages.values()]
    return (
        Runner(home, load_experiment("sample", home, {"model": "none"}), keep=not home.outputs.exists()),
        every[:4],
        every[4:],
    )


def prepare(turns, folder):
    (folder / "turns").write_text(str(turns))
    runner, inputs, _ = _stages(folder)
    with runner:
        runner.compute(inputs)


def stages(folder):
    from crag_assets.pipeline.checks import failed_checks

    runner, _, timed = _stages(folder)

    def work():
        with runner:
            runner.compute(timed)
            assert not failed_checks(timed, runner)
            rows = runner.load(timed[-1]).query("slice == 'all'")
        return {(row.metric, row.cutoff): row.value for row in rows.itertuples()}

    return work


def functions(folder):
    """The arithmetic alone: from queries in memory to twelve means, with no tables, slices or intervals."""
    from crag_assets.dialogue.query import Query
    from crag_assets.evaluate.metrics import rank_measures
    from crag_assets.retrievers.retrieve import top_items

    items, hopes, likes = _cases(int((folder / "turns").read_text()))
    ease, queries = make_ease(), [Query("", (), ids, ids) for ids in _lists(items[:, 3:], likes).to_pylist()]

    def work():
        columns, _ = top_items(ease, queries, DEPTH, fill=True)
        units, places = np.nonzero(np.arange(3) < hopes[:, None])
        hits = columns[units] == items[units, places].astype(np.int32)[:, None]
        ranks = np.where(hits.any(axis=1), hits.argmax(axis=1) + 1, 0)
        return {name: values.mean() for name, values in rank_measures(units, ranks).items()}

    return work


def same_means(ours, theirs):
    assert max(abs(ours[name] - value) for name, value in theirs.items()) < 1e-9
    return "same means"


BENCHMARKS = [
    Benchmark(
        "Retrieval and metrics, as stages",
        "turns",
        (100_000, 1_000_000),
        prepare,
        Contender("the stages", stages),
        (Contender("the functions alone", functions, 0.5),),
        same_means,
        "A million should fit in 2 GB.",
    )
]
