"""The graph layers and the frozen models, against dense formulas and PyTorch's own transformer."""

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs PyTorch: install the extra `baselines`")

from crag_assets.dialogue.query import Query, Utterance  # noqa: E402
from crag_assets.retrievers.baselines import layers  # noqa: E402
from crag_assets.retrievers.baselines.language_models import Gpt2, Roberta  # noqa: E402
from crag_assets.retrievers.baselines.network import each_utterance  # noqa: E402
from tests.support.language_models import write_models  # noqa: E402

NODES, RELATIONS, SIZE = 14, 3, 4
WANTED = [9, 2, 13, 5]
"""Node 13 has no edge."""
TRIPLES = np.random.default_rng(0).integers(0, [NODES - 1, RELATIONS, NODES - 1], (25, 3))


def mean_matrices():
    """Shape (relations, wanted nodes, nodes that they need), with the self-loops first."""
    adjacent = np.zeros((1 + RELATIONS, NODES, NODES))
    adjacent[0] = np.eye(NODES)
    for head, relation, tail in TRIPLES:
        adjacent[1 + relation, head, tail] = adjacent[1 + relation, tail, head] = 1
    means = (adjacent / np.maximum(adjacent.sum(2, keepdims=True), 1))[:, WANTED]
    needed = WANTED + [node for node in range(NODES) if node not in WANTED and means[:, :, node].any()]
    assert len(needed) < NODES
    return torch.tensor(means[:, :, needed], dtype=torch.float32)


def assert_same_with_gradients(module, ours, theirs):
    torch.testing.assert_close(ours, theirs)
    weights, direction = [*module.parameters()], torch.randn_like(ours)
    torch.testing.assert_close(*(torch.autograd.grad(each, weights, direction) for each in (ours, theirs)))


def test_the_one_hot_rgcn_is_the_dense_formula():
    layer = layers.OneHotRgcn(layers.Edges.into(WANTED, TRIPLES), SIZE)
    weights = torch.einsum("rk,ukd->rud", layer.mixtures, layer.bases.view(-1, layers.BASES, SIZE))
    assert_same_with_gradients(layer, layer(), (mean_matrices() @ weights).sum(0) + layer.root + layer.bias)


def test_the_residual_rgcn_is_the_dense_formula():
    layer = layers.ResidualRgcn(layers.Edges.into(WANTED, TRIPLES), SIZE)
    own, weights = layer.embeddings[: len(WANTED)], torch.einsum("rk,kio->rio", layer.mixtures, layer.bases)
    dense = own + own @ layer.root + (mean_matrices() @ layer.embeddings @ weights).sum(0) + layer.bias
    assert_same_with_gradients(layer, layer(), dense)


def test_the_gcn_is_the_dense_formula():
    adjacent = torch.eye(NODES)
    adjacent[TRIPLES[:, 0], TRIPLES[:, 2]] = adjacent[TRIPLES[:, 2], TRIPLES[:, 0]] = 1
    scale = torch.diag(adjacent.sum(1) ** -0.5)
    rows, layer = (scale @ adjacent @ scale)[:3], layers.Gcn(TRIPLES[:, ::2], 3, SIZE)
    assert_same_with_gradients(
        layer, layer(), rows[:, rows.any(0)] @ layer.embeddings @ layer.weight + layer.bias
    )


def test_rare_relations_and_a_hubs_last_neighbours_are_left_out(monkeypatch):
    monkeypatch.setattr(layers, "MAX_NEIGHBOURS", 4)
    triples = np.array([[0, 1, 700], *([node, 0, 0] for node in range(1, 600))])
    edges = layers.Edges.into([0], triples, rare=500)
    assert (edges.inputs, edges.shares.tolist()) == (5, [1, 0.25, 0.25, 0.25, 0.25])


def test_attention_pools_each_list_by_itself():
    pooling, vectors, lists = (
        layers.AttentionPooling(SIZE),
        torch.randn(5, SIZE),
        [[3, 1, 3], [], [0], [4, 2]],
    )
    rows = (vectors[each] for each in lists)
    alone = torch.cat([(torch.tanh(each @ pooling.a) @ pooling.b).softmax(0).T @ each for each in rows])
    assert_same_with_gradients(pooling, pooling(vectors, lists), alone)
    assert not pooling(vectors, [[]]).any()


def standard_layer(norm_first, activation, *parts):
    """From the weight and bias of: attention's input and output, the two linear layers and the two norms."""
    layer = torch.nn.TransformerEncoderLayer(
        16, 2, 64, 0, activation, batch_first=True, norm_first=norm_first
    )
    layer.load_state_dict(
        dict(zip(layer.state_dict(), (each for part in parts for each in part), strict=True))
    )
    return layer


@pytest.mark.parametrize("kept_states", [0, 1000])
def test_gpt2_with_a_prompt_is_a_causal_transformer_after_a_prefix(tmp_path, monkeypatch, kept_states):
    monkeypatch.setattr("crag_assets.retrievers.baselines.language_models._MAX_KEPT_STATES", kept_states)
    model, tokens = Gpt2.published("decoder", write_models(tmp_path), None), [5, 9, 2]
    states = torch.cat([torch.randn(2, 16), model.wte.weight[tokens] + model.wpe.weight[:3]])[None]
    prompts = []
    for block in model.h:
        prompts.append(block.attn.c_attn(block.ln_1(states[:, [0, 0, 1]]))[..., 16:].expand(2, -1, -1))
        linear = [(each.weight.T, each.bias) for each in (*block.attn.values(), *block.mlp.values())]
        norms = [(each.weight, each.bias) for each in (block.ln_1, block.ln_2)]
        layer = standard_layer(
            True, lambda x: torch.nn.functional.gelu(x, approximate="tanh"), *linear, *norms
        )
        states = layer(states, torch.ones(5, 5, dtype=torch.bool).triu(1))
    is_prompt = torch.tensor([[False, True, True]] * 2)
    ours = model(*layers.padded([tokens, [1] * 6], "cpu"), prompts, is_prompt)
    torch.testing.assert_close(ours[0], model.ln_f(states[0, -1]), atol=1e-4, rtol=0)


def test_roberta_is_a_transformer_encoder_whatever_the_padding(tmp_path):
    model, tokens = Roberta.published("encoder", write_models(tmp_path), 1), [0, 9, 2]
    words, places, kinds, norm = model.embeddings.values()
    states = norm(words.weight[tokens] + places.weight[2:5] + kinds.weight[0])[None]
    [layer] = model.encoder.layer
    joined = [
        torch.cat([getattr(each, name) for each in layer.attention.self.values()])
        for name in ("weight", "bias")
    ]
    first, second = layer.attention.output, layer.output
    others = (first.dense, layer.intermediate.dense, second.dense, first.LayerNorm, second.LayerNorm)
    theirs = standard_layer(False, "gelu", joined, *((each.weight, each.bias) for each in others))(states)
    torch.testing.assert_close(
        model(*layers.padded([tokens, [3] * 6], "cpu"))[:1, -3:], theirs, atol=1e-4, rtol=0
    )


def test_each_dialogue_gets_its_own_words_whether_or_not_it_continues_the_last():
    dialogues = ["a", "abc", "abd", "ab", "", "xb", "xbc", "xbc"]
    queries = [Query("", [Utterance(word, True, word) for word in words]) for words in dialogues]
    assert [*map("".join, each_utterance(queries, lambda said: [said.text]))] == dialogues
