import math

import numpy as np
import pytest

from crag_assets.meminsight.attributes import ATTRIBUTES
from crag_assets.meminsight.pairs import parse_pairs
from crag_assets.meminsight.retrieve import search_turns
from crag_assets.store.tables.conversations import MEMORIES, QUESTIONS


def annotated(subjects):
    return ATTRIBUTES.frame(
        {"subject_id": name, "rank": rank, "name": key, "value": value}
        for name, text in subjects.items()
        for rank, (key, value) in enumerate(parse_pairs(text) if "<" in text else (), 1)
    )


def search(memories, question, mode, embedder=None):
    """Each text is its own annotation; one without pairs stands for a failed annotation."""
    rows = [
        {"memory_id": name, "user_id": name[0], "speaker": "S", "text": text}
        for name, text in memories.items()
    ]
    asked = QUESTIONS.frame([{"question_id": "q", "user_id": "u", "text": question}])
    found = search_turns(
        MEMORIES.frame(rows), annotated(memories), asked, annotated({"q": question}), mode, 10, embedder
    )
    return dict(zip(found.memory_id, found.score, strict=True))


class Lookup:
    def __init__(self, vectors):
        self.vectors = vectors

    def embed(self, texts):
        return np.array([self.vectors[text] for text in texts], np.float32)


def test_values_must_match_and_rare_ones_under_the_same_name_count_most():
    memories = {
        "u1": "[pet]<Cat>",
        "u2": "[topic]<cat>",
        "u3": "[pet]<dog>",
        "u4": "[place]<Oslo>",
        "u5": "[pet]<cat food>",
        "x1": "[pet]<cat> [place]<Oslo>",
    }
    found = search(memories, "[pet]<cat> [place]<oslo>", "attribute")
    assert list(found) == ["u4", "u1", "u2"]
    assert list(found.values()) == pytest.approx([2 * math.log(6), 2 * math.log(3.5), math.log(3.5)])


def test_no_match_finds_nothing_and_the_newest_wins_a_tie():
    memories = {"u1": "[pet]<cat>", "u2": "[pet]<cat>", "u3": "[mood]<!!>"}
    assert search(memories, "[pet]<emu> [mood]<?>", "attribute") == {}
    assert list(search(memories, "[pet]<cat>", "attribute")) == ["u2", "u1"]


def test_text_stands_in_for_a_failed_annotation():
    memories = {"u1": "My cat sleeps.", "u2": "A catalogue.", "u3": "[pet]<dog>"}
    assert list(search(memories, "[pet]<cat>", "attribute")) == ["u1"]
    assert list(search(memories, "Whose dog is it?", "attribute")) == ["u3"]


def test_a_memory_is_the_mean_of_its_pairs_or_its_whole_string():
    memories = {"u1": "[a]<x> [b]<y>", "u2": "plain"}
    vectors = {"[a]<x>": [1, 0], "[b]<y>": [0, 1], "S: plain": [0.6, 0.8], "S: [a]<x> [b]<y>": [0, 1]}
    assert search(memories, "[a]<x>", "mean", Lookup(vectors)) == pytest.approx({"u1": 0.5**0.5, "u2": 0.6})
    assert list(search(memories, "[a]<x>", "whole", Lookup(vectors)).items()) == [
        ("u2", pytest.approx(0.6)),
        ("u1", 0),
    ]
