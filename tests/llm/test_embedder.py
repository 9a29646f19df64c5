from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from crag_assets.errors import CragError
from crag_assets.llm.config import EmbeddingConfig, LimitsConfig
from crag_assets.llm.embedded.files import onnx_files
from crag_assets.llm.session import LlmSession
from tests.llm.asking import all_bytes
from tests.support.llm_server import Faults, bag_of_words

TEXTS = ["A cat sleeps.", "A kitten is napping on the old sofa.", "Tax law", "", "A cat sleeps."]


def sent_texts(server):
    return [text for body in server.embedding_requests for text in body["input"]]


def test_embedded_vectors_equal_a_padded_batch_with_masked_means(session):
    import onnxruntime
    from tokenizers import Padding, Tokenizer

    weights, vocabulary = onnx_files(EmbeddingConfig())
    encodings = Tokenizer.from_file(vocabulary).compile().encode_batch(TEXTS, padding=Padding())
    ids, mask = (
        np.array([getattr(one, name) for one in encodings], int) for name in ("ids", "attention_mask")
    )
    feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
    sums = (onnxruntime.InferenceSession(weights).run(None, feed)[0] * mask[..., None]).sum(axis=1)

    embedder = session.embedder(EmbeddingConfig())
    vectors = embedder.embed(TEXTS)
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(vectors, sums / np.linalg.norm(sums, axis=1, keepdims=True), atol=1e-5)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.3
    for tokens, row, count, vector in zip(
        embedder.embed_tokens(TEXTS), ids, mask.sum(1), vectors, strict=True
    ):
        assert tokens.ids.tolist() == row[:count].tolist()
        np.testing.assert_allclose(np.linalg.norm(tokens.vectors, axis=1), np.ones(count), atol=1e-5)
        np.testing.assert_allclose(tokens.pooled, vector, atol=1e-6)


def test_embedded_vectors_are_free_cached_and_can_be_forgotten(home, monkeypatch):
    with LlmSession(home, LimitsConfig(requests=0)) as session:
        embedder = session.embedder(EmbeddingConfig())
        vectors = embedder.embed([*TEXTS, "long \ud83d " * 100_000])
        unstored = embedder.embed_tokens(["a query"])[0].pooled[None]
        assert unstored[0].tobytes() not in all_bytes(home)
        np.testing.assert_array_equal(unstored, embedder.embed(["a query"]))
    monkeypatch.setattr("crag_assets.llm.embedded.encoder.OnnxEncoder", None)
    with LlmSession(home) as session:
        embedder = session.embedder(EmbeddingConfig())
        np.testing.assert_array_equal(embedder.embed(TEXTS), vectors[:-1])
        assert embedder.forget(["Tax law", "never seen"]) == 1
    assert [vector.tobytes() in all_bytes(home) for vector in vectors[:3]] == [True, True, False]


def test_a_folder_is_a_model_too_and_is_known_by_its_files(session, tmp_path):
    config = EmbeddingConfig(name=str(tmp_path), onnx_file="weights.onnx")
    with pytest.raises(CragError, match=r"no .*weights\.onnx"):
        session.identity(config)
    for name, path in zip(("weights.onnx", "tokenizer.json"), onnx_files(EmbeddingConfig()), strict=True):
        (tmp_path / name).symlink_to(path)
    assert session.identity(config, fetch=False) == session.identity(EmbeddingConfig())
    assert session.identity(config) != session.identity(EmbeddingConfig(pooling="cls"))


def test_hosted_vectors_land_on_their_texts_despite_faults_and_are_bought_once(home, server):
    server.faults = Faults(0.9, kinds=("rate_limit", "server_error", "dropped", "error_in_200", "no_choices"))
    many = [f"text {number} " + "word " * (number % 7) for number in range(100)]
    expected = np.array([bag_of_words(text) for text in many + TEXTS])
    for _ in range(2):
        server.embedding_requests = []
        with LlmSession(home) as session:
            vectors = session.embedder(server.embedding()).embed(many + TEXTS)
        np.testing.assert_allclose(vectors, expected / np.linalg.norm(expected, axis=1)[:, None], atol=1e-6)
    assert not server.embedding_requests


def test_calls_at_once_buy_each_vector_once(session, server):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(session.embedder(server.embedding()).embed, [TEXTS] * 4))
    assert sorted(sent_texts(server)) == sorted({text or " " for text in TEXTS})


def test_a_forgotten_hosted_vector_is_bought_again(session, server):
    embedder = session.embedder(server.embedding())
    embedder.embed(["a", "b"])
    assert embedder.forget(["a"]) == 1
    embedder.embed(["a", "b"])
    assert sent_texts(server) == ["a", "b", "a"]
    with pytest.raises(CragError, match="embedded model"):
        embedder.embed_tokens(["a"])


def test_a_hole_in_the_vectors_stops_the_run(session, server):
    server.faults = Faults(1, lasting=True, kinds=("server_error",))
    with pytest.raises(CragError, match="gave no embeddings"):
        session.embedder(server.embedding(retries=1)).embed(TEXTS)
