"""`misses` on real runs, against the same question answered in Python from the stored lists."""

from collections import defaultdict

import pytest

from crag_assets.report.query import open_warehouse
from crag_assets.store.home import Home
from tests.support.llm_server import LlmServer
from tests.support.memory_runs import query, run_memory
from tests.support.scripted import Scripted, dice
from tests.support.toy_warehouse import Toy

LISTS = ("retrievals", "reflections", "recommendations", "reranks")


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    """Every kind of system under two protocols, with a model that fails now and then at each step."""
    home, script = Home.resolve(tmp_path_factory.mktemp("misses")), Scripted()

    def answer(messages):
        is_step = "Candidates:" in messages[-1]["content"] or messages[-1]["content"].endswith("20 titles.")
        return "I cannot help." if is_step and dice(messages[-1]["content"]) % 7 == 0 else script(messages)

    run_memory("sample", home, systems="popularity")
    lists = query(home, "SELECT turn_id, item_id, rank FROM rankings WHERE rank BETWEEN 1 AND 8")
    (path := home.root / "mine.csv").write_text(
        "turn_id,item_id,rank\n" + "".join(f"{t},{i},{r}\n" for t, i, r in lists)
    )
    with LlmServer(answer) as server:
        systems = "ease,zero_shot,crag_nr12,crag"
        run_memory(
            "sample",
            home,
            server,
            systems=systems,
            k="3,12",
            protocols="default,crag",
            mode="thrifty",
            max_failed=1,
            outside__mine__path=path,
        )
    with open_warehouse(home, "sample") as warehouse:
        yield warehouse


def expected(opened, cutoff):
    tables = {name: defaultdict(list) for name in (*LISTS, "rankings")}
    for name, rows in tables.items():
        for row in opened.rows(f"FROM {name} ORDER BY rank"):
            rows[row["variant_id"], row["turn_id"]].append(row)
    titles = {row["item_id"]: row["title"] for row in opened.rows("items")}
    targets = opened.rows("targets")
    for variant in opened.rows("lineages"):
        key = titles.get if variant["protocol"] == "crag" else str
        for target in (row for row in targets if row["variant_id"] == variant["targets"]):
            turn, wanted = target["turn_id"], key(target["item_id"])
            lists = {name: tables[name][variant[name], turn] for name in LISTS if variant[name]}
            held = {
                name: any(
                    key(row["item_id"]) == wanted and row.get("keep", True)
                    for row in (rows[: variant["k"]] if name in LISTS[:2] else rows)
                )
                for name, rows in lists.items()
            }
            final = [key(row["item_id"]) for row in tables["rankings"][variant["variant_id"], turn]]
            failed = [name for name, rows in lists.items() if rows[0]["status"] != "ok"]
            if wanted in final[:cutoff]:
                fate = "found", None
            elif not target["in_catalog"]:
                fate = "outside the catalogue", "catalog"
            elif failed:
                fate = "failed", failed[0]
            elif [*held.values()][-1]:
                fate = "ranked too low", [*held][-1]
            elif held.get("retrievals") is False:
                fate = "not retrieved", "retrievals"
            elif held.get("reflections") is False:
                fate = "dropped by reflection", "reflections"
            else:
                fate = "not listed", "recommendations"
            yield (variant["variant_id"], turn, target["position"]), fate


def test_each_target_has_the_step_that_lost_it(opened):
    rows = opened.rows("misses", cutoff=3)
    found = {
        (row["variant_id"], row["turn_id"], row["position"]): (row["outcome"], row["stage"]) for row in rows
    }
    assert len(found) == len(rows) and found == dict(expected(opened, 3))
    assert len({outcome for outcome, _ in found.values()}) == 7
    assert {stage for outcome, stage in found.values() if outcome == "failed"} == {*LISTS[1:]}


@pytest.mark.parametrize("cutoff", [1, 10, 50])
def test_the_share_that_was_found_is_the_recall(opened, cutoff):
    counts = opened.rows("miss_counts", cutoff=cutoff)
    shares = {row["variant_id"]: row["share"] for row in counts if row["outcome"] == "found"}
    recalls = opened.rows("leaderboard", measure=f"recall@{cutoff}")
    assert shares == pytest.approx({row["variant_id"]: row["value"] for row in recalls if row["value"]})


def test_a_variant_bears_its_own_steps_and_the_shared_ones(opened):
    calls = opened.rows("llm_calls")
    costs = {row["variant_id"]: row["requests"] for row in opened.rows("recall_by_cost")}

    def requests(*stages):
        return len({row["request_key"] for row in calls if f"{row['stage']} {row['variant_id']}" in stages})

    reading = ("mentions sample/read", "queries sample/seeded")
    assert costs["sample/ease"] == 0
    assert costs["sample/zero_shot"] == requests("recommendations sample/k0") > 0
    own = ("reflections sample/k12", "recommendations sample/k3_rag", "reranks sample/pool")
    assert costs["sample/crag_k3_rag"] == requests(*reading, *own)


def test_outside_rankings_under_he_et_als_protocol():
    """Each target counts alone, by name. The model may name what the catalogue lacks, and t1 has no list."""
    toy = Toy()
    toy.add("queries", "e", "turn_id", ("t0",), ("t1",))
    targets = [
        ("t0", 0, None, "A", False),
        ("t0", 1, "b", "B", True),
        ("t0", 2, None, "C", False),
        ("t1", 0, "b", "B", True),
    ]
    toy.add("targets", "e", "turn_id position item_id title in_catalog", *targets)
    toy.system("e/mine", "mine", upstream={"recommendations": "e/mine"}, protocol="he")
    toy.add("stages", "e/mine", "stage upstream", ("rankings", [("recommendations", "e/mine")]))
    toy.lists("recommendations", "e/mine", t0="?b")
    ranked = [("t0", 1, "A", True, "ok"), ("t0", 2, "Bee", False, "ok"), ("t1", 0, None, False, "failed")]
    toy.add("rankings", "e/mine", "turn_id rank title is_hit status", *ranked)
    assert toy.run("misses", "outcome stage") == [
        ("found", None),
        ("listed under another name", "rankings"),
        ("not listed", "recommendations"),
        ("failed", "recommendations"),
    ]
    assert toy.run("miss_counts", "share") == [(0.25,)] * 4
