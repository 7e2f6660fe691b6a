"""Conversion between torch modules and a weights file."""

import math
from collections.abc import Collection
from copy import deepcopy
from dataclasses import asdict, replace

import torch
from timm.models.vision_transformer import Attention
from torch import Tensor, nn

from saliency_ros.compute.weights import Weights
from saliency_ros.core.arrays import Array
from saliency_ros.offline.training.multilevel import quantisation
from saliency_ros.offline.training.multilevel.coarse import CoarseNetwork
from saliency_ros.offline.training.multilevel.config import MultilevelConfig
from saliency_ros.offline.training.multilevel.refine import RefineNetwork
from saliency_ros.offline.training.onnx_export import strip_tensors, trace_to_onnx

MIN_QUANTISED_SIZE = 20_000


class TorchNetworks(nn.Module):
    """The coarse and refinement networks. Their tensor names are those of the weights file."""

    def __init__(self, config: MultilevelConfig, *, pretrained: bool) -> None:
        super().__init__()
        self.coarse = CoarseNetwork(config, pretrained=pretrained)
        self.refine = RefineNetwork(config)

    def load_weights(self, weights: Weights) -> None:
        """Load every tensor from `weights`."""
        self.load_state_dict({n: torch.tensor(weights.get_tensor(n)) for n in self.state_dict()})


class _Gelu(nn.Module):
    # In this order ONNX Runtime fuses the five operators into one; in the exporter's it does not.
    def forward(self, values: Tensor) -> Tensor:
        return values * (torch.erf(values / math.sqrt(2)) + 1) * 0.5


class _Stage(nn.Module):
    # The pipeline's buffers have no batch axis, and its image is planar.
    def __init__(self, networks: TorchNetworks) -> None:
        super().__init__()
        self.coarse, self.refine = networks.coarse, networks.refine


class _Coarse(_Stage):
    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, detail, deep, _ = self.coarse(image.permute(1, 2, 0)[None])
        return logits.sigmoid().squeeze(), detail, deep.squeeze(0).permute(1, 2, 0)


class _Refine(_Stage):
    def forward(self, image: Tensor, detail: Tensor, table: Tensor, labels: Tensor) -> Tensor:
        inputs = (detail, self.coarse.head(detail), table[None], labels[None])
        return self.refine(image.permute(1, 2, 0)[None], *inputs)[0].sigmoid().squeeze()


class Exporter:
    """Traces `networks` on the CPU once, and then exports them with any matrices in int8."""

    def __init__(self, networks: TorchNetworks, config: MultilevelConfig) -> None:
        networks.eval().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        for name, module in list(networks.named_modules()):
            if isinstance(module, nn.GELU) and module.approximate == "none":
                networks.set_submodule(name, _Gelu())
        image, half = torch.zeros(3, config.size, config.size), config.size // 2
        with torch.no_grad():
            _, detail, _ = _Coarse(networks)(image)
        table = torch.zeros((half // 8) ** 2, networks.refine.columns)
        labels = torch.zeros(half, half, dtype=torch.uint16)
        self._networks, self._config = networks, config
        coarse = trace_to_onnx(_Coarse(networks), image)
        refine = trace_to_onnx(_Refine(networks), image, detail, table, labels)
        self._graphs = {"coarse.float": coarse, "refine.float": refine}

    def export_weights(self, matrices: Collection[str]) -> Weights:
        """Return the graphs and tensors, with `matrices` of `list_large_matrices` quantised."""
        graphs, tensors = deepcopy(self._graphs), _collect_tensors(self._networks, matrices)
        graphs["coarse.int8"] = quantisation.convert_to_int8_matmul(graphs["coarse.float"], tensors)
        quantisation.fuse_attention(graphs["coarse.int8"], _find_attention(self._networks.coarse))
        names = {*tensors, *matrices}
        inputs = {name: strip_tensors(graph, names) for name, graph in graphs.items()}
        serialised = {name: graph.SerializeToString() for name, graph in graphs.items()}
        return Weights(asdict(self._config), serialised, inputs, tensors)


def list_large_matrices(networks: TorchNetworks) -> list[str]:
    """Return the names of the matrices of `networks` that are large enough to gain from int8."""
    return [
        f"{name}.weight"
        for name, module in networks.coarse.named_modules(prefix="coarse")
        if isinstance(module, nn.Linear) and module.weight.numel() >= MIN_QUANTISED_SIZE
    ]


def replace_tensors(start: Weights, networks: TorchNetworks, config: MultilevelConfig) -> Weights:
    """Return the graphs of `start`, which need no new tracing, with the tensors of `networks`."""
    matrices = [name for name in list_large_matrices(networks) if name not in start.tensors]
    return replace(start, config=asdict(config), tensors=_collect_tensors(networks, matrices))


def _collect_tensors(networks: TorchNetworks, matrices: Collection[str]) -> dict[str, Array]:
    tensors = {name: value.contiguous().numpy() for name, value in networks.state_dict().items()}
    for name in matrices:
        tensors |= quantisation.quantise_matrix(name, tensors.pop(name))
    return tensors


def _find_attention(network: CoarseNetwork) -> dict[str, int]:
    return {
        name: module.num_heads
        for name, module in network.named_modules(prefix="coarse")
        if type(module) is Attention
        and module.qkv.bias is not None
        and all(
            isinstance(part, nn.Identity | nn.Dropout) or part in (module.qkv, module.proj)
            for part in module.children()
        )
    }
