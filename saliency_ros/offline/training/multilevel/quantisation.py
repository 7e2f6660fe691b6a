"""Int8 quantisation of matrices, and the CPU graph that multiplies by them."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from saliency_ros.core.arrays import Array

MAX_WEIGHT = 63
"""With 8-bit weights, products overflow on x86 processors that lack VNNI."""


def quantise_matrix(name: str, matrix: Array) -> dict[str, Array]:
    """Return the outputs×inputs `matrix` as tensors `name`.int8 (transposed) and `name`.scale."""
    scale = np.maximum(np.abs(matrix).max(1), 1e-12) / np.float32(MAX_WEIGHT)
    quantised = np.round(matrix.T / scale).astype(np.int8, order="C")
    return {f"{name}.int8": quantised, f"{name}.scale": scale}


def convert_to_int8_matmul(model: onnx.ModelProto, tensors: dict[str, Array]) -> onnx.ModelProto:
    """Return a copy of `model` that multiplies directly by the int8 matrices in `tensors`."""
    result = onnx.ModelProto()
    result.CopyFrom(model)
    pending, nodes = list(model.graph.node), []
    matrices = {
        node.output[0]: node.input[0]
        for node in pending
        if node.op_type == "Transpose" and f"{node.input[0]}.int8" in tensors
    }
    while pending:
        node = pending.pop(0)
        if node.op_type == "MatMul" and node.input[1] in matrices:
            parts = [f"{matrices[node.input[1]]}.{part}" for part in ("int8", "scale")]
            result.graph.initializer.extend(numpy_helper.from_array(tensors[n], n) for n in parts)
            nodes += _make_int8_matmul(node, parts, pending, tensors)
        elif node.output[0] not in matrices:
            nodes.append(node)
    del result.graph.node[:]
    result.graph.node.extend(nodes)
    result.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return result


def _make_int8_matmul(
    product: onnx.NodeProto,
    parts: list[str],
    pending: list[onnx.NodeProto],
    tensors: dict[str, Array],
) -> list[onnx.NodeProto]:
    # Fuse a following bias and layer scale into the MatMul, which saves two passes.
    (matrix, scale), output, nodes = parts, product.output[0], []
    bias, output = _pop_consumer("Add", output, pending, tensors)
    gain, output = _pop_consumer("Mul", output, pending, tensors) if bias else ("", output)
    if gain:
        nodes = [
            helper.make_node("Mul", [name, gain], [f"{name}.gained"]) for name in (scale, bias)
        ]
        scale, bias = f"{scale}.gained", f"{bias}.gained"
    inputs = [product.input[0], matrix, scale, "", bias]
    matmul = helper.make_node("DynamicQuantizeMatMul", inputs, [output], domain="com.microsoft")
    return [*nodes, matmul]


def _pop_consumer(
    operator: str, value: str, pending: list[onnx.NodeProto], tensors: dict[str, Array]
) -> tuple[str, str]:
    nodes = [node for node in pending if value in node.input]
    if len(nodes) == 1 and nodes[0].op_type == operator and nodes[0].input[1] in tensors:
        pending.remove(nodes[0])
        return nodes[0].input[1], nodes[0].output[0]
    return "", value


def fuse_attention(model: onnx.ModelProto, heads: dict[str, int]) -> None:
    """Replace attention subgraphs of the int8 `model` by QAttention, in place.

    `heads` has each module's number of heads, by name. The fused operator saves a dozen
    single-threaded reshapes and transposes.
    """
    nodes = list(model.graph.node)
    products = {node.input[1]: node for node in nodes if node.op_type == "DynamicQuantizeMatMul"}
    for name, count in heads.items():
        first, last = (products.get(f"{name}.{part}.weight.int8") for part in ("qkv", "proj"))
        if first is None or last is None:
            continue
        tokens, matrix, matrix_scale, _, bias = first.input
        values, scale, zero = (f"{name}.{part}" for part in ("levels", "scale", "zero"))
        inputs, last.input[0] = [values, matrix, bias, scale, matrix_scale, "", zero], name
        nodes[nodes.index(first) : nodes.index(first)] = [
            helper.make_node("DynamicQuantizeLinear", [tokens], [values, scale, zero]),
            helper.make_node("QAttention", inputs, [name], domain="com.microsoft", num_heads=count),
        ]
    needed, live = {output.name for output in model.graph.output}, []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(node.input)
            live.append(node)
    del model.graph.node[:]
    model.graph.node.extend(reversed(live))
