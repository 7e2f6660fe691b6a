"""Operations on map values: weighted sums, min-max scaling, histograms and thresholds."""

from collections.abc import Sequence

import numpy as np
from numpy import float32, int32, uint8

from saliency_ros.compute.backend import Backend
from saliency_ros.compute.cpu import host_function
from saliency_ros.compute.kernel import Buffer, Inline, Kernel, add, clamp
from saliency_ros.core.arrays import Array

EPSILON = 1e-6
"""Values with a smaller range than this count as constant, and scale to zero."""


def min_max_scale(values: Array) -> Array:
    """Return the host array `values`, min-max scaled to [0, 1] along its first axis."""
    shifted = values - values.min(0)
    span = shifted.max(0)
    return shifted * ((span > EPSILON) / np.maximum(span, EPSILON)).astype(shifted.dtype)


def normalised(backend: Backend, values: Buffer) -> Buffer:
    """Return `values`, an h×w float32 buffer, min-max scaled to [0, 1]."""
    extrema = backend.empty((2, values.shape[1]))
    backend.run(_find_column_extrema, (1, values.shape[1]), extrema, values)
    scaling = backend.empty((2,))
    backend.run(_compute_scaling, (1, 1), scaling, extrema)
    return backend.make(_rescale, values.shape, float32, values, scaling)


def sum_weighted(backend: Backend, maps: Sequence[Buffer], weights: Sequence[float] = ()) -> Buffer:
    """Return the sum of `maps`, each h×w float32, times `weights`, which default to 1."""
    sums, factors = (backend.zeros(maps[0].shape), backend.numbers(*weights or [1] * len(maps)))
    for index, values in enumerate(maps):
        backend.run(_add_weighted, sums.shape, sums, values, factors, index)
    return sums


def quantise_map(backend: Backend, values: Buffer) -> Buffer:
    """Quantise `values`, h×w float32 in [0, 1], to 1×h×w uint8."""
    return backend.make(_quantise_map, (1, *values.shape), uint8, values)


def compute_histogram(backend: Backend, image: Buffer) -> Array:
    """Return the 256-bin histogram of `image`, 1×h×w uint8, from every second row and column."""
    counts = backend.zeros((1, 256), int32)
    backend.run(_count_intensities, (image.shape[1] // 2, image.shape[2] // 2), counts, image)
    return backend.download(counts)[0]


def compute_mean_intensity(backend: Backend, image: Buffer) -> float:
    """Return the mean of `image`, 1×h×w uint8, scaled to [0, 1]."""
    return float(np.average(np.arange(256), weights=compute_histogram(backend, image))) / 255


@host_function
def compute_otsu_threshold(counts: Array) -> float:
    """Return the threshold of Otsu (1979), scaled to [0, 1], for the histogram `counts`."""
    total_mass = total_moment = mass = moment = max_variance = 0.0
    for intensity, count in enumerate(counts):
        total_mass, total_moment = total_mass + count, total_moment + intensity * count
    best_intensity = 0
    for intensity, count in enumerate(counts):
        mass, moment = mass + count, moment + intensity * count
        numerator = (total_moment * mass - moment * total_mass) ** 2
        variance = numerator / (mass * (total_mass - mass) + EPSILON)
        if variance > max_variance:
            best_intensity, max_variance = intensity, variance
    return (best_intensity + 1) / len(counts)


@Inline
def to_uint8(value: float) -> int:
    """Scale `value` from [0, 1] to uint8, with rounding and saturation."""
    return uint8(clamp(value * 255.0 + 0.5, 0.0, 255.0))  # type: ignore[return-value]


@Kernel
def _find_column_extrema(_: int, start: int, stop: int, extrema: Array, values: Array) -> None:
    for x in range(start, stop):
        extrema[0, x] = extrema[1, x] = values[0, x]
    for y in range(1, values.shape[0]):
        for x in range(start, stop):
            extrema[0, x] = min(extrema[0, x], values[y, x])
            extrema[1, x] = max(extrema[1, x], values[y, x])


@Kernel
def _compute_scaling(_: int, start: int, stop: int, scaling: Array, extrema: Array) -> None:
    low, high = extrema[0, 0], extrema[1, 0]
    for x in range(extrema.shape[1]):
        low, high = min(low, extrema[0, x]), max(high, extrema[1, x])
    scaling[0], scaling[1] = low, 1.0 / (high - low) if high - low > EPSILON else 0.0


@Kernel
def _rescale(y: int, start: int, stop: int, output: Array, values: Array, scaling: Array) -> None:
    low, gain = scaling[0], scaling[1]
    for x in range(start, stop):
        output[y, x] = min((values[y, x] - low) * gain, 1.0)


@Kernel
def _add_weighted(
    y: int, start: int, stop: int, sums: Array, values: Array, factors: Array, index: int
) -> None:
    factor = factors[index]
    for x in range(start, stop):
        sums[y, x] += factor * values[y, x]


@Kernel
def _quantise_map(y: int, start: int, stop: int, image: Array, values: Array) -> None:
    for x in range(start, stop):
        image[0, y, x] = to_uint8(values[y, x])


@Kernel
def _count_intensities(y: int, start: int, stop: int, counts: Array, image: Array) -> None:
    for x in range(start, stop):
        add(counts, (0, image[0, 2 * y, 2 * x]), int32(1))
