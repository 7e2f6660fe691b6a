"""Bilinear upsampling of a low-resolution map to uint8 at the frame's size.

Frame-sized work uses 16-bit fixed point, which has twice the SIMD lanes of float32 and half the
memory traffic.
"""

from typing import Any

import numpy as np
from numpy import int16, int32, uint8, uint32

from saliency_ros.compute.backend import Backend, Shape
from saliency_ros.compute.kernel import Buffer, Inline, Kernel, clamp
from saliency_ros.core.arrays import Array

FRACTION_BITS = 4
FIXED_POINT_ONE = float(255 << FRACTION_BITS)
"""The map value 1.0 in fixed point. Values and their differences may reach eight times this."""
_WEIGHT_BITS = 7


def upsample_bilinear(backend: Backend, values: Buffer, shape: Shape) -> Buffer:
    """Upsample `values`, an h×w float32 map in [0, 1], to uint8 of `shape` (H, W)."""
    height, width = shape
    wide = upsample_width(backend, backend.make(_quantise, values.shape, int16, values), width)
    output = backend.allocate_result(shape)
    positions = get_sample_positions(backend, len(values), height)
    backend.run(_interpolate_y, shape, output, wide, *positions)
    return output


def upsample_width(
    backend: Backend,
    values: Buffer,
    width: int,
    *,
    channel_count: int = 1,
    on_corners: bool = False,
) -> Buffer:
    """Interpolate each row of the int16 `values` to `width` columns, plus a few of padding.

    Samples lie at the centres of equal cells or, with `on_corners`, on their inner corners. Each of
    `channel_count` interleaved channels becomes a separate output row.
    """
    # Sampling at an arbitrary ratio does not vectorise, but inserting midpoints does. So sample
    # slightly above the input resolution, and then double the resolution repeatedly.
    rows, columns = channel_count * values.shape[0], values.shape[1] // channel_count
    doublings = max(int(width / columns / 1.4).bit_length() - 1, 0)
    step = 1 << doublings
    indices, weights = get_sample_positions(
        backend, columns, width, step=step, channel_count=channel_count, on_corners=on_corners
    )
    wide = backend.make(_interpolate_x, (rows, len(indices)), int16, values, indices, weights)
    for _ in range(doublings):
        narrow, gap_count = wide, wide.shape[1] - 1
        wide = backend.empty((rows, 2 * gap_count + 1), int16)
        backend.run(_insert_midpoints, (rows, gap_count), wide, narrow)
    return wide


def get_sample_positions(
    backend: Backend,
    source: int,
    target: int,
    *,
    step: int = 1,
    channel_count: int = 1,
    on_corners: bool = False,
) -> tuple[Buffer, Buffer]:
    """Return interpolation indices and weights for every `step`th of `target` pixels.

    Each uint32 index is that of the preceding one of `source` samples, times `channel_count`. Each
    int16 weight is that of the next sample, in units of 1/128. `on_corners` is as in
    `upsample_width`.
    """
    grid = (source, target, step, on_corners)
    indices = backend.get_constant(_compute_indices, channel_count, *grid)
    return indices, backend.get_constant(_compute_weights, *grid)


@Inline
def interpolate_rows(wide: Array, above: int, below: int, weight: int, x: int) -> Any:
    """Interpolate column `x` of the int16 `wide` between rows `above` and `below`.

    `weight` is that of `below`, from `get_sample_positions`.
    """
    delta = int16(wide[below, x] - wide[above, x])
    # Multiply the high and low bits separately, so that each product fits in 16 bits.
    low = int16((delta & (1 << _WEIGHT_BITS) - 1) * weight) >> _WEIGHT_BITS
    return int16(wide[above, x] + (delta >> _WEIGHT_BITS) * weight + low)


@Inline
def round_to_uint8(value: int) -> Any:
    """Round the fixed-point `value` to uint8, with saturation."""
    intensity = int16(int16(value + (1 << FRACTION_BITS - 1)) >> FRACTION_BITS)
    return uint8(clamp(intensity, int16(0), int16(255)))


def _compute_positions(source: int, target: int, step: int, on_corners: bool) -> Array:
    centres = (np.arange(0, target + step - 1, step) + 0.5) / target
    positions = centres * (source + 1) - 1 if on_corners else centres * source - 0.5
    return np.clip(positions, 0, source - 1.0001)


def _compute_indices(channel_count: int, *grid: Any) -> Array:
    return channel_count * _compute_positions(*grid).astype(uint32)


def _compute_weights(*grid: Any) -> Array:
    return np.rint(_compute_positions(*grid) % 1 * (1 << _WEIGHT_BITS)).astype(int16)


@Kernel
def _quantise(y: int, start: int, stop: int, fixed: Array, values: Array) -> None:
    for x in range(start, stop):
        fixed[y, x] = int32(FIXED_POINT_ONE * values[y, x] + 0.5)


@Kernel
def _interpolate_x(
    y: int, start: int, stop: int, output: Array, values: Array, indices: Array, weights: Array
) -> None:
    channel_count = uint32(output.shape[0] // values.shape[0])
    row, channel = uint32(y // channel_count), uint32(y % channel_count)
    for x in range(start, stop):
        column = indices[x] + channel
        left, right = values[row, column], values[row, column + channel_count]
        output[y, x] = left + (int32(weights[x]) * (int32(right) - left) >> _WEIGHT_BITS)


@Kernel
def _insert_midpoints(y: int, start: int, stop: int, wide: Array, narrow: Array) -> None:
    for x in range(start, stop):
        left, right = narrow[y, x], narrow[y, x + 1]
        wide[y, 2 * x], wide[y, 2 * x + 1] = left, left + (int16(right - left) >> 1)
    if stop == narrow.shape[1] - 1:
        wide[y, 2 * stop] = narrow[y, stop]


@Kernel
def _interpolate_y(
    y: int, start: int, stop: int, output: Array, wide: Array, indices: Array, weights: Array
) -> None:
    row, weight = indices[y], weights[y]
    for x in range(start, stop):
        output[y, x] = round_to_uint8(interpolate_rows(wide, row, row + 1, weight, x))
