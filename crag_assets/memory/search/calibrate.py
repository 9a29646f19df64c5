"""Sets `hybrid`'s weights on LoCoMo's first three conversations.

python -m crag_assets.memory.search.calibrate LOCOMO10.JSON
"""

import json
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from crag_assets.llm.config import EmbeddingConfig
from crag_assets.llm.embedder import Embedder
from crag_assets.llm.session import LlmSession
from crag_assets.meminsight.scores import TUNING_CONVERSATIONS
from crag_assets.memory.search.hybrid import WEIGHTS_FILE, Weights, shortlist
from crag_assets.memory.search.learning import CandidateLists, examples, fit_weights
from crag_assets.memory.search.signals import IndexedQuestion, Signals
from crag_assets.memory.search.systems import by_user, indexed_questions
from crag_assets.retrievers.vectors import Rows
from crag_assets.sources.locomo import read_memories, read_questions

_SHORTLIST = 100
_SHARED = (
    *("timely", "other_speaker", "tells_when", "tells_past", "self_share", "novelty", "asks"),
    *("words_exchange", "meaning_passage", "meaning_nearby_if_several"),
)
_QUICK = ("names", "words_nearby", "words_nearby_by_detail", "meaning", "meaning_previous", "meaning_asked")
_FULL = (
    *("has_picture", "tokens", "tokens_previous", "tokens_asked"),
    *("tokens_exchange", "tokens_nearby", "tokens_nearby_by_detail"),
)


def calibrate(path: Path, embedder: Embedder) -> dict[str, Weights]:
    users = list(by_user(read_memories(path), read_questions(path)))[:TUNING_CONVERSATIONS]
    put = [(own, asked, list(indexed_questions(own, asked, embedder))) for own, asked in users]

    def fit(names: Sequence[str], candidates: Callable[[IndexedQuestion], tuple[Rows, Signals]]) -> Weights:
        seen = [one for own, asked, each in put for one in examples(own, asked, map(candidates, each))]
        weights = fit_weights(CandidateLists.of(seen, names)).tolist()
        return {name: round(weight, 2) for name, weight in zip(names, weights, strict=True)}

    quick = fit(_SHARED + _QUICK, _every_candidate)
    return {"quick": quick, "full": fit(_SHARED + _FULL, lambda one: shortlist(one, _SHORTLIST, quick))}


def _every_candidate(question: IndexedQuestion) -> tuple[Rows, Signals]:
    rows = question.candidates(_SHORTLIST, None)
    return rows, question.quick_signals(rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, LlmSession(Path(home)) as session:
        found = calibrate(Path(sys.argv[1]), session.embedder(EmbeddingConfig()))
    WEIGHTS_FILE.write_text(json.dumps(found, indent=2) + "\n", encoding="utf-8")
