import math
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rank_bm25 import BM25Okapi

from crag_assets.llm.embedder import unit
from crag_assets.memory.search.encoding import Encoding, encode_memories, encode_queries
from crag_assets.memory.search.index import NONE, Document, MemoryIndex
from crag_assets.memory.search.passages import LONGEST_PASSAGE, passages, size_of
from crag_assets.memory.search.tokens import TokenIndex
from crag_assets.memory.search.words import K1, B, Bm25Index, stems
from crag_assets.retrievers import vectors
from crag_assets.retrievers.vectors import VectorIndex, top


@pytest.mark.parametrize("k", [1, 7, 50, 80])
def test_top_is_a_stable_sort_cut_short(k):
    scores = np.random.default_rng(k).integers(0, 6, 50).astype(float)
    assert top(scores, k).tolist() == sorted(range(50), key=lambda row: -scores[row])[:k]


def test_word_scores_agree_with_rank_bm25_under_lucenes_idf():
    random = np.random.default_rng(0)
    vocabulary = ["cats", "cat", "running", "runs", "the", "piano", "Lisbon", "1917", "café"]
    texts = [" ".join(random.choice(vocabulary, random.integers(0, 9))) for _ in range(40)]
    corpus = [stems(text) for text in texts]
    oracle = BM25Okapi(corpus, k1=K1, b=B)
    for stem in oracle.idf:
        holders = sum(stem in text for text in corpus)
        oracle.idf[stem] = math.log(1 + (40 - holders + 0.5) / (holders + 0.5))
    rarity, _, counts = Bm25Index(texts).match("Is the CAT running to a café, or a zoo?")
    np.testing.assert_allclose(rarity @ counts, oracle.get_scores(["cat", "run", "cafe", "zoo"]), rtol=1e-5)


def test_a_large_vector_index_finds_nearly_what_exact_search_does_while_it_grows(monkeypatch):
    monkeypatch.setattr(vectors, "EXACT_UP_TO", 1000)
    random = np.random.default_rng(0)
    centres = random.standard_normal((200, 100), np.float32) + 1
    stored = unit(centres[random.integers(200, size=9000)] + random.standard_normal((9000, 100), np.float32))
    index, odd = VectorIndex(stored[:900]), np.arange(1, 9000, 2)
    assert index.search(stored[3], 5)[0].tolist() == np.argsort(-stored[:900] @ stored[3])[:5].tolist()
    for start in range(900, 9000, 2700):
        index.add(stored[start : start + 2700])
        assert index.search(stored[start], 1)[0].tolist() == [start]
    for among, rows in (None, np.arange(9000)), (odd, odd):
        shared = [
            len(set(index.search(query, 10, among)[0]) & set(rows[np.argsort(-stored[rows] @ query)[:10]]))
            for query in unit(centres[:30])
        ]
        assert np.mean(shared) > 9.7


def test_token_matches_equal_a_loop_over_signed_vectors(embedder):
    long = "Tax law is dull, and tax forms are long. " * 15 + "Our dog hid them."
    parts = ["We adopted a puppy.", "", *passages(long)]
    index = TokenIndex()
    for text in *parts[:2], long:
        index.add(encode_memories([text], embedder))
    (query,) = encode_queries(["dog tax"], embedder)
    shares, wanted = np.array([0.7, 0.3], np.float32), [3, 0, 2]
    cosines = index.match(query.tokens, shares, np.array(wanted))
    signed = [np.sign(embedder.embed_tokens([parts[one]])[0].vectors[1:-1]) / 384**0.5 for one in wanted]
    expected = [[max(token @ other for other in text) for text in signed] for token in query.tokens]
    phrases = [
        max(shares @ (query.tokens @ text[start : start + 8].T).max(axis=1) for start in range(len(text)))
        for text in signed
    ]
    np.testing.assert_allclose(cosines, [*expected, phrases], atol=1e-4)
    np.testing.assert_allclose(index.rarity(query.token_ids), [math.log(1 + 2.5 / 1.5)] * 2, rtol=1e-5)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.lists(st.sampled_from(["word ", "Stop. ", "\n\n", "猫" * 90, "x" * 700, "\ud800"]), max_size=60).map(
        "".join
    )
)
def test_passages_are_short_and_lose_only_spaces(text):
    cut = passages(text)
    assert all(size_of(one) <= LONGEST_PASSAGE for one in cut)
    assert "".join("".join(cut).split()).encode(errors="replace") == "".join(text.split()).encode(
        errors="replace"
    )


def test_cached_encodings_are_the_computed_ones(embedder):
    texts = ["Short.", "A long story. " * 100, "Short."]
    assert [encode_memories(texts, embedder, cached=True)] * 2 == [
        encode_memories(texts, embedder, cached=True),
        encode_memories(texts, embedder),
    ]
    np.testing.assert_equal(encode_queries(texts, embedder, cached=True), encode_queries(texts, embedder))


def plain_index(documents):
    index = MemoryIndex()
    for document in documents:
        index.add([document], [Encoding(np.ones(4, "<f4").tobytes())])
    return index


def test_neighbours_keep_to_their_session_when_sessions_interleave():
    index = plain_index([Document("x", session=session) for session in ("a", "b", None, "a", "b", "a")])
    assert index.around(np.array([3, 1, 2]), 2).T.tolist() == [
        [NONE, 0, 3, 5, NONE],
        [NONE, NONE, 1, 4, NONE],
        [NONE, NONE, 2, NONE, NONE],
    ]


def test_timeliness_fades_after_a_period_and_is_nothing_before():
    days = [datetime(2023, 5, day) for day in (7, 8, 15)]
    index = plain_index([Document("x", time=time) for time in (*days, None)])
    assert index.timeliness([(days[1].date(),) * 2]) == pytest.approx([0, 1, 0.7 / math.e, 0])
