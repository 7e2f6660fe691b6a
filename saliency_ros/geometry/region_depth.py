"""A region's depth on a small grid of `cells`, and the classification of its inliers.

The grid is rotated so that its row index increases along gravity, and is padded by one cell.
"""

import math

import numpy as np

from saliency_ros.compute.cpu import host_function
from saliency_ros.core.arrays import Array
from saliency_ros.core.frame import MAX_DEPTH_M
from saliency_ros.geometry.frame_geometry import TOO_CLOSE_DEPTH_M, Geometry
from saliency_ros.segmentation.region_batch import HEIGHT, LEFT, TOP, WIDTH, find_row_starts

COLUMN, ROW, RAY_X, RAY_Y, Z, EDGE_DISTANCE, OUTER, INNER, CONTINUOUS, INLIER = range(10)
"""A cell's channels: its pixel; its optical ray at z = 1; its depth in metres, or 0; the mask's
distance transform in cells; the depths propagated from outside the mask and from its core; whether
its depth is continuous with the background; and whether it belongs to the object.
"""
CORE_FRACTION = 0.4
"""The core starts at this fraction of the largest EDGE_DISTANCE. Mask bleed is shallower."""
_PIXEL, _RAY, _DEPTH = range(3)


@host_function
def read_depth(geometry: Geometry, x: int, y: int) -> float:
    """Return pixel (`x`, `y`)'s depth in metres: 0 if invalid, and at most MAX_DEPTH_M."""
    if not (0 <= x < geometry.width and 0 <= y < geometry.height):
        return 0.0
    row = _get_depth_index(y, geometry.height, geometry.depth_m.shape[0])
    column = _get_depth_index(x, geometry.width, geometry.depth_m.shape[1])
    return float(_clamp_depth(geometry.depth_m[row, column]))


@host_function
def _get_depth_index(pixel: int, image_size: int, depth_size: int) -> int:
    return int((pixel + 0.5) * depth_size / image_size) if 0 <= pixel < image_size else -1


@host_function
def _clamp_depth(z: float) -> float:
    return min(float(z), MAX_DEPTH_M) if z > 0 else TOO_CLOSE_DEPTH_M * (z == -np.inf)


@host_function
def get_ray(geometry: Geometry, x: int, y: int) -> tuple[float, float]:
    """Return x and y at z = 1 of the optical ray through pixel (`x`, `y`), clamped to the image."""
    row = _get_ray_index(y, geometry.height, geometry.stride)
    column = _get_ray_index(x, geometry.width, geometry.stride)
    return geometry.rays[0, row, column], geometry.rays[1, row, column]


@host_function
def _get_ray_index(pixel: int, image_size: int, stride: int) -> int:
    return min(max(pixel, 0), image_size - 1) // stride


