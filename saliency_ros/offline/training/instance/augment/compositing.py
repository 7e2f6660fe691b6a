"""Compositing of real images and rendered scenes in one frame.

A saliency mask has one subject and no instance edges. Without compositing, the network learns that
a real image has a single object, so it misses smaller objects and merges touching ones.
"""

import cv2
import numpy as np
from numpy.random import Generator

from saliency_ros.core.arrays import Array
from saliency_ros.io.masks import VOID
from saliency_ros.offline.synthetic.assets import Assets
from saliency_ros.offline.synthetic.sampling import sample_item, sample_log_uniform
from saliency_ros.offline.training.instance.augment.copy_paste import paste_cutout
from saliency_ros.offline.training.instance.augment.ground_paste import extract_sprite
from saliency_ros.offline.training.instance.scene_cache import Example, SceneCache


def add_distractors(rng: Generator, frame: Example, scenes: SceneCache) -> None:
    """Paste objects from `scenes` into `frame` in place, some overlapping its subject's contour."""
    assets, shape = scenes.assets, np.array(frame.objects.shape)
    if assets.people and rng.random() < 0.3:
        _add_crowd(rng, frame, scenes)
        return
    contour = np.argwhere(cv2.Laplacian(frame.objects[::4, ::4], -1) > 0) * 4
    source = scenes.read_example(int(rng.integers(scenes.count)))
    for label in frame.list_free_labels()[: rng.integers(1, 6)]:
        if (cutout := _sample_cutout(rng, assets, source)) is None:
            continue
        touches = len(contour) and rng.random() < 0.5
        center = rng.choice(contour) if touches else shape * rng.uniform((0.3, 0), 1)
        size = sample_log_uniform(rng, 50, 170) if touches else sample_log_uniform(rng, 16, 90)
        _paste_resized(rng, frame, cutout, center, min(size, 1.5 * max(cutout.shape)), label)


def scatter_objects(rng: Generator, surface: Example, scenes: SceneCache) -> None:
    """Paste a jittered grid of objects into the empty `surface` in place, as seen from above."""
    source = scenes.read_example(int(rng.integers(scenes.count)))
    size = sample_log_uniform(rng, 18, 90)
    step, jitter = size * rng.uniform(1.1, 2), sample_item(rng, [0, 0.1, 0.4])
    rows, columns = surface.objects.shape
    centers = np.mgrid[:rows:step, :columns:step].reshape(2, -1).T + step * rng.random(2)
    shuffled = rng.permutation(centers)
    centers = shuffled[: max(int(len(centers) * sample_log_uniform(rng, 0.15, 1.5)), 1)]
    cutouts = [c for _ in range(6) if (c := _sample_cutout(rng, scenes.assets, source)) is not None]
    centers = rng.normal(centers, jitter * step)
    for label, center in zip(surface.list_free_labels(), centers if cutouts else (), strict=False):
        object_size = size * rng.uniform(0.7, 1.1)
        cutout = np.rot90(sample_item(rng, cutouts), int(rng.integers(4))).copy()
        _paste_resized(rng, surface, cutout, center, object_size, label)


def _sample_cutout(rng: Generator, assets: Assets, source: Example) -> Array | None:
    is_real = assets.cutouts and rng.random() < 0.55
    return sample_item(rng, assets.cutouts)() if is_real else extract_sprite(rng, source)


def _add_crowd(rng: Generator, frame: Example, scenes: SceneCache) -> None:
    rows, columns = frame.objects.shape
    height, count = rows * rng.uniform(0.35, 0.95), rng.integers(2, 6)
    xs = np.cumsum(rng.uniform(0.13, 0.36, count)) * height
    xs += columns * rng.uniform(0.25, 0.75) - xs.mean()
    for label, x in zip(frame.list_free_labels(), rng.permutation(xs), strict=False):
        center = np.array([0.55 * rows + height * rng.normal(0, 0.04), x])
        size = height * rng.uniform(0.85, 1.1)
        _paste_resized(rng, frame, sample_item(rng, scenes.assets.people)(), center, size, label)


def _paste_resized(
    rng: Generator, frame: Example, cutout: Array, center: Array, size: float, label: int
) -> None:
    sides = np.maximum(np.multiply(cutout.shape[1::-1], size / max(cutout.shape)), 3)
    cutout = cv2.resize(cutout, sides.astype(int).tolist(), interpolation=cv2.INTER_AREA)
    paste_cutout(rng, frame, cutout, center, 1, rng.normal(0, 3), label)


def replace_background(scene: Example, frame: Example) -> Example:
    """Return the ground and objects of `scene` in front of `frame`, which has the same size."""
    assert scene.ground is not None
    front = (scene.ground > 0) | (scene.objects > 0)
    alpha = cv2.GaussianBlur(front.astype(np.float32), (3, 3), 0.6)
    # The image's objects have lost their support, so they become void.
    behind = np.where(frame.objects > 0, np.uint8(VOID), np.uint8(0))
    rgb = cv2.blendLinear(scene.rgb, frame.rgb, alpha, 1 - alpha)
    return Example(rgb, np.where(front, scene.objects, behind), scene.ground)


def mask_above_horizon(rng: Generator, frame: Example) -> Example:
    """Return `frame` with its labels cleared above a random line, for `replace_background`."""
    assert frame.ground is not None
    rows, columns = frame.ground.shape
    y, x = np.indices((rows, columns), sparse=True)
    slope = abs(x - columns * rng.random()) * sample_item(rng, [0, rng.uniform(0, 0.6)])
    below = y > rows * rng.uniform(0.15, 0.55) + slope
    return Example(frame.rgb, frame.objects * below, frame.ground * below)
