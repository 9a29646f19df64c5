"""Searching one user's large memory, a question at a time. Needs CRAG_DATA.

The memory is all of LoCoMo, filled up with ReDial's dialogues, and the questions are from the seven
conversations that set no weight. Both sides use the same vectors, from the int8 export of the default
model, which embeds 100,000 turns in about a minute; both embed each question as part of the work.
"""

import json
import os
import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.benchmarks.harness import Benchmark, Contender

QUESTIONS = 500
K = 5
FUSED = 50
USER = "everyone"


def _embedding():
    from crag_assets.llm.config import EmbeddingConfig

    return EmbeddingConfig(onnx_file="onnx/model_quantized.onnx")


def _open(folder):
    from crag_assets.memory.memory import Memory

    return Memory(folder, embedding=_embedding())


def _filler(data):
    for number, line in enumerate((data / "redial/train_data.jsonl").read_text().splitlines()):
        dialogue = json.loads(line)
        for message in dialogue["messages"]:
            if message["text"].strip():
                yield {
                    "text": message["text"],
                    "speaker": "Asker"
                    if message["senderWorkerId"] == dialogue["initiatorWorkerId"]
                    else "Guide",
                    "session": f"redial/{number}",
                    "time": datetime(2022, 1, 1, tzinfo=UTC) + timedelta(number % 730),
                }


def prepare(size, folder):
    import sqlite3
    from itertools import islice

    import numpy as np

    from crag_assets.meminsight.scores import TUNING_CONVERSATIONS
    from crag_assets.memory.search.systems import documents
    from crag_assets.sources.locomo import read_memories, read_questions

    if "CRAG_DATA" not in os.environ:
        raise SystemExit("The memory benchmark needs the real data sets: set CRAG_DATA to their folder.")
    data = Path(os.environ["CRAG_DATA"])
    memories, questions = (read(data / "locomo/locomo10.json") for read in (read_memories, read_questions))
    turns = [
        {"text": one.searchable, "speaker": one.speaker, "session": one.session, "time": one.time}
        for one in documents(memories)
    ]
    turns += islice(_filler(data), size - len(turns))
    with _open(folder) as memory:
        ids = memory.add_many(turns, user=USER)
        memory.search("Embed everything.", user=USER)
    id_of = dict(zip(memories.memory_id, ids, strict=False))
    held_out = questions[questions.user_id.isin(questions.user_id.unique()[TUNING_CONVERSATIONS:])]
    asked = [(row.text, [id_of.get(name) for name in row.evidence]) for row in held_out.itertuples()]
    texts = [f"{turn['speaker']}: {turn['text']}" for turn in turns]
    (folder / "turns.json").write_text(json.dumps([ids, texts]))
    (folder / "questions.json").write_text(json.dumps(random.Random(0).sample(asked, QUESTIONS)))
    rows = sqlite3.connect(folder / "memory/memories.sqlite").execute(
        "SELECT vector FROM encodings ORDER BY memory"
    )
    np.save(folder / "vectors.npy", np.stack([np.frombuffer(vector, "<f4") for (vector,) in rows]))


def _recall(folder, search):
    asked = json.loads((folder / "questions.json").read_text())
    search("Warm up.")

    def work():
        found = ((search(text), evidence) for text, evidence in asked)
        return sum(name in ids and 1 / len(evidence) for ids, evidence in found for name in evidence) / len(
            asked
        )

    return work


def ours(folder):
    memory = _open(folder)
    return _recall(folder, lambda text: [one.id for one in memory.search(text, user=USER, k=K)])


def bm25s_and_faiss(folder):
    """Scores are added, with the share for cosines that gave the best recall; reciprocal ranks gave less."""
    import bm25s
    import faiss
    import numpy as np
    import Stemmer

    from crag_assets.llm.session import LlmSession

    ids, texts = json.loads((folder / "turns.json").read_text())
    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}
    words = bm25s.BM25()
    words.index(bm25s.tokenize(texts, **options), show_progress=False)
    vectors = np.load(folder / "vectors.npy")
    faiss.omp_set_num_threads(1)  # as we do: for a single query it is the faster setting
    flat = faiss.IndexFlatIP(vectors.shape[1])
    flat.add(vectors)
    del vectors
    embedder = LlmSession(folder).embedder(_embedding())

    def search(text):
        stems = bm25s.tokenize(text, return_ids=False, **options)
        (by_words,), (scores,) = words.retrieve(stems, k=FUSED, show_progress=False)
        (cosines,), (by_meaning,) = flat.search(embedder.embed_tokens([text])[0].pooled[None], FUSED)
        votes = Counter(dict(zip(by_words.tolist(), (scores / (scores[0] or 1)).tolist(), strict=True)))
        votes.update(dict(zip(by_meaning.tolist(), (cosines / 4).tolist(), strict=True)))
        return [ids[row] for row, _ in votes.most_common(K)]

    return _recall(folder, search)


def agree(our_recall, their_recall):
    assert our_recall > their_recall, f"Recall@{K} is {our_recall:.3f}, and theirs {their_recall:.3f}"
    return f"Recall@{K} {our_recall:.3f} against {their_recall:.3f}"


BENCHMARKS = [
    Benchmark(
        "Memory search",
        "memories",
        (10_000, 100_000),
        prepare,
        Contender("Memory.search", ours),
        (Contender("bm25s and a flat FAISS index", bm25s_and_faiss, target=1),),
        agree,
        goal=f"{QUESTIONS} questions. The target is for 100,000: level in time, with better recall.",
    )
]
