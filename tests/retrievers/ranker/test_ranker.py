import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from crag_assets.dialogue.contexts import make_query
from crag_assets.dialogue.query import Query, Utterance
from crag_assets.errors import CragError
from crag_assets.retrievers.catalog import training_catalog
from crag_assets.retrievers.config import CatalogConfig, RankerConfig
from crag_assets.retrievers.ranker import encoder_training
from crag_assets.retrievers.ranker.fit import fit_ranker
from crag_assets.retrievers.ranker.model import Ranker
from crag_assets.retrievers.retrieve import top_items
from crag_assets.sources.interactions import read_interactions
from crag_assets.store.tables.recommending import CATALOG
from crag_assets.store.tables.sources import INTERACTIONS, ITEMS, MENTIONS, TURNS
from tests.support.catalog import read_items

SMALL = RankerConfig(encoders=2, dimensions=16, candidates=20)
MOODS = ["amber", "basalt", "cobalt", "dune", "ember", "flint"]
ITEM_IDS = [f"i{n}" for n in range(60)]
RARE = {"walrus": "i7", "zeppelin": "i8", "trombone": "i9"}
BARE_ITEMS = ITEMS.frame({"item_id": item_id, "title": item_id} for item_id in ITEM_IDS)
ALL = CATALOG.frame({"item_id": item_id} for item_id in ITEM_IDS)


def tables(dialogues):
    """Each dialogue is a request and a reply, both as (text, item ids)."""
    turns, mentions = [], []
    for number, dialogue in enumerate(dialogues):
        for position, (text, item_ids) in enumerate(dialogue):
            turn_id = f"{number}:{position}"
            turns.append(
                {
                    "turn_id": turn_id,
                    "dialogue_id": str(number),
                    "parent_id": f"{number}:0" if position else None,
                    "is_seeker": not position,
                    "text": text,
                    "split": "train",
                }
            )
            mentions += [{"turn_id": turn_id, "position": n, "item_id": i} for n, i in enumerate(item_ids)]
    return TURNS.frame(turns), MENTIONS.frame(mentions)


def moody_dialogues(count):
    """Each mood owns ten items. Half the seekers name the mood, and half one of its items."""
    random = np.random.default_rng(0)
    for number in range(count):
        mood = random.integers(6)
        liked, reply = random.choice(ITEM_IDS[mood::6], 2, replace=False)
        request = (f"I feel {MOODS[mood]}", []) if number % 2 else ("I liked this", [liked])
        yield request, ("Try this", [reply])


def fit(dialogues, items=BARE_ITEMS, catalog=ALL, config=SMALL):
    return fit_ranker(items, catalog, *tables(dialogues), INTERACTIONS.frame(), config)


def asking(*texts, liked=(), attitude=None):
    said = [Utterance("t", True, text, liked, [attitude] * len(liked)) for text in texts]
    return make_query("t", said)


def best(ranker, query, k):
    return [ranker.catalog[column] for column in top_items(ranker, [query], k)[0][0] if column >= 0]


@pytest.fixture(scope="module")
def moody():
    return fit(moody_dialogues(3000))


@pytest.mark.parametrize("mood", range(6))
def test_it_learns_what_words_and_items_lead_to(moody, mood):
    own = ITEM_IDS[mood::6]
    assert set(best(moody, asking(f"I feel {MOODS[mood]}"), 10)) == set(own)
    assert set(best(moody, asking("I liked this", liked=own[:1]), 9)) == set(own[1:])


def test_guessed_items_count_though_no_utterance_names_them(moody):
    query = replace(asking("I liked this"), liked=["i0"], seeds=["i0"])
    assert set(best(moody, query, 9)) <= set(ITEM_IDS[::6])


def test_the_model_is_the_same_on_any_number_of_cores(monkeypatch):
    def scores(cores):
        monkeypatch.setattr("crag_assets.cores.usable_cores", lambda: cores)
        with threadpool_limits(cores):
            ranker = fit(moody_dialogues(60), config=SMALL.model_copy(update={"encoders": 3}))
        return ranker.score([asking("I liked this", liked=["i0"])])

    np.testing.assert_array_equal(scores(1), scores(3))


def test_a_rejected_item_neither_returns_nor_attracts(moody):
    liked, rejected = (moody.score([asking("I liked this", liked=["i0"], attitude=a)])[0] for a in (2, -2))
    assert liked[0] == rejected[0] == 0
    assert rejected[::6].sum() < 0.5 < liked[::6].sum()


def test_a_query_scores_the_same_to_the_last_bit_alone_and_among_others(moody):
    random = np.random.default_rng(0)
    queries = [
        asking(
            *(f"I feel {mood}" for mood in random.choice(MOODS, 1 + number % 3)),
            liked=sorted(random.choice(ITEM_IDS, number % 5, replace=False).tolist()),
            attitude=2,
        )
        for number in range(37)
    ]
    np.testing.assert_array_equal(moody.score(queries), [moody.score([query])[0] for query in queries])


