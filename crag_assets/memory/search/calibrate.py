"""Fits `hybrid`'s weights, and prints its Recall@5 on histories and on whole sets that were left out of a fit.

python -m crag_assets.memory.search.calibrate LOCOMO10.JSON [FOLDER_OF_CHATS ...]

Only LoCoMo's first three conversations are read, so that the other seven stay a test.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crag_assets.llm.config import EmbeddingConfig
from crag_assets.llm.embedder import Embedder
from crag_assets.llm.session import LlmSession
from crag_assets.meminsight.scores import TUNING_CONVERSATIONS, evidence_recall
from crag_assets.memory.search.config import SearchConfig
from crag_assets.memory.search.histories import by_user, indexed_questions
from crag_assets.memory.search.hybrid import WEIGHTS_FILE, Weights, search
from crag_assets.memory.search.learning import (
    CandidateLists,
    Example,
    examples,
    fit_weights,
    unfitted_shortlist,
)
from crag_assets.memory.search.signals import IndexedQuestion
from crag_assets.sources import chats, locomo
from crag_assets.store.home import Home

_FOLDS = 4
_SHORTLIST = 100
_K = 5
_EVERYWHERE, _PEOPLE, _ASSISTANT = (1, 1), (1, 0), (0, 1)
"""Where a signal counts: in talk among people, and in a chat with an assistant or among notes."""
Terms = Sequence[tuple[tuple[int, int], str]]
"""Each weight to fit: where it counts, and its signal. A + before the signal keeps it from falling below zero."""


_LEAST = {"words_only_here": 5.0}
"""The sets hardly ever bury an answer in a long turn on another matter, so they cannot teach this weight."""


def _terms(everywhere: str, people: str, assistant: str) -> Terms:
    named = (_EVERYWHERE, everywhere), (_PEOPLE, people), (_ASSISTANT, assistant)
    return [(where, name) for where, names in named for name in names.split()]


_MEANING = _terms(
    "timely other_speaker +self_share +novelty +meaning +meaning_stretch assistant +assistant_asked_for",
    "tells_when tells_past asks +words_exchange meaning_nearby_if_several",
    "length_among_many words_only_here +meaning +words_of_best follows_on +personal personal_if_past",
)
MODELS = {
    "words": _terms(
        "timely other_speaker +words_of_best", "+words_exchange +words_nearby", "words_only_here"
    ),
    "quick": [
        *_MEANING,
        *_terms("+meaning_asked", "names +words_nearby words_nearby_by_detail meaning_previous", ""),
    ],
    "full": [
        *_MEANING,
        *_terms(
            "+tokens +tokens_in_phrase",
            "+tokens_asked tokens_previous +tokens_exchange +tokens_nearby tokens_nearby_by_detail",
            "+tokens_answered",
        ),
    ],
}


class KnownQuestion(NamedTuple):
    set: str
    fold: int
    question: IndexedQuestion
    example: Example


def labelled_questions(
    locomo_file: Path, folders: Sequence[Path], embedder: Embedder
) -> Iterator[KnownQuestion]:
    histories = list(by_user(locomo.read_memories(locomo_file), locomo.read_questions(locomo_file)))
    del histories[TUNING_CONVERSATIONS:]
    for folder in folders:
        histories += by_user(chats.read_memories(folder), chats.read_questions(folder).rows)
    seen: Counter[str] = Counter()
    for own, asked in histories:
        name = next(iter(asked.question_set.dropna()), "locomo")
        seen[name] += 1
        questions = list(indexed_questions(own, asked, embedder))
        made = examples(own, asked, (unfitted_shortlist(one, _SHORTLIST) for one in questions))
        for question, example in zip(questions, made, strict=True):
            yield KnownQuestion(name, seen[name] % _FOLDS, question, example)


def calibrate(labelled: Sequence[KnownQuestion]) -> dict[str, Weights]:
    return {model: _fit(labelled, terms) for model, terms in MODELS.items()}


def _fit(labelled: Sequence[KnownQuestion], terms: Terms) -> Weights:
    names = [name.removeprefix("+") for _, name in terms]
    wheres = np.array([where for where, _ in terms], np.float32)
    lists = CandidateLists.of([one.example for one in labelled], names)
    people = np.array([one.example.signals["among_people"][0] for one in labelled])
    lists.values[...] *= (np.column_stack([people, 1 - people]) @ wheres.T)[:, None]
    fitted = fit_weights(
        lists, [0 if name.startswith("+") else _LEAST.get(name, -np.inf) for _, name in terms]
    )
    weights = dict.fromkeys(names, np.zeros(2))
    for name, own in zip(names, fitted[:, None] * wheres, strict=True):
        weights[name] = weights[name] + own
    return {name: (own.round(2) + 0).tolist() for name, own in weights.items()}


def recall_when_left_out(labelled: Sequence[KnownQuestion], part: str) -> dict[str, float]:
    """Each set's Recall@5, when each question is searched by weights fitted without its `fold` or its `set`."""
    recalls: dict[str, list[float]] = {one.set: [] for one in labelled}
    for left_out in sorted({getattr(one, part) for one in labelled}):
        weights = calibrate([one for one in labelled if getattr(one, part) != left_out])
        for one in labelled:
            if getattr(one, part) == left_out:
                found = search(one.question, _K, SearchConfig().shortlist, weights=weights).rows
                recalls[one.set].append(evidence_recall(found.tolist(), one.example.evidence))
    return {name: round(float(np.mean(own)), 3) for name, own in recalls.items()}


if __name__ == "__main__":
    with LlmSession(Home.resolve(None).root) as session:
        paths = list(map(Path, sys.argv[1:]))
        known = list(labelled_questions(paths[0], paths[1:], session.embedder(EmbeddingConfig())))
    one_a_line = re.sub(r"\[\s+(\S+)\s+(\S+)\s+\]", r"[\1 \2]", json.dumps(calibrate(known), indent=2))
    WEIGHTS_FILE.write_text(one_a_line + "\n", encoding="utf-8")
    print("With its history left out:", recall_when_left_out(known, "fold"))
    if len({one.set for one in known}) > 1:
        print("With its set left out:", recall_when_left_out(known, "set"))
