"""`crag compare`, on real runs of the bundled samples."""

import json
import shutil

import pytest
from click.testing import CliRunner

import crag_assets
from crag_assets.cli.main import crag
from crag_assets.errors import CragError
from crag_assets.experiment.loading import BUNDLED
from crag_assets.report.compare import compare
from crag_assets.store.home import Home
from tests.support.llm_server import LlmServer
from tests.support.memory_runs import play_memory, query, run_memory
from tests.support.scripted import Scripted

RECALL = "metric = 'recall' AND cutoff = 10"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    home = Home.resolve(folder / "home")
    (folder / "file.toml").write_text((BUNDLED / "sample.toml").read_text())
    edited = shutil.copytree(BUNDLED / "sample/dumps", folder / "edited")
    posts = [json.loads(line) for line in (edited / "RS_2022-12.ndjson").read_text().splitlines()]
    (edited / "RS_2022-12.ndjson").write_text(
        "".join(json.dumps(post | {"title": f"{post['title']} Thanks."}) + "\n" for post in posts)
    )
    films = (BUNDLED / "sample/films.csv").read_text().splitlines(keepends=True)
    (folder / "fewer.csv").write_text("".join(films[::2]))

    def run(name, server=None, systems="popularity", **changes):
        run_memory("sample", home, server, name=name, systems=systems, **changes)

    run("both", systems="popularity,ease")
    run_memory(folder / "file.toml", home, systems="ease", l2_penalties=[1, 50])
    run("edited", data__dumps=edited)
    run("fewer", data__catalog=folder / "fewer.csv")
    run("tuning", split="validation", protocols="default,crag")
    with LlmServer(Scripted()) as server:
        run("asked", server, "popularity,zero_shot", turns=9, repeats=2, model__temperature=0.7)
        run("labelled", server, extractor="scripted")
    return home


def pairs(rows):
    return [(row["variant_a"], row["variant_b"]) for row in rows]


def test_two_variants_get_the_test_that_their_own_experiment_gives(home):
    [row] = compare(home, "both/ease", "both/popularity")
    names = ("difference", "ci_low", "ci_high", "p_value", "dialogues")
    [expected] = query(
        home,
        f"SELECT {', '.join(names)} FROM comparisons WHERE {RECALL} AND slice = 'all' AND variant_a = 'both/ease'",
    )
    assert [row[name] for name in names] == pytest.approx(expected)


def test_a_sample_meets_the_other_side_on_its_turns_alone(home):
    rows = compare(home, "asked", "both")
    assert pairs(rows) == [("asked/popularity", "both/popularity"), ("asked/zero_shot", "both/ease")]
    [(mean, n)] = query(
        home,
        f"""SELECT avg(value) FILTER (subject_id IN (SELECT turn_id FROM queries WHERE variant_id = 'asked/sample')),
        count(*) FROM scores WHERE variant_id = 'both/ease' AND {RECALL}""",
    )
    assert [(row["shared"], row["n_a"], row["n_b"]) for row in rows] == [(n, n, n), (9, 9, n)]
    assert (rows[0]["difference"], rows[0]["p_value"], rows[1]["value_b"]) == (0, 1, pytest.approx(mean))


def test_a_file_names_its_experiment_and_each_variant_of_its_sweep_is_paired(home):
    file = home.root.parent / "file.toml"
    rows = crag_assets.compare(file, "both/ease", measure="NDCG@20", slice="with_mentions", home=home.root)
    assert rows["variant_a"].tolist() == ["file/ease_l2_1", "file/ease_l2_50"]
    stored = query(
        home,
        "SELECT value FROM measures WHERE (experiment, measure, slice) = ('file', 'ndcg@20', 'with_mentions') "
        "ORDER BY variant_id",
    )
    assert rows["value_a"].tolist() == pytest.approx([value for (value,) in stored])


@pytest.mark.parametrize(
    ("other", "options", "cause"),
    [
        ("edited", {}, "dialogues before turns with the same id differ"),
        ("fewer", {}, "targets of turns differ .* such as t1_"),
        ("labelled", {}, "extractors are text_matching and scripted, and the items named"),
        ("tuning/crag/popularity", {}, r"no protocol in common \(default against crag\)"),
        ("tuning", {}, "share no turn"),
        ("both", {}, "the same results"),
        ("bot", {}, "no results of an experiment named 'bot'"),
        ("asked/nothing", {}, "has no metrics"),
        ("asked", {"measure": "recall"}, "no measure 'recall'.*recall@10"),
        ("asked", {"part": "new"}, "no slice 'new'"),
    ],
)
def test_what_cannot_be_compared_is_refused_with_the_cause(home, other, options, cause):
    with pytest.raises(CragError, match=cause):
        compare(home, "both", other, **options)


def test_the_command_prints_in_the_formats_of_sql(home, monkeypatch):
    monkeypatch.setenv("CRAG_HOME", str(home.root))
    result = CliRunner().invoke(crag, ["compare", "asked", "both", "--format", "json"])
    assert json.loads(result.stdout) == compare(home, "asked", "both")


def test_memory_experiments_need_the_same_questions_and_the_same_judge(tmp_path):
    home = Home.resolve(tmp_path / "home")
    [conversation] = json.loads((BUNDLED / "memory/conversation.json").read_text())
    conversation["qa"][0]["answer"] = "Another answer"
    (tmp_path / "other.json").write_text(json.dumps([conversation]))
    same = {"memory__systems": ["bm25", "history"], "memory__answer__systems": ["bm25"]}
    with LlmServer(play_memory) as server:
        run_memory("memory_sample", home, server, name="one", **same)
        run_memory(
            "memory_sample", home, server, name="two", turns=4, stage_models={"judge": "strict"}, **same
        )
    run_memory("memory_sample", home, name="other", memory__path=tmp_path / "other.json", **same)

    rows = {row["measure"]: row for row in compare(home, "one", "two")}
    assert (rows["f1"]["shared"], rows["f1"]["difference"]) == (4, 0)
    assert rows["evidence_recall@5"]["shared"] == len(conversation["qa"])
    assert "different judges" in rows["coherence"]["not_compared"] and rows["coherence"]["p_value"] is None
    with pytest.raises(CragError, match=r"answers or evidence of questions differ \(1 of"):
        compare(home, "one", "other")
