"""The optimiser setup of both levels' networks."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from saliency_ros.offline.training.loop import make_adamw, run_training_loop
from saliency_ros.offline.training.multilevel.config import MultilevelConfig


def fit_network(
    network: nn.Module,
    groups: list[dict[str, Any]],
    losses: Callable[[int], Iterable[Tensor]],
    *,
    steps: int,
    config: MultilevelConfig,
    checkpoint: Path,
) -> None:
    """Train the parameter `groups` of `network` with AdamW; see `run_training_loop`."""
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = make_adamw(groups)
    freeze = config.fine_tunes
    run_training_loop(
        network, optimiser, losses, steps=steps, checkpoint=checkpoint, freeze_batch_norm=freeze
    )
