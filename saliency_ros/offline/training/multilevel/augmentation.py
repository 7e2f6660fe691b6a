"""Augments images of one large, centred object to show several, small, truncated or no objects."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from saliency_ros.core.arrays import Array
from saliency_ros.offline.datasets.mask_dataset import MaskSample
from saliency_ros.offline.training.backgrounds import make_background

EMPTY_PROBABILITY = 0.05
PASTE_PROBABILITY = 0.12


def augment_sample(
    rng: Generator, sample: MaskSample, others: Sequence[MaskSample], size: int
) -> tuple[Array, Array]:
    """Return a `size`×`size`×3 uint8 frame and its float32 mask in [0, 255], NaN where void.

    The frame is a crop of `sample`, or an empty scene into which objects of `others` may be pasted.
    """
    choice = rng.random()
    rgb, mask, void = sample.load_with_void()
    if choice < EMPTY_PROBABILITY + PASTE_PROBABILITY:
        patch = _sample_background(rng, rgb, mask | void) if rng.random() < 0.4 else None
        rgb, mask = make_background(rng, size, patch), np.zeros((size, size), np.uint8)
        if choice >= EMPTY_PROBABILITY:
            for index in rng.integers(len(others), size=rng.integers(1, 7)):
                _paste_object(rng, others[index], rgb, mask)
        mask = mask.astype(np.float32)
    else:
        window = _sample_crop(rng, mask)
        parts = rgb, mask, void * np.uint8(255)
        rgb, mask, void = (_resize(part[window], size, size) for part in parts)
        mask = np.where(void, np.float32(np.nan), mask)
    turns = int(rng.integers(1, 4)) if rng.random() < 0.1 else 0
    mirror = rng.choice([1, -1])
    rgb, mask = (np.ascontiguousarray(np.rot90(image, turns)[:, ::mirror]) for image in (rgb, mask))
    return _jitter_colours(rng, rgb), mask


def _resize(image: Array, width: int, height: int) -> Array:
    shrinks = width < image.shape[1] and height < image.shape[0]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=method)


def _sample_crop(rng: Generator, mask: Array) -> tuple[slice, slice]:
    # One crop in eight is small enough to move the object to the image border.
    min_scale = 0.55 if rng.random() < 0.125 else 0.85
    height, width = (max(1, round(side * rng.uniform(min_scale, 1))) for side in mask.shape)
    top, left = rng.integers(mask.shape[0] - height + 1), rng.integers(mask.shape[1] - width + 1)
    window = np.s_[top : top + height, left : left + width]
    keeps_enough = np.count_nonzero(mask[window]) >= 0.4 * np.count_nonzero(mask)
    return window if keeps_enough else np.s_[:, :]


def _sample_background(rng: Generator, rgb: Array, mask: Array) -> Array | None:
    side = max(1, int(min(mask.shape) * rng.uniform(0.15, 0.4)))
    for _ in range(8):
        top, left = (rng.integers(length - side + 1) for length in mask.shape)
        window = np.s_[top : top + side, left : left + side]
        if not mask[window].any():
            return rgb[window]
    return None


def _paste_object(rng: Generator, source: MaskSample, rgb: Array, mask: Array) -> None:
    image, alpha_mask = source.load()
    left, top, width, height = cv2.boundingRect(alpha_mask)
    if width == 0:
        return
    size = len(mask)
    scale = size * 0.07 * 5 ** rng.random() / max(width, height)
    cutout = np.dstack([image, alpha_mask])[top : top + height, left : left + width]
    cutout = _resize(cutout, max(2, round(width * scale)), max(2, round(height * scale)))
    center = (cutout.shape[1] / 2, cutout.shape[0] / 2)
    affine = cv2.getRotationMatrix2D(center, rng.choice([0, rng.uniform(0, 360)]), 1)
    affine[:, 2] += rng.uniform(0.04, 0.96, 2) * size - center
    warped = cv2.warpAffine(cutout, affine, (size, size))
    alpha = warped[..., 3].astype(np.float32) / 255
    shadow = cv2.blur(np.roll(alpha, rng.integers(-3, 4, 2), (0, 1)), (5, 5)) * rng.uniform(0, 0.5)
    rgb[:] = rgb * ((1 - shadow) * (1 - alpha))[..., None] + warped[..., :3] * alpha[..., None]
    np.maximum(mask, warped[..., 3], out=mask)


def _jitter_colours(rng: Generator, rgb: Array) -> Array:
    saturation = 0 if rng.random() < 0.1 else rng.uniform(0.75, 1.25)
    to_grey = np.tile([0.299, 0.587, 0.114], (3, 1))
    matrix = saturation * np.eye(3) + (1 - saturation) * to_grey
    contrast = rng.uniform(0.3, 0.8) if rng.random() < 0.08 else rng.uniform(0.8, 1.2)
    offset = np.full(3, (1 - contrast) * rng.uniform(0, 160))
    return cv2.transform(rgb, np.column_stack([contrast * matrix, offset]))
