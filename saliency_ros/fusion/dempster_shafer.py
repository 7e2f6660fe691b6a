"""Credibility-weighted Dempster-Shafer fusion (the paper's Eqs. 4-14)."""

import math
from collections.abc import Sequence

import numpy as np
from numpy import float32

from saliency_ros.compute.backend import Backend
from saliency_ros.compute.kernel import Buffer, Inline, Kernel, clamp
from saliency_ros.core.arrays import Array

AVERAGE_WEIGHT = 0.35
"""The paper's weight of the averaged evidence; its n-fold combination has the remainder."""


def fuse_maps(
    backend: Backend, maps: Sequence[Buffer], weights: Sequence[Buffer | None] = ()
) -> Buffer:
    """Fuse 2 to 31 `maps`, each h×w float32 in [0, 1], into one.

    `weights` holds each map's h×w reliability in [0, 1]; None means 1. With u the unit vector along
    (p, 1 - p) and U the sum of all u, a map's support is u·U. The weighted mass is therefore (Σ p
    u)·U / U·U, and no similarity matrix is needed.
    """
    if any(weight is not None for weight in weights):
        return _fuse_weighted(backend, maps, weights)
    height, width = maps[0].shape
    sums = backend.zeros((4 * height, width))
    for values in maps:
        backend.run(_add_evidence, values.shape, sums, values)
    return backend.make(_fuse_sums, (height, width), float32, sums, len(maps))


def _fuse_weighted(
    backend: Backend, maps: Sequence[Buffer], weights: Sequence[Buffer | None]
) -> Buffer:
    # A weight scales the map's vector and its contribution to n in the n-fold combination.
    height, width = shape = maps[0].shape
    sums = backend.zeros((5 * height, width))
    for values, weight in zip(maps, weights, strict=True):
        discount = backend.get_constant(np.ones, shape, float32) if weight is None else weight
        backend.run(_add_weighted, shape, sums, values, discount)
    return backend.make(_fuse_weighted_sums, shape, float32, sums)


@Inline
def _add_vector(sums: Array, row: int, x: int, mass: float, weight: float) -> None:
    # U goes into the first two rows, and Σ p u into the next two.
    scale = weight / math.sqrt(mass * mass + (1.0 - mass) * (1.0 - mass))
    foreground, background = mass * scale, (1.0 - mass) * scale
    sums[row, x] += foreground
    sums[row + 1, x] += background
    sums[row + 2, x] += mass * foreground
    sums[row + 3, x] += mass * background


@Inline
def _read_mass_and_norm(sums: Array, row: int, x: int) -> tuple[float, float]:
    foreground, background = sums[row, x], sums[row + 1, x]
    weighted = sums[row + 2, x] * foreground + sums[row + 3, x] * background
    return weighted, foreground * foreground + background * background


@Inline
def _raise_to_power(base: float, exponent: int) -> float:
    # Five fixed squarings vectorise, which pow does not.
    result = 1.0
    for bit in range(5):
        result *= base if (exponent >> bit) & 1 else 1.0
        base *= base
    return result


@Kernel
def _add_evidence(y: int, start: int, stop: int, sums: Array, values: Array) -> None:
    for x in range(start, stop):
        _add_vector(sums, 4 * y, x, values[y, x], 1.0)


@Kernel
def _fuse_sums(y: int, start: int, stop: int, output: Array, sums: Array, count: int) -> None:
    for x in range(start, stop):
        weighted, norm = _read_mass_and_norm(sums, 4 * y, x)
        average = weighted / norm
        joint_mass = _raise_to_power(average, count)
        combined = joint_mass / (joint_mass + _raise_to_power(1.0 - average, count))
        output[y, x] = AVERAGE_WEIGHT * average + (1.0 - AVERAGE_WEIGHT) * combined


@Kernel
def _add_weighted(y: int, start: int, stop: int, sums: Array, values: Array, weight: Array) -> None:
    for x in range(start, stop):
        _add_vector(sums, 5 * y, x, values[y, x], weight[y, x])
        sums[5 * y + 4, x] += weight[y, x]


@Kernel
def _fuse_weighted_sums(y: int, start: int, stop: int, output: Array, sums: Array) -> None:
    for x in range(start, stop):
        weighted, norm = _read_mass_and_norm(sums, 5 * y, x)
        average, count = clamp(weighted / max(norm, 1e-12), 1e-6, 1.0 - 1e-6), sums[5 * y + 4, x]
        negative_logit = max(count, 1.0) * math.log((1.0 - average) / average)
        combined = 1.0 / (1.0 + math.exp(clamp(negative_logit, -30.0, 30.0)))
        belief = AVERAGE_WEIGHT * average + (1.0 - AVERAGE_WEIGHT) * combined
        output[y, x] = min(count, 1.0) * belief
