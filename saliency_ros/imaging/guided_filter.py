"""Edge-aware upsampling of a low-resolution map to the frame's size, by a guided filter."""

from typing import Any

from numpy import float32, int16, int32, uint8

from saliency_ros.compute.backend import Backend
from saliency_ros.compute.kernel import Buffer, Inline, Kernel
from saliency_ros.core.arrays import Array
from saliency_ros.imaging import upsampling
from saliency_ros.imaging.resampling import read_block
from saliency_ros.imaging.upsampling import FIXED_POINT_ONE, interpolate_rows, round_to_uint8

EPSILON = 256.0
"""The regularisation: the colour variance, in squared intensity, below which the map is smoothed.

It also bounds the coefficients; a smaller value could overflow their fixed-point range.
"""
_VALUE, _PRODUCTS, _SQUARES = 3, 4, 7


def upsample_guided(backend: Backend, values: Buffer, rgb: Buffer, pixels: Buffer) -> Buffer:
    """Upsample `values`, an h×w float32 map in [0, 1] with even sides, to H×W uint8.

    `rgb` is the frame as 3×h×w float32 in [0, 255], and `pixels` is the frame as H×3W uint8. This
    is the fast guided filter (He and Sun 2015): fit the map as a linear function of colour in 4×4
    windows, upsample the coefficients, and apply them to the full frame.
    """
    height, width = shape = len(pixels), pixels.shape[1] // 3
    rows, columns = values.shape[0] // 2, values.shape[1] // 2
    sums = backend.make(_sum_blocks, (8, rows, columns), float32, rgb, values)
    coeffs = backend.empty((rows - 1, 4 * (columns - 1)), int16)
    backend.run(_fit_windows, (rows - 1, columns - 1), coeffs, sums)
    wide = upsampling.upsample_width(backend, coeffs, width, channel_count=4, on_corners=True)
    positions = upsampling.get_sample_positions(
        backend, rows - 1, height, channel_count=4, on_corners=True
    )
    noisy = backend.empty((height, width + 2), uint8)
    backend.run(_apply_coefficients, shape, noisy, pixels, wide, *positions)
    output = backend.allocate_result(shape)
    backend.run(_apply_median_filter, shape, output, noisy)
    return output


@Kernel
def _sum_blocks(y: int, start: int, stop: int, sums: Array, rgb: Array, values: Array) -> None:
    for x in range(start, stop):
        p, q, r, s = read_block(values, y, x)
        sums[_VALUE, y, x], sums[_SQUARES, y, x] = p + q + r + s, 0.0
    for channel in range(3):
        for x in range(start, stop):
            top, left = 2 * y, 2 * x
            a, b = rgb[channel, top, left] - 128.0, rgb[channel, top, left + 1] - 128.0
            c, d = rgb[channel, top + 1, left] - 128.0, rgb[channel, top + 1, left + 1] - 128.0
            p, q, r, s = read_block(values, y, x)
            sums[channel, y, x] = a + b + c + d
            sums[_PRODUCTS + channel, y, x] = a * p + b * q + c * r + d * s
            sums[_SQUARES, y, x] += a * a + b * b + c * c + d * d


@Inline
def _average(sums: Array, plane: int, y: int, x: int) -> float:
    upper = sums[plane, y, x] + sums[plane, y, x + 1]
    return (upper + sums[plane, y + 1, x] + sums[plane, y + 1, x + 1]) * (1 / 16)


@Kernel
def _fit_windows(y: int, start: int, stop: int, coeffs: Array, sums: Array) -> None:
    for x in range(start, stop):
        # Regress on each channel's own covariance, then scale the result by least squares:
        # at an edge between two colours this is the exact fit, with no 3×3 system to solve.
        r, g, b = _average(sums, 0, y, x), _average(sums, 1, y, x), _average(sums, 2, y, x)
        value = _average(sums, _VALUE, y, x)
        scale = FIXED_POINT_ONE / (EPSILON + _average(sums, _SQUARES, y, x) - r * r - g * g - b * b)
        gain_r = scale * (_average(sums, _PRODUCTS, y, x) - r * value)
        gain_g = scale * (_average(sums, _PRODUCTS + 1, y, x) - g * value)
        gain_b = scale * (_average(sums, _PRODUCTS + 2, y, x) - b * value)
        # The gains have eight more fraction bits, which _apply_gain removes.
        coeffs[y, 4 * x], coeffs[y, 4 * x + 1] = int32(256.0 * gain_r), int32(256.0 * gain_g)
        coeffs[y, 4 * x + 2] = int32(256.0 * gain_b)
        offset = FIXED_POINT_ONE * value - gain_r * r - gain_g * g - gain_b * b
        coeffs[y, 4 * x + 3] = int32(offset)


@Inline
def _apply_gain(gain: int, intensity: int) -> Any:
    # This compiles to one multiply-high instruction.
    return int16(int32(gain) * int32(int16((int16(intensity) - 128) << 8)) >> 16)


@Kernel
def _apply_coefficients(
    y: int,
    start: int,
    stop: int,
    output: Array,
    frame: Array,
    wide: Array,
    row_indices: Array,
    weights: Array,
) -> None:
    row, weight = row_indices[y], weights[y]
    for x in range(start, stop):
        value = interpolate_rows(wide, row + 3, row + 7, weight, x)
        for channel in range(3):
            gain = interpolate_rows(wide, row + channel, row + channel + 4, weight, x)
            value = int16(value + _apply_gain(gain, frame[y, 3 * x + channel]))
        output[y, x + 1] = round_to_uint8(value)
    # Replicate the border columns, so that _apply_median_filter needs no bounds check.
    if start == 0:
        output[y, 0] = output[y, 1]
    if stop == output.shape[1] - 2:
        output[y, stop + 1] = output[y, stop]


@Inline
def _median3(a: int, b: int, c: int) -> int:
    return max(min(a, b), min(max(a, b), c))


@Kernel
def _apply_median_filter(y: int, start: int, stop: int, output: Array, noisy: Array) -> None:
    # The guided filter transfers the frame's texture, which would make the mask's boundary noisy.
    above, below = max(y - 1, 0), max(min(y + 1, noisy.shape[0] - 1), 0)
    for x in range(start, stop):
        left = _median3(noisy[above, x], noisy[y, x], noisy[below, x])
        centre = _median3(noisy[above, x + 1], noisy[y, x + 1], noisy[below, x + 1])
        right = _median3(noisy[above, x + 2], noisy[y, x + 2], noisy[below, x + 2])
        output[y, x] = _median3(left, centre, right)
