"""Surface features and a noise estimate from a depth image: the depth network's input."""

import math

import numpy as np
from numpy import float32

from saliency_ros.compute.backend import Backend
from saliency_ros.compute.kernel import Buffer, Inline, Kernel
from saliency_ros.core.arrays import Array

FEATURE_COUNT = 8
"""The channels: validity, slopes in x and y, the normal's x, y and z, distance and noise."""
MIN_NOISE = 2e-4
MAX_HOLE_WIDTH = 8
"""A slope's maximum baseline in pixels, which bridges the invalid depth of occlusion shadows."""


def estimate_depth_noise(depth: Array) -> float:
    """Return the standard deviation of inverse depth on smooth surfaces, in 1/m.

    `depth` is h×w in metres, with 0 where invalid. Inverse depth is linear on a plane, so its
    second difference is noise, except at the few pixels on edges.
    """
    above, centre, below = (depth[start : len(depth) - 4 + start : 3, ::5] for start in (0, 2, 4))
    valid = (above > 0) & (centre > 0) & (below > 0)
    curvature = np.abs(1 / above[valid] - 2 / centre[valid] + 1 / below[valid])
    rank = int(0.68 * len(curvature))
    sigma = float(np.partition(curvature, rank)[rank]) / math.sqrt(6) if len(curvature) else 0
    return MIN_NOISE + sigma


def compute_depth_features(backend: Backend, depth: Buffer, rays: Buffer, noise: float) -> Buffer:
    """Return `FEATURE_COUNT`×h×w float32 features, which are 0 where depth is invalid.

    `depth` is h×w in metres. The first two h×w planes of `rays` are x and y at z = 1 in the optical
    frame. `noise` is from `estimate_depth_noise`.
    """
    shape = (FEATURE_COUNT, *depth.shape)
    return backend.make(_compute_features, shape, float32, depth, rays, backend.numbers(noise))


@Inline
def _compute_slope(depth: Array, y: int, x: int, dy: int, dx: int, footprint: float) -> float:
    slope = 0.0
    for step in range(1, MAX_HOLE_WIDTH + 1):
        row, column = y + step * dy, x + step * dx
        if row >= depth.shape[0] or column >= depth.shape[1]:
            break
        if depth[row, column] > 0.0:
            slope = (depth[row, column] - depth[y, x]) / (footprint * math.sqrt(float32(step)))
            break
    return 2.0 * slope / (4.0 + abs(slope))


@Inline
def _unproject(depth: Array, rays: Array, y: int, x: int, dy: int, dx: int) -> tuple[float, ...]:
    row = max(min(y + dy, depth.shape[0] - 1), 0)
    column = max(min(x + dx, depth.shape[1] - 1), 0)
    if depth[row, column] <= 0.0:
        row, column = y, x
    z = depth[row, column]
    return rays[0, row, column] * z, rays[1, row, column] * z, z


@Kernel
def _compute_features(
    y: int, start: int, stop: int, features: Array, depth: Array, rays: Array, noise: Array
) -> None:
    for x in range(start, stop):
        z = depth[y, x]
        if z <= 0.0:
            for feature in range(FEATURE_COUNT):
                features[feature, y, x] = 0.0
            continue
        pixel_angle = abs(rays[0, y, max(x, 1)] - rays[0, y, max(x, 1) - 1]) + 1e-6
        left, right = _unproject(depth, rays, y, x, 0, -1), _unproject(depth, rays, y, x, 0, 1)
        above, below = _unproject(depth, rays, y, x, -1, 0), _unproject(depth, rays, y, x, 1, 0)
        ax, ay, az = right[0] - left[0], right[1] - left[1], right[2] - left[2]
        bx, by, bz = below[0] - above[0], below[1] - above[1], below[2] - above[2]
        nx, ny, nz = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
        scale = 2.0 / math.sqrt(nx * nx + ny * ny + nz * nz + 1e-24)
        features[0, y, x] = 1.0
        features[1, y, x] = _compute_slope(depth, y, x, 0, 1, z * pixel_angle)
        features[2, y, x] = _compute_slope(depth, y, x, 1, 0, z * pixel_angle)
        features[3, y, x], features[4, y, x], features[5, y, x] = nx * scale, ny * scale, nz * scale
        features[6, y, x] = 3.0 * (z - 1.2) / (z + 1.2)
        roughness = noise[0] * z / pixel_angle
        features[7, y, x] = 2.0 * roughness / (1.0 + roughness)
