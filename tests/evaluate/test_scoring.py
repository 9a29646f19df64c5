import json
import math
import random

import pyarrow as pa
import pytest
import pytrec_eval

from crag_assets.crag.recommend import RECOMMENDATIONS
from crag_assets.dialogue.lists import Entry, Listing, listing_rows
from crag_assets.evaluate.final_lists import rank_by_entity, rank_by_id, rank_by_title
from crag_assets.evaluate.protocols import CUTOFFS, PROTOCOLS
from crag_assets.evaluate.scoring import score_rankings
from crag_assets.store.parquet import read_rows
from crag_assets.store.tables.outside import HE_TURNS
from crag_assets.store.tables.recommending import CATALOG, QUERIES, RANKINGS, TARGETS
from crag_assets.store.tables.sources import ITEMS
from tests.support.stored import stored

FILMS = ITEMS.frame({"item_id": name[0], "title": name} for name in ("Alien", "Brazil", "Casino", "Dune"))


def listed(**lists):
    def listing(entries):
        if isinstance(entries, Listing):
            return entries
        return Listing([Entry(*each) if isinstance(each, tuple) else Entry(each) for each in entries])

    rows = listing_rows(RECOMMENDATIONS, {turn: listing(each) for turn, each in lists.items()})
    return stored(RECOMMENDATIONS, rows.to_batches(97))  # so that some lists are cut in two


def asked(**named):
    rows = ({"turn_id": turn, "dialogue_id": turn, "named": list(ids)} for turn, ids in named.items())
    return stored(QUERIES, QUERIES.frame(rows))


def hoped(key="item_id", years=None, **wanted):
    return TARGETS.frame(
        {"turn_id": turn, "position": at, key: each, "year": (years or {}).get(each)}
        for turn, values in wanted.items()
        for at, each in enumerate(values)
    )


def catalog(ids):
    return CATALOG.frame({"item_id": each} for each in ids)


def measured(rankings, queries, targets, family="default", year=None):
    rows = score_rankings(stored(RANKINGS, rankings), queries, targets, family, year).rows.to_pylist()
    return {(row["slice"], row["metric"], row["cutoff"]): row for row in rows}


@pytest.mark.parametrize("seed", range(5))
def test_recall_and_ndcg_agree_with_pytrec_eval(seed):
    dice, ids = random.Random(seed), [f"i{n}" for n in range(90)]
    lists = {f"t{n}": dice.sample(ids, dice.randint(1, 70)) for n in range(60)}
    wanted = {turn: dice.sample(ids, dice.randint(1, 8)) for turn in lists}
    queries, targets = asked(**dict.fromkeys(lists, ())), hoped(**wanted)
    ours = measured(rank_by_id(listed(**lists), queries, targets, catalog(ids)), queries, targets)

    cutoffs = ",".join(map(str, CUTOFFS))
    judge = pytrec_eval.RelevanceEvaluator(
        {turn: dict.fromkeys(each, 1) for turn, each in wanted.items()},
        {f"recall.{cutoffs}", f"ndcg_cut.{cutoffs}"},
    )
    theirs = judge.evaluate(
        {turn: {item: -float(at) for at, item in enumerate(each)} for turn, each in lists.items()}
    )
    for cutoff in CUTOFFS:
        for metric, name in (("recall", "recall"), ("ndcg", "ndcg_cut")):
            mean = sum(each[f"{name}_{cutoff}"] for each in theirs.values()) / len(lists)
            assert ours["all", metric, cutoff]["value"] == pytest.approx(mean)


def test_default_drops_named_repeated_and_uncatalogued_items():
    rankings = rank_by_id(
        listed(t=["A", None, "X", "B", "B", "C"]), asked(t="A"), hoped(t="C"), catalog("ABC")
    )
    assert read_rows(stored(RANKINGS, rankings)).select(["rank", "item_id", "is_hit"]).to_pylist() == [
        {"rank": 1, "item_id": "B", "is_hit": False},
        {"rank": 2, "item_id": "C", "is_hit": True},
    ]


