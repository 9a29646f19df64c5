"""A tiny GPT-2 and RoBERTa with random weights, in the files that the hub has."""

import json

import torch
from safetensors.torch import save_file

from crag_assets.retrievers.baselines.language_models import Gpt2, Roberta

_BYTES = [*range(33, 127), *range(161, 173), *range(174, 324)]
"""The characters that stand for the 256 bytes in byte-level BPE."""
_VOCABULARY = {
    token: number for number, token in enumerate(["<s>", "<pad>", "</s>", "Ġa", *map(chr, _BYTES)])
}
_SHARED = {"vocab_size": len(_VOCABULARY), "bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
_DECODER = {"n_embd": 16, "n_head": 2, "n_layer": 2, "n_positions": 256, "layer_norm_epsilon": 1e-5}
_ENCODER = {
    "hidden_size": 16,
    "intermediate_size": 64,
    "num_attention_heads": 2,
    "num_hidden_layers": 2,
    "max_position_embeddings": 258,
    "type_vocab_size": 1,
    "layer_norm_eps": 1e-5,
}


def write_models(folder):
    generator = torch.Generator().manual_seed(0)
    for name, kind, config, prefix in (
        ("decoder", Gpt2, _DECODER, "transformer"),
        ("encoder", Roberta, _ENCODER, "roberta"),
    ):
        config = {**config, **_SHARED, "model_type": kind.family}
        model = kind({**config, "vocabulary": _VOCABULARY, "merges": [], "layers": None})
        weights = {
            f"{prefix}.{key}": 0.1 * torch.randn(each.shape, generator=generator)
            + (each.ndim == 1 and key.endswith("weight"))
            for key, each in model.state_dict().items()
        }
        (folder / name).mkdir(parents=True)
        save_file(weights, folder / name / "model.safetensors")
        (folder / name / "config.json").write_text(json.dumps(config))
        (folder / name / "vocab.json").write_text(json.dumps(_VOCABULARY))
        (folder / name / "merges.txt").write_text("#version: 0.2\nĠ a\n", encoding="utf-8")
    return folder
