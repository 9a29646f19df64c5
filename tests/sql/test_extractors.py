import pytest

from tests.support.toy_warehouse import Toy


@pytest.fixture(scope="module")
def toy():
    """The catalogues have their own ids. Turn 4 failed on one side, and turn 5 has another text there."""
    toy = Toy()
    labels = {
        "llm": [
            ("1", "The Thing", "h", 2),
            ("1", "Up", "u", -1),
            ("2", "Alien", "a", 1),
            ("2", "Zqxv", None, 0),
        ],
        "text": [
            ("1", "thing (1982)", "O", None),
            ("1", "Up", "U", None),
            ("2", "Alien", "A", -1),
            ("4", "Up", "U", None),
        ],
    }
    for name, rows in labels.items():
        toy.stage(name, **dict.fromkeys(("catalog", "turns", "mentions", "items"), name))
        ids = "ahou" if name == "llm" else "AHOU"
        toy.add("items", name, "item_id imdb_id", *((each, f"tt{each.lower()}") for each in ids))
        toy.add("turns", name, "turn_id text", *((each, "Hi") for each in "1234"), ("5", name))
        toy.add("mentions", name, "turn_id raw_title item_id attitude", *rows, status="ok")
    toy.add("mentions", "llm", "turn_id status", ("4", "failed"))
    return toy


def test_agreement_is_counted_on_the_turns_that_both_have_read(toy):
    assert toy.run("extractor_agreement", "what in_a in_b agreed agreement") == [
        ("turns", 3, 3, 2, 0.667),
        ("mentions", 4, 3, 3, 0.857),
        ("links", 3, 3, 2, 0.667),
        ("items", 3, 3, 2, 0.667),
        ("attitudes", 1, 1, 0, 0),
        ("dislikes", 1, 1, 0, 0),
    ]


def test_the_rows_that_differ_follow_the_order_of_the_sides(toy):
    assert toy.run("extractor_differences", "turn_id item_id difference attitude_a", a="text", b="llm") == [
        ("1", "tth", "only b", None),
        ("1", "tto", "only a", None),
        ("1", "ttu", "attitude", None),
        ("2", "tta", "attitude", -1),
    ]
