"""SST: saliency by self-resemblance of local steering kernels (Seo and Milanfar, JoV 2009)."""

import math

from numpy import float32, uint32

from saliency_ros.compute.kernel import Buffer, Inline, Kernel, clamp, exp_negative
from saliency_ros.core.arrays import Array
from saliency_ros.imaging.resampling import resample_map
from saliency_ros.scene.levels import normalised
from saliency_ros.scene.scene import Scene
from saliency_ros.scene.thumbnail import compute_thumbnail

SIDE = 64
WINDOW = 7
BANDWIDTH = 0.2
SIGMA = 0.07
CHANNEL_RANGE = 0.3
"""The range that each channel is scaled to."""


def detect(scene: Scene) -> Buffer:
    """Return a map that is high where a pixel's local structure differs from its neighbours'."""
    backend, side = scene.backend, min(SIDE, *scene.shape)
    cells = scene.shared(compute_thumbnail)
    gains = backend.upload(CHANNEL_RANGE / (cells.max((1, 2)) - cells.min((1, 2)) + 1))
    # Each stage crops a margin, so the first pads by their total, with reflection.
    lab = scene.lab_at((side, side))
    padded = backend.make(_pad_reflect, (3, side + 16, side + 16), float32, lab, gains)
    tensors = backend.make(_compute_tensors, (9, side + 14, side + 14), float32, padded)
    tensors = backend.make(_sum_discs, (9, side + 12, side + 12), float32, tensors)
    backend.run(_to_covariances, tensors.shape[1:], tensors)
    steering = backend.make(_compute_steering, (12, side + 12, side + 12), float32, tensors)
    products = backend.make(_multiply_features, (5, side + 8, side + 8), float32, steering)
    column_sums = backend.make(_box_sum_y, (5, side + 2, side + 8), float32, products)
    sums = backend.make(_box_sum_x, (5, side + 2, side + 2), float32, column_sums)
    saliency = backend.make(_compute_saliency, (side, side), float32, sums)
    return resample_map(backend, normalised(backend, saliency), scene.shape)


@Kernel
def _pad_reflect(y: int, start: int, stop: int, padded: Array, lab: Array, gains: Array) -> None:
    last = lab.shape[1] - 1
    row = clamp(last - abs(last - abs(y - 8)), 0, last)
    for x in range(start, stop):
        column = uint32(clamp(last - abs(last - abs(x - 8)), 0, last))
        for channel in range(3):
            padded[channel, y, x] = gains[channel] * lab[channel, row, column]


@Kernel
def _compute_tensors(y: int, start: int, stop: int, tensors: Array, image: Array) -> None:
    for channel in range(3):
        for x in range(start, stop):
            grad_x = 0.5 * (image[channel, y + 1, x + 2] - image[channel, y + 1, x])
            grad_y = 0.5 * (image[channel, y + 2, x + 1] - image[channel, y, x + 1])
            tensors[3 * channel, y, x] = grad_x * grad_x
            tensors[3 * channel + 1, y, x] = grad_x * grad_y
            tensors[3 * channel + 2, y, x] = grad_y * grad_y


@Kernel
def _sum_discs(y: int, start: int, stop: int, sums: Array, planes: Array) -> None:
    for plane in range(9):
        for x in range(start, stop):
            vertical = planes[plane, y, x + 1] + planes[plane, y + 2, x + 1]
            horizontal = planes[plane, y + 1, x] + planes[plane, y + 1, x + 2]
            sums[plane, y, x] = planes[plane, y + 1, x + 1] + 0.21 * (vertical + horizontal)


