"""Adding one user's large memory, through the first search, and then searching it. Needs CRAG_DATA.

The memory is all of LoCoMo, filled up with ReDial's dialogues, and the questions are from the seven conversations that
set no weight. All sides embed with the same ONNX file of all-MiniLM-L6-v2, on every core. mem0 runs with no LLM and no
telemetry, on its local Qdrant store, and without its optional keyword search, which only slows it.
It lives in a folder of its own:

    pip install --target FOLDER mem0ai
    CRAG_MEM0=FOLDER python -m tests.benchmarks memory

Point TMPDIR at a RAM disk, or mem0 mostly waits for the disk.
"""

import json
import os
import random
import sys
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

from tests.benchmarks.harness import Benchmark, Contender

QUESTIONS = 100
K = 5
FUSED = 50
USER = "everyone"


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
    from crag_assets.meminsight.scores import TUNING_CONVERSATIONS
    from crag_assets.memory.search.histories import documents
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
    place_of = {name: place for place, name in enumerate(memories.memory_id)}
    held_out = questions[questions.user_id.isin(questions.user_id.unique()[TUNING_CONVERSATIONS:])]
    asked = [(row.text, [place_of.get(name) for name in row.evidence]) for row in held_out.itertuples()]
    job = [turns, random.Random(0).sample(asked, QUESTIONS)]
    (folder / "job.json").write_text(json.dumps(job, default=datetime.isoformat), encoding="utf-8")


def _job(folder, add):
    """`add` stores the turns, and gives their ids and a function from a question to the ids found."""
    turns, asked = json.loads((folder / "job.json").read_text(encoding="utf-8"))

    def work():
        started = time.perf_counter()
        ids, search = add(turns)
        search("What was said first?")
        added = time.perf_counter()
        found = [search(text) for text, _ in asked]
        each = (time.perf_counter() - added) / len(asked)
        recall = sum(
            1 / len(places)
            for own, (_, places) in zip(found, asked, strict=True)
            for place in places
            if place is not None and ids[place] in own
        )
        return added - started, each, recall / len(asked)

    return work


def _encoder(folder, singly=False):
    """For one text at a time, the runtime gets its default threads, which share each text among the cores."""
    import onnxruntime

    from crag_assets.llm.config import EmbeddingConfig
    from crag_assets.llm.embedded.files import onnx_files
    from crag_assets.llm.session import LlmSession

    embedder = LlmSession(folder).embedder(EmbeddingConfig())
    if singly:
        embedder._encoder()._model = onnxruntime.InferenceSession(onnx_files(EmbeddingConfig())[0])
    return lambda texts: [one.pooled for one in embedder.embed_tokens(texts)]


def ours(folder):
    from crag_assets import Memory

    def add(turns):
        memory = Memory(tempfile.mkdtemp(dir=folder))
        ids = memory.add_many(turns, user=USER)
        return ids, lambda text: [one.id for one in memory.search(text, user=USER, k=K)]

    return _job(folder, add)


def mem0(folder):
    own, encode = tempfile.mkdtemp(dir=folder), _encoder(folder, singly=True)
    os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": own, "OPENAI_API_KEY": "never used"}
    sys.path.append(os.environ["CRAG_MEM0"])
    from mem0 import Memory

    def add(turns):
        store = {"path": f"{own}/qdrant", "embedding_model_dims": 384, "on_disk": True}
        memory = Memory.from_config({"vector_store": {"provider": "qdrant", "config": store}})
        memory.embedding_model = SimpleNamespace(embed=lambda text, _: encode([text])[0].tolist())
        messages = [{"role": "user", "content": f"{one['speaker']}: {one['text']}"} for one in turns]
        ids = [one["id"] for one in memory.add(messages, user_id=USER, infer=False)["results"]]
        return ids, lambda text: [
            one["id"] for one in memory.search(text, filters={"user_id": USER}, top_k=K)["results"]
        ]

    return _job(folder, add)


def bm25s_and_faiss(folder):
    """Scores are added, with the share for cosines that gave the best recall; reciprocal ranks gave less."""
    import bm25s
    import faiss
    import numpy as np
    import Stemmer

    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}
    words, flat, encode = bm25s.BM25(), faiss.IndexFlatIP(384), _encoder(folder)
    faiss.omp_set_num_threads(1)  # for a single query it is the faster setting

    def search(text):
        stems = bm25s.tokenize(text, return_ids=False, **options)
        (by_words,), (scores,) = words.retrieve(stems, k=FUSED, show_progress=False)
        (cosines,), (by_meaning,) = flat.search(np.array(encode([text])), FUSED)
        votes = Counter(dict(zip(by_words.tolist(), (scores / (scores[0] or 1)).tolist(), strict=True)))
        votes.update(dict(zip(by_meaning.tolist(), (cosines / 4).tolist(), strict=True)))
        return [row for row, _ in votes.most_common(K)]

    def add(turns):
        texts = [f"{one['speaker']}: {one['text']}" for one in turns]
        words.index(bm25s.tokenize(texts, **options), show_progress=False)
        for start in range(0, len(texts), 2048):
            flat.add(np.array(encode(texts[start : start + 2048])))
        return range(len(texts)), search

    return _job(folder, add)


def agree(our_figures, their_figures):
    (add, search, recall), (their_add, their_search, their_recall) = our_figures, their_figures
    assert recall > their_recall, f"Recall@{K} is {recall:.3f}, and theirs {their_recall:.3f}"
    return (
        f"adding {add:.1f} against {their_add:.1f} s, a search {1000 * search:.1f} against "
        f"{1000 * their_search:.1f} ms, Recall@{K} {recall:.3f} against {their_recall:.3f}"
    )


BENCHMARKS = [
    Benchmark(
        "Memory",
        "memories",
        (10_000, 100_000),
        prepare,
        Contender("Memory", ours),
        (
            *([Contender("mem0", mem0, target=2)] if "CRAG_MEM0" in os.environ else []),
            Contender("bm25s and FAISS, which store nothing", bm25s_and_faiss),
        ),
        agree,
        goal=f"Twice as fast as mem0 to add, and to search for {QUESTIONS} questions, with better recall.",
    )
]
