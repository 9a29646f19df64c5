"""Writes a BERT text encoder that is published only as safetensors as an ONNX file."""

import json
from pathlib import Path

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper, save_model
from safetensors.numpy import load_file

_RUNTIME = "com.microsoft"
"""ONNX Runtime's own operators, each of which is a whole part of a BERT layer."""
_STANDARD = ("MatMul", "Add", "LayerNormalization")
_INPUTS = ("input_ids", "token_type_ids")


def write_onnx(folder: Path, target: Path) -> None:
    """The graph takes no attention mask, as the encoder never pads."""
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    if (config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
        raise ValueError("it is not a BERT model, so embedding.onnx_file must name an ONNX file")
    stored = {
        name.removeprefix("bert."): one for name, one in load_file(folder / "model.safetensors").items()
    }
    nodes: list[NodeProto] = []
    weights: list[TensorProto] = []

    def weight(*names: str, is_matrix: bool = False) -> str:
        joined = np.concatenate([stored[name] for name in names], dtype=np.float32)
        weights.append(numpy_helper.from_array(joined.T if is_matrix else joined, names[0]))
        return names[0]

    def node(operator: str, *inputs: str, **attributes: float) -> str:
        name, domain = f"node{len(nodes)}", "" if operator in _STANDARD else _RUNTIME
        nodes.append(helper.make_node(operator, inputs, [name], domain=domain, **attributes))  # type: ignore[arg-type]
        return name

    def dense(state: str, part: str) -> tuple[str, str]:
        """The product, and the bias that the next operator adds."""
        matrix = weight(f"{part}.dense.weight", is_matrix=True)
        return node("MatMul", state, matrix), weight(f"{part}.dense.bias")

    def norm(part: str) -> tuple[str, str]:
        return weight(f"{part}.LayerNorm.weight"), weight(f"{part}.LayerNorm.bias")

    def add_and_norm(state: str, skipped: str, part: str) -> str:
        product, bias = dense(state, part)
        total = node("Add", node("Add", product, bias), skipped)
        return node("LayerNormalization", total, *norm(part), epsilon=epsilon)

    epsilon = config["layer_norm_eps"]
    tables = [weight(f"embeddings.{kind}_embeddings.weight") for kind in ("word", "position", "token_type")]
    state = node("EmbedLayerNormalization", *_INPUTS, *tables, *norm("embeddings"), epsilon=epsilon)
    nodes[-1].output.append("unused_mask")
    for layer in (f"encoder.layer.{number}" for number in range(config["num_hidden_layers"])):
        parts = [f"{layer}.attention.self.{part}" for part in ("query", "key", "value")]
        matrix = weight(*(f"{part}.weight" for part in parts), is_matrix=True)
        bias = weight(*(f"{part}.bias" for part in parts))
        attended = node("Attention", state, matrix, bias, num_heads=config["num_attention_heads"])
        state = add_and_norm(attended, state, f"{layer}.attention.output")
        state = add_and_norm(
            node("BiasGelu", *dense(state, f"{layer}.intermediate")), state, f"{layer}.output"
        )
    casts = [helper.make_node("Cast", [name], [f"{name}32"], to=TensorProto.INT32) for name in _INPUTS]
    nodes[0].input[:2] = [cast.output[0] for cast in casts]
    inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, ["texts", "tokens"]) for name in _INPUTS]
    output = helper.make_tensor_value_info(state, TensorProto.FLOAT, None)
    graph = helper.make_graph([*casts, *nodes], "bert", inputs, [output], weights)
    versions = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
    save_model(helper.make_model(graph, opset_imports=versions, ir_version=8), target, format="protobuf")
