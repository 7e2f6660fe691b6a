"""Trains one of the networks on a stream of examples."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from saliency_ros.offline.training.instance.batches import Batches
from saliency_ros.offline.training.instance.losses import compute_loss
from saliency_ros.offline.training.instance.muon import Muon
from saliency_ros.offline.training.loop import make_autocast, run_training_loop

SETTLING_BATCHES = 80


def fit_network(
    network: nn.Module, rates: Sequence[tuple[nn.Module, float]], batches: Batches, checkpoint: Path
) -> None:
    """Train `network` in place, going on from `checkpoint` if it exists."""
    device, steps = next(network.parameters()).device, batches.steps

    def losses(first_step: int) -> Iterator[Tensor]:
        for inputs, wanted in batches(range(first_step, steps), device):
            with make_autocast(device):
                logits, rough = network(inputs)
            yield compute_loss(logits, rough, wanted)

    run_training_loop(network, Muon(rates), losses, steps=steps, checkpoint=checkpoint)
    further = range(steps, steps + min(steps, SETTLING_BATCHES))
    _settle(network, (inputs for inputs, _ in batches(further, device)))


@torch.no_grad()
def _settle(network: nn.Module, batches: Iterable[Tensor]) -> None:
    """Give batch norm the mean statistics of many batches, in place of the last few's."""
    norms = [module for module in network.train().modules() if isinstance(module, nn.BatchNorm2d)]
    for count, inputs in enumerate(batches, 1):
        for norm in norms:
            norm.momentum = 1 / count
        network(inputs)
    network.eval()