@Kernel
def _to_covariances(y: int, start: int, stop: int, tensors: Array) -> None:
    # In place: regularised covariances, under which distances across an edge are large.
    for channel in range(3):
        for x in range(start, stop):
            xx, xy = tensors[3 * channel, y, x], tensors[3 * channel + 1, y, x]
            yy = tensors[3 * channel + 2, y, x]
            half_gap = math.sqrt(0.25 * (xx - yy) * (xx - yy) + xy * xy) + 1e-12
            major = math.sqrt(0.5 * (xx + yy) + half_gap)
            minor = math.sqrt(max(0.5 * (xx + yy) - half_gap, 0.0))
            ratio, root = (major + 1.0) / (minor + 1.0), math.sqrt((major * minor + 1e-7) / 3.14)
            # The exponent 7/16, computed by square roots, approximates 0.42.
            scale = root / math.sqrt(math.sqrt(math.sqrt(root))) / (2.0 * BANDWIDTH * BANDWIDTH)
            isotropic = 0.5 * scale * (ratio + 1.0 / ratio)
            anisotropic = 0.5 * scale * (ratio - 1.0 / ratio) / half_gap
            tensors[3 * channel, y, x] = isotropic + 0.5 * anisotropic * (xx - yy)
            tensors[3 * channel + 1, y, x] = anisotropic * xy
            tensors[3 * channel + 2, y, x] = isotropic - 0.5 * anisotropic * (xx - yy)


@Kernel
def _compute_steering(y: int, start: int, stop: int, steering: Array, covariances: Array) -> None:
    # The steering kernel's weight at a one-pixel offset in each direction.
    for plane in range(12):
        (dy, dx), base = _get_offset(plane % 4), 3 * (plane // 4)
        xx, xy, yy = float32(dx * dx), float32(2 * dx * dy), float32(dy * dy)
        for x in range(start, stop):
            distance = xx * covariances[base, y, x] + xy * covariances[base + 1, y, x]
            steering[plane, y, x] = exp_negative(distance + yy * covariances[base + 2, y, x])


@Inline
def _get_offset(direction: int) -> tuple[int, int]:
    # Directions 0 to 4 are right, down, down-right, down-left and zero offset.
    dy = 1 if 0 < direction < 4 else 0
    return dy, (1 if direction == 0 or direction == 2 else -1 if direction == 3 else 0)


@Kernel
def _multiply_features(y: int, start: int, stop: int, products: Array, steering: Array) -> None:
    # The dot product of a pixel's descriptor with that of its neighbour in each direction.
    for direction in range(5):
        dy, dx = _get_offset(direction)
        for x in range(start, stop):
            products[direction, y, x] = 3.0  # The kernels' centres.
        for plane in range(12):
            tap_y, tap_x = _get_offset(plane % 4)
            top, bottom = max(y + 2 - tap_y, 0), max(y + 2 + tap_y, 0)
            left, right = uint32(2 - tap_x), uint32(2 + tap_x)
            next_left, next_right = uint32(2 - tap_x + dx), uint32(2 + tap_x + dx)
            for x in range(start, stop):
                before = steering[plane, top, x + left] * steering[plane, top + dy, x + next_left]
                after = steering[plane, bottom + dy, x + next_right]
                products[direction, y, x] += before + after * steering[plane, bottom, x + right]


@Kernel
def _box_sum_y(y: int, start: int, stop: int, sums: Array, planes: Array) -> None:
    for plane in range(5):
        for x in range(start, stop):
            total = 0.0
            for offset in range(WINDOW):
                total += planes[plane, y + offset, x]
            sums[plane, y, x] = total


@Kernel
def _box_sum_x(y: int, start: int, stop: int, sums: Array, planes: Array) -> None:
    for plane in range(5):
        for x in range(start, stop):
            total = 0.0
            for offset in range(WINDOW):
                total += planes[plane, y, x + offset]
            sums[plane, y, x] = total


@Inline
def _compare_features(product: float, norm: float, other_norm: float) -> float:
    return exp_negative(max(1.0 - product / math.sqrt(norm * other_norm), 0.0) / (SIGMA * SIGMA))


@Kernel
def _compute_saliency(y: int, start: int, stop: int, output: Array, sums: Array) -> None:
    for x in range(start, stop):
        norm, total = sums[4, y + 1, x + 1], 1.0
        for direction in range(4):
            dy, dx = _get_offset(direction)
            next_norm = sums[4, y + 1 + dy, x + 1 + dx]
            previous_norm = sums[4, y + 1 - dy, x + 1 - dx]
            total += _compare_features(sums[direction, y + 1, x + 1], norm, next_norm)
            total += _compare_features(sums[direction, y + 1 - dy, x + 1 - dx], norm, previous_norm)
        output[y, x] = 1.0 / total
