import random
from collections import Counter
from importlib.resources import files

import pytest

from crag_assets.errors import CragError
from crag_assets.sources.reddit import threads
from crag_assets.sources.reddit.config import ThreadConfig
from crag_assets.sources.reddit.threads import build_turns
from tests.support.dumps import comment, comment_files, gather, post, thread, write_dump

# With these, a thread of October lies in the training split and no split is empty.
OTHERS = thread("oct", "2022-10-01") + thread("nov", "2022-11-15") + thread("dec", "2022-12-15")


@pytest.fixture
def build(tmp_path_factory):
    def build(records, **config):
        folder = tmp_path_factory.mktemp("threads")
        write_dump(folder / "dumps/all.zst", records)
        return from_folder(folder / "dumps", folder, **config)

    return build


def from_folder(dumps, scratch, **config):
    output = build_turns(comment_files(dumps, scratch), ThreadConfig(**config))
    return gather(output).to_pylist(), output.notes


def tree(turns):
    return [(t["turn_id"], t["parent_id"], t["position"]) for t in turns if t["dialogue_id"] == "p"]


def splits(turns):
    return {turn["dialogue_id"]: turn["split"] for turn in turns}


def test_roles_come_from_the_writer_or_the_submitter_mark(build):
    named = [post("p"), comment("a", "p"), comment("b", "p", parent="a", author="asker")]
    marked = [post("q", author=None), comment("c", "q"), comment("d", "q", author="op", is_submitter=True)]
    marked += [comment("e", "q", author="op")]
    deleted = [post("r", author="[deleted]"), comment("f", "r", author="[deleted]")]
    turns, _ = build(named + marked + deleted + OTHERS)
    roles = {t["turn_id"][3:]: t["is_seeker"] for t in turns if t["dialogue_id"] in "pqr"}
    assert sorted(roles) == list("abcdefpqr")
    assert sorted(id for id in roles if roles[id]) == list("bdepqr")


def test_replies_to_what_is_left_out_hang_from_the_nearest_living_turn(build):
    records = [
        post("p"),
        comment("a", "p"),
        comment("gone", "p", "[deleted]", parent="a"),
        comment("bot", "p", parent="gone", author="AutoModerator"),
        comment("b", "p", "I am a bot person myself: try WALL-E", parent="bot"),
        comment("footer", "p", "Alien (1979)\n\n^(I am a bot. Reply STOP to opt out.)"),
        comment("blank", "p", "&amp;#x200B;\n"),
        comment("orphan", "p", "&amp;#x200B;\n\nUp", parent="missing"),
        comment("stray", "unknown"),
    ]
    turns, notes = build(records + OTHERS)
    assert tree(turns) == [
        ("t3_p", None, 0),
        ("t1_a", "t3_p", 1),
        ("t1_b", "t1_a", 2),
        ("t1_orphan", "t3_p", 1),
    ]
    assert next(turn["text"] for turn in turns if turn["turn_id"] == "t1_orphan") == "Up"
    assert (notes["comments_left_out"], notes["comments_without_parent"]) == (4, 1)


def test_random_trees_agree_with_climbing_from_each_comment(build, monkeypatch):
    monkeypatch.setattr(threads, "BATCH_ROWS", 7)
    draw = random.Random(0)
    records, parents, living = [], {}, set()
    for number in range(30):
        ids = [f"t{number}c{n}" for n in range(draw.randint(1, 25))]
        records += thread(f"t{number}", "2022-10-02", replies=["Up"])
        for n, id in enumerate(ids):
            parent, body = draw.choice([None, *ids[:n]]), draw.choice(["Up", "Up", "[removed]"])
            when = f"2022-{draw.randint(10, 12)}-09"
            records.append(comment(id, f"t{number}", body, parent, when))
            parents[f"t1_{id}"] = records[-1]["parent_id"]
            living |= {f"t1_{id}"} if body == "Up" else set()

    def ancestors(id):
        above = [] if id not in parents else [parents[id], *ancestors(parents[id])]
        return [one for one in above if one in living or one.startswith("t3_")]

    turns, _ = build(records + OTHERS)
    found = {t["turn_id"]: (t["parent_id"], t["position"]) for t in turns if t["turn_id"] in parents}
    assert found == {id: (ancestors(id)[0], len(ancestors(id))) for id in living}
    order = {turn["turn_id"]: n for n, turn in enumerate(turns)}
    assert all(order[t["parent_id"]] < order[t["turn_id"]] for t in turns if t["parent_id"])
    draw.shuffle(records)
    assert build(records + OTHERS)[0] == turns


def test_deep_threads_and_cycles_are_skipped_and_counted(build):
    chain = [comment(f"d{n}", "deep", parent=f"d{n - 1}" if n else None) for n in range(5000)]
    cycles = [comment("x", "p", parent="y"), comment("y", "p", parent="x"), comment("z", "p", parent="z")]
    turns, notes = build([post("deep"), *chain, *thread("p", "2022-10-02"), *cycles, *OTHERS])
    assert "deep" not in splits(turns)
    assert tree(turns) == [("t3_p", None, 0), ("t1_pr0", "t3_p", 1)]
    assert (notes["threads_too_deep"], notes["comments_in_cycles"]) == (1, 3)
    assert notes["notice"].endswith("data.threads.max_depth: 1.")


