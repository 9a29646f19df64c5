"""A large model's recorded lists for ReDial, through the whole pipeline."""

import json
import random

import pytest

from tests.support.llm_server import LlmServer
from tests.support.replay import evaluated, recorded_lists, replaying
from tests.support.scripted import compute, query, run


def recalls(home, experiment="redial"):
    rows = query(
        home,
        f"""SELECT system, list(value ORDER BY cutoff) FROM metrics WHERE experiment = '{experiment}'
        AND slice = 'all' AND metric = 'recall' AND cutoff IN (10, 20, 50) AND turn_set = 'sample' GROUP BY ALL""",
    )
    return dict(rows)


def test_replayed_lists_lift_the_ranker_for_one_request_a_turn(data, tmp_path):
    """On a small part of ReDial. The lists were recorded for a seeded sample, which holds this part's own."""
    (folder := tmp_path / "data/redial").mkdir(parents=True)
    for name in ("movies_with_mentions.csv", "id2info.json"):
        (folder / name).symlink_to(data / "redial" / name)
    for name, count in (("train_data.jsonl", 500), ("test_data.jsonl", 150)):
        lines = (data / "redial" / name).read_bytes().splitlines(keepends=True)
        whole = sorted((each for each in lines if b'"reconstructed"' not in each), key=dialogue_number)
        (folder / name).write_bytes(b"".join(whole[-count:]))
    home, small = tmp_path / "home", {"data.validation_dialogues": 200, "ranker.encoders": 1}
    queries, _ = evaluated(home, "redial", folder.parent, **small)
    with LlmServer(replaying(queries, recorded_lists(data))) as server:
        compute(home, server, "redial", folder.parent, systems="ranker,zero_shot,blend", turns=100, **small)
    assert 180 < len(server.requests) <= 200
    found = recalls(home)
    assert found["blend"][0] > found["ranker"][0] + 0.05
    assert found["blend"][2] > max(found["ranker"][2], found["zero_shot"][2])


def dialogue_number(line):
    return int(json.loads(line)["conversationId"])


@pytest.mark.slow
def test_the_published_figures(data, tmp_path):
    queries, _ = evaluated(tmp_path, "redial", data)
    lists, shuffler = recorded_lists(data), random.Random(0)
    files = {
        "large": lists,
        "wrong_turns": dict(zip(lists, shuffler.sample([*lists.values()], len(lists)), strict=True)),
        "wrong_order": {turn_id: shuffler.sample(titles, len(titles)) for turn_id, titles in lists.items()},
    }
    for name, listed in files.items():
        rows = (json.dumps({"turn_id": turn_id, "titles": titles}) for turn_id, titles in listed.items())
        (tmp_path / f"{name}.jsonl").write_text("\n".join(rows))
    outside = {f"outside.{name}.path": tmp_path / f"{name}.jsonl" for name in files}
    run(tmp_path, None, "redial", data, systems=["ranker", *(f"blend_{name}" for name in files)], **outside)
    found = recalls(tmp_path)
    for name in ("blend_wrong_turns", "blend_wrong_order"):
        assert all(value >= alone - 0.005 for value, alone in zip(found[name], found["ranker"], strict=True))

    with LlmServer(replaying(queries, lists)) as server:
        run(
            tmp_path,
            server,
            "redial",
            data,
            systems="ranker,zero_shot,blend",
            turns=1200,
            name="asked",
            limits__usd=50,
        )
    assert 1900 < len(server.requests) <= 1200 + 800
    assert recalls(tmp_path, "asked")["blend"] == pytest.approx(found["blend_large"], abs=0.01)
    assert found["blend_large"] == pytest.approx([0.279, 0.382, 0.496], abs=0.007)
