"""Rotation matrices and quaternions (x, y, z, w). SciPy's take a third of a millisecond a call."""

from collections.abc import Sequence
from math import acos, hypot, sin

import numpy as np

from saliency_ros.core.arrays import Array

Quaternion = Sequence[float]


def slerp(first: Quaternion, second: Quaternion, fraction: float) -> Quaternion:
    """Interpolate on the shorter arc from `first` (0) to `second` (1); `fraction` may exceed 1."""
    start, end = _normalise(first), _normalise(second)
    cosine = sum(a * b for a, b in zip(start, end, strict=True))
    angle = max(acos(min(abs(cosine), 1)), 1e-9)
    w0, w1 = sin((1 - fraction) * angle), sin(fraction * angle) * (-1 if cosine < 0 else 1)
    return _normalise([w0 * a + w1 * b for a, b in zip(start, end, strict=True)])


def quaternion_to_matrix(quaternion: Quaternion) -> list[list[float]]:
    """Return the 3×3 rotation matrix of a unit `quaternion`."""
    x, y, z, w = quaternion
    return [
        [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
        [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
        [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
    ]


def matrix_to_quaternion(rotation: Array) -> Quaternion:
    """Return the unit quaternion of a 3×3 `rotation`."""
    (a, b, c), (d, e, f), (g, h, i) = rotation.tolist()
    # Each row is the quaternion times one of its components; the largest is the most accurate.
    rows = (
        (1 + a - e - i, b + d, c + g, h - f),
        (b + d, 1 - a + e - i, f + h, c - g),
        (c + g, f + h, 1 - a - e + i, d - b),
        (h - f, c - g, d - b, 1 + a + e + i),
    )
    return _normalise(rows[max(range(4), key=lambda index: rows[index][index])])


def _normalise(vector: Quaternion) -> Quaternion:
    length = hypot(*vector)
    return [component / length for component in vector]


def yaws_to_matrices(yaws: Array) -> Array:
    """Return N×3×3 rotations about z by N `yaws` in radians."""
    rotations = np.zeros((len(yaws), 3, 3))
    rotations[:, 0, 0] = rotations[:, 1, 1] = np.cos(yaws)
    rotations[:, 1, 0], rotations[:, 0, 1], rotations[:, 2, 2] = np.sin(yaws), -np.sin(yaws), 1
    return rotations
