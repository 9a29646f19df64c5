"""The blend's fit, in a world where it is known what the retriever and the lists each know."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from crag_assets.crag import blend_fit
from crag_assets.crag.blend import blend_lists
from crag_assets.crag.blend_fit import cross_blend, fit_blend
from crag_assets.crag.recommend import RECOMMENDATIONS
from crag_assets.dialogue.lists import Entry, Listing, listing_rows, read_listings
from crag_assets.dialogue.query import Query, queries_frame
from crag_assets.retrievers.retrieve import retrieval_rows
from crag_assets.store.schema import to_frame
from crag_assets.store.tables.recommending import QUERIES, RETRIEVALS

ITEMS = [f"i{number}" for number in range(500)]
CATALOG = pd.DataFrame({"item_id": ITEMS, "title": [f"Title {item_id}" for item_id in ITEMS]})


class World:
    """A retriever that knows the target of every even turn. Lists can know those of the odd turns."""

    catalog = ITEMS

    def __init__(self, turns=120, seed=0):
        self.random = np.random.default_rng(seed)
        self.wanted = {str(turn): self.random.choice(ITEMS[1:]) for turn in range(turns)}
        self.queries = queries_frame(
            [Query(turn, (), named=["i0"], dialogue_id=f"d{int(turn) // 2}") for turn in self.wanted]
        )
        self.targets = pd.DataFrame(self.wanted.items(), columns=["turn_id", "item_id"])

    def score(self, queries):
        scores = np.stack(
            [np.random.default_rng(int(each.turn_id)).random(500, np.float32) for each in queries]
        )
        for row, query in enumerate(queries):
            if query.named and int(query.turn_id) % 2 == 0:
                scores[row, ITEMS.index(self.wanted[query.turn_id])] = 500
        return scores

    def lists(self, knowing=True, length=10, failed=()):
        listings = {}
        for turn, target in self.wanted.items():
            ids = ["i0", *self.random.choice(ITEMS, length - 1)]
            if knowing and int(turn) % 2:
                ids[self.random.integers(1, 3)] = target
            listings[turn] = Listing((), "refused") if turn in failed else Listing([*map(Entry, ids)])
        return to_frame(listing_rows(RECOMMENDATIONS, listings))

    def given(self, lists, catalog=CATALOG):
        return {"queries": self.queries, "lists": lists, "retriever": self, "catalog": catalog}

    def fit(self, lists, **options):
        return fit_blend("blend", targets=self.targets, **self.given(lists, **options))

    def alone(self, k):
        return RETRIEVALS.conform(retrieval_rows(self, QUERIES.conform(self.queries), k, fill=True))

    def recall(self, rows):
        found = to_frame(rows).merge(self.targets)
        return len(found) / len(self.wanted)


@pytest.mark.parametrize("length", [3, 20, 300])
def test_the_blend_finds_what_either_side_knows(length):
    taught, later = World(), World(seed=1)
    fitted = taught.fit(taught.lists(length=length))
    rows = blend_lists(**later.given(later.lists(length=length)), weights=fitted.rows, k=5)
    assert later.recall(later.alone(5)) < 0.55 and later.recall(rows) > 0.97
    assert "i0" not in rows["item_id"].to_pylist()
    assert fitted.notes["notice"].startswith("blend uses the lists")


@pytest.mark.parametrize(("turns", "knowing", "why"), [(120, False, "do not clearly"), (29, True, "got 29")])
def test_useless_or_few_lists_leave_the_retrievers_own_ranking(turns, knowing, why):
    world = World(turns)
    fitted = world.fit(world.lists(knowing))
    assert "stays with the ranker" in fitted.notes["notice"] and why in fitted.notes["notice"]
    rows = blend_lists(**world.given(world.lists(knowing, failed={"4"})), weights=fitted.rows, k=60)
    assert rows == world.alone(60)


def test_a_lost_list_teaches_nothing_and_fails_its_turn():
    world = World()
    lists = world.lists(failed={"4"}).query("turn_id != '6'")
    fitted = world.fit(lists)
    blended = read_listings(to_frame(blend_lists(**world.given(lists), weights=fitted.rows, k=5)))
    assert fitted.notes["turns"] == 118
    assert [blended[turn] for turn in "46"] == [Listing((), "refused"), Listing((), "failed")]


def test_a_title_without_a_year_also_lifts_its_namesakes():
    world = World()
    weights = world.fit(world.lists()).rows
    catalog = CATALOG.assign(title=["Named", "Dune (1984)", "Dune (2021)", *CATALOG["title"][3:]])

    def top(title):
        lists = to_frame(listing_rows(RECOMMENDATIONS, {"1": Listing([Entry("i1", title)])}))
        given = world.given(lists, catalog) | {"queries": world.queries[1:2]}
        return set(blend_lists(**given, weights=weights, k=2)["item_id"].to_pylist())

    assert top("Dune") == {"i1", "i2"}
    assert top("Dune (1984)") & top(None) & {"i1", "i2"} == {"i1"} and "i2" not in top("Dune (1984)") | top(
        None
    )


def test_on_the_validation_split_a_dialogues_targets_do_not_shape_its_lists():
    world = World(60)
    given = world.given(world.lists())
    changed = world.targets.assign(item_id=["i7", "i8", *world.targets["item_id"][2:]])
    before, after = (to_frame(cross_blend(**given, targets=each, k=5)) for each in (world.targets, changed))
    own = before["turn_id"].isin(["0", "1"])
    assert before[own].equals(after[own]) and not before[~own].equals(after[~own])
    assert len(before.merge(world.targets)) > 0.9 * 60


def test_the_fit_on_some_items_is_that_on_all(monkeypatch):
    world = World()
    lists = world.lists()
    sampled = world.fit(lists).rows
    monkeypatch.setattr(blend_fit, "_LIKELIEST", len(ITEMS))
    np.testing.assert_allclose(sampled["weight"], world.fit(lists).rows["weight"], atol=0.05)


def test_the_slope_is_the_losss_own(monkeypatch):
    errors, minimize = [], optimize.minimize

    def checked(loss, start, **options):
        slope = optimize.approx_fprime(start, lambda weights: loss(weights)[0], 1e-3)
        errors.append(np.abs(slope - loss(start)[1]).max() / np.abs(slope).max())
        return minimize(loss, start, **options)

    monkeypatch.setattr(optimize, "minimize", checked)
    world = World(40)
    world.fit(world.lists())
    assert max(errors) < 0.01


def test_the_p_value_is_a_t_tests_over_dialogues():
    gains = np.random.default_rng(0).normal(0.2, 1, 60)
    expected = stats.ttest_1samp(gains.reshape(20, 3).sum(axis=1), 0, alternative="greater").pvalue
    assert blend_fit._p_value(gains, np.arange(60) // 3) == pytest.approx(expected)


def test_the_turns_of_one_thread_prove_nothing():
    world = World(40)
    world.queries["dialogue_id"] = "thread"
    assert world.fit(world.lists()).rows.empty
