"""Appearance descriptors of colour, texture and aspect ratio. They do not depend on the model.

Each block is the square root of a histogram, so a dot product is a Bhattacharyya coefficient.
"""

import math
from collections.abc import Sequence

import numpy as np

from saliency_ros.compute.cpu import host_function
from saliency_ros.core.arrays import Array
from saliency_ros.core.region import Region
from saliency_ros.segmentation import region_batch
from saliency_ros.segmentation.region_batch import HEIGHT, LEFT, TOP, WIDTH, find_row_starts

GRID_SIZE = 16
"""A region's bounding box is resampled to this many cells on each axis, for scale invariance."""
HUES, LEVELS, CONTRASTS, DIRECTIONS, BANDS, ASPECTS = 5, 3, 4, 4, 3, 8
_TEXTURE = HUES * HUES * LEVELS
_SHAPE = _TEXTURE + BANDS * CONTRASTS * DIRECTIONS
DESCRIPTOR_SIZE = _SHAPE + ASPECTS
_BLOCK_ENDS = (0, _TEXTURE, _SHAPE, DESCRIPTOR_SIZE)
_QUARTER = np.float32(0.25)
BLOCK_WEIGHTS = (0.6, 0.25, 0.15)
"""The weights of colour, texture and aspect ratio in a dot product."""


def add_descriptors(regions: Sequence[Region], rgb: Array) -> list[Region]:
    """Return copies of `regions` with unit-length descriptors of H×W×3 uint8 `rgb`."""
    if not regions:
        return []
    pixels = np.ascontiguousarray(rgb).view()
    pixels.flags.writeable = False  # Numba compiles separately for writable arrays.
    rows = _compute_descriptors(pixels, *region_batch.pack_regions(regions))
    return [region.copy_with(descriptor=row) for region, row in zip(regions, rows, strict=True)]


@host_function
def _compute_descriptors(rgb: Array, boxes: Array, runs: Array) -> Array:
    descriptors = np.zeros((len(boxes), DESCRIPTOR_SIZE), np.float32)
    for index in range(len(boxes)):
        box, bins = boxes[index], descriptors[index]
        cells = _sample_cells(rgb, box, runs)
        _add_colour_histogram(cells, bins)
        _add_gradient_histogram(cells, bins)
        aspect = min(max(3.5 + 2.5 * math.log(box[WIDTH] / box[HEIGHT]), 0), ASPECTS - 1)
        for step in range(ASPECTS):
            bins[_SHAPE + step] = math.exp(-((step - aspect) ** 2))
        for block in range(3):
            total = 0.0
            for bin_index in range(_BLOCK_ENDS[block], _BLOCK_ENDS[block + 1]):
                total += bins[bin_index] + 1e-9
            for bin_index in range(_BLOCK_ENDS[block], _BLOCK_ENDS[block + 1]):
                bins[bin_index] = math.sqrt(BLOCK_WEIGHTS[block] * (bins[bin_index] + 1e-9) / total)
    return descriptors


@host_function
def _sample_cells(rgb: Array, box: Array, runs: Array) -> Array:
    """Return each cell's red, green, blue and mask coverage, with a border of empty cells."""
    cells = np.zeros((GRID_SIZE + 2, GRID_SIZE + 2, 4), np.float32)
    xs, starts = np.empty(2 * GRID_SIZE, np.int64), find_row_starts(box, runs)
    for u in range(2 * GRID_SIZE):
        xs[u] = box[LEFT] + (2 * u + 1) * box[WIDTH] // (4 * GRID_SIZE)
    for v in range(2 * GRID_SIZE):
        row, u = (2 * v + 1) * box[HEIGHT] // (4 * GRID_SIZE), 0
        pixels, sums = rgb[box[TOP] + row], cells[1 + v // 2, 1:]
        for run in range(starts[row], starts[row + 1]):
            while u < 2 * GRID_SIZE and xs[u] < runs[run, 2]:
                if xs[u] >= runs[run, 1]:
                    x, j = np.uint32(xs[u]), np.uint32(u // 2)
                    for channel in range(3):
                        sums[j, channel] += _QUARTER * np.float32(pixels[x, channel])
                    sums[j, 3] += _QUARTER
                u += 1
    return cells


@host_function
def _add_colour_histogram(cells: Array, bins: Array) -> None:
    for i in range(1, GRID_SIZE + 1):
        for j in range(1, GRID_SIZE + 1):
            coverage = cells[i, j, 3]
            if coverage == 0:
                continue
            red, green = cells[i, j, 0] / coverage, cells[i, j, 1] / coverage
            blue = cells[i, j, 2] / coverage
            intensity = red + green + blue
            # Cells on the mask boundary contain background, so they get a low weight.
            core = cells[i - 1, j, 3] * cells[i + 1, j, 3] * cells[i, j - 1, 3] * cells[i, j + 1, 3]
            weight = coverage * (0.1 + core)
            a = _quantise_opponent((red - green) / (intensity + 60))
            b = _quantise_opponent(((red + green) / 2 - blue) / (intensity + 60))
            level = min(max(intensity / 270 - 0.4, 0), LEVELS - 1.001)
            first = (int(a) * HUES + int(b)) * LEVELS + int(level)
            a, b, level = a - int(a), b - int(b), level - int(level)
            for u in range(2):
                for v in range(2):
                    bin_index = np.uint32(first + (u * HUES + v) * LEVELS)
                    vote = weight * (a if u else 1 - a) * (b if v else 1 - b)
                    bins[bin_index] += vote * (1 - level)
                    bins[bin_index + 1] += vote * level


@host_function
def _quantise_opponent(opponent: float) -> float:
    """Return a fractional bin index. Bins are narrowest near grey, where most colours lie."""
    return min(max(2 + 2.6 * opponent / (0.1 + abs(opponent)), 0), HUES - 1.001)


@host_function
def _add_gradient_histogram(cells: Array, bins: Array) -> None:
    for i in range(1, GRID_SIZE):
        for j in range(1, GRID_SIZE):
            upper = cells[i, j, 3] + cells[i, j + 1, 3]
            if upper + cells[i + 1, j, 3] + cells[i + 1, j + 1, 3] < 4:
                continue
            a, b = cells[i, j, 1], cells[i, j + 1, 1]
            c, d = cells[i + 1, j, 1], cells[i + 1, j + 1, 1]
            dx, dy = b + d - a - c, c + d - a - b
            contrast = math.sqrt(dx * dx + dy * dy) / (a + b + c + d + 60)
            level = min(4.5 * contrast / (0.08 + contrast), CONTRASTS - 1.001)
            if abs(dx) > 2.4 * abs(dy) or abs(dy) > 2.4 * abs(dx):
                direction = 0 if abs(dx) > abs(dy) else 2
            else:
                direction = 1 if dx * dy > 0 else 3
            first = _TEXTURE + (i - 1) * BANDS // (GRID_SIZE - 1) * CONTRASTS * DIRECTIONS
            for step in (int(level), int(level) + 1):
                # The lowest contrast bin has no direction.
                weight = 1 - abs(level - step)
                bins[first + step * DIRECTIONS + (direction if step else 0)] += weight
