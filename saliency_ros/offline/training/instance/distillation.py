"""Limits catastrophic forgetting during fine-tuning, without the original training data.

The initial network is distilled on generated scenes, and the final weights are interpolated towards
it (WiSE-FT, Wortsman et al. 2022).
"""

from copy import deepcopy
from pathlib import Path
from typing import TypeVar

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from saliency_ros.core.arrays import Array
from saliency_ros.offline.synthetic import scene_generators
from saliency_ros.offline.synthetic.assets import Assets
from saliency_ros.offline.synthetic.renderer import SceneSpec
from saliency_ros.offline.synthetic.sampling import sample_item, sample_log_uniform
from saliency_ros.offline.synthetic.scene_generators import make_street_scene, make_table_scene
from saliency_ros.offline.training.instance.augment import camera_effects
from saliency_ros.offline.training.instance.augment.camera_effects import crop_example
from saliency_ros.offline.training.instance.augment.ground_paste import paste_on_ground
from saliency_ros.offline.training.instance.scene_cache import SceneCache

Network = TypeVar("Network", bound=nn.Module)


def make_teacher(network: Network) -> Network:
    """Return a frozen copy of `network`."""
    return deepcopy(network).eval().requires_grad_(False)


def make_replay_scenes(directory: Path, count: int, assets: Assets) -> SceneCache:
    """Return `count` scenes, cached in `directory`, with many small and distant objects.

    Fine-tuning degrades the detection of such objects first.
    """
    return SceneCache(directory, count, assets, _make_replay_scene)


def sample_replay_image(
    rng: Generator, scenes: SceneCache, shape: tuple[int, int], scale: float = 1
) -> Array:
    """Return an H×W×3 uint8 crop of `shape` from one of `scenes`, magnified by about `scale`."""
    scene = scenes.read_example(int(rng.integers(scenes.count)))
    frame = crop_example(rng, scene, shape, scale * sample_log_uniform(rng, 0.65, 1.35))
    if rng.random() < 0.4:
        paste_on_ground(rng, frame, scenes)
    return camera_effects.augment_photometric(rng, frame.rgb)


def compute_distillation_loss(
    logits: Tensor, teacher_logits: Tensor, weight: Tensor | float = 1
) -> Tensor:
    """Return the mean binary KL divergence of `logits` from `teacher_logits`, times `weight`."""
    target = teacher_logits.float().sigmoid()
    loss, entropy = (
        functional.binary_cross_entropy_with_logits(maps.float(), target, reduction="none")
        for maps in (logits, teacher_logits)
    )
    return ((loss - entropy) * weight).mean()


@torch.no_grad()
def interpolate_weights(network: nn.Module, teacher: nn.Module, fraction: float) -> None:
    """Move each parameter of `network` in place by `fraction` of the way to that of `teacher`."""
    for weight, initial in zip(network.parameters(), teacher.parameters(), strict=True):
        weight.lerp_(initial, fraction)


def _make_replay_scene(rng: Generator, assets: Assets) -> SceneSpec:
    street, floor = make_street_scene, scene_generators.make_floor_scene
    make = sample_item(rng, [street, street, floor, make_table_scene])
    return make(rng, assets, empty=rng.random() < 0.05)
