"""SLIC superpixels (Achanta et al. 2012), one for each cell of a grid."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy import float32, int32, uint8, uint16

from saliency_ros.compute.backend import Backend
from saliency_ros.compute.kernel import Buffer, Inline, Kernel, add
from saliency_ros.core.arrays import Array

GRID_STEP = 8
"""Side of a grid cell in working pixels; the working size is a multiple of it."""
ITERATIONS = 2
COLOUR_SCALE = 16.0
"""Colours are summed in fixed point, so that totals do not depend on the order of GPU threads."""
_UNREACHABLE = 1e4


class Superpixels:
    """K segments of `lab`, 3×h×w float32. A segment may be disconnected, and rarely empty.

    `compactness` is the Lab distance that is equivalent to one `GRID_STEP` of spatial distance.
    """

    def __init__(self, backend: Backend, lab: Buffer, *, compactness: int = 20) -> None:
        height, width = shape = lab.shape[1:]
        self._backend = backend
        self.grid = (height // GRID_STEP, width // GRID_STEP)
        self.count = self.grid[0] * self.grid[1]
        self.labels = backend.get_constant(_make_grid_labels, height, width)
        """h×w uint16 buffer: each pixel's segment index."""
        centres = backend.empty((5, self.grid[0] + 2, width + 2 * GRID_STEP))
        padded = (self.grid[0] + 2, self.grid[1] + 2)
        for _ in range(ITERATIONS):
            backend.run(_update_centres, padded, centres, self._sum_pixels(lab), lab, compactness)
            self.labels = backend.make(_assign_labels, shape, uint16, lab, centres, compactness)
        sums = backend.download(self._sum_pixels(lab)).astype(float32)
        self.areas = np.maximum(sums[:, 5], 1)
        """K pixel counts, each at least 1."""
        self.colours = sums[:, :3] / (COLOUR_SCALE * self.areas[:, None])
        """K×3 mean Lab."""
        self.positions = (sums[:, 3:5] / self.areas[:, None] + 0.5) / np.array([width, height], "f")
        """K×2 centroids (x, y), normalised to [0, 1]."""

    def _sum_pixels(self, lab: Buffer) -> Buffer:
        sums = self._backend.zeros((self.count, 8), int32)
        self._backend.run(_sum_segments, self.labels.shape, sums, self.labels, lab)
        return sums

    def paint(self, values: Array) -> Buffer:
        """Return an h×w float32 map in which each pixel has its segment's entry of K `values`."""
        table = self._backend.upload(np.ascontiguousarray(values, float32))
        labels = self.labels
        return self._backend.make(apply_lookup_table, labels.shape, float32, labels, table)

    @cached_property
    def colour_distances(self) -> Array:
        """K×K Euclidean distances between mean Lab colours."""
        return np.sqrt(compute_squared_distances(self.colours))

    @cached_property
    def squared_separations(self) -> Array:
        """K×K squared distances between normalised centroids."""
        return compute_squared_distances(self.positions)

    @cached_property
    def adjacency(self) -> Array:
        """K×K bool, true for adjacent segments."""
        adjacency = self._backend.zeros((self.count, self.count), uint8)
        height, width = self.labels.shape
        self._backend.run(_mark_neighbours, (height - 1, width - 1), adjacency, self.labels)
        return self._backend.download(adjacency).view(bool)

    @cached_property
    def edges(self) -> tuple[Array, Array]:
        """The row and column indices of the true entries of `adjacency`, sorted by row."""
        return list_edges(self.adjacency)

    @cached_property
    def border_pixels(self) -> Array:
        """4×K pixel counts on the top, bottom, left and right image border."""
        counts = self._backend.zeros((4, self.count), int32)
        self._backend.run(_count_border, (1, max(self.labels.shape)), counts, self.labels)
        return self._backend.download(counts)

    @cached_property
    def on_border(self) -> Array:
        """K bool, true for segments on the image border."""
        return self.border_pixels.sum(0) > 0


def list_edges(adjacency: Array) -> tuple[Array, Array]:
    """Return the row and column indices of the true entries of the square matrix `adjacency`.

    This equals np.nonzero, which is much slower.
    """
    return np.divmod(np.flatnonzero(adjacency), len(adjacency))


