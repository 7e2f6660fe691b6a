"""Training of level 3 on the outputs of the frozen levels 1 and 2."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from saliency_ros.compute.cpu import CpuBackend
from saliency_ros.core.frame import Frame
from saliency_ros.fusion.multilevel.superpixel_ranking import describe_superpixels
from saliency_ros.offline.datasets.mask_dataset import MaskSample
from saliency_ros.offline.training.loop import compute_mask_loss, make_autocast
from saliency_ros.offline.training.multilevel.batches import Batches
from saliency_ros.offline.training.multilevel.coarse import CoarseNetwork
from saliency_ros.offline.training.multilevel.config import MultilevelConfig
from saliency_ros.offline.training.multilevel.optimisation import fit_network
from saliency_ros.offline.training.multilevel.refine import RefineNetwork
from saliency_ros.scene.scene import Scene

LEARNING_RATE = 4e-3
BATCH_SIZE = 4


@torch.no_grad()
def compute_refine_inputs(
    coarse: CoarseNetwork, images: Tensor, backend: CpuBackend
) -> list[Tensor]:
    """Return level 3's inputs for N×S×S×3 uint8 `images`; level 2 uses the inference code."""
    logits, detail, deep, _ = coarse(images)
    deep_maps = deep.permute(0, 2, 3, 1).float().contiguous().cpu().numpy()
    tables, labels = [], []
    for image, features in zip(images.cpu().numpy(), deep_maps, strict=True):
        scene = Scene(backend, Frame(image), [(len(image) // 2,) * 2])
        tables.append(describe_superpixels(scene, features))
        labels.append(scene.superpixels.labels.astype(np.int32))
    segments = [torch.from_numpy(np.stack(part)).to(images.device) for part in (tables, labels)]
    return [images, detail.float(), logits.float(), *segments]


def fit_refine(
    network: RefineNetwork,
    coarse: CoarseNetwork,
    samples: Sequence[MaskSample],
    config: MultilevelConfig,
    checkpoint: Path,
) -> None:
    """Train `network` on `samples` in place, on its device, resuming from any `checkpoint`."""
    device, backend = network.head.weight.device, CpuBackend()
    steps = math.ceil(config.refine_epochs * len(samples) / BATCH_SIZE)
    seed = config.seed + 1
    batches = Batches(samples, batch_size=BATCH_SIZE, seed=seed, get_size=lambda _: config.size)

    def iter_losses(first_step: int) -> Iterator[Tensor]:
        for images, masks in batches.iter_batches(range(first_step, steps), device):
            with make_autocast(device):
                logits, segment_logits = network(*compute_refine_inputs(coarse, images, backend))
            segment_loss = compute_mask_loss(segment_logits, functional.avg_pool2d(masks, 2))
            yield compute_mask_loss(logits, masks, config.least_share) + 0.3 * segment_loss

    groups = [{"params": list(network.parameters()), "lr": config.rate * LEARNING_RATE}]
    fit_network(network, groups, iter_losses, steps=steps, config=config, checkpoint=checkpoint)
