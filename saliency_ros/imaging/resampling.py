"""Resampling: area averaging for downsampling, and bilinear interpolation for upsampling."""

import numpy as np
from numpy import float32, uint32

from saliency_ros.compute.backend import Backend, Shape
from saliency_ros.compute.kernel import Buffer, Inline, Kernel
from saliency_ros.core.arrays import Array


def _compute_taps(source: int, target: int) -> tuple[Array, Array]:
    # Each output averages a window one output pixel wide, and at least one input pixel wide.
    radius = max(source / target, 1) / 2
    centres = (np.arange(target) + 0.5) * source / target
    low, high = np.maximum(centres - radius, 0), np.minimum(centres + radius, source)
    tap_count = int((np.ceil(high - 1e-6) - np.floor(low + 1e-6)).max())
    starts = np.minimum(np.floor(low + 1e-6), source - tap_count)
    edges = starts[:, None] + np.arange(tap_count + 1)
    weights = np.diff(np.clip(edges, low[:, None], high[:, None]))
    return starts.astype(uint32), (weights / weights.sum(1, keepdims=True)).astype(float32)


def _compute_tap_starts(source: int, target: int) -> Array:
    return _compute_taps(source, target)[0]


def _compute_tap_weights(source: int, target: int) -> Array:
    return _compute_taps(source, target)[1]


def get_taps(backend: Backend, source: int, target: int) -> tuple[Buffer, Buffer]:
    """Return the filter taps that resample `source` elements to `target` elements.

    They are each output's first input index (uint32) and its weights (`target`×T float32).
    """
    starts = backend.get_constant(_compute_tap_starts, source, target)
    return starts, backend.get_constant(_compute_tap_weights, source, target)


def resample_frame(backend: Backend, frame: Buffer, shape: Shape) -> Buffer:
    """Resample `frame`, H×3W interleaved RGB, to 3×h×w float32 planes of `shape` (h, w)."""
    rows, (height, width) = resample_height(backend, frame, shape[0]), shape
    source = frame.shape[1] // 3
    if source not in (2 * width, 4 * width, 8 * width):
        x_taps = get_taps(backend, source, width)
        return backend.make(_resample_rgb_x, (3, *shape), float32, rows, *x_taps)
    # Only a fixed stride vectorises, and most 4:3 cameras have one of these widths.
    planes = backend.make(_halve_rgb_x, (3, height, source // 2), float32, rows)
    while planes.shape[2] > width:
        planes = halve_planes(backend, planes, height)
    return planes


def halve_planes(backend: Backend, planes: Buffer, height: int) -> Buffer:
    """Downsample `planes`, 3×h×w float32, to width w/2 and to `height`, which is h or h/2."""
    return backend.make(_halve_planes, (3, height, planes.shape[2] // 2), float32, planes)


def resample_map(backend: Backend, values: Buffer, shape: Shape) -> Buffer:
    """Resample `values`, a 2-D float32 map, to `shape` (h, w)."""
    if values.shape == shape:
        return values
    rows = resample_height(backend, values, shape[0])
    x_taps = get_taps(backend, values.shape[1], shape[1])
    return backend.make(_resample_x, shape, float32, rows, *x_taps)


def resample_height(backend: Backend, image: Buffer, height: int) -> Buffer:
    """Resample the 2-D `image` to `height` rows of float32. Its width is unchanged."""
    if image.shape[0] == height and image.dtype == float32:
        return image
    y_taps = get_taps(backend, image.shape[0], height)
    return backend.make(_resample_y, (height, image.shape[1]), float32, image, *y_taps)


@Inline
def read_block(plane: Array, y: int, x: int) -> tuple[float, ...]:
    """Return the four values of the 2×2 block of `plane` at block row `y` and column `x`."""
    top, left = 2 * y, 2 * x
    return plane[top, left], plane[top, left + 1], plane[top + 1, left], plane[top + 1, left + 1]


@Kernel
def _resample_y(
    y: int, start: int, stop: int, output: Array, image: Array, starts: Array, weights: Array
) -> None:
    # Four rows per pass keep the sums in registers. Taps beyond the window have weight 0.
    last = weights.shape[1] - 1
    for tap in range(0, last + 1, 4):
        a, b = starts[y] + tap, starts[y] + max(min(tap + 1, last), 0)
        c, d = starts[y] + max(min(tap + 2, last), 0), starts[y] + max(min(tap + 3, last), 0)
        w_a, w_b = weights[y, tap], weights[y, tap + 1] if tap + 1 <= last else 0.0
        w_c = weights[y, tap + 2] if tap + 2 <= last else 0.0
        w_d = weights[y, tap + 3] if tap + 3 <= last else 0.0
        for x in range(start, stop):
            total = w_a * float32(image[a, x]) + w_b * float32(image[b, x])
            total += w_c * float32(image[c, x]) + w_d * float32(image[d, x])
            output[y, x] = total + output[y, x] if tap else total


@Kernel
def _resample_x(
    y: int, start: int, stop: int, output: Array, rows: Array, starts: Array, weights: Array
) -> None:
    for x in range(start, stop):
        output[y, x] = 0.0
    for tap in range(weights.shape[1]):
        for x in range(start, stop):
            output[y, x] += weights[x, tap] * rows[y, starts[x] + tap]


@Kernel
def _resample_rgb_x(
    y: int, start: int, stop: int, output: Array, rows: Array, starts: Array, weights: Array
) -> None:
    if weights.shape[1] == 2:  # For example, from 640 columns to 512.
        for x in range(start, stop):
            column, left, right = uint32(3 * starts[x]), weights[x, 0], weights[x, 1]
            red = left * rows[y, column] + right * rows[y, column + 3]
            green = left * rows[y, column + 1] + right * rows[y, column + 4]
            blue = left * rows[y, column + 2] + right * rows[y, column + 5]
            output[0, y, x], output[1, y, x], output[2, y, x] = red, green, blue
        return
    for x in range(start, stop):
        red = green = blue = 0.0
        tap = 0
        # A for loop would be vectorised, which is slower for so few taps.
        while tap < weights.shape[1]:
            weight, column = weights[x, tap], uint32(3 * (starts[x] + tap))
            red += weight * rows[y, column]
            green += weight * rows[y, column + 1]
            blue += weight * rows[y, column + 2]
            tap += 1
        output[0, y, x], output[1, y, x], output[2, y, x] = red, green, blue


@Kernel
def _halve_rgb_x(y: int, start: int, stop: int, output: Array, rows: Array) -> None:
    for x in range(start, stop):
        red = rows[y, 6 * x] + rows[y, 6 * x + 3]
        green = rows[y, 6 * x + 1] + rows[y, 6 * x + 4]
        blue = rows[y, 6 * x + 2] + rows[y, 6 * x + 5]
        output[0, y, x], output[1, y, x], output[2, y, x] = 0.5 * red, 0.5 * green, 0.5 * blue


@Kernel
def _halve_planes(y: int, start: int, stop: int, output: Array, planes: Array) -> None:
    top, bottom = (2 * y, 2 * y + 1) if planes.shape[1] > output.shape[1] else (y, y)
    for channel in range(3):
        for x in range(start, stop):
            upper = planes[channel, top, 2 * x] + planes[channel, top, 2 * x + 1]
            lower = planes[channel, bottom, 2 * x] + planes[channel, bottom, 2 * x + 1]
            output[channel, y, x] = 0.25 * (upper + lower)
