"""The camera's motion in the image, by phase correlation of thumbnails."""

from functools import lru_cache

import cv2
import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.scene.scene import Scene
from saliency_ros.scene.thumbnail import compute_thumbnail

Motion = tuple[float, float]
"""The translation of an image since the previous frame, as (x, y) fractions of its size."""
MIN_RESPONSE = 0.15
"""A weaker correlation peak gives zero motion."""


class CameraMotion:
    """Estimates the translation between consecutive frames of one stream."""

    _previous: Array | None = None

    def update(self, scene: Scene) -> Motion | None:
        """Return the motion from the previous `scene` to this one; None for the first."""
        lightness, previous = scene.shared(compute_thumbnail)[0], self._previous
        height, width = lightness.shape
        self._previous = (lightness - cv2.mean(lightness)[0]) * _make_hann_window(height, width)
        if previous is None:
            return None
        (x, y), response = cv2.phaseCorrelate(previous, self._previous)
        return (x / width, y / height) if response > MIN_RESPONSE else (0.0, 0.0)


@lru_cache(maxsize=4)
def _make_hann_window(height: int, width: int) -> Array:
    return np.outer(np.hanning(height), np.hanning(width))