def test_only_answered_requests_are_kept(build):
    posts = {
        "flair": post("flair", "Cults", link_flair_css_class="request"),
        "tag": post("tag", "[REQUEST] Heists"),
        "title": post("title", "Movies like Heat", link_flair_text="Discussion"),
        "body": post("body", "Rainy day", selftext="I am bored. Any good suggestions?"),
        "offer": post("offer", "Looking for a thriller? Try Heat", link_flair_text="I'M SUGGESTING"),
        "review": post("review", "Heat (1995)", selftext="I recommend it. Nobody makes movies like it now."),
        "removed": post("removed", selftext="[removed]"),
        "sticky": post("sticky", author="AutoModerator"),
    }
    answers = [comment(f"{id}1", id) for id in posts]
    alone = [post("alone"), comment("bump", "alone", author="asker")]
    turns, notes = build([*posts.values(), *answers, *alone, *OTHERS])
    assert set(splits(turns)) - {"oct", "nov", "dec"} == {"flair", "tag", "title", "body"}
    assert notes["requests_unanswered"] == 1


def test_the_last_months_are_held_out_and_threads_stay_whole(build):
    late = [post("p", when="2022-10-31T23:59"), comment("a", "p", when="2022-12-20")]
    turns, _ = build(late + thread("sep", "2022-09-01") + OTHERS)
    assert splits(turns) == {"sep": "train", "oct": "train", "p": "train", "nov": "validation", "dec": "test"}
    assert [turn["split"] for turn in turns if turn["dialogue_id"] == "p"] == ["train", "train"]


TWO_MONTHS = [r for n in range(20) for r in thread(f"t{n}", f"2022-{10 + n // 10}-{n % 10 + 1:02}")]


@pytest.mark.parametrize(
    ("dates", "sizes"),
    [
        ({}, (16, 2, 2)),
        ({"validation_from": "2022-10-04", "test_from": "2022-10-09"}, (3, 5, 12)),
        ({"test_from": "2022-11-05"}, (10, 4, 6)),
        ({"test_from": "2022-10-10"}, (8, 1, 11)),
        ({"validation_from": "2022-10-08"}, (7, 3, 10)),
        ({"validation_from": "2022-11-05"}, (14, 3, 3)),
        ({"test_from": "2022-11-01", "test_until": "2022-11-05"}, (9, 1, 4)),
    ],
)
def test_splits_by_share_or_by_date(build, dates, sizes):
    found = splits(build(TWO_MONTHS, **dates)[0])
    expected = ["train"] * sizes[0] + ["validation"] * sizes[1] + ["test"] * sizes[2]
    assert [*found.items()] == [(f"t{n}", split) for n, split in enumerate(expected)]


@pytest.mark.parametrize(
    ("records", "config", "message"),
    [
        (OTHERS, {"test_from": "2023-01-01"}, "test split is empty.* 2022-10-01 to 2022-12-15.*test_from"),
        (OTHERS, {"validation_from": "2020-01-01"}, "train split is empty"),
        (OTHERS, {"test_until": "2020-01-01"}, "no answered request from before data.threads.test_until"),
        (OTHERS, {"test_until": "2022-12-01"}, "split is empty.*test_until"),
        (OTHERS[:2], {}, "split is empty"),
        ([*OTHERS, comment("a", "dec", parent="decr0")], {"max_depth": 1}, "test split is empty.*max_depth"),
        (OTHERS[1::2], {}, "no posts.*RS_"),
        (OTHERS[::2], {}, "has an answer.*RC_"),
        (OTHERS, {"request_wording": "podcast"}, "None of the 3 posts is a request.*request_wording"),
        (OTHERS, {"other_flair": "(news"}, "other_flair is not an RE2 pattern"),
    ],
)
def test_nothing_to_learn_from_is_an_error_with_its_cure(build, records, config, message):
    with pytest.raises(CragError, match=message):
        build(records, **config)


def test_dates_out_of_order_are_refused():
    with pytest.raises(ValueError, match="earlier than test_from"):
        ThreadConfig(validation_from="2022-12-01", test_from="2022-11-01")
    with pytest.raises(ValueError, match="validation_from must be earlier than test_until"):
        ThreadConfig(validation_from="2022-12-01", test_until="2022-12-01")


def test_the_sample(tmp_path):
    turns, notes = from_folder(files("crag_assets") / "bundled/sample/dumps", tmp_path)
    assert Counter(splits(turns).values()) == {"train": 65, "validation": 13, "test": 12}
    assert notes["posts"] > notes["requests"]
    assert not any(word in turn["text"] for turn in turns for word in ("&amp;", "[deleted]", "a bot", "soup"))


def test_real_threads(data, tmp_path):
    turns, notes = from_folder(data / "reddit_moviesuggestions", tmp_path)
    assert notes["requests"] == 255
    assert len({turn["turn_id"] for turn in turns}) == len(turns) > 4000
    assert sum(turn["is_seeker"] and turn["position"] > 0 for turn in turns) > 400
    assert not any("&#x200B;" in turn["text"] or "|:-" in turn["text"] for turn in turns)
