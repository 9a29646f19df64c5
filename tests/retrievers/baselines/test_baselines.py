"""The four baselines on dialogues whose answer is known: each stays within one of six genres."""

import json
import random

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs PyTorch: install the extra `baselines`")

from crag_assets import Recommender  # noqa: E402
from crag_assets.dialogue.query import Query, read_queries  # noqa: E402
from crag_assets.errors import CragError  # noqa: E402
from crag_assets.experiment.loading import load_experiment  # noqa: E402
from crag_assets.pipeline.checks import failed_checks  # noqa: E402
from crag_assets.pipeline.publishing import notices_of, publish  # noqa: E402
from crag_assets.pipeline.runner import Runner, Watcher  # noqa: E402
from crag_assets.plans.planning import make_plan  # noqa: E402
from crag_assets.retrievers.baselines import training  # noqa: E402
from crag_assets.retrievers.baselines.examples import TrainingData  # noqa: E402
from crag_assets.store.home import Home  # noqa: E402
from crag_assets.store.workspace import Workspace  # noqa: E402
from tests.support.language_models import write_models  # noqa: E402
from tests.support.scripted import query  # noqa: E402

TABLES = {"redial_autoencoder": "autoencoder", "kbrd": "kbrd", "kgsf": "kgsf", "unicrs": "unicrs"}
GENRES = ["horror", "comedy", "western", "musical", "thriller", "fantasy"]
NAMES = ["Quorl", "Vextan", "Zibbet", "Plonkar", "Drafu"]
SETTINGS = """
systems = ["popularity", "redial_autoencoder", "kbrd", "kgsf", "unicrs", "crag_kbrd"]
model = "none"
data = { catalog = "films.csv", dialogues = "chats.jsonl", interactions = "likes.csv", word_graph = "words.csv" }
redial_autoencoder = { dimensions = 16, epochs = 2, learning_rate = 0.05 }
kbrd = { dimensions = 8, epochs = 2, learning_rate = 0.05 }
kgsf = { dimensions = 8, epochs = 2, pretraining_epochs = 1, learning_rate = 0.05 }

[unicrs]
folder = "models"
language_model = "decoder"
text_encoder = "encoder"
tokens = 8
epochs = 3
pretraining_epochs = 1
learning_rate = 0.005
layers = 1
embedding_speed = 10
"""


def title(genre, number):
    return f"{NAMES[number]} {GENRES[genre][::-1].title()}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, dice = tmp_path_factory.mktemp("baselines"), random.Random(0)
    films = (f"{genre}{n},{title(genre, n)},{GENRES[genre]}\n" for genre in range(6) for n in range(5))
    (folder / "films.csv").write_text("item_id,title,genres\n" + "".join(films))
    likes = (f"u{user},{user % 6}{n}\n" for user in range(18) for n in dice.sample(range(5), 3))
    (folder / "likes.csv").write_text("user_id,item_id\n" + "".join(likes))
    (folder / "words.csv").write_text("head,tail\nhorror,fright\ncomedy,horror\n")
    with (folder / "chats.jsonl").open("w") as file:
        for number in range(150):
            liked, offered = (title(number % 6, n) for n in dice.sample(range(5), 2))
            said = {
                "user": f'I want a {GENRES[number % 6]}. I loved "{liked}".',
                "assistant": f'Try "{offered}".',
            }
            print(json.dumps({"messages": [{"role": who, "content": said[who]} for who in said]}), file=file)
    write_models(folder / "models")
    (folder / "genres.toml").write_text(SETTINGS)
    return folder


def planned(folder, **changes):
    home = Home.resolve(folder / "home")
    experiment = load_experiment(folder / "genres.toml", home, changes)
    return make_plan(experiment, home), Runner(home, experiment)


@pytest.fixture(scope="module")
def finished(folder):
    plan, runner = planned(folder)
    with runner:
        runner.compute([*plan.stages.values()])
        assert not failed_checks(plan.stages.values(), runner)
        publish(plan, runner)
        yield plan, runner


def stage_of(plan, system):
    return plan.stages_of(f"{TABLES[system]}_epochs")[0]


def test_each_finds_the_genre_which_popularity_cannot(folder, finished):
    sql = "SELECT system, value FROM metrics WHERE slice = 'all' AND metric = 'recall' AND cutoff = 5"
    recalls = dict(query(folder / "home", sql))
    assert recalls.pop("popularity") < 0.5 < min(recalls.values())
    assert recalls.keys() == TABLES.keys()


@pytest.mark.parametrize("system", TABLES)
def test_the_server_answers_with_each(folder, finished, system):
    with Recommender(home=folder / "home", retriever=system) as recommender:
        answer = recommender.recommend(f'A western please. I loved "{title(2, 0)}".', n=2)
    assert [item.item_id[0] for item in answer.items] == ["2", "2"]
    scores = finished[1].load(stage_of(finished[0], system)).score([Query("nothing said", [])])
    assert scores.shape == (1, 30) and (scores > 0).all()


