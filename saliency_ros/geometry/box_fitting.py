"""Box fitting: extents of a region's points, and its upright box in the fixed frame."""

import math

import numpy as np

from saliency_ros.compute.cpu import host_function
from saliency_ros.core.arrays import Array
from saliency_ros.geometry.frame_geometry import Geometry
from saliency_ros.geometry.ground_contact import find_lowest_row, ray_xy_norm, ray_z_slope
from saliency_ros.geometry.region_depth import INLIER, RAY_X, RAY_Y, Z, estimate_median

POINTS_PER_OUTLIER = 300
"""One point in this many is trimmed as an outlier, at each end of an extent."""
MAX_FACE_DISTANCE_M = 0.02
"""The yaw search truncates a point's distance to the nearest box face at this value."""
MAX_DEPTH_EXTENT_M = 0.4
"""How far inliers extend behind the median depth, unless the depths' deviation is larger."""
FOOTPRINT_SIDE = 16
FOOTPRINT_SIZE = FOOTPRINT_SIDE**2
"""The maximum number of points that the object map stores for one object."""
MAX_SUPPORT_GAP_M = 0.06
"""A box whose bottom is within this distance of the surface below is snapped to it."""


@host_function
def compute_extent(points: Array, x: float, y: float, z: float) -> tuple[float, float]:
    """Return the trimmed min and max of N×3 `points` along the unit vector (`x`, `y`, `z`)."""
    rank = min(len(points) // POINTS_PER_OUTLIER, 12)
    extremes = np.full((2, rank + 1), -np.inf)
    for point in range(len(points)):
        projection = points[point, 0] * x + points[point, 1] * y + points[point, 2] * z
        for side in range(2):
            value, i = projection if side else -projection, rank
            if value > extremes[side, i]:
                while i and extremes[side, i - 1] < value:
                    extremes[side, i] = extremes[side, i - 1]
                    i -= 1
                extremes[side, i] = value
    return -extremes[0, rank], extremes[1, rank]


@host_function
def select_inliers(points: Array, width: float) -> Array:
    """Return the cluster of N×3 optical `points` that is contiguous in depth with their median.

    `width` is the object's in metres, and sets the bin size of the depth histogram.
    """
    depths = np.empty(len(points))
    for point in range(len(points)):
        depths[point] = points[point, 2]
    median = estimate_median(depths, len(points))
    step, counts = max(0.02 * median, min(0.12 * width, 0.04)), np.zeros(129, np.int64)
    for point in range(len(points)):
        depths[point] = min(max(64.5 + (depths[point] - median) / step, 0), 128)
        counts[int(depths[point])] += 1
    low, high, deviation, within = 64, 64, 0, counts[64]
    while 2 * within < len(points):
        deviation += 1
        within += counts[64 - deviation] + counts[64 + deviation]
    limit = max(4.5 * deviation, MAX_DEPTH_EXTENT_M / step)
    noise = len(points) // POINTS_PER_OUTLIER
    for offset in range(1, 64):
        if counts[64 - offset] > noise and low - (64 - offset) <= 3:
            low = 64 - offset
        if counts[64 + offset] > noise and 64 + offset - high <= 3 and offset <= limit:
            high = 64 + offset
    inliers, count = np.empty_like(points), 0
    for point in range(len(points)):
        for axis in range(3):
            inliers[count, axis] = points[point, axis]
        count += low <= int(depths[point]) <= high
    return inliers[:count]


@host_function
def _estimate_yaw(points: Array) -> float:
    """Return the yaw in radians, within about 45° of 0, of the box that best fits N×3 `points`.

    This is L-shape fitting by closeness. The minimum-area rectangle is ambiguous for two visible
    faces, since one along their diagonal has the same area.
    """
    size = min(len(points), 128)
    xy = np.empty((4, size), np.float32)
    for i in range(size):
        # A golden-ratio step does not alias with the grid's rows.
        point = int((i * 0.6180339887 % 1) * len(points)) if size < len(points) else i
        xy[0, i], xy[1, i] = points[point, 0] - points[0, 0], points[point, 1] - points[0, 1]
    best, min_cost = 0.0, np.inf
    for count, step in ((15, math.radians(6)), (7, math.radians(1.2))):
        center = best
        for i in range(count):
            yaw = center + (i - count // 2) * step
            cost = _compute_yaw_cost(xy, yaw)
            if cost < min_cost:
                best, min_cost = yaw, cost
    return best


@host_function
def _compute_yaw_cost(xy: Array, yaw: float) -> float:
    cos, sin = math.cos(yaw), math.sin(yaw)
    left, right, near, far, total = np.inf, -np.inf, np.inf, -np.inf, 0.0
    for i in range(xy.shape[1]):
        u, v = xy[0, i] * cos + xy[1, i] * sin, xy[1, i] * cos - xy[0, i] * sin
        xy[2, i], xy[3, i] = u, v
        left, right, near, far = min(left, u), max(right, u), min(near, v), max(far, v)
    for i in range(xy.shape[1]):
        u, v = xy[2, i], xy[3, i]
        total += min(u - left, right - u, v - near, far - v, MAX_FACE_DISTANCE_M)
    return total / xy.shape[1] + 0.05 * math.sqrt((right - left) * (far - near))


@host_function
def sample_footprint(points: Array, footprint: Array) -> int:
    """Write one of the N×3 z-up `points` per occupied ground cell to `footprint`; return the count.

    `footprint` is FOOTPRINT_SIZE×3.
    """
    left, right = compute_extent(points, 1.0, 0.0, 0.0)
    near, far = compute_extent(points, 0.0, 1.0, 0.0)
    best, scores = np.full(FOOTPRINT_SIZE, -1), np.full(FOOTPRINT_SIZE, -np.inf)
    for point in range(len(points)):
        u = (points[point, 0] - left) / (right - left + 1e-3)
        v = (points[point, 1] - near) / (far - near + 1e-3)
        cell = int(min(max(u * FOOTPRINT_SIDE, 0), FOOTPRINT_SIDE - 1)) * FOOTPRINT_SIDE
        cell += int(min(max(v * FOOTPRINT_SIDE, 0), FOOTPRINT_SIDE - 1))
        # Outer points preserve the extent, and high points are the best visibility probes.
        score = abs(u - 0.5) + abs(v - 0.5) + 0.2 * points[point, 2]
        if score > scores[cell]:
            best[cell], scores[cell] = point, score
    count = 0
    for point in best:
        if point >= 0:
            for axis in range(3):
                footprint[count, axis] = points[point, axis]
            count += 1
    return count


@host_function
def rotate_to_fixed_frame(geometry: Geometry, points: Array) -> Array:
    """Rotate N×3 optical `points` to the fixed frame's axes, keeping the camera as the origin.

    There is no translation, since float32 is too coarse far from the fixed frame's origin.
    """
    rotated, pose = np.empty_like(points), geometry.pose
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        for axis in range(3):
            rotated[i, axis] = pose[axis, 0] * x + pose[axis, 1] * y + pose[axis, 2] * z
    return rotated


@host_function
def fit_upright_box(geometry: Geometry, cells: Array, inliers: Array, box: Array) -> float:
    """Write the fixed-frame centre and size of an upright box to `box[:6]`, and return its yaw.

    N×3 `inliers` are from `rotate_to_fixed_frame`, and are overwritten. The cells below the mask
    give the height of the support.
    """
    bottom, top = compute_extent(inliers, 0.0, 0.0, 1.0)
    heights, count = np.empty(cells.shape[1]), 0
    for j in range(cells.shape[1]):
        i = min(find_lowest_row(cells, j) + 2, len(cells) - 1)
        height = cells[i, j, Z] * ray_z_slope(geometry, cells[i, j, RAY_X], cells[i, j, RAY_Y])
        if i > 2 and cells[i, j, Z] > 0 and abs(height - bottom) < MAX_SUPPORT_GAP_M:
            heights[count], count = height, count + 1
    if 4 * count > len(heights):
        bottom = min(estimate_median(heights, count), top)
        if top - bottom > 0.025:  # Mask bleed onto the support must not widen the box.
            count = 0
            for i in range(len(inliers)):
                if inliers[i, 2] > bottom + min(0.015, (top - bottom) / 3):
                    for axis in range(3):
                        inliers[count, axis] = inliers[i, axis]
                    count += 1
            inliers = inliers[:count]
    yaw = _estimate_yaw(inliers)
    cos, sin = math.cos(yaw), math.sin(yaw)
    left, right = compute_extent(inliers, cos, sin, 0.0)
    near, far = compute_extent(inliers, -sin, cos, 0.0)
    u, v = (left + right) / 2, (near + far) / 2
    box[0], box[1], box[2] = u * cos - v * sin, u * sin + v * cos, (bottom + top) / 2
    box[3], box[4], box[5] = right - left, far - near, top - bottom
    for axis in range(3):
        box[axis] += geometry.pose[axis, 3]
    return yaw


@host_function
def extrude_box(geometry: Geometry, cells: Array, box: Array, yaw: float) -> None:
    """Extend `box` in place away from the camera, since ground contact gives only its near face.

    Its depth is assumed equal to its width where the mask allows, with the mask's top as its far
    edge. `box` is a fixed-frame centre and size, and `yaw` is in radians.
    """
    slope = -np.inf
    for i in range(cells.shape[0]):
        for j in range(cells.shape[1]):
            if cells[i, j, INLIER]:
                ray_x, ray_y = cells[i, j, RAY_X], cells[i, j, RAY_Y]
                rise = ray_z_slope(geometry, ray_x, ray_y)
                slope = max(slope, rise / ray_xy_norm(geometry, ray_x, ray_y))
    x, y = box[0] - geometry.pose[0, 3], box[1] - geometry.pose[1, 3]
    projection = x * math.cos(yaw) + y * math.sin(yaw), y * math.cos(yaw) - x * math.sin(yaw)
    side = int(abs(projection[1]) > abs(projection[0]))
    max_extension = box[5] / -slope / 2 if slope < 0 else np.inf
    extension = min(max(box[4 - side] - box[3 + side], 0), max_extension, box[5])
    shift, direction = math.copysign(extension / 2, projection[side]), yaw + side * math.pi / 2
    box[0], box[1] = box[0] + shift * math.cos(direction), box[1] + shift * math.sin(direction)
    drop = extension * max(-slope, 0)
    box[3 + side], box[2], box[5] = box[3 + side] + extension, box[2] - drop / 2, box[5] - drop