def test_failed_refused_and_missing_turns_score_zero_and_are_counted():
    lists = listed(good=["A"], empty=[], broken=Listing((), "failed"), refused=Listing((), "refused"))
    turns = ("good", "empty", "broken", "refused", "absent")
    queries, targets = asked(**dict.fromkeys(turns, "")), hoped(**dict.fromkeys(turns, "A"))
    row = measured(rank_by_id(lists, queries, targets, catalog("A")), queries, targets)["all", "recall", 1]
    assert (row["value"], row["n"], row["failed"]) == (0.2, 5, 3)


def test_a_target_outside_the_catalogue_stays_as_a_miss():
    queries, targets = asked(t=""), hoped(t="AX")
    rankings = rank_by_id(listed(t=["X", "A"]), queries, targets, catalog("A"))
    assert measured(rankings, queries, targets)["all", "recall", 50]["value"] == 0.5


def test_slices_part_turns_by_mentions_and_by_their_newest_target():
    queries = asked(new="C", old="", undated="")
    targets = hoped(new="AB", old="A", undated="D", years={"A": 2020, "B": 2021})
    rankings = rank_by_id(listed(new=["A"], old=["A"], undated=["A"]), queries, targets, catalog("ABD"))
    rows = measured(rankings, queries, targets, year=2020)
    assert {
        name: (row["n"], row["value"]) for (name, *rest), row in rows.items() if rest == ["recall", 1]
    } == {
        "all": (3, 0.5),
        "with_mentions": (1, 0.5),
        "no_mentions": (2, 0.5),
        "recent": (1, 0.5),
        "older": (1, 1.0),
        "with_mentions_recent": (1, 0.5),
        "no_mentions_older": (1, 1.0),
    }


def test_crag_matches_exact_yearless_titles_and_keeps_slots():
    lists = listed(t=[("A", "Alien"), (None, "Unheard Of"), ("B", "brazil"), ("C", "Casino (1995)")])
    queries, targets = asked(t="A"), hoped("title", t=["Brazil", "Casino", "Dune", "Eraser"])
    rankings = pa.concat_tables(rank_by_title(lists, queries, targets, FILMS))
    assert rankings["title"].to_pylist() == ["Unheard Of", "brazil", "Casino"]
    rows = measured(rankings, queries, targets, "crag")
    assert rows["all", "recall", 5]["value"] == 0.25
    ideal_of_three = 1 + 1 / math.log2(3) + 0.5
    assert rows["all", "ndcg", 5]["value"] == pytest.approx(0.5 / ideal_of_three)


@pytest.mark.parametrize(
    ("name", "titles"),
    [
        ("he", ["Brazil", "Brazil", "Casino"]),
        ("he_seen", ["Alien", "Brazil", "Brazil", "Casino"]),
        ("he_unfiltered", ["Dune", "Brazil", "Brazil", "Casino"]),
        ("he_unfiltered_seen", ["Alien", "Dune", "Brazil", "Brazil", "Casino"]),
    ],
)
def test_he_takes_nearest_names_and_averages_per_target(tmp_path, name, titles):
    entities = tmp_path / "entity2id.json"
    entities.write_text(
        json.dumps({f"<http://dbpedia.org/resource/{t}_(film)>": n for n, t in enumerate(FILMS["title"])})
    )
    lists = listed(
        t=[(None, "alien"), (None, "Dune: Two"), (None, "Brasil"), (None, "Brazil (1985)"), "C"], u=["D"]
    )
    he_turns = HE_TURNS.frame([{"turn_id": "u", "seen": []}, {"turn_id": "t", "seen": ["Alien"]}])
    queries, targets = asked(t="", u=""), hoped("title", t=["Brazil", "Casino"], u=["Alien"])
    rankings = pa.concat_tables(
        rank_by_entity(lists, queries, targets, FILMS, he_turns, entities, PROTOCOLS[name])
    )
    assert rankings["title"].to_pylist() == [*titles, "Dune"]
    row = measured(rankings, queries, targets, "he")["all", "recall", 10]
    assert (row["value"], row["n"]) == (pytest.approx(2 / 3), 3)