class Kill(Watcher):
    def __init__(self, *steps):
        self.steps, self.seen = steps, []

    def advanced(self, stage, done, total, text):
        self.seen.append(done)
        training.CHECKPOINT_SECONDS = 0 if done + 3 in self.steps else 60
        if done in self.steps and self.seen.count(done) == 1:
            raise KeyboardInterrupt


@pytest.mark.parametrize(("system", "steps"), [("kgsf", (20, 40)), ("unicrs", (9, 44))])
def test_a_killed_training_resumes_to_the_same_bytes(folder, finished, monkeypatch, tmp_path, system, steps):
    """Once at the end of a phase or within one, and once after a pass was kept."""
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 60)
    (plan, runner), kill = finished, Kill(*steps)
    stage = stage_of(plan, system)
    workspace = Workspace(tmp_path, lambda *progress: kill.advanced(stage, *progress))
    for _ in steps:
        with pytest.raises(KeyboardInterrupt):
            stage.compute(**runner.arguments(stage, None), workspace=workspace)
    model = stage.compute(**runner.arguments(stage, None), workspace=workspace)
    assert len(kill.seen) == max(kill.seen) + 2 * len(steps)
    rows, stored = model.save(tmp_path).rows, runner.home.outputs / runner.stored(stage).folder
    assert (tmp_path / "weights.safetensors").read_bytes() == (stored / "weights.safetensors").read_bytes()
    assert rows["loss"].tolist() == [
        loss for (loss,) in query(runner.home.root, f"SELECT loss FROM {stage.table.name}")
    ]
    queries = read_queries(runner.load(plan.stages_of("queries")[0]))
    np.testing.assert_array_equal(model.score(queries), runner.load(stage).score(queries))


def test_a_reduced_unicrs_says_so(finished):
    assert any("UniCRS is reduced" in text and "layers = 1" in text for text in notices_of(*finished))


def test_kgsfs_misalignment_is_the_squared_error_against_the_named_entities(finished):
    network = finished[1].load(stage_of(finished[0], "kgsf")).network
    inputs = [([0, 3], [1]), ([], [2]), ([4], [])]
    entities, _, words = network.encode(inputs)
    errors = network.projection(words) @ entities.T + network.alignment_bias
    errors[[0, 0, 2], [0, 3, 4]] -= 1
    torch.testing.assert_close(
        network.misalignment(entities, words, inputs), errors[[0, 2]].square().sum() / 3
    )


def test_checkpoints_and_cached_states_are_removed_afterwards(finished):
    assert not [*finished[1].home.outputs.glob("*/*-work")]


def test_training_stops_when_recall_stalls_and_keeps_the_best_pass(finished, monkeypatch, tmp_path):
    (plan, runner), recalls = finished, iter([0.1, 0.3, 0.2, 0.25, 0.9])
    monkeypatch.setattr(training.TrainingLoop, "_recall", lambda _: next(recalls))
    stage = stage_of(plan, "kbrd")
    arguments = runner.arguments(stage, None)
    arguments["config"] = arguments["config"].model_copy(update={"epochs": 9})
    model = stage.compute(**arguments, workspace=Workspace(tmp_path))
    assert model.output.rows["is_kept"].tolist() == [False, True, False, False]
    assert torch.equal(model.network.bias, runner.load(stage).network.bias)


def test_the_scored_split_neither_trains_nor_stops_training(finished):
    given = finished[1].arguments(stage_of(finished[0], "kbrd"), None)
    tables = [given[name] for name in ("catalog", "turns", "mentions")]
    for splits, stops_on in ((["train", "validation"], "validation"), (["train"], "train")):
        data = TrainingData.of(*tables, splits, 1000)
        learnt, held = (
            {each.query.dialogue_id for each in part} for part in (data.training, data.validation)
        )
        assert {each.query.split for each in data.training} == {"train"}
        assert {each.query.split for each in data.validation} == {stops_on}
        assert learnt.isdisjoint(held) and learnt | held == set(data.dialogue_ids)


def test_with_no_dialogues_only_the_autoencoder_can_train(finished, tmp_path):
    def trained(system):
        stage = stage_of(finished[0], system)
        return stage.compute(
            **finished[1].arguments(stage, None) | {"turns": None}, workspace=Workspace(tmp_path)
        )

    model = trained("redial_autoencoder")
    assert model.catalog[model.score([Query("", [], liked=["31", "32"])]).argmax()][0] == "3"
    with pytest.raises(CragError, match="kbrd learns from dialogues"):
        trained("kbrd")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"unicrs.max_cpu_hours": 1e-9}, "With no GPU, training would take up to .* hours.*max_cpu_hours"),
        ({"unicrs.language_model": "encoder"}, "is a roberta model, where UniCRS needs a gpt2"),
        ({"unicrs.text_encoder": "lost"}, "There is no .*lost/config.json"),
    ],
)
def test_unicrs_refuses_what_it_cannot_finish(folder, finished, monkeypatch, changes, message):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    plan, runner = planned(folder, **changes)
    with runner, pytest.raises(CragError, match=message):
        runner.compute([stage_of(plan, "unicrs")])
