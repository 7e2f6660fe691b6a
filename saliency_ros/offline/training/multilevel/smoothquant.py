"""SmoothQuant (Xiao et al. 2023), which prepares a transformer for int8 activations.

A few outlier channels are tens of times larger than the rest, which then round to almost zero.
Dividing a channel in its producer and multiplying it in its consumer leaves the output unchanged.
"""

from collections.abc import Iterator
from typing import Any

import torch
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from saliency_ros.offline.training.multilevel.coarse import CoarseNetwork


@torch.no_grad()
def apply_smoothquant(network: CoarseNetwork, images: Tensor) -> None:
    """Rescale the matrix inputs of `network` in place, calibrated on N×S×S×3 `images`."""
    layer_pairs, peaks = list(_iter_layer_pairs(network)), {}

    def record_peak(consumer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        peaks[consumer] = inputs[0].abs().flatten(0, -2).amax(0)

    hooks = [consumer.register_forward_pre_hook(record_peak) for _, consumer in layer_pairs]
    if layer_pairs:
        network.eval()(images)
    for hook, (producer, consumer) in zip(hooks, layer_pairs, strict=True):
        hook.remove()
        weight_peaks = consumer.weight.abs().amax(0).clamp(min=1e-4)
        scale = (peaks[consumer].clamp(min=1e-2) / weight_peaks).sqrt()
        scale /= scale.median()
        consumer.weight *= scale
        for tensor in (producer.weight, producer.bias):
            if tensor is not None:
                # Of the joint query, key and value matrix, the values are the last rows.
                tensor[-len(scale) :] /= scale.view(-1, *[1] * (tensor.ndim - 1))


def _iter_layer_pairs(network: nn.Module) -> Iterator[tuple[Any, Any]]:
    for block in network.modules():
        if isinstance(block, Block):
            yield block.norm1, block.attn.qkv
            yield block.attn.qkv, block.attn.proj
            yield block.norm2, block.mlp.fc1