def test_because_names_the_liked_item_of_the_same_kind(moody):
    reasons = moody.because(["i0", "i1", "unknown"], ITEM_IDS)
    assert set(reasons[6::6]) - {None} == {"i0"} and set(reasons[7::6]) - {None} == {"i1"}
    assert set(reasons[2::6]) == {None} and len(list(filter(None, reasons))) >= 15
    assert moody.because(["i0"], ["unknown"]) == [None]
    assert moody.because([], ["i7"]) == [None]


def test_a_word_of_few_dialogues_brings_up_what_followed_it():
    rare = [[(f"something with a {word}", []), ("Try this", [item])] for word, item in RARE.items()] * 4
    ranker = fit([*moody_dialogues(600), *rare])
    for word, item_id in RARE.items():
        assert best(ranker, asking(f"something with a {word}"), 1) == [item_id]


def test_a_recommender_is_told_by_capitals_and_punctuation_alone():
    greetings = {"HELLO THERE!!": "i7", "hello there...": "i8", "Hello, there.": "i9"}
    dialogues = [[(text, []), ("Try this", [item_id])] for text, item_id in greetings.items()] * 15
    turns, mentions = tables(dialogues)
    ranker = fit_ranker(BARE_ITEMS, ALL, turns.assign(is_seeker=False), mentions, INTERACTIONS.frame(), SMALL)
    for text, item_id in greetings.items():
        batch = ranker.read([make_query("t", [Utterance("t", False, text)])])
        assert ranker.catalog[ranker.signals.learnt.text.evidence(batch)["same_manner"].argmax()] == item_id


def test_an_item_gives_half_its_chance_to_its_likelier_namesake(moody):
    titles = ["Twin", "TWIN", "", "", *ITEM_IDS[4:]]
    twins = replace(moody, signals=replace(moody.signals, content=replace(moody.content, titles=titles)))
    apart, pooled = (ranker.score([asking("I feel basalt")])[0] for ranker in (moody, twins))
    np.testing.assert_allclose(pooled, [apart[0] / 2, apart[1] + apart[0] / 2, *apart[2:]], rtol=1e-5)


def test_scores_do_not_depend_on_the_batch(moody):
    queries = [asking("I feel amber"), Query("t", ()), asking("x" * 10**6, "?", liked=["i3", "unknown"])]
    together = moody.score(queries)
    np.testing.assert_allclose(together, [moody.score([query])[0] for query in queries], atol=1e-5)
    np.testing.assert_allclose(together.sum(axis=1), 1, rtol=1e-5)
    assert moody.score([]).shape == (0, 60)