def compute_squared_distances(points: Array) -> Array:
    """Return the K×K squared distances between K×D `points`, by one matrix product."""
    points = points - points.mean(0)
    norms = np.einsum("ij,ij->i", points, points)[:, None]
    ones = np.ones_like(norms)
    squares = np.hstack([points, norms, ones]) @ np.hstack([-2 * points, ones, norms]).T
    np.fill_diagonal(squares, 0)
    return np.abs(squares, out=squares)


def _make_grid_labels(height: int, width: int) -> Array:
    y, x = np.ogrid[:height, :width]
    return (y // GRID_STEP * (width // GRID_STEP) + x // GRID_STEP).astype(uint16)


@Kernel
def apply_lookup_table(
    y: int, start: int, stop: int, output: Array, indices: Array, table: Array
) -> None:
    """Set `output` to `table[indices]`. `output` and `indices` are h×w, and `table` is 1-D."""
    for x in range(start, stop):
        output[y, x] = table[indices[y, x]]


@Kernel
def _sum_segments(y: int, start: int, stop: int, sums: Array, labels: Array, lab: Array) -> None:
    for x in range(start, stop):
        label = labels[y, x]
        for channel in range(3):
            add(sums, (label, channel), int32(lab[channel, y, x] * COLOUR_SCALE))
        add(sums, (label, 3), int32(x))
        add(sums, (label, 4), int32(y))
        add(sums, (label, 5), int32(1))


@Kernel
def _update_centres(
    y: int, start: int, stop: int, centres: Array, sums: Array, lab: Array, compactness: int
) -> None:
    # Repeat a centre for each column of its cell, so that _assign_labels reads contiguous memory.
    rows, columns = lab.shape[1] // GRID_STEP, lab.shape[2] // GRID_STEP
    for cell in range(start, stop):
        label = (y - 1) * columns + cell - 1
        is_valid = 0 < y <= rows and 0 < cell <= columns and sums[label, 5] > 0
        for feature in range(5):
            value: Any = _UNREACHABLE
            if is_valid:
                spatial_scale = float32(compactness) / float32(GRID_STEP)
                scale = 1.0 / COLOUR_SCALE if feature < 3 else spatial_scale
                value = scale * float32(sums[label, feature]) / float32(sums[label, 5])
            for offset in range(GRID_STEP):
                centres[feature, y, cell * GRID_STEP + offset] = value


@Inline
def _compute_cost(centres: Array, row: int, column: int, pixel: tuple[float, ...]) -> float:
    dl, da = centres[0, row, column] - pixel[0], centres[1, row, column] - pixel[1]
    db, dx = centres[2, row, column] - pixel[2], centres[3, row, column] - pixel[3]
    dy = centres[4, row, column] - pixel[4]
    return dl * dl + da * da + db * db + dx * dx + dy * dy


@Kernel
def _assign_labels(
    y: int, start: int, stop: int, labels: Array, lab: Array, centres: Array, compactness: int
) -> None:
    columns, cell_row = lab.shape[2] // GRID_STEP, y // GRID_STEP
    scale = float32(compactness) / float32(GRID_STEP)
    for x in range(start, stop):
        pixel = (lab[0, y, x], lab[1, y, x], lab[2, y, x], scale * float32(x), scale * float32(y))
        minimum, offset = _UNREACHABLE * _UNREACHABLE, 0
        for dy in range(3):
            for dx in range(3):
                row, column = cell_row + dy, x + dx * GRID_STEP
                distance = _compute_cost(centres, row, column, pixel)
                offset = (dy - 1) * columns + dx - 1 if distance < minimum else offset
                minimum = min(minimum, distance)
        labels[y, x] = cell_row * columns + x // GRID_STEP + offset


@Kernel
def _mark_neighbours(y: int, start: int, stop: int, adjacency: Array, labels: Array) -> None:
    # Spans may write the same element, but all write the same value.
    for x in range(start, stop):
        label, right, below = labels[y, x], labels[y, x + 1], labels[y + 1, x]
        adjacency[label, right] = adjacency[right, label] = label != right
        adjacency[label, below] = adjacency[below, label] = label != below


@Kernel
def _count_border(_: int, start: int, stop: int, counts: Array, labels: Array) -> None:
    height, width = labels.shape
    for index in range(start, stop):
        if index < width:
            add(counts, (0, labels[0, index]), int32(1))
            add(counts, (1, labels[height - 1, index]), int32(1))
        if index < height:
            add(counts, (2, labels[index, 0]), int32(1))
            add(counts, (3, labels[index, width - 1]), int32(1))
