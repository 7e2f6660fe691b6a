"""Intersection and union of axis-aligned 2D boxes."""

import numpy as np

from saliency_ros.core.arrays import Array


def compute_overlap_areas(first: Array, second: Array) -> tuple[Array, Array]:
    """Return the intersection and union areas of the ...×4 boxes `first` and `second`.

    A box is (left, top, right, bottom). The arrays must broadcast and have the same `ndim`.
    """
    # NumPy is slow along so short an axis, so each coordinate gets a contiguous array.
    a, b = (np.moveaxis(box, -1, 0).copy() for box in (first, second))
    sides = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0)
    intersection = sides[0] * sides[1]
    area_a, area_b = ((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))
    return intersection, area_a + area_b - intersection