def test_a_saved_ranker_scores_the_same_and_needs_no_pandas(moody, tmp_path):
    rows = moody.save(tmp_path).rows
    assert rows["feature"].is_unique and rows["importance"].is_monotonic_decreasing
    queries = [asking("I feel dune", liked=["i3"])]
    np.testing.assert_array_equal(Ranker.load(tmp_path).score(queries), moody.score(queries))
    script = (
        "import sys, pathlib; from crag_assets.retrievers.ranker.model import Query, Ranker;"
        "Ranker.load(pathlib.Path(sys.argv[1])).score([Query('t', ())]); assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def test_a_ranker_that_was_stored_without_text_counts_still_scores(tmp_path, monkeypatch):
    monkeypatch.setattr("crag_assets.retrievers.ranker.fit.count_text", lambda *_: None)
    ranker, queries = fit(moody_dialogues(100)), [asking("I feel dune", liked=["i3"])]
    ranker.save(tmp_path)
    stored = json.loads((tmp_path / "ranker.json").read_text())
    del stored["record"]["mannerisms"], stored["record"]["signals"]["record"]["learnt"]["record"]["text"]
    (tmp_path / "ranker.json").write_text(json.dumps(stored))
    np.testing.assert_array_equal(Ranker.load(tmp_path).score(queries), ranker.score(queries))


def test_two_fits_write_the_same_bytes(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        fit(moody_dialogues(100)).save(tmp_path / name)
    assert all(
        path.read_bytes() == (tmp_path / "b" / path.name).read_bytes() for path in tmp_path.glob("a/*")
    )


def test_popularity_that_counts_these_dialogues_changes_nothing():
    dialogues = list(moody_dialogues(200))
    counts = tables(dialogues[:180])[1]["item_id"].value_counts()
    counted, voted = (BARE_ITEMS.assign(popularity=BARE_ITEMS["item_id"].map(counts) * n) for n in (1, 1000))
    bare, counted, voted = (
        fit(dialogues, items).score([asking("hi")]) for items in (BARE_ITEMS, counted, voted)
    )
    np.testing.assert_array_equal(bare, counted)
    assert not np.allclose(bare, voted)


@pytest.mark.parametrize(
    "dialogues",
    [
        [],
        [[("hi", []), ("hello", [])]],
        [[("hi", ["i1"])]],
        [[("", []), (None, ["i2"])]],
        [[("hi", []), ("try", ["i59", "not an item"])]] * 9,
        list(moody_dialogues(7)),
    ],
)
@pytest.mark.parametrize("catalog_size", [1, 5])
def test_next_to_no_data_still_gives_a_full_list(dialogues, catalog_size, tmp_path):
    fit(dialogues, catalog=ALL[:catalog_size]).save(tmp_path)
    assert len(best(Ranker.load(tmp_path), asking("a 90s comedy", liked=["i9"]), 5)) == catalog_size


def test_an_empty_catalogue_is_refused():
    with pytest.raises(CragError, match="catalogue is empty"):
        fit([], catalog=CATALOG.frame())


def test_the_encoders_gradients_match_finite_differences(monkeypatch):
    calls = []
    gradients = encoder_training._Learner._gradients
    monkeypatch.setattr(encoder_training, "DROPOUT", 0.0)
    monkeypatch.setattr(encoder_training._Learner, "_gradients", lambda *a: calls.append(a) or gradients(*a))
    fit(moody_dialogues(40))
    learner, network, batch = calls[-1]
    turns, scored = batch.labels.shape

    def loss(traits, terms, inner, outer):
        items = batch.traits @ traits
        inputs = np.hstack([*np.vsplit(items[:-scored], 3), *np.vsplit(batch.terms @ terms, 3), batch.plain])
        layer, width = inputs @ inner, outer.shape[1]
        logits = (layer[:, :width] + layer[:, width:].clip(0) @ outer) @ items[-scored:].T + batch.offsets
        logits[batch.named.nonzero()] = -50
        return -(batch.labels * (logits - np.log(np.exp(logits).sum(axis=1)).reshape(turns, 1))).sum()

    weights = [part.astype(float) for part in vars(network).values()]
    for place, gradient in enumerate(gradients(learner, network, batch)):
        step = np.random.default_rng(place).normal(0, 1e-7, gradient.shape)
        moved = [part + step if n == place else part for n, part in enumerate(weights)]
        assert loss(*moved) - loss(*weights) == pytest.approx((gradient * step).sum(), rel=1e-2)


@pytest.fixture(scope="module")
def movielens(data):
    release = data / "movielens" / "ml-latest-small.zip"
    items = read_items(release)
    likes = INTERACTIONS.frame(read_interactions(release, items).rows)
    ranker = fit_ranker(
        items, training_catalog(items, likes, CatalogConfig()).rows, None, None, likes, RankerConfig()
    )
    return lambda query: items.set_index("item_id").loc[best(ranker, query, 10)]


@pytest.mark.parametrize(
    ("query", "every", "none"),
    [
        (asking("like Alien but funny", liked=["1214"]), {"comedy"}, set()),
        (asking("for my six-year-old"), {"children"}, {"horror", "crime", "thriller"}),
        (asking("anything but horror", liked=["1258"]), set(), {"horror"}),
        (asking("no horror", "hm", "actually, horror is fine"), {"horror"}, set()),
        (asking("I like horror", "no more horror", "a thriller"), {"thriller"}, {"horror"}),
    ],
)
def test_with_no_dialogues_the_words_of_a_request_count(movielens, query, every, none):
    found = movielens(query)
    assert len(found) == 10 and all(
        every <= set(genres) and not none & set(genres) for genres in found["genres"]
    )


def test_with_no_dialogues_periods_and_liked_items_count(movielens):
    assert movielens(asking("a 90s thriller"))["year"].between(1990, 1999).all()
    assert "Toy Story 2" in movielens(asking("I liked Toy Story", liked=["1"]))["title"].tolist()


def test_a_query_loses_the_unjudged_likes_that_its_seeker_speaks_against():
    ranker = fit(moody_dialogues(60))
    offer = Utterance("0", False, "Have you seen i1?", ["i1"], [None])
    queries = [
        asking("I loved i1", liked=["i1"]),
        asking("I saw i1. It was awful.", liked=["i1"]),
        asking("I saw i1. It was awful.", liked=["i1"], attitude=1),
        make_query("t", [offer, Utterance("1", True, "Yes, and I hated it")]),
        make_query("t", [offer, Utterance("1", True, "Yes, and I loved it")]),
    ]
    batch = ranker.read(queries)
    assert batch.liked.sum(axis=1).tolist() == [1, 0, 1, 0, 1]
    assert batch.named.sum(axis=1).tolist() == [1] * 5
