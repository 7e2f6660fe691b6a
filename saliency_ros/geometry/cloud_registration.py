"""Renders a point cloud of any density as a camera's depth image."""

from math import ceil, log2, sqrt

import cv2
import numpy as np

from saliency_ros.compute.cpu import host_function
from saliency_ros.core.arrays import Array
from saliency_ros.core.camera import Camera
from saliency_ros.core.frame import Depth
from saliency_ros.geometry.depth_registration import make_canvas

_MAX_CANVAS_PIXELS = 848 * 480
_SAMPLE_COUNT = 1000
_MIN_SPACING = 2.5
"""The mean distance of a sparse cloud's points on the canvas, in pixels, is at least this."""
_MAX_GAP_SPACINGS, _MAX_GAP_ANGLE = 4, 0.15
"""A wider gap, in mean point distances or in radians, is a hole and stays invalid."""
_MIN_PLANE_DISTANCE_M = 0.15
"""Two points are on different surfaces if the line through them passes the camera this closely."""


def sample_points(points: Array) -> Array:
    """Return the valid ones among a fixed, uniform sample of N×3 `points`."""
    # Golden-ratio steps do not alias with the rows of an organised cloud.
    fractions = np.arange(_SAMPLE_COUNT) * (sqrt(5) - 1) / 2 % 1
    sample = points[(fractions * len(points)).astype(int)] if len(points) else points
    return sample[np.isfinite(sample).all(axis=1) & sample.any(axis=1)].astype(float)


def count_visible(points: Array, camera: Camera, transform: Array) -> int:
    """Return how many of N×3 `points` project into `camera`; see `register_points`."""
    columns, rows = camera.project(points @ transform[:3, :3].T + transform[:3, 3])
    is_inside = (columns > -1) & (columns < camera.width) & (rows > -1) & (rows < camera.height)
    return int(np.count_nonzero(is_inside))


def register_points(points: Array, camera: Camera, transform: Array) -> Depth:
    """Return the nearest surface of N×3 float32 `points`, as seen by `camera`.

    `transform` is 4×4, from the points' frame to the optical frame in metres. Points that are not
    finite or are at their frame's origin are ignored. The result is float32 metres, with the
    camera's aspect ratio. It is interpolated between adjacent points, and NaN elsewhere.
    """
    pixel_count = camera.width * camera.height
    visible_fraction = count_visible(sample_points(points), camera, transform) / _SAMPLE_COUNT
    spacing = sqrt(pixel_count / max(visible_fraction * len(points), 1))
    step = max(min(int(spacing / _MIN_SPACING), camera.width // 64), 1)
    step = max(step, ceil(sqrt(pixel_count / _MAX_CANVAS_PIXELS)))
    canvas = make_canvas(camera, camera.width // step)
    spacing, focal = max(spacing / step, 1), canvas.pinhole[0, 0]
    inverse_depth = np.zeros(canvas.shape, np.float32)
    _rasterise(points, (canvas.pinhole @ transform[:3]).astype(np.float32), inverse_depth)
    max_slope = 1 / (focal * _MIN_PLANE_DISTANCE_M)
    max_gap = ceil(min(_MAX_GAP_SPACINGS * spacing, _MAX_GAP_ANGLE * focal))
    # From another viewpoint, the background shows between the points of a nearer surface.
    radius = ceil(max_gap / 4)
    kernel = np.ones((2 * radius + 1,) * 2, np.uint8)
    closed = cv2.morphologyEx(inverse_depth, cv2.MORPH_CLOSE, kernel)
    inverse_depth *= closed < inverse_depth + np.float32(max_slope * radius)
    # Short gaps are filled first on both axes, so that a surface's outline is not streaked.
    # Scattered points share few rows and columns, so they need several passes at `max_gap`.
    for level in range(1, ceil(1.5 * log2(max_gap))):
        for _ in "columns", "rows":
            _fill_column_gaps(inverse_depth, min(2**level, max_gap), max_slope)
            inverse_depth = cv2.transpose(inverse_depth)
    inverse_depth[inverse_depth == 0] = np.nan
    return Depth(1 / canvas.to_image(inverse_depth))


@host_function
def _rasterise(points: Array, matrix: Array, inverse_depth: Array) -> None:
    height, width = inverse_depth.shape
    (ux, uy, uz, u0), (vx, vy, vz, v0), (wx, wy, wz, w0) = matrix[0], matrix[1], matrix[2]
    for index in range(len(points)):
        x, y, z = points[index, 0], points[index, 1], points[index, 2]
        depth = wx * x + wy * y + wz * z + w0
        if depth > 1e-3 and (x != 0 or y != 0 or z != 0):
            inverse = 1 / depth
            u = (ux * x + uy * y + uz * z + u0) * inverse + 0.5
            v = (vx * x + vy * y + vz * z + v0) * inverse + 0.5
            if 1 <= u < width - 1 and 1 <= v < height - 1:
                inverse_depth[int(v), int(u)] = max(inverse_depth[int(v), int(u)], inverse)


@host_function
def _fill_column_gaps(inverse_depth: Array, max_gap: int, max_slope: float) -> None:
    """Fill zeros between samples of a column that are up to `max_gap` rows apart, in place.

    Inverse depth is linear on a plane. Across a step of over `max_slope` per row, each row takes
    the value of the closer row with a sample.
    """
    height, width = inverse_depth.shape
    last_rows = np.full(width, -max_gap - 1, np.int64)
    for row in range(height):
        for column in range(width):
            end, last_row = inverse_depth[row, column], last_rows[column]
            if end == 0:
                continue
            last_rows[column] = row
            gap = row - last_row
            if 1 < gap <= max_gap:
                start = inverse_depth[last_row, column]
                is_edge = abs(end - start) > max_slope * gap
                for offset in range(1, gap):
                    fraction = np.rint(offset / gap) if is_edge else offset / gap
                    inverse_depth[last_row + offset, column] = start + fraction * (end - start)
