"""MB+: the minimum barrier distance to the border (Zhang et al., ICCV 2015)."""

import math

import numpy as np
from numpy import float32, int32, uint8

from saliency_ros.compute.kernel import Buffer, Kernel, add
from saliency_ros.core.arrays import Array
from saliency_ros.imaging import path_propagation
from saliency_ros.imaging.path_propagation import get_sweep_rows
from saliency_ros.scene import levels
from saliency_ros.scene.levels import min_max_scale, normalised
from saliency_ros.scene.scene import Scene

COLOUR_VARIANCE = 8
CONTRAST_WEIGHT = 2.0
OPENING_RADIUS = 0.083
"""The opening's radius as a fraction of the long side, for a map whose mean is 1."""
_INTENSITIES = np.linspace(0, 1, 256, dtype=float32)


def detect(scene: Scene) -> Buffer:
    """Return a map of barrier distance to the border plus colour contrast with the border."""
    backend = scene.backend
    barrier = normalised(backend, compute_barrier_distance(scene))
    cues = (barrier, normalised(backend, _compute_border_contrast(scene)))
    centred = backend.make(_apply_centre_prior, scene.shape, float32, *cues)
    image = levels.quantise_map(backend, normalised(backend, centred))
    mean = levels.compute_mean_intensity(backend, image)
    radius = max(1, int(OPENING_RADIUS * max(scene.shape) * math.sqrt(mean)))
    for _ in range(2):  # Opening the inverted image is a closing.
        opened = path_propagation.open_by_reconstruction(backend, image, radius)
        image = path_propagation.invert_planes(backend, opened)
    curve = backend.upload(_make_contrast_curve(levels.compute_histogram(backend, image)))
    return normalised(backend, backend.make(_apply_curve, scene.shape, float32, image, curve))


def compute_barrier_distance(scene: Scene) -> Buffer:
    """Return h×w float32 minimum barrier distances, summed over the channels of `scene.lab_uint8`.

    A path's barrier is its maximum minus its minimum, and paths end at the image border.
    """
    bounds = scene.backend.make(_seed_border, (6, *scene.shape), uint8, scene.lab_uint8)
    guides = (scene.lab_uint8, path_propagation.transpose_planes(scene.backend, scene.lab_uint8))
    bounds = path_propagation.propagate_paths(scene.backend, _relax_barrier, bounds, guides, 3)
    return scene.backend.make(_sum_barriers, scene.shape, float32, bounds)


