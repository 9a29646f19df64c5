import pytest

from crag_assets import CragError, Recommender
from crag_assets.experiment.loading import BUNDLED, load_experiment
from crag_assets.plans.graph import step_graph
from crag_assets.running import plan_experiment
from crag_assets.store.home import Home
from tests.support.scripted import Scripted, compute, query, run

STEPS = """
from crag_assets import UnusableReply
from helper import LONG

def same(items):
    return items

def long_titles(items, longest=LONG):
    return sorted(items, key=lambda item: (-min(len(item.title), longest), item.year or 0))

def one_by_one(query, items, ask):
    return [item.item_id for item in items[:3] if ask(f"{query.turn_id} {item.title}?")]

def written(dialogue, ask):
    return ask(f"{dialogue}\\n\\nList 7 titles.")

def gives_up(query, items):
    if query.liked:
        raise UnusableReply
    return ["The Matrix", "No Such Film Was Made"]

def broken(items):
    return items[1000]

def silent(items):
    items.sort(key=lambda item: item.title)

def needy(items, colour):
    return items

def unordered(items):
    return {item.item_id for item in items}

def no_horror(items):
    return [item for item in items[:12] if "horror" not in item.genres]

def looping(ask):
    while True:
        ask("Again?")
"""


@pytest.fixture
def own(tmp_path):
    """The settings for systems given as `name="retriever step step"`."""
    (tmp_path / "steps.py").write_text(STEPS)
    (tmp_path / "helper.py").write_text("LONG = 100")

    def settings(**systems):
        parts = {name: text.split() for name, text in systems.items()}
        steps = {step for _, *listed in parts.values() for step in listed} - {
            "reflect",
            "recommend",
            "rerank",
        }
        return {
            "systems": ["ease", *systems],
            "system": {name: {"retriever": first, "steps": rest} for name, (first, *rest) in parts.items()},
            "steps": {step: f"{tmp_path}/steps.py:{step}" for step in steps},
            "plugin_files": {step: [] for step in steps},
        }

    return settings


def ranked(home, variant):
    return query(
        home,
        f"SELECT turn_id, rank, item_id FROM rankings WHERE variant_id = 'sample/{variant}' ORDER BY ALL",
    )


def test_a_step_that_changes_nothing_changes_no_figure_wherever_it_stands(finished, own):
    crag = ranked(finished.home, "crag_k20_rag")
    settings = own(plain="ease same", wrapped="ease same reflect same recommend same rerank same")
    assert run(finished.home, finished.server, **settings).llm_requests == 0
    assert ranked(finished.home, "wrapped_k20_rag") == crag
    assert ranked(finished.home, "plain") == ranked(finished.home, "ease")


def test_the_papers_steps_go_in_any_order(finished, own):
    settings = own(
        sorted="ease rerank", checked="none recommend reflect", twice="ease rerank recommend rerank"
    )
    settings["systems"] += ["crag", "zero_shot"]
    home = Home.resolve(finished.home)
    graph = step_graph(load_experiment("sample", home, {**settings, "model": "m"}), home)
    assert {"checked_reflect", "twice_recommend", "twice_rerank_2", "reranks"} <= graph.keys()
    compute(finished.home, finished.server, mode="thrifty", **settings)
    kept = "SELECT turn_id, item_id FROM reflections WHERE variant_id = 'sample/k0/recommend_then_reflect' AND keep"
    checked = {(turn, item) for turn, rank, item in ranked(finished.home, "checked") if rank}
    assert checked and checked <= set(query(finished.home, kept))
    assert len(checked) < len(ranked(finished.home, "zero_shot"))
    assert query(finished.home, "SELECT max(failed) FROM metrics") == [(0,)]


def test_a_step_is_cached_swept_and_served_with_no_llm(finished, own, tmp_path):
    settings = own(mine="ease long_titles") | {"sweep": {"steps.long_titles.settings.longest": [100, 1]}}
    compute(finished.home, **settings)
    assert compute(finished.home, **settings).computed == []
    lists = "SELECT variant_id, list(len(title) ORDER BY rank) FROM step_lists GROUP BY variant_id, turn_id"
    in_order = {
        (variant, lengths == sorted(lengths, reverse=True))
        for variant, lengths in query(finished.home, lists)
    }
    assert in_order == {
        ("sample/ease/long_titles/longest_100", True),
        ("sample/ease/long_titles/longest_1", False),
    }

    with Recommender(home=finished.home) as recommender:
        answer = recommender.recommend("I loved Alien")
    lengths = [len(item.title) for item in answer.items]
    assert (answer.system, answer.model, lengths) == ("mine", None, sorted(lengths, reverse=True))
    with Recommender(home=finished.home, system="ease") as recommender:
        assert recommender.recommend("I loved Alien").system == "ease"

    (tmp_path / "helper.py").write_text("LONG = 99")
    assert "step_lists/sample/ease/long_titles/longest_1" in compute(finished.home, **settings).computed


