"""EASE retrieval and metrics for many turns, from 5,384 items to a catalogue of 4,752."""

import math
import pickle

import numpy as np

from tests.benchmarks.harness import Benchmark, Contender

ITEMS, CATALOG = 5_384, 4_752
CUTOFFS = (1, 5, 10, 15, 20, 50)
RANX_TURNS = 100_000


def prepare(turns, folder):
    random = np.random.default_rng(0)
    chance = 1 / (np.arange(ITEMS) + 10)
    weights = random.normal(0, 0.01, (ITEMS, CATALOG)) + random.random((ITEMS, CATALOG)) * chance[:CATALOG]
    np.save(folder / "weights.npy", weights.astype(np.float32))
    drawn = random.choice(ITEMS, (turns, 12), p=chance / chance.sum()).tolist()
    sizes = zip(random.integers(1, 7, turns).tolist(), random.integers(1, 4, turns).tolist(), strict=True)
    distinct = (list(dict.fromkeys(row)) for row in drawn)
    cases = [(row[hoped:][:liked], row[:hoped]) for row, (liked, hoped) in zip(distinct, sizes, strict=True)]
    (folder / "turns.pickle").write_bytes(pickle.dumps(cases))


def _read(folder):
    return np.load(folder / "weights.npy"), pickle.loads((folder / "turns.pickle").read_bytes())


def _ease(weights):
    from crag_assets.retrievers.ease import Ease

    ids = [f"tt{n:07}" for n in range(ITEMS)]
    return ids, Ease(ids, ids[:CATALOG], weights)


def functions(folder):
    """What the peers do: ids in, twelve means out."""
    from crag_assets.dialogue.query import Query
    from crag_assets.evaluate.metrics import rank_measures
    from crag_assets.retrievers.retrieve import top_items

    weights, cases = _read(folder)
    ids, ease = _ease(weights)
    queries = [Query("", (), named=(liked := [ids[n] for n in row]), liked=liked) for row, _ in cases]

    def work():
        columns, _ = top_items(ease, queries, max(CUTOFFS), fill=True)
        units = np.repeat(np.arange(len(cases)), [len(hoped) for _, hoped in cases])
        hits = columns[units] == np.array([item for _, hoped in cases for item in hoped], np.int32)[:, None]
        ranks = np.where(hits.any(axis=1), hits.argmax(axis=1) + 1, 0)
        return {name: values.mean() for name, values in rank_measures(units, ranks).items()}

    return work


def stages(folder):
    """What a run does: the three stages' tables, with slices and bootstrap intervals."""
    from crag_assets.evaluate.final_lists import rank_by_id
    from crag_assets.evaluate.scoring import score_rankings
    from crag_assets.retrievers.retrieve import retrieve
    from crag_assets.store.schema import to_frame
    from crag_assets.store.tables.recommending import CATALOG as CATALOG_TABLE
    from crag_assets.store.tables.recommending import QUERIES, TARGETS

    weights, cases = _read(folder)
    ids, ease = _ease(weights)
    common = {"context": [], "seeds": [], "status": "ok"}
    queries = QUERIES.frame(
        {
            "turn_id": f"t{n}",
            "dialogue_id": f"d{n // 5}",
            **common,
            "liked": [ids[i] for i in liked],
            "named": [ids[i] for i in liked],
        }
        for n, (liked, _) in enumerate(cases)
    )
    targets = TARGETS.frame(
        {"turn_id": f"t{n}", "item_id": ids[item]} for n, (_, hoped) in enumerate(cases) for item in hoped
    )
    catalog = CATALOG_TABLE.frame({"item_id": each} for each in ease.catalog)

    def work():
        listed = to_frame(retrieve(queries, retriever=ease, k=max(CUTOFFS), fill=True))
        rankings = to_frame(rank_by_id(listed, queries, targets, catalog))
        rows = score_rankings(rankings, queries, targets, "default", None).rows.to_pylist()
        return {(row["metric"], row["cutoff"]): row["value"] for row in rows if row["slice"] == "all"}

    return work


def loop(folder):
    weights, cases = _read(folder)
    cases = cases[:RANX_TURNS]

    def work():
        totals = dict.fromkeys(((metric, cutoff) for metric in ("recall", "ndcg") for cutoff in CUTOFFS), 0.0)
        for liked, hoped in cases:
            scores = weights[liked].sum(axis=0)
            scores[[item for item in liked if item < CATALOG]] = -np.inf
            ranked = np.argsort(-scores)[: max(CUTOFFS)].tolist()
            for cutoff in CUTOFFS:
                places = [at for at, item in enumerate(ranked[:cutoff]) if item in hoped]
                ideal = sum(1 / math.log2(at + 2) for at in range(min(cutoff, len(hoped))))
                totals["recall", cutoff] += len(places) / len(hoped)
                totals["ndcg", cutoff] += sum(1 / math.log2(at + 2) for at in places) / ideal
        return {name: total / len(cases) for name, total in totals.items()}

    return work


def ranx(folder):
    """ranx scores but does not retrieve, so NumPy does that for it, in batches. Its compilation is not timed."""
    from ranx import Qrels, Run, evaluate
    from scipy import sparse

    weights, cases = _read(folder)
    names = {f"{metric}@{cutoff}": (metric, cutoff) for metric in ("recall", "ndcg") for cutoff in CUTOFFS}

    def work(cases=cases[:RANX_TURNS]):
        lists = {}
        for start in range(0, len(cases), 1000):
            cells = np.array(
                [(row, item) for row, (liked, _) in enumerate(cases[start : start + 1000]) for item in liked]
            ).T
            likes = sparse.csr_array(
                (np.ones(cells.shape[1], np.float32), cells), (len(cases[start : start + 1000]), ITEMS)
            )
            scores = likes @ weights
            scores[likes[:, :CATALOG].nonzero()] = -np.inf
            best = np.argpartition(scores, -max(CUTOFFS), axis=1)[:, -max(CUTOFFS) :]
            for row, (columns, values) in enumerate(
                zip(best.tolist(), np.take_along_axis(scores, best, 1).tolist(), strict=True)
            ):
                lists[f"t{start + row}"] = dict(zip(map(str, columns), values, strict=True))
        qrels = Qrels({f"t{n}": dict.fromkeys(map(str, hoped), 1) for n, (_, hoped) in enumerate(cases)})
        return {names[name]: value for name, value in evaluate(qrels, Run(lists), list(names)).items()}

    work(cases[:10])
    return work


def same_means(ours, theirs):
    gap = max(abs(ours[name] - value) for name, value in theirs.items())
    assert gap < 5e-3, gap
    return f"means within {gap:.0e}"


def _share(turns):
    return min(1, RANX_TURNS / turns)


BENCHMARKS = [
    Benchmark(
        "EASE retrieval and metrics",
        "turns",
        (100_000, 1_000_000),
        prepare,
        Contender("crag-assets", functions),
        (
            Contender("baseline: a loop over turns", loop, 20, _share),
            Contender("batched NumPy and ranx", ranx, 2, _share),
            Contender("our stages, with tables and intervals", stages),
        ),
        same_means,
        "Past 100,000 turns the peers do that many, and their time is scaled.",
    )
]
