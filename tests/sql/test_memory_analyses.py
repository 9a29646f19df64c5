import json

import duckdb
import pyarrow as pa
import pytest

from crag_assets.meminsight.attributes import ATTRIBUTES
from crag_assets.store.package import shipped
from crag_assets.store.tables.results import METRICS, RESAMPLES
from crag_assets.warehouse.tables import VARIANTS, warehouse_columns
from tests.support.toy_warehouse import Toy


def analyse(name, **rows):
    with duckdb.connect() as connection:
        for table in (VARIANTS, ATTRIBUTES, METRICS, RESAMPLES):
            schema = pa.schema((column.name, column.type) for column in warehouse_columns(table))
            given = [{"experiment": "e", **row} for row in rows.get(table.name, [])]
            connection.register(table.name, pa.Table.from_pylist(given, schema))
        connection.execute((shipped("sql") / "views/comparisons.sql").read_text())
        cursor = connection.execute((shipped("sql") / f"{name}.sql").read_text())
        return [
            dict(zip((column[0] for column in cursor.description), row, strict=True))
            for row in cursor.fetchall()
        ]


ANNOTATED = {
    "variants": [{"variant_id": "v", "labels": json.dumps({"annotator": "m", "order": "basic"})}],
    "attributes": [
        {
            "variant_id": "v",
            "kind": "entity",
            **dict(zip(("subject_id", "rank", "name", "value", "status"), row, strict=True)),
        }
        for row in [
            ("a", 1, "genre", "Noir", "ok"),
            ("a", 2, "genre", "crime", "ok"),
            ("a", 3, "mood", "dark", "ok"),
            ("b", 3, "genre", "noir", "ok"),
            ("c", 0, None, None, "failed"),
            ("d", 0, None, None, "refused"),
        ]
    ],
}


def test_attribute_statistics():
    (row,) = analyse("memory_attributes", **ANNOTATED)
    names = ("annotator", "order", "subjects", "per_subject", "distinct_names", "failed", "failure_rate")
    assert [row[name] for name in names] == ["m", "basic", 4, 2, 2, 2, 0.5]


def test_most_frequent_attributes():
    names = ("name", "subjects", "share", "mean_rank", "commonest_value")
    rows = [[row[name] for name in names] for row in analyse("memory_top_attributes", **ANNOTATED)]
    assert rows == [["genre", 2, 0.5, 2, "noir"], ["mood", 1, 0.25, 3, "dark"]]


def findings(shared, a, b, measures, dialogues=50, spread=0.001):
    """The verdicts that were reached on two variants. A's draws lie `spread` either side of its value."""
    rows = {"variants": [], "metrics": [], "resamples": []}
    for side, (name, own) in enumerate({"a": a, "b": b}.items()):
        labels = {"model": "small", "annotator": "small", "order": "priority", "k": 5, **shared, **own}
        upstream = [("memory_cases", "e")] if labels["task"] == "recommend" else []
        rows["variants"].append(
            {**labels, "variant_id": name, "labels": json.dumps(labels), "upstream": upstream}
        )
        for (metric, cutoff), values in measures.items():
            cell = {"variant_id": name, "slice": "all", "metric": metric, "cutoff": cutoff}
            draws = [values[side] + sign * spread * (not side) for sign in (-1, 1)] * 500
            rows["metrics"].append({**cell, "value": values[side], "n": 100})
            rows["resamples"].append({**cell, "dialogues": dialogues, "draws": draws})
    found = analyse("memory_findings", **rows)
    assert len(found) == 7
    return {place: row for place, row in enumerate(found, 1) if row["verdict"] != "not run"}


def verdicts(*arguments, **options):
    return {place: row["verdict"] for place, row in findings(*arguments, **options).items()}


@pytest.mark.parametrize(
    ("place", "shared", "a", "b", "measure"),
    [
        (1, {"task": "answer"}, {"system": "meminsight_whole"}, {"system": "dense"}, ("evidence_recall", 5)),
        (2, {"task": "answer", "system": "meminsight_whole"}, {}, {"order": "basic"}, ("evidence_recall", 5)),
        (
            3,
            {"task": "summarise", "system": "x"},
            {"granularity": "turn"},
            {"granularity": "session"},
            ("relevance", None),
        ),
        (4, {"task": "answer", "system": "meminsight_whole"}, {"annotator": "large"}, {}, ("f1", None)),
        (
            6,
            {"task": "recommend"},
            {"system": "meminsight_comprehensive"},
            {"system": "history"},
            ("persuasiveness", None),
        ),
    ],
)
def test_a_claimed_gain(place, shared, a, b, measure):
    assert verdicts(shared, a, b, {measure: (0.6, 0.5)}) == {place: "supports"}
    assert verdicts(shared, a, b, {measure: (0.4, 0.5)}) == {place: "contradicts"}
    assert verdicts(shared, a, b, {measure: (0.6, 0.5)}, spread=0.2) == {place: "too small to tell"}
    assert verdicts(shared, a, b, {measure: (0.6, 0.5)}, dialogues=1) == {place: "too small to tell"}


@pytest.mark.parametrize(
    ("system", "recalls", "used", "expected"),
    [
        ("meminsight_attribute", (0.1, 0.1), (10, 100), {5: "supports"}),
        ("meminsight_attribute", (0.05, 0.1), (10, 100), {5: "contradicts"}),
        ("meminsight_attribute", (0.1, 0.1), (10, 15), {5: "too small to tell"}),
        ("meminsight_attribute", (0, 0), (10, 100), {5: "too small to tell"}),
        ("meminsight_comprehensive", (0.1, 0.1), (100, 100), {7: "supports"}),
        ("meminsight_comprehensive", (0.2, 0.1), (100, 100), {7: "contradicts"}),
    ],
)
def test_a_claim_that_nothing_changes(system, recalls, used, expected):
    measures = {("recall", 10): recalls, ("memories_used", None): used}
    assert verdicts({"task": "recommend"}, {"system": system}, {"system": "history"}, measures) == expected


def test_the_evidence_gives_the_interval_and_says_when_a_model_judged_itself():
    shared = {"task": "summarise", "system": "x", "self_judged": True}
    found = findings(
        shared, {"granularity": "turn"}, {"granularity": "session"}, {("coherence", None): (0.6, 0.5)}
    )
    assert (
        found[3]["evidence"] == "a less b: coherence +0.100 (+0.099 to +0.101) on 50 dialogues, self-judged"
    )


def test_grades_cover_the_whole_scale_and_the_ungraded():
    toy = Toy()
    settings = {"judgements": {"config": {"criteria": {"persuasiveness": {"grades": 3}}}}}
    toy.system("e/a", "history", upstream={"judgements": "e/a"}, settings=settings)
    toy.add("judgements", "e/a", "score", (2,), (2,), (1,), (None,), metric="persuasiveness")
    assert toy.run("grades", "grade outputs share") == [(1, 1, 0.25), (2, 2, 0.5), (3, 0, 0), (None, 1, 0.25)]
    toy.add("variants", "e/a/repeat_2", "repeat", (2,))
    toy.add("judgements", "e/a/repeat_2", "score", *[(3,)] * 4, metric="persuasiveness")
    assert toy.run("grades", "variant_id outputs") == [("e/a", 1), ("e/a", 2), ("e/a", 4), ("e/a", 1)]