def test_the_server_does_not_bring_back_what_a_step_took_out(finished, own, tmp_path):
    compute(finished.home, **own(mine="ease no_horror"))
    with Recommender(home=finished.home) as recommender:
        (tmp_path / "steps.py").write_text("raise SystemExit('It is loaded once.')")
        answer = recommender.recommend("I loved Alien", 20)
    assert answer.items and not any("horror" in item.genres for item in answer.items)
    assert answer.notices == ["The system mine has nothing more to offer."]


def test_requests_that_follow_each_other_are_planned_cached_and_served(finished, own):
    settings, home = own(mine="popularity one_by_one", writer="none written"), Home.resolve(finished.home)
    endpoint = {"model": "scripted", "model.base_url": finished.server.base_url, "model.server": 1}
    expected = plan_experiment(load_experiment("sample", home, settings | endpoint), home)[1]
    assert expected.spends["step_lists/sample/popularity/k20/one_by_one"].requests == 3 * 26
    assert (
        3 * 26 < compute(finished.home, finished.server, **settings).llm_requests <= expected.total.requests
    )
    assert query(
        finished.home, "SELECT DISTINCT max(rank) FROM step_lists GROUP BY variant_id, turn_id ORDER BY 1"
    ) == [(3,), (7,)]
    assert compute(finished.home, finished.server, **settings | {"plugin_files": {}}).llm_requests == 0
    with Recommender(home=finished.home, system="writer") as recommender:
        answer = recommender.recommend("Something good", 3)
    assert (answer.system, answer.model, answer.notices) == ("writer", "scripted", [])


def test_a_turn_that_a_step_gives_up_scores_zero_and_is_counted(finished, own):
    compute(finished.home, **own(mine="ease gives_up"))
    [(liking,)] = query(
        finished.home, "SELECT count(*) FROM queries WHERE variant_id = 'sample' AND len(liked) > 0"
    )
    assert query(finished.home, "SELECT max(failed) FROM metrics WHERE system = 'mine'") == [(liking,)]
    listed = "SELECT DISTINCT title, in_catalog FROM step_lists WHERE rank > 0 ORDER BY 1"
    assert query(finished.home, listed) == [("No Such Film Was Made", False), ("The Matrix", True)]


@pytest.mark.parametrize(
    ("system", "message"),
    [
        ("ease broken", r"steps.py, line 23: the step failed on turn \S+ with IndexError"),
        ("ease silent", "must return a list of items, titles or item ids, but gave None"),
        ("ease unordered", "must return a list of items, titles or item ids, but gave {"),
        ("ease needy", "takes 'colour'"),
        ("ease absent", "has no function or class called 'absent'"),
        ("none looping", "Does it loop for ever"),
        ("none rerank", "has no list to start from"),
        ("eas same", "system.mine.retriever: 'eas' is not one of"),
    ],
)
def test_a_faulty_step_is_named(finished, own, system, message):
    with pytest.raises(CragError, match=message):
        compute(finished.home, finished.server, turns=1, **own(mine=system))


def test_the_bundled_example_is_short_and_its_pick_comes_first(finished, monkeypatch):
    assert len((BUNDLED / "own_step/steps.py").read_text().splitlines()) < 20
    scripted = Scripted()

    def answer(messages):
        question = messages[-1]["content"]
        return question.splitlines()[-1] if "Which one of these" in question else scripted(messages)

    monkeypatch.setattr(finished.server, "answer", answer)
    compute(finished.home, finished.server, "own_step")
    lists = "SELECT turn_id, {}(item_id, rank) FROM {} WHERE variant_id = 'own_step/{}' GROUP BY 1"
    first = dict(query(finished.home, lists.format("arg_min", "step_lists", "k20/best_first")))
    last = dict(query(finished.home, lists.format("arg_max", "retrievals", "k20")))
    assert sum(first[turn] == item for turn, item in last.items()) > 0.8 * len(last)
