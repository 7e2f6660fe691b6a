"""Geometric and photometric augmentation that simulates other cameras."""

import cv2
import numpy as np
from numpy.random import Generator

from saliency_ros.core.arrays import Array
from saliency_ros.io.masks import VOID
from saliency_ros.offline.synthetic.sampling import sample_item, sample_log_uniform
from saliency_ros.offline.synthetic.textures import make_value_noise, sample_colour
from saliency_ros.offline.training.instance.scene_cache import Example

ROTATION_PROBABILITY = 0.18
GREY_PROBABILITY = 0.08


def crop_example(rng: Generator, frame: Example, shape: tuple[int, int], scale: float) -> Example:
    """Return a random crop of `frame` with `shape` (height, width), rotated and perhaps flipped.

    The frame is magnified by `scale`, or by more if that is needed to fill the crop.
    """
    size, window = np.array(frame.objects.shape[::-1]), np.array(shape[::-1])
    scale = max(scale, 0.95 * (window / size).max())
    center, margin = rng.uniform(0, size), np.minimum(window / scale, size) / 2
    object_pixels = np.argwhere((frame.objects[::4, ::4] > 0) & (frame.objects[::4, ::4] != VOID))
    if len(object_pixels) and rng.random() < 0.8:
        center = 4 * rng.choice(object_pixels)[::-1] + rng.uniform(-0.7, 0.7, 2) * margin
    center = center.clip(margin, size - margin)
    rgb = frame.rgb if scale > 0.7 else cv2.GaussianBlur(frame.rgb, (3, 3), 0.45 / scale)
    angle = rng.normal(0, sample_item(rng, [0, 3, 8]))
    affine = cv2.getRotationMatrix2D(tuple(center), angle, scale)
    affine[:, 2] += window / 2 - center
    if rng.random() < 0.5:
        affine[0] = (0, 0, window[0] - 1) - affine[0]

    def warp(image: Array, mode: int = cv2.INTER_NEAREST) -> Array:
        return cv2.warpAffine(image, affine, shape[::-1], flags=mode, borderMode=cv2.BORDER_REFLECT)

    ground = None if frame.ground is None else warp(frame.ground)
    return Example(warp(rgb, cv2.INTER_LINEAR), warp(frame.objects), ground, frame.subject)


def sample_quarter_turns(rng: Generator) -> int:
    """Return the number of 90° rotations of a simulated camera mount, from 0 to 3."""
    return int(rng.integers(1, 4)) if rng.random() < ROTATION_PROBABILITY else 0


def augment_photometric(rng: Generator, rgb: Array) -> Array:
    """Return H×W×3 uint8 `rgb` with random blur, colour, exposure, noise and JPEG artefacts."""
    choice = rng.random()
    if choice < 0.2:
        rgb = cv2.GaussianBlur(rgb, (5, 5), rng.uniform(0.5, 1.3))
    elif choice < 0.28:
        rgb = cv2.blur(rgb, tuple(rng.permutation([1, sample_item(rng, [3, 5, 7])]).tolist()))
    elif choice < 0.55:
        sharpness = rng.uniform(0.3, 1.5)
        rgb = cv2.addWeighted(rgb, 1 + sharpness, cv2.GaussianBlur(rgb, (5, 5), 1), -sharpness, 0)
    saturation = 0 if rng.random() < GREY_PROBABILITY else rng.uniform(0.5, 1.25)
    matrix = saturation * np.eye(3) + (1 - saturation) * np.tile([0.299, 0.587, 0.114], (3, 1))
    matrix *= 1 + rng.normal(0, 0.06, (3, 1)) * bool(saturation)
    gain = sample_item(rng, [sample_log_uniform(rng, 0.35, 1.9), *rng.uniform(0.8, 1.25, 2)])
    offset = sample_item(rng, [0, rng.uniform(-15, 35)])
    curve = (np.arange(256) / 255) ** sample_log_uniform(rng, 0.75, 1.4) * (255 - offset) + offset
    rgb = cv2.transform(cv2.LUT(rgb, curve.clip(0, 255).astype(np.uint8)), matrix)
    light = gain * (1 + rng.uniform(0, 0.13) * make_value_noise(rng, rgb.shape, 3, 3))
    sigma = sample_log_uniform(rng, 0.3, 6)
    grain = sigma * make_value_noise(rng, rgb.shape, len(rgb) / 1.5, rgb.shape[1] / 1.5)
    rgb = cv2.merge([cv2.add(plane * light, grain, dtype=cv2.CV_8U) for plane in cv2.split(rgb)])
    if rng.random() < 0.25:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 85))]
        rgb = cv2.imdecode(cv2.imencode(".jpg", rgb, quality)[1], cv2.IMREAD_COLOR)
    return rgb


def flatten_colours(rng: Generator, scene: Example) -> Example:
    """Return the rendered `scene` with one flat colour per object, as in a simple simulator."""
    assert scene.ground is not None
    labels = scene.objects * (scene.objects < VOID)
    palette = np.array([sample_colour(rng) for _ in range(int(labels.max()) + 2)])
    palette[0], palette[-1] = sample_colour(rng, 0.1), sample_colour(rng, 0.1)
    ids = np.where(scene.ground > 0, len(palette) - 1, labels)
    # An object with the colour of the wall or the floor is invisible, so it becomes void.
    hidden = (abs(palette[:, None] - palette[[0, -1]]).max(2) < 15).any(1)
    objects = np.where(hidden[ids] & (scene.objects > 0), np.uint8(VOID), scene.objects)
    rgb = palette.astype(np.uint8)[ids]
    if rng.random() < 0.5:
        rgb = cv2.addWeighted(rgb, 0.85, scene.rgb, 0.15, 0)
    return Example(rgb, objects, scene.ground)
