import csv
import json

import pytest

from crag_assets.evaluate.he import reply_lines
from crag_assets.evaluate.protocols import PROTOCOLS
from tests.support.scripted import compute, query

MODELS = ("gpt-4", "gpt-3.5-turbo")


def test_their_parser_keeps_its_quirks():
    assert reply_lines("Sure!\n1. Up (2009)\n\n2. 12 Angry Men") == ["Up", "", "12 Angry Men"]
    assert reply_lines("Up, 12 Angry Men") == ["Up", "Angry Men"]


@pytest.mark.parametrize("model", MODELS)
def test_every_recorded_reply_is_split_as_they_split_it(data, model):
    for line in (data / f"he_et_al/inspired/{model}/extracted.jsonl").read_text().splitlines():
        record = json.loads(line)
        reply = record["resp"]["choices"][0]["message"]["content"]
        assert reply_lines(reply) == [each["movie_name"] for each in record["rec_list"]]


def test_published_figures_come_back_from_the_raw_replies(data, tmp_path):
    compute(tmp_path, source="inspired", data=data, systems=[])
    rows = query(
        tmp_path, "SELECT model, protocol, metric, cutoff, value, n FROM metrics WHERE slice = 'all'"
    )
    compared = 0
    for model, name, metric, cutoff, value, n in rows:
        protocol = PROTOCOLS[name]
        setting = f"filtered_{protocol.filtered}_exclude_seen_{protocol.exclude_seen}"
        with (data / "he_et_al/inspired" / model / setting / "summary.csv").open() as file:
            published = next(csv.DictReader(file)).get(f"{metric}@{cutoff}_mean")
        if published:
            one_hit = 1.001 / 211
            assert (value, n) == (
                pytest.approx(float(published), abs=5e-5 if protocol.filtered else one_hit),
                211,
            )
            compared += 1
    assert compared == len(MODELS) * 4 * 2 * 4
