"""Adapts the colour network to a few frames of one place, and keeps what it knew of others."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from saliency_ros.core.arrays import Array
from saliency_ros.offline.datasets.mask_dataset import MaskSample
from saliency_ros.offline.synthetic.sampling import sample_item, sample_log_uniform
from saliency_ros.offline.training.instance import distillation
from saliency_ros.offline.training.instance.augment import camera_effects
from saliency_ros.offline.training.instance.augment.camera_effects import augment_photometric
from saliency_ros.offline.training.instance.augment.copy_paste import extract_cutouts, paste_pile
from saliency_ros.offline.training.instance.augment.ground_paste import paste_on_ground
from saliency_ros.offline.training.instance.distillation import sample_replay_image
from saliency_ros.offline.training.instance.losses import compute_loss
from saliency_ros.offline.training.instance.muon import Muon
from saliency_ros.offline.training.instance.networks import OBJECTNESS, OUTLINE, RgbNetwork
from saliency_ros.offline.training.instance.rgb_dataset import read_example
from saliency_ros.offline.training.instance.scene_cache import Example, SceneCache
from saliency_ros.offline.training.instance.targets import make_targets
from saliency_ros.offline.training.loop import make_autocast, run_training_loop
from saliency_ros.scene.networks import get_map_shape

BACKBONE_RATE, DECODER_RATE = 0.001, 0.002
ADAM_SHARE = 0.05
"""With batch norm held still, nothing takes up a change in a depthwise filter or a gain."""
STAGES = ((0.6, (224, 256), 5, 2), (1.0, (288, 384), 3, 1))
"""Up to which share of the steps, windows of which shape, how many of the set, and of scenes."""
LOYALTY = 6.0
"""The weight of the starting network's answers, beside the labels."""
MOVED_BACK = 0.1
HEAPED_SHARE, DEVELOPED_SHARE = 0.65, 0.6
MOST_HELD = 400
"""Frames in memory, and frames that objects are cut from."""


def count_steps(frames: int) -> int:
    """Return the length that suits a set: more steps for more frames, but fewer for each."""
    return round(160 * math.sqrt(frames))


class OwnExamples:
    """Draws from the user's `sets`, from each by the square root of its size."""

    def __init__(self, sets: Sequence[Sequence[MaskSample]], scenes: SceneCache) -> None:
        self._sets, self._scenes = sets, scenes
        self._read = lru_cache(MOST_HELD)(_as_the_network_sees)
        roots = np.sqrt([len(pairs) for pairs in sets])
        self._shares = roots / roots.sum()
        pairs = [pair for pairs in sets for pair in pairs]
        frames = map(self._read, pairs[:: len(pairs) // MOST_HELD + 1])
        self._cutouts = [
            one for frame in frames if not frame.subject for one in extract_cutouts(frame)
        ]

    def __call__(self, rng: Generator, shape: tuple[int, int]) -> tuple[Array, Array]:
        """Return an H×W×3 uint8 window of `shape`, and its targets."""
        sample = sample_item(rng, self._sets[rng.choice(len(self._sets), p=self._shares)])
        whole = self._read(sample)
        scale = sample_log_uniform(rng, 0.7, 1.3)
        frame = camera_effects.crop_example(rng, whole, shape, scale)
        if self._cutouts and rng.random() < HEAPED_SHARE:
            paste_pile(rng, frame, self._cutouts, scale)
        elif frame.ground is not None and rng.random() < 0.6:
            # Else an empty building would teach that nothing in it is ever an object.
            paste_on_ground(rng, frame, self._scenes)
        rgb = augment_photometric(rng, frame.rgb) if rng.random() < DEVELOPED_SHARE else frame.rgb
        ground = None if frame.ground is None else frame.ground[::2, ::2]
        return rgb, make_targets(frame.objects[::2, ::2].copy(), ground, subject=frame.subject)


def fine_tune(
    network: RgbNetwork,
    sets: Sequence[Sequence[MaskSample]],
    scenes: SceneCache,
    *,
    steps: int,
    seed: int,
    checkpoint: Path,
) -> None:
    """Train `network` in place. A batch depends only on the seed and its step, so runs resume."""
    device, teacher = next(network.parameters()).device, distillation.make_teacher(network)
    examples = OwnExamples(sets, scenes)

    def losses(first_step: int) -> Iterator[Tensor]:
        for step in range(first_step, steps):
            _, shape, own, others = next(stage for stage in STAGES if step < stage[0] * steps)
            rng = np.random.default_rng([seed, step])
            windows, wanted = zip(*(examples(rng, shape) for _ in range(own)), strict=True)
            windows += tuple(sample_replay_image(rng, scenes, shape) for _ in range(others))
            inputs = torch.from_numpy(np.stack(windows)).to(device).permute(0, 3, 1, 2).float()
            with make_autocast(device):
                (logits, rough), taught = network(inputs), teacher(inputs[own:])[0]
            truth = torch.from_numpy(np.stack(wanted)).to(device)
            forgetting = distillation.compute_distillation_loss(
                logits[own:, :OUTLINE], taught[:, :OUTLINE], _emphasis(taught)
            )
            yield compute_loss(logits[:own], rough[:own], truth) + LOYALTY * forgetting

    optimiser = Muon([(network.stages, BACKBONE_RATE), (network.decoder, DECODER_RATE)], ADAM_SHARE)
    run_training_loop(
        network, optimiser, losses, steps=steps, checkpoint=checkpoint, freeze_batch_norm=True
    )
    distillation.interpolate_weights(network, teacher, MOVED_BACK)


def _emphasis(taught: Tensor) -> Tensor:
    """Weigh the teacher's small and faint objects, which are few of a window's cells."""
    belief = taught[:, OBJECTNESS : OBJECTNESS + 1].float().sigmoid()
    around = functional.avg_pool2d(belief, 16)
    alone = (belief - functional.interpolate(around, belief.shape[2:], mode="bilinear")).relu()
    return 1 + 30 * alone


def _as_the_network_sees(pair: MaskSample) -> Example:
    frame = read_example(pair)
    size = [2 * side for side in get_map_shape(frame.objects.shape)[::-1]]
    objects, ground = (
        None if labels is None else cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)
        for labels in (frame.objects, frame.ground)
    )
    assert objects is not None
    rgb = cv2.resize(frame.rgb, size, interpolation=cv2.INTER_AREA)
    return replace(frame, rgb=rgb, objects=objects, ground=ground)
