"""UniCRS's two frozen models, GPT-2 and RoBERTa, from their published weights.

The `transformers` library needs an older `tokenizers` than the rest of this package. Modules bear the names that
the weights have.
"""

import json
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from crag_assets.errors import CragError
from crag_assets.sources.files import read_json

_FILES = ("config.json", "vocab.json", "merges.txt", "model.safetensors")
_MAX_KEPT_STATES = 20_000


def model_files(name: str, folder: Path | None) -> list[Path]:
    if folder:
        paths = [folder / name / file for file in _FILES]
        if missing := [path for path in paths if not path.is_file()]:
            raise CragError(f"There is no {missing[0]}. Check unicrs.folder and the model's name.")
        return paths
    from huggingface_hub import hf_hub_download

    try:
        return [Path(hf_hub_download(name, file)) for file in _FILES]
    except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the system's
        raise CragError(
            f"Cannot fetch {name} from the Hugging Face hub ({type(error).__name__}). Check the name and the "
            f"network, name another model in [unicrs], or put its {', '.join(_FILES)} under unicrs.folder."
        ) from error


class FrozenModel(nn.Module):
    family: str

    def __init__(self, outline: dict[str, Any]) -> None:
        super().__init__()
        self.outline = outline
        # DialoGPT has no tokenizer.json. Both families use byte-level BPE.
        model = {"type": "BPE", "vocab": outline["vocabulary"], "merges": outline["merges"]}
        split = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
        described = {"version": "1.0", "added_tokens": [], "pre_tokenizer": split, "model": model}
        self._tokenizer = Tokenizer.from_str(json.dumps(described)).compile()

    def tokens(self, text: str) -> list[int]:
        return [*map(int, self._tokenizer.encode(text.encode(errors="replace").decode()).ids)]

    @classmethod
    def published(cls, name: str, folder: Path | None, layers: int | None) -> Self:
        config, vocabulary, merges, weights = model_files(name, folder)
        outline = read_json(config, dict[str, Any])
        if outline.get("model_type") != cls.family:
            raise CragError(
                f"{name} is a {outline.get('model_type')} model, where UniCRS needs a {cls.family}."
            )
        outline["vocabulary"] = read_json(vocabulary, dict[str, int])
        lines = merges.read_text(encoding="utf-8").split("\n")
        outline["merges"] = [line.split(" ") for line in lines if line and not line.startswith("#version")]
        with torch.device("meta"):
            model = cls({**outline, "layers": layers})
        try:
            with safe_open(weights, "pt") as file:
                stored = {re.sub(r"^(transformer|roberta)\.", "", key): key for key in file.keys()}  # noqa: SIM118
                stored.setdefault("wte.weight", "lm_head.weight")  # a file holds one of two tied weights
                state = {key: file.get_tensor(stored[key]).float() for key in model.state_dict()}
        except (SafetensorError, KeyError) as error:
            raise CragError(f"{weights} does not hold the whole model ({error}). Fetch it again.") from None
        model.load_state_dict(state, assign=True)
        return model.requires_grad_(False)


