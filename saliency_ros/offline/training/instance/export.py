"""From torch to a weights file and back."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from saliency_ros.compute.weights import Weights
from saliency_ros.core.arrays import Array
from saliency_ros.offline.training.instance.networks import (
    BOX_OFFSETS,
    OUTLINE,
    Networks,
    decode_box_offsets,
)
from saliency_ros.offline.training.onnx_export import strip_tensors, trace_to_onnx
from saliency_ros.scene.depth_features import FEATURE_COUNT


class _Stage(nn.Module):
    # The pipeline's buffers have no batch axis, and each holds one map.
    def __init__(self, name: str, network: nn.Module) -> None:
        super().__init__()
        self.add_module(name, network)

    def forward(self, planes: Tensor) -> tuple[Tensor, ...]:
        logits, rough = (batch[0] for batch in next(self.children())(planes[None]))
        maps = tuple(logits[index].sigmoid() for index in range(min(len(logits), OUTLINE)))
        return (*maps, decode_box_offsets(rough[BOX_OFFSETS])) if len(rough) > len(logits) else maps


def export_weights(networks: Networks, recipe: dict[str, Any]) -> Weights:
    """Return both networks as graphs for frames of any size, and their tensors."""
    networks = deepcopy(networks).cpu().eval().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    tensors = get_tensors(networks)
    graphs = {}
    for name, planes, step in (("things", 3, 32), ("height", FEATURE_COUNT, 16)):
        sizes = {axis: step * torch.export.Dim(f"cells{axis}", min=2) for axis in (1, 2)}
        example = torch.zeros(planes, 3 * step, 4 * step)
        stage = _Stage(name, getattr(networks, name))
        graphs[f"{name}.float"] = trace_to_onnx(stage, example, dynamic_shapes=[sizes])
    inputs = {name: strip_tensors(graph, set(tensors)) for name, graph in graphs.items()}
    serialised = {name: graph.SerializeToString() for name, graph in graphs.items()}
    return Weights(recipe, serialised, inputs, tensors, "objects", networks.version)


def get_tensors(networks: Networks) -> dict[str, Array]:
    """Return a weights file's tensors, which fit the graphs of any other such file."""
    return {name: value.cpu().contiguous().numpy() for name, value in networks.state_dict().items()}


def restore_networks(weights: Weights) -> Networks:
    """Return the networks of a weights file."""
    networks = Networks(pretrained=False, version=weights.version)
    networks.load_state_dict({name: torch.tensor(value) for name, value in weights.tensors.items()})
    return networks
