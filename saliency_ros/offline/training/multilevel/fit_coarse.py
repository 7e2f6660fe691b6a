"""Training of level 1."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from saliency_ros.offline.datasets.mask_dataset import MaskSample
from saliency_ros.offline.synthetic.assets import Assets
from saliency_ros.offline.synthetic.scene_generators import make_table_scene
from saliency_ros.offline.training.instance import distillation
from saliency_ros.offline.training.instance.distillation import sample_replay_image
from saliency_ros.offline.training.instance.scene_cache import SceneCache
from saliency_ros.offline.training.loop import compute_mask_loss, make_autocast
from saliency_ros.offline.training.multilevel.batches import Batches
from saliency_ros.offline.training.multilevel.coarse import CoarseNetwork, resize_maps
from saliency_ros.offline.training.multilevel.config import MultilevelConfig
from saliency_ros.offline.training.multilevel.optimisation import fit_network

BACKBONE_RATE = 6e-5
DECODER_RATE = 3e-3
GAINS_RATE = 2e-3
EARLY_FRACTION = 0.6
REPLAY_FRACTION, MAX_SCENES = 0.25, 500
DISTILLATION_WEIGHT = 3.0
"""The weight of the distillation loss, relative to the mask loss."""


def fit_coarse(
    network: CoarseNetwork,
    samples: Sequence[MaskSample],
    config: MultilevelConfig,
    checkpoint: Path,
) -> None:
    """Train `network` on `samples` in place, on its device, resuming from any `checkpoint`."""
    device = network.head.weight.device
    steps = math.ceil(config.epochs * len(samples) / config.batch)
    early_size = 8 * round(config.size * config.early_scale / 8)
    batches = Batches(
        samples,
        batch_size=config.batch,
        seed=config.seed,
        get_size=lambda step: early_size if step < EARLY_FRACTION * steps else config.size,
    )

    teacher = distillation.make_teacher(network) if config.fine_tunes else None
    # The teacher is reliable only on large, near objects, so replay uses only table scenes.
    scene_count = min(steps // 2 + 1, MAX_SCENES)
    scenes = SceneCache(checkpoint.parent, scene_count, Assets(), make_table_scene)

    def sample_replay_batch(step: int) -> Tensor:
        rng, shape = np.random.default_rng([config.seed, step, 2]), (config.size,) * 2
        count, scale = math.ceil(REPLAY_FRACTION * config.batch), config.size / 300
        images = np.stack([sample_replay_image(rng, scenes, shape, scale) for _ in range(count)])
        return torch.from_numpy(images).to(device)

    def iter_losses(first_step: int) -> Iterator[Tensor]:
        stream = batches.iter_batches(range(first_step, steps), device)
        for step, (images, masks) in enumerate(stream, first_step):
            count, divergence = len(images), torch.zeros(())
            with make_autocast(device):
                images = torch.cat([images, sample_replay_batch(step)]) if teacher else images
                logits, _, _, context_logits = network(images)
                if teacher:
                    target = teacher(images[count:])[0]
                    divergence = distillation.compute_distillation_loss(logits[count:], target)
            truth = functional.avg_pool2d(masks, 2)
            pooled = functional.adaptive_avg_pool2d(masks, context_logits.shape[-1])
            upsampled = resize_maps(logits[:count].float(), truth.shape[-1])
            loss = compute_mask_loss(upsampled, truth, config.least_share)
            context_loss = compute_mask_loss(context_logits[:count], pooled, config.least_share)
            yield loss + 0.3 * context_loss + DISTILLATION_WEIGHT * divergence

    backbone = list(network.backbone.parameters())
    frozen = round(config.frozen * len(backbone))
    for index, parameter in enumerate(backbone):
        is_frozen = index < frozen or (config.keeps_matrices and parameter.ndim > 1)
        parameter.requires_grad_(not is_frozen)
    decoder = [value for name, value in network.named_parameters() if "backbone." not in name]
    backbone_rate = GAINS_RATE if config.keeps_matrices else BACKBONE_RATE
    groups = [{"params": backbone[frozen:], "lr": config.rate * backbone_rate}]
    groups.append({"params": decoder, "lr": config.rate * DECODER_RATE})
    fit_network(network, groups, iter_losses, steps=steps, config=config, checkpoint=checkpoint)