class _Affine(nn.Module):
    """GPT-2 stores a linear layer's weight transposed."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight, self.bias = (
            nn.Parameter(torch.empty(inputs, outputs)),
            nn.Parameter(torch.empty(outputs)),
        )

    def forward(self, states: Tensor) -> Tensor:
        return F.linear(states, self.weight.T, self.bias)


def _named(**modules: nn.Module) -> Any:
    return nn.ModuleDict(modules)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, is_seen: Tensor, heads: int) -> Tensor:
    """Shapes (batch, tokens, size), and (batch, queries or 1, keys) for the mask."""
    split = [each.float().unflatten(2, (heads, -1)).transpose(1, 2) for each in (queries, keys, values)]
    # A CPU's 16-bit attention is the slower one.
    with torch.autocast("cpu", enabled=False):
        return F.scaled_dot_product_attention(*split, is_seen[:, None]).transpose(1, 2).flatten(2)


class Gpt2(FrozenModel):
    family = "gpt2"

    def __init__(self, outline: dict[str, Any]) -> None:
        super().__init__(outline)
        self.size = size = outline["n_embd"]
        inner, epsilon = outline.get("n_inner") or 4 * size, outline["layer_norm_epsilon"]
        self.wte, self.wpe = (
            nn.Embedding(outline["vocab_size"], size),
            nn.Embedding(outline["n_positions"], size),
        )
        self.h: Any = nn.ModuleList(
            _named(
                ln_1=nn.LayerNorm(size, epsilon),
                attn=_named(c_attn=_Affine(size, 3 * size), c_proj=_Affine(size, size)),
                ln_2=nn.LayerNorm(size, epsilon),
                mlp=_named(c_fc=_Affine(size, inner), c_proj=_Affine(inner, size)),
            )
            for _ in range(outline["n_layer"])[: outline["layers"]]
        )
        self.is_cut = len(self.h) < outline["n_layer"]
        # The last norm's weights suit only the last layer's states.
        self.ln_f = nn.LayerNorm(size, epsilon, elementwise_affine=not self.is_cut)

    def forward(
        self, tokens: Tensor, is_token: Tensor, prompts: Sequence[Tensor], is_prompt: Tensor
    ) -> Tensor:
        """The last token's state. Each layer also attends to its prompt: keys and values, side by side."""
        states = self.wte(tokens) + self.wpe((is_token.cumsum(1) - 1).clamp(min=0))
        own = torch.eye(tokens.shape[1], dtype=torch.bool, device=tokens.device)
        is_seen = (is_token[:, None] & own.cumsum(0).bool()) | own
        is_seen = torch.cat([is_prompt[:, None].expand(-1, len(own), -1), is_seen], 2)
        # Keeping all that the backward pass needs takes many GB at the paper's size. A CPU computes it again.
        is_large = tokens.device.type == "cpu" and tokens.numel() * len(self.h) > _MAX_KEPT_STATES
        run = partial(checkpoint, self._block, use_reentrant=False) if is_large else self._block
        for block, prompt in zip(self.h, prompts, strict=True):
            states = run(block, states, prompt, is_seen)
        return self.ln_f(states[:, 0])

    def _block(self, block: Any, states: Tensor, prompt: Tensor, is_seen: Tensor) -> Tensor:
        queries, pairs = block.attn.c_attn(block.ln_1(states)).split([self.size, 2 * self.size], 2)
        if block is self.h[-1]:
            states, queries, is_seen = states[:, -1:], queries[:, -1:], is_seen[:, -1:]
        keys, values = torch.cat([prompt, pairs], 1).chunk(2, 2)
        states = states + block.attn.c_proj(_attend(queries, keys, values, is_seen, self.outline["n_head"]))
        return states + block.mlp.c_proj(F.gelu(block.mlp.c_fc(block.ln_2(states)), approximate="tanh"))


class Roberta(FrozenModel):
    family = "roberta"

    def __init__(self, outline: dict[str, Any]) -> None:
        super().__init__(outline)
        self.size = size = outline["hidden_size"]
        inner, epsilon = outline["intermediate_size"], outline["layer_norm_eps"]

        def output(inputs: int) -> nn.Module:
            return _named(dense=nn.Linear(inputs, size), LayerNorm=nn.LayerNorm(size, epsilon))

        self.embeddings = _named(
            word_embeddings=nn.Embedding(outline["vocab_size"], size),
            position_embeddings=nn.Embedding(outline["max_position_embeddings"], size),
            token_type_embeddings=nn.Embedding(outline["type_vocab_size"], size),
            LayerNorm=nn.LayerNorm(size, epsilon),
        )
        layers = (
            _named(
                attention=nn.ModuleDict(
                    {
                        "self": _named(**{name: nn.Linear(size, size) for name in ("query", "key", "value")}),
                        "output": output(size),
                    }
                ),
                intermediate=_named(dense=nn.Linear(size, inner)),
                output=output(inner),
            )
            for _ in range(outline["num_hidden_layers"])[: outline["layers"]]
        )
        self.encoder = _named(layer=nn.ModuleList(layers))

    def forward(self, tokens: Tensor, is_token: Tensor) -> Tensor:
        tables, places = self.embeddings, is_token.cumsum(1) + self.outline["pad_token_id"]
        states = tables.word_embeddings(tokens) + tables.position_embeddings(places)
        states = tables.LayerNorm(states + tables.token_type_embeddings.weight[0])
        for layer in self.encoder.layer:
            queries, keys, values = (linear(states) for linear in layer.attention.self.values())
            mixed = _attend(queries, keys, values, is_token[:, None], self.outline["num_attention_heads"])
            states = layer.attention.output.LayerNorm(states + layer.attention.output.dense(mixed))
            states = layer.output.LayerNorm(
                states + layer.output.dense(F.gelu(layer.intermediate.dense(states)))
            )
        return states
