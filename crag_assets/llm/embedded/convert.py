"""Writes a SmolLM2 or SmolLM3 chat model as a 4-bit GGUF file for llama.cpp."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches NumPy the bfloat16 that the weights are stored in)
import numpy as np
from safetensors import safe_open

from crag_assets.cores import usable_cores

_PRE_TOKENIZERS = {"llama": "smollm", "smollm3": "smaug-bpe"}
_WITHOUT_THINKING = (
    "{% for message in messages %}{{ '<|im_start|>' + message.role + '\\n' }}"
    "{% if message.role == 'assistant' %}{{ '<think>\\n\\n</think>\\n' }}{% endif %}"
    "{{ message.content + '<|im_end|>\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n<think>\\n\\n</think>\\n' }}{% endif %}"
)
"""This replaces SmolLM3's chat template, which makes it reason at length and puts today's date in every prompt."""
_ROWS_AT_ONCE = 256
"""This many rows are quantised at a time, which is few enough to stay in the processor's cache."""


def _interleave_rotary_halves(weight: np.ndarray, heads: int) -> np.ndarray:
    """Reorder a weight's rows. Hugging Face stores each head's rotary halves apart, and llama.cpp pairs them."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def _storage_type(name: str, weight: np.ndarray) -> gguf.GGMLQuantizationType:
    """Choose a tensor's precision. The token embeddings get 8 bits, since they are also the sensitive output layer."""
    kinds = gguf.GGMLQuantizationType
    if weight.ndim == 1:
        return kinds.F32
    return kinds.Q8_0 if "embed_tokens" in name else kinds.Q4_0


def _tensors(folder: Path) -> Iterator[tuple[str, np.ndarray]]:
    for shard in sorted(folder.glob("model*.safetensors")):
        with safe_open(shard, "numpy") as tensors:
            yield from ((name, tensors.get_tensor(name)) for name in tensors.keys())  # noqa: SIM118


def _quantized(weight: np.ndarray, kind: gguf.GGMLQuantizationType, pool: ThreadPoolExecutor) -> np.ndarray:
    slices = (weight[at : at + _ROWS_AT_ONCE] for at in range(0, len(weight), _ROWS_AT_ONCE))
    return np.concatenate(
        [*pool.map(lambda rows: gguf.quants.quantize(rows.astype(np.float32), kind), slices)]
    )


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, architecture: str) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    added, kinds = tokenizer["added_tokens"], gguf.TokenType
    vocabulary = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    kind_of = {token["content"]: kinds.CONTROL if token["special"] else kinds.USER_DEFINED for token in added}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_PRE_TOKENIZERS[architecture])
    writer.add_token_list(tokens)
    writer.add_token_types([kind_of.get(token, kinds.NORMAL) for token in tokens])
    special = gguf.SpecialVocab(folder, load_merges=True)
    if architecture == "smollm3":
        special.chat_template = _WITHOUT_THINKING
    special.add_to_gguf(writer)
    writer.add_add_bos_token(False)


def write_gguf(folder: Path, model: str, target: Path) -> None:
    """Convert the model in `folder`. The output must stay byte for byte the same, as its digest is in cache keys."""
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]

    writer = gguf.GGUFWriter(target, config["model_type"])
    writer.add_name(model)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_tokenizer(writer, folder, config["model_type"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with ThreadPoolExecutor(usable_cores()) as pool:
        for name, weight in _tensors(folder):
            if name.endswith("q_proj.weight"):
                weight = _interleave_rotary_halves(weight, heads)
            elif name.endswith("k_proj.weight"):
                weight = _interleave_rotary_halves(weight, kv_heads)
            kind = _storage_type(name, weight)
            stored_name = names.get_name(name, try_suffixes=(".weight",))
            assert stored_name, f"{name} is no tensor of a Llama model"
            writer.add_tensor(stored_name, _quantized(weight, kind, pool), raw_dtype=kind)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
