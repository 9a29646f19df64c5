import pytest

from crag_assets.dialogue.contexts import build_queries, find_targets
from crag_assets.dialogue.query import queries_frame, read_queries
from crag_assets.errors import CragError
from crag_assets.plans.leaks import MATRIX
from crag_assets.retrievers.catalog import training_catalog
from crag_assets.retrievers.config import CatalogConfig
from crag_assets.retrievers.interactions import build_interactions
from crag_assets.store.tables.sources import INTERACTIONS, ITEMS, LIKED_LABELS, MENTIONS, TURNS
from tests.support.stored import stored

THREAD = [
    # turn, parent, seeker, split, mentions
    ("post", None, True, "train", {"a": 2, "x": -2}),
    ("left", "post", False, "train", {"b": None, "a": 1, "y": -1}),
    ("right", "post", False, "train", {"c": 0, "x": 2}),
    ("back", "right", True, "train", {"c": -1}),
    ("last", "back", False, "train", {"d": 1}),
    ("held", None, True, "test", {"e": 1}),
]
DIALOGUES = TURNS.frame(
    {
        "turn_id": turn,
        "parent_id": parent,
        "is_seeker": seeker,
        "split": split,
        "dialogue_id": split,
        "text": turn,
    }
    for turn, parent, seeker, split, _ in THREAD
)
SAID = MENTIONS.frame(
    {"turn_id": turn, "item_id": item, "attitude": attitude}
    for turn, *_, said in THREAD
    for item, attitude in said.items()
)


def likes(labels=None, threshold=0):
    rows = build_interactions(DIALOGUES, SAID, labels, None, threshold).rows
    return rows.groupby("user_id")["item_id"].sum().to_dict()


def test_each_training_path_is_a_row_of_its_positive_mentions():
    assert likes() == {"turn:left": "ab", "turn:last": "acxd"}
    assert likes(threshold=2) == {"turn:left": "ab", "turn:last": "ax"}


def test_the_seekers_form_overrules_the_text():
    forms = LIKED_LABELS.frame([{"dialogue_id": "train", "item_id": "b", "liked": False}])
    assert likes(forms)["turn:left"] == "a"


def test_a_held_out_dialogue_in_the_matrix_is_caught():
    def problem(dialogue_id):
        return MATRIX.problem(
            stored(INTERACTIONS, INTERACTIONS.frame([{"dialogue_id": dialogue_id}])), DIALOGUES
        )

    assert problem("train") is None and "dialogue test" in problem("test")


def test_targets_are_new_favourable_items_of_a_recommender():
    assert find_targets(DIALOGUES, SAID).groupby("turn_id")["item_id"].sum().to_dict() == {
        "left": "b",
        "right": "c",
        "last": "d",
    }


def test_a_query_holds_its_own_path_and_the_seekers_last_word():
    (query,) = read_queries(queries_frame(build_queries(DIALOGUES, SAID, ["last"])))
    assert [said.text for said in query.context] == ["post", "right", "back"]
    assert (query.named, query.liked) == (["a", "x", "c"], ["a"])


def test_the_catalogue_is_what_training_liked_with_years_on_remakes():
    films = [("a", "Dune", 1984), ("b", "Dune", 2021), ("c", "Up", 2009), ("e", "Unliked", 2000)]
    items = ITEMS.frame(dict(zip(("item_id", "title", "year"), film, strict=True)) for film in films)
    rows = training_catalog(
        items, INTERACTIONS.frame({"item_id": each} for each in "cbcab"), CatalogConfig()
    ).rows
    assert rows["title"].tolist() == ["Dune (2021)", "Up", "Dune (1984)"]
    with pytest.raises(CragError, match=r"catalog\.source"):
        training_catalog(items, INTERACTIONS.frame(), CatalogConfig())


def test_a_cut_catalogue_says_so():
    items = ITEMS.frame({"item_id": name, "title": name} for name in "abc")
    likes = INTERACTIONS.frame([{"item_id": "c"}])
    cut = training_catalog(items, likes, CatalogConfig(source="items", max_items=2))
    assert cut.rows["item_id"].tolist() == ["c", "a"]
    assert "2 most liked of 3 items" in cut.notes["notice"] and "catalog.max_items" in cut.notes["notice"]


def test_a_users_rating_of_what_their_held_out_dialogue_names_is_not_trained_on():
    turns = DIALOGUES.assign(user_id="ann", split="test")
    pairs = [("outside/ann", "b"), ("outside/ann", "unnamed"), ("outside/bob", "b")]
    outside = INTERACTIONS.frame({"user_id": user, "item_id": item} for user, item in pairs)
    rows = build_interactions(turns, SAID, None, outside, 0, same_users=True).rows
    assert list(zip(rows["user_id"], rows["item_id"], strict=True)) == pairs[1:]


@pytest.mark.parametrize(
    ("attitudes", "extractor", "threshold", "cause"),
    [
        ([None, -2], "none", 2, "same likes.*text matching.*--extractor"),
        ([None, -2], "none", -1, "same likes.*text matching"),
        ([None, None], "dataset", 1, "same likes.*no attitudes"),
        ([1, 2], "model", 1, r"same likes.*\[1, 2\]"),
        ([0, 1], "model", 2, "leaves no likes"),
    ],
)
def test_a_threshold_that_changes_nothing_or_leaves_nothing_is_refused(
    attitudes, extractor, threshold, cause
):
    said = MENTIONS.frame(
        {"turn_id": "left", "item_id": item, "attitude": attitude, "extractor": extractor}
        for item, attitude in zip("ab", attitudes, strict=True)
    )
    with pytest.raises(CragError, match=f"positive = {threshold} .*{cause}"):
        build_interactions(DIALOGUES, said, None, None, threshold)
