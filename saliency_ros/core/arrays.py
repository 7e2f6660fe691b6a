"""The array type for annotations, and small array operations that several packages share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
"""Docstrings give the shape, dtype and range."""


def nearest_indices(source_length: int, target_length: int) -> Array:
    """Return `target_length` indices below `source_length`, for nearest-neighbour resampling."""
    return (2 * np.arange(target_length) + 1) * source_length // (2 * target_length)


def resize_nearest(image: Array, shape: tuple[int, ...]) -> Array:
    """Return `image` with its leading axes resized to `shape` by nearest-neighbour sampling."""
    for axis, (old, new) in enumerate(zip(image.shape, shape, strict=False)):
        if old != new:
            image = image.take(nearest_indices(old, new), axis)
    return image


def compute_border_mean(image: Array) -> float:
    """Return the mean of the outermost pixels of H×W `image`, which is bool or in 0-1."""
    return float(np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]]).mean())