@host_function
def estimate_median(values: Array, count: int) -> float:
    """Return the median of up to 41 samples of the first `count` `values`; 0 if `count` is 0."""
    size = min(count, 41)
    ordered = np.zeros(size + 1)
    for sample in range(size):
        value, i = values[(2 * sample + 1) * count // (2 * size)], sample
        while i and ordered[i - 1] > value:
            ordered[i] = ordered[i - 1]
            i -= 1
        ordered[i] = value
    return float(ordered[size // 2])


@host_function
def sample_depth_grid(geometry: Geometry, box: Array, runs: Array, nx: int, ny: int) -> Array:
    """Return rows×columns×10 float32 cells, filled up to EDGE_DISTANCE.

    `box` and `runs` are from `pack_regions`. The box is sampled at `nx`×`ny` pixels.
    """
    rays, depth_m, (down_x, down_y) = geometry.rays, geometry.depth_m, geometry.gravity_direction
    xs = _sample_axis(box[LEFT], box[WIDTH], nx, geometry.width, geometry.stride, depth_m.shape[1])
    ys = _sample_axis(box[TOP], box[HEIGHT], ny, geometry.height, geometry.stride, len(depth_m))
    rows, columns = (len(xs), len(ys)) if down_x else (len(ys), len(xs))
    cells, starts = np.zeros((rows, columns, INLIER + 1), np.float32), find_row_starts(box, runs)
    for i in range(rows):
        step = rows - 1 - i if down_x + down_y < 0 else i
        for j in range(columns):
            u, v = (step, j) if down_x else (j, step)
            x, y = xs[u, _PIXEL], ys[v, _PIXEL]
            cells[i, j, COLUMN], cells[i, j, ROW] = x, y
            ray_x = rays[0, ys[v, _RAY], xs[u, _RAY]]
            if math.isnan(ray_x):
                continue
            cells[i, j, RAY_X], cells[i, j, RAY_Y] = ray_x, rays[1, ys[v, _RAY], xs[u, _RAY]]
            if min(xs[u, _DEPTH], ys[v, _DEPTH]) >= 0:
                cells[i, j, Z] = _clamp_depth(depth_m[ys[v, _DEPTH], xs[u, _DEPTH]])
            row = y - box[TOP]
            if 0 <= row < box[HEIGHT]:
                run, end = starts[row], starts[row + 1]
                while run < end and runs[run, 2] <= x:
                    run += 1
                if run < end and runs[run, 1] <= x:
                    previous = min(cells[i - 1, j, EDGE_DISTANCE], cells[i, j - 1, EDGE_DISTANCE])
                    cells[i, j, EDGE_DISTANCE] = 1 + previous
    for i in range(rows - 2, 0, -1):
        for j in range(columns - 2, 0, -1):
            backward = 1 + min(cells[i + 1, j, EDGE_DISTANCE], cells[i, j + 1, EDGE_DISTANCE])
            cells[i, j, EDGE_DISTANCE] = min(cells[i, j, EDGE_DISTANCE], backward)
    return cells


@host_function
def _sample_axis(
    start: int, length: int, count: int, image_size: int, stride: int, depth_size: int
) -> Array:
    """Return (count + 2)×3: each sample's pixel, ray index and depth index along one image axis.

    The box's first and last pixels are always sampled, since they show an object's far side.
    """
    samples, margin = np.empty((count + 2, 3), np.int64), max(2, length // count)
    samples[0, _PIXEL], samples[-1, _PIXEL] = start - margin, start + length - 1 + margin
    for i in range(count):
        samples[i + 1, _PIXEL] = start + i * (length - 1) // max(count - 1, 1)
    for i in range(count + 2):
        samples[i, _RAY] = _get_ray_index(samples[i, _PIXEL], image_size, stride)
        samples[i, _DEPTH] = _get_depth_index(samples[i, _PIXEL], image_size, depth_size)
    return samples


@host_function
def classify_depths(cells: Array, cell_angle: float) -> int:
    """Fill `cells` from OUTER to INLIER, and return the largest EDGE_DISTANCE.

    `cell_angle` is in radians. A cell outside the core is an outlier if it is behind its inner
    neighbours, and is either continuous with the background (mask bleed) or a flying pixel.
    """
    columns, flat = cells.shape[1], cells.reshape(-1, INLIER + 1)
    order = _sort_by_edge_distance(flat)
    inradius = int(flat[order[-1], EDGE_DISTANCE]) if len(order) else 0
    background_z = _estimate_band_depth(flat, 0.0, 0.0)
    core_z = _estimate_band_depth(flat, CORE_FRACTION * inradius, np.inf)
    for i in range(len(flat)):
        flat[i, OUTER] = flat[i, Z] or background_z or MAX_DEPTH_M
    for i in order:
        z, outer = flat[i, Z], 0.0
        for step in (-columns, -1, 1, columns):
            if flat[i + step, EDGE_DISTANCE] < flat[i, EDGE_DISTANCE]:
                outer = max(outer, flat[i + step, OUTER])
        flat[i, CONTINUOUS] = z > 0 and z + _get_max_step(z, cell_angle) > outer
        flat[i, OUTER] = z if flat[i, CONTINUOUS] else outer
    for rank in range(len(order) - 1, -1, -1):
        i, inner = order[rank], 0.0
        for step in (-columns - 1, -columns, 1 - columns, -1, 1, columns - 1, columns, columns + 1):
            if flat[i + step, EDGE_DISTANCE] > flat[i, EDGE_DISTANCE]:
                inner = max(inner, flat[i + step, INNER])
        z, inner, is_outlier = flat[i, Z], inner or core_z, False
        if inner and flat[i, EDGE_DISTANCE] < CORE_FRACTION * inradius:
            is_flying = flat[i, EDGE_DISTANCE] == 1 and z > inner * (1 + 2 * inradius * cell_angle)
            is_behind = z > inner + _get_max_step(inner, cell_angle)
            is_outlier = is_behind and (flat[i, CONTINUOUS] > 0 or is_flying)
        flat[i, INLIER] = 0 < z < MAX_DEPTH_M and not is_outlier
        flat[i, INNER] = z if flat[i, INLIER] else inner
    return inradius


@host_function
def _get_max_step(z: float, cell_angle: float) -> float:
    """Return the largest depth step between cells of one surface: noise plus a floor's slope."""
    return z * min(0.03 + 3 * cell_angle * z, 0.12)


@host_function
def _estimate_band_depth(flat: Array, min_distance: float, max_distance: float) -> float:
    depths, count = np.empty(len(flat)), 0
    for i in range(len(flat)):
        if min_distance <= flat[i, EDGE_DISTANCE] <= max_distance and flat[i, Z] > 0:
            depths[count], count = flat[i, Z], count + 1
    return float(estimate_median(depths, count))


@host_function
def _sort_by_edge_distance(flat: Array) -> Array:
    """Return the indices of the mask's cells in ascending EDGE_DISTANCE, by counting sort."""
    starts, total = np.zeros(int(math.sqrt(len(flat))) + 2, np.int64), 0
    for i in range(len(flat)):
        starts[int(flat[i, EDGE_DISTANCE])] += 1
    for distance in range(1, len(starts)):
        starts[distance], total = total, total + starts[distance]
    order = np.empty(total, np.int64)
    for i in range(len(flat)):
        distance = int(flat[i, EDGE_DISTANCE])
        if distance > 0:
            order[starts[distance]] = i
            starts[distance] += 1
    return order
