"""Exports a torch module as an ONNX graph whose tensors are stored separately."""

import logging
import warnings
from typing import Any

import onnx
import torch
from torch import Tensor, nn

OPSET = 18
"""ONNX Runtime's CUDA provider lacks operators of later opsets, and would fall back to the CPU."""


def trace_to_onnx(
    module: nn.Module, *inputs: Tensor, dynamic_shapes: Any = None
) -> onnx.ModelProto:
    """Return the graph of `module` for example `inputs`; `dynamic_shapes` is as in torch.onnx."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        program = torch.onnx.export(
            module.eval(),
            inputs,
            dynamo=True,
            optimize=False,
            opset_version=OPSET,
            verbose=False,
            dynamic_shapes=dynamic_shapes,
        )
    assert program is not None
    # As temporary graph inputs, the weights are neither folded nor renamed by the optimiser.
    # ONNX Runtime folds them when it loads the graph.
    ir_graph, names = program.model.graph, module.state_dict()
    weights = [ir_graph.initializers.pop(n) for n in list(ir_graph.initializers) if n in names]
    values = [weight.const_value for weight in weights]
    for weight in weights:
        weight.const_value = None
    ir_graph.inputs.extend(weights)
    program.optimize()
    for weight, value in zip(weights, values, strict=True):
        ir_graph.inputs.remove(weight)
        weight.const_value = value
        ir_graph.register_initializer(weight)
    model = program.model_proto
    model.ir_version = 8  # The opset's minimum; older runtimes reject later versions.
    # Remove the exporter's metadata, which has source paths of the training machine.
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]
    del graph.value_info[:]
    return model


def strip_tensors(model: onnx.ModelProto, names: set[str]) -> list[str]:
    """Remove the data of the tensors `names` from `model`; return the names that it uses."""
    used = {name for node in model.graph.node for name in node.input}
    for unused in [tensor for tensor in model.graph.initializer if tensor.name not in used]:
        model.graph.initializer.remove(unused)
    stripped = [tensor for tensor in model.graph.initializer if tensor.name in names]
    for tensor in stripped:
        onnx.external_data_helper.set_external_data(tensor, "archive")
        tensor.ClearField("raw_data")
    return [tensor.name for tensor in stripped]
