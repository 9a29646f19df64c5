"""A made-up study in which all of the paper's findings hold, and ways in which they do not."""

from tests.support.toy_warehouse import Toy

SLICES = [
    [kind, age, f"{kind}_{age}"] for kind in ("with_mentions", "no_mentions") for age in ("older", "recent")
]
"""Each dialogue has one turn of each kind."""
AS_IN_THE_PAPER = {
    ("zero_shot", 0): [0.5, 0.2, 0.5, 0.2],
    ("self_reflection", 0): [0.5, 0.2, 0.5, 0.2],
    ("naive_rag", 20): [0.1] * 4,
    ("ease", None): [0.2] * 4,
    ("ranker", None): [1.0] * 4,
    ("crag_nr12", 5): [0.4] * 4,
    ("crag_nr12", 20): [0.3] * 4,
    ("crag_nr2", 5): [0.4] * 4,
    ("crag_nr2", 20): [0.5] * 4,
    ("crag", 5): [0.4] * 4,
    ("crag", 20): [0.8, 0.9, 0.5, 0.5],
}
ITEMS = "abcdef"


def study(recalls, dialogues=32, name="e", toy=None, reranked=ITEMS[::-1], **labels):
    toy, ids = toy or Toy(), [f"d{number}" for number in range(dialogues)]
    toy.add("queries", name, "turn_id dialogue_id", *zip(ids, ids, strict=True))
    toy.stage(f"{name}/k", retrievals=f"{name}/k")
    for table, items in (("retrievals", ITEMS), ("recommendations", ITEMS), ("reranks", reranked)):
        toy.lists(table, f"{name}/k", **dict.fromkeys(ids, items))
    for (system, k), values in recalls.items():
        stages = ["recommendations"] * (k is not None) + ["reranks"] * (system in ("crag", "self_reflection"))
        variant = f"{name}/{labels.get('model', '')}{system}{k or ''}"
        toy.system(variant, system, k, dict.fromkeys(stages, f"{name}/k"), **labels)
        toy.score(variant, values * dialogues, SLICES * dialogues, [each for each in ids for _ in SLICES])
    return toy


def verdicts(toy):
    """By the findings' numbers."""
    return {place: verdict for place, (verdict,) in enumerate(toy.run("findings", "verdict"), 1)}


def having(verdict, toy):
    return [place for place, found in verdicts(toy).items() if found == verdict]


def test_a_study_like_the_papers_supports_it():
    rows = study(AS_IN_THE_PAPER).run("findings", "verdict evidence")
    assert [verdict for verdict, _ in rows] == ["supports"] * 13 + ["not run"]
    assert rows[0][1] == "crag_nr1220 less crag_nr125: recall@10 -0.100 (-0.100 to -0.100) on 32 dialogues"


def test_the_opposite_study_contradicts_it():
    opposite = {key: [1 - value for value in values] for key, values in AS_IN_THE_PAPER.items()}
    opposite["self_reflection", 0] = [0.9] * 4
    toy = study(opposite, reranked=ITEMS)
    assert having("contradicts", toy) == [1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13]
    assert verdicts(toy)[11] == "too small to tell"


def test_few_dialogues_can_show_a_difference_but_not_a_likeness():
    assert having("too small to tell", study(AS_IN_THE_PAPER, dialogues=10)) == [5]
    assert having("too small to tell", study(AS_IN_THE_PAPER, dialogues=5)) == [*range(1, 14)]


def test_beating_every_baseline_needs_every_test():
    tied = {**AS_IN_THE_PAPER, ("kbrd", None): AS_IN_THE_PAPER["crag", 20]}
    assert verdicts(study(tied))[7] == "too small to tell"
    assert verdicts(study({**AS_IN_THE_PAPER, ("kbrd", None): [0.9] * 4}))[7] == "contradicts"


def test_without_an_llm_nothing_is_run():
    assert having("not run", study({("ease", None): [0.2] * 4})) == [*range(1, 15)]


def test_each_model_gets_its_own_verdicts():
    toy = study({("crag", 5): [0.1] * 4, ("crag", 20): [0.2] * 4}, model="good")
    study({("crag", 5): [0.4] * 4, ("crag", 20): [0.3] * 4}, toy=toy, model="poor")
    toy.rows["variants"] = [*{row["variant_id"]: row for row in toy.rows["variants"]}.values()]
    assert [row for row in toy.run("findings", "finding verdict") if row[1] != "not run"] == [
        ("As K grows, CRAG gains at the top (good, protocol default)", "supports"),
        ("As K grows, CRAG gains at the top (poor, protocol default)", "contradicts"),
    ]


def test_the_two_data_sets_are_compared_by_their_own_gains():
    toy = study({("crag_nr12", 20): [0.5] * 4, ("crag", 20): [0.6] * 4}, name="redial")
    study({("crag_nr12", 20): [0.1] * 4, ("crag", 20): [0.4] * 4}, name="reddit", toy=toy, dataset="reddit")
    assert having("supports", toy) == [14, 28]


def test_each_combination_of_a_sweep_gets_its_own_verdicts():
    """Zero-shot does not read the swept prompt, so it serves both."""
    toy = study({("zero_shot", 0): [0.3] * 4})
    for swept, value in (("reflect strict", 0.6), ("reflect lax", 0.1)):
        toy.system(variant := f"e/{swept[8:]}", "crag", 20, swept=swept)
        toy.score(variant, [value] * 32)
    rows = [row for row in toy.run("findings", "finding verdict evidence") if row[0].startswith("CRAG beats")]
    assert [(finding, verdict, evidence.count(" less ")) for finding, verdict, evidence in rows] == [
        ("CRAG beats every baseline (reflect lax)", "contradicts", 1),
        ("CRAG beats every baseline (reflect strict)", "supports", 1),
    ]


def test_too_small_to_tell_gives_its_reason():
    assert "30 dialogues, not 10" in study(AS_IN_THE_PAPER, dialogues=10).run("findings", "reason")[4][0]
    reasons = Toy().run(
        "SELECT unnest([why_unclear(true, 0.03, 2, 99), why_unclear(true, 0.0625, 1, 5)]) AS reason", "reason"
    )
    assert "below 0.025, since 2 tests share" in reasons[0][0] and "On 5 dialogues no p" in reasons[1][0]


def test_a_blend_does_not_stand_in_for_zero_shot():
    assert verdicts(study({("blend", 0): [0.9] * 4, ("naive_rag", 20): [0.1] * 4}))[6] == "not run"
