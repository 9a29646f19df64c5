import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from crag_assets.llm.config import EmbeddingConfig
from crag_assets.llm.embedded.bert_to_onnx import write_onnx
from crag_assets.llm.session import LlmSession


def test_a_converted_model_gives_the_vectors_of_its_published_onnx_file(tmp_path):
    for name in "config.json", "tokenizer.json", "model.safetensors":
        hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", name, local_dir=tmp_path)
    write_onnx(tmp_path, tmp_path / "own.onnx")
    texts = ["We adopted a puppy.", "They adopted a kitten.", "Tax law is dull. " * 30]
    with LlmSession(tmp_path / "home") as session:
        ours = session.embedder(EmbeddingConfig(name=str(tmp_path), onnx_file="own.onnx")).embed(texts)
        np.testing.assert_allclose(ours, session.embedder(EmbeddingConfig()).embed(texts), atol=1e-5)


def test_a_model_of_another_kind_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "mpnet", "hidden_act": "gelu"}', encoding="utf-8")
    with pytest.raises(ValueError, match="not a BERT model"):
        write_onnx(tmp_path, tmp_path / "own.onnx")