def _compute_border_contrast(scene: Scene) -> Buffer:
    backend, (height, width) = scene.backend, scene.shape
    sums = backend.zeros((4, 16), int32)
    backend.run(_sum_strips, (height // 2, width // 2), sums, scene.lab)
    moments = backend.download(sums).reshape(4, 4, 4)
    moments = moments / moments[:, 3:, 3:]
    means = moments[:, :3, 3:]
    variances, axes = np.linalg.eigh(moments[:, :3, :3] - means * means.transpose(0, 2, 1))
    whitening = axes.transpose(0, 2, 1) / np.sqrt(variances + COLOUR_VARIANCE)[..., None]
    affine = backend.upload(np.dstack([whitening, -whitening @ means]).astype(float32, order="C"))
    distances = []
    for side in range(4):
        distance = backend.make(_sum_whitened, scene.shape, float32, scene.lab, affine, side)
        distances.append(normalised(backend, distance))
    return backend.make(_sum_all_but_largest, scene.shape, float32, *distances)


def _make_contrast_curve(counts: Array) -> Array:
    bins = np.flatnonzero(counts)
    values = min_max_scale(np.clip(_INTENSITIES, _INTENSITIES[bins[0]], _INTENSITIES[bins[-1]]))
    upper = values >= 0.5
    means = np.bincount(upper, counts * values, 2) / np.maximum(np.bincount(upper, counts, 2), 1)
    return (1 / (1 + np.exp(-10 * (values - means.mean())))).astype(float32)


@Kernel
def _seed_border(y: int, start: int, stop: int, bounds: Array, image: Array) -> None:
    _, height, width = image.shape
    for channel in range(3):
        for x in range(start, stop):
            seed = (y == 0) | (y == height - 1) | (x == 0) | (x == width - 1)
            value = image[channel, y, x]
            bounds[channel, y, x] = value if seed else uint8(255)
            bounds[channel + 3, y, x] = value if seed else uint8(0)


@Kernel
def _relax_barrier(_: int, start: int, stop: int, bounds: Array, image: Array) -> None:
    height = image.shape[1]
    for channel in range(3):
        for step in range(2 * height - 2):
            y, previous = get_sweep_rows(step, height)
            for x in range(start, stop):
                value = image[channel, y, x]
                high, low = bounds[channel, y, x], bounds[channel + 3, y, x]
                new_high = max(bounds[channel, previous, x], value)
                new_low = min(bounds[channel + 3, previous, x], value)
                is_lower = uint8(new_high - new_low) < uint8(high - low)
                bounds[channel, y, x] = new_high if is_lower else high
                bounds[channel + 3, y, x] = new_low if is_lower else low


@Kernel
def _sum_barriers(y: int, start: int, stop: int, output: Array, bounds: Array) -> None:
    for x in range(start, stop):
        total = float32(0)
        for channel in range(3):
            total += float32(bounds[channel, y, x]) - float32(bounds[channel + 3, y, x])
        output[y, x] = total


@Kernel
def _sum_strips(half_y: int, start: int, stop: int, sums: Array, lab: Array) -> None:
    height, width = lab.shape[1] // 2, lab.shape[2] // 2
    for half_x in range(start, stop):
        top, bottom = 10 * half_y < height, 10 * (height - 1 - half_y) < height
        inside = (top, bottom, 10 * half_x < width, 10 * (width - 1 - half_x) < width)
        y, x = 2 * half_y, 2 * half_x
        colour = (int32(lab[0, y, x]), int32(lab[1, y, x]), int32(lab[2, y, x]), int32(1))
        for side in range(4):
            if inside[side]:
                for i in range(4):
                    for j in range(4):
                        add(sums, (side, 4 * i + j), int32(colour[i] * colour[j]))


@Kernel
def _sum_whitened(
    y: int, start: int, stop: int, output: Array, lab: Array, affine: Array, side: int
) -> None:
    for x in range(start, stop):
        output[y, x] = 0.0
    for axis in range(3):
        gain_l, gain_a = affine[side, axis, 0], affine[side, axis, 1]
        gain_b, offset = affine[side, axis, 2], affine[side, axis, 3]
        for x in range(start, stop):
            projection = gain_l * lab[0, y, x] + gain_a * lab[1, y, x] + gain_b * lab[2, y, x]
            output[y, x] += abs(projection + offset)


@Kernel
def _sum_all_but_largest(
    y: int, start: int, stop: int, output: Array, a: Array, b: Array, c: Array, d: Array
) -> None:
    for x in range(start, stop):
        top, bottom, left, right = a[y, x], b[y, x], c[y, x], d[y, x]
        output[y, x] = top + bottom + left + right - max(max(top, bottom), max(left, right))


@Kernel
def _apply_centre_prior(
    y: int, start: int, stop: int, output: Array, barrier: Array, contrast: Array
) -> None:
    dy = (float32(y) + 0.5) / float32(output.shape[0]) - 0.5
    for x in range(start, stop):
        dx = (float32(x) + 0.5) / float32(output.shape[1]) - 0.5
        centre_prior = 1.0 - math.sqrt(2.0 * (dx * dx + dy * dy))
        output[y, x] = (barrier[y, x] + CONTRAST_WEIGHT * contrast[y, x]) * centre_prior


@Kernel
def _apply_curve(y: int, start: int, stop: int, output: Array, image: Array, curve: Array) -> None:
    for x in range(start, stop):
        output[y, x] = curve[image[0, y, x]]
