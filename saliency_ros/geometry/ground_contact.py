"""The choice between a region's measured depth and depth inferred from its ground contact.

`cells` is a region's depth grid, as `region_depth` defines it.
"""

import math

import numpy as np

from saliency_ros.compute.cpu import host_function
from saliency_ros.core.arrays import Array
from saliency_ros.core.frame import MAX_DEPTH_M
from saliency_ros.geometry.frame_geometry import MIN_RAY_SLOPE, Geometry
from saliency_ros.geometry.region_depth import (
    COLUMN,
    CONTINUOUS,
    CORE_FRACTION,
    EDGE_DISTANCE,
    INLIER,
    RAY_X,
    RAY_Y,
    ROW,
    Z,
    classify_depths,
    estimate_median,
    get_ray,
    read_depth,
)

MEASURED, GROUND_CONTACT, CONTACT_OUT_OF_VIEW, OUT_OF_RANGE, UNKNOWN = range(5)
"""The source of a region's depth: the sensor, its ground contact, or the image border that hides
that contact. The last two give no depth: the region is distant or overhead, or has no evidence.
"""
UNRESOLVED = (CONTACT_OUT_OF_VIEW, UNKNOWN)
WINDOW_DEPTH_M = 4.5
"""A depth hole in a vertical surface beyond this depth is classified as a window."""
MAX_GAP_FRACTION = 0.15
"""The fraction of the image height across which a surface is extrapolated through invalid depth,
such as a black worktop or the margin outside the depth sensor's field of view.
"""
_VERTICAL = -1.0


@host_function
def ray_z_slope(geometry: Geometry, ray_x: float, ray_y: float) -> float:
    """Return the fixed-frame height that optical ray (`ray_x`, `ray_y`, 1) gains per unit depth."""
    return float(geometry.pose[2, 0] * ray_x + geometry.pose[2, 1] * ray_y + geometry.pose[2, 2])


@host_function
def ray_xy_norm(geometry: Geometry, ray_x: float, ray_y: float) -> float:
    """Return the horizontal distance that ray (`ray_x`, `ray_y`, 1) covers per unit depth."""
    if not geometry.has_pose:
        return 1.0
    slope = ray_z_slope(geometry, ray_x, ray_y)
    return math.sqrt(max(ray_x * ray_x + ray_y * ray_y + 1 - slope**2, 1e-6))


@host_function
def find_lowest_row(cells: Array, j: int) -> int:
    """Return the last row of column `j` of `cells` that is in the mask, or 0."""
    i = len(cells) - 1
    while i and not cells[i, j, EDGE_DISTANCE]:
        i -= 1
    return i


@host_function
def resolve_depths(geometry: Geometry, cells: Array, cell_angle: float, region_angle: float) -> int:
    """Set Z and INLIER in the `cells` that yield points, and return the depth source.

    `cell_angle` and `region_angle` are the radians that one cell and the whole region subtend.
    """
    inradius, flat = classify_depths(cells, cell_angle), cells.reshape(-1, INLIER + 1)
    depths, nearest = np.empty(len(flat)), MAX_DEPTH_M
    masked = core = core_inliers = inliers = protruding = too_far = 0
    for i in range(len(flat)):
        if flat[i, EDGE_DISTANCE]:
            in_core = flat[i, EDGE_DISTANCE] >= CORE_FRACTION * inradius
            masked, core = masked + 1, core + in_core
            too_far = too_far + (flat[i, Z] >= MAX_DEPTH_M)
            if flat[i, INLIER]:
                depths[inliers], nearest = flat[i, Z], min(nearest, flat[i, Z])
                inliers, core_inliers = inliers + 1, core_inliers + in_core
                protruding = protruding + (not flat[i, CONTINUOUS])
    # Transparent: continuous with the background, over a depth range larger than its width.
    is_transparent = (
        5 * protruding < inliers
        and estimate_median(depths, inliers) > nearest * (1 + region_angle)
        and 12 * inradius * cell_angle > region_angle
    )
    if 4 * core_inliers < core or is_transparent:
        is_reliable = not is_transparent and protruding >= max(3, masked // 50)
        for i in range(len(flat)):
            flat[i, INLIER] = is_reliable and flat[i, INLIER] > 0 and not flat[i, CONTINUOUS]
        if not is_reliable:
            is_far = 2 * too_far > masked
            source = OUT_OF_RANGE if is_far else _fill_from_contact(geometry, cells, cell_angle)
            if source < OUT_OF_RANGE or not is_transparent:
                return source
            classify_depths(cells, cell_angle)
    elif not inliers:
        return UNKNOWN
    if 3 * _count_invalid_columns(cells) > cells.shape[1]:  # Merged with a black object.
        _fill_from_contact(geometry, cells, cell_angle)
    return MEASURED


@host_function
def _count_invalid_columns(cells: Array) -> int:
    count = 0
    for j in range(cells.shape[1]):
        in_mask = has_depth = False
        for i in range(len(cells)):
            if cells[i, j, EDGE_DISTANCE]:
                in_mask, has_depth = True, has_depth or cells[i, j, Z] > 0
        count += in_mask and not has_depth
    return count


@host_function
def _fill_from_contact(geometry: Geometry, cells: Array, cell_angle: float) -> int:
    """Fill each column without inliers as a vertical line above its ground contact point.

    Return GROUND_CONTACT, CONTACT_OUT_OF_VIEW, OUT_OF_RANGE or UNKNOWN.
    """
    distances, (down_x, down_y) = np.zeros(cells.shape[1]), geometry.gravity_direction
    invalid = contacts = distant = truncated = 0
    nearest = nearest_z = MAX_DEPTH_M
    for j in range(len(distances)):
        i = find_lowest_row(cells, j)
        for above in range(i + 1):
            i = 0 if cells[above, j, INLIER] else i
        if not i:
            continue
        x, y = int(cells[i, j, COLUMN]), int(cells[i, j, ROW])
        z = _estimate_contact_depth(geometry, x, y, cells[0, j, Z] or MAX_DEPTH_M)
        invalid, distant, distances[j] = invalid + 1, distant + (z >= MAX_DEPTH_M), MAX_DEPTH_M
        if 0 < z < MAX_DEPTH_M:
            contacts = contacts + 1
            distances[j] = z * ray_xy_norm(geometry, cells[i, j, RAY_X], cells[i, j, RAY_Y])
            if distances[j] < nearest:
                nearest, nearest_z = distances[j], z
            margin = 1 + geometry.width // 200
            x, y = x + margin * down_x, y + margin * down_y
            truncated += not (0 <= x < geometry.width and 0 <= y < geometry.height)
    # A table has contacts in few columns, but under a quarter of those in range is noise.
    if not contacts or 4 * contacts < invalid - distant:
        return OUT_OF_RANGE if invalid and 2 * distant >= invalid else UNKNOWN
    # The contact of an overhanging column is on the ground behind the object, so clamp it.
    furthest = nearest + 0.7 * invalid * cell_angle * nearest_z
    for j in range(len(distances)):
        if distances[j]:
            i = find_lowest_row(cells, j)
            distance = min(distances[j], furthest)
            contact_z = distance / ray_xy_norm(geometry, cells[i, j, RAY_X], cells[i, j, RAY_Y])
            contact_z = min(contact_z, 1.5 * nearest_z + furthest - nearest)
            drop = -contact_z * ray_z_slope(geometry, cells[i, j, RAY_X], cells[i, j, RAY_Y])
            for i in range(len(cells)):
                if cells[i, j, EDGE_DISTANCE]:
                    ray_x, ray_y = cells[i, j, RAY_X], cells[i, j, RAY_Y]
                    z = distance / ray_xy_norm(geometry, ray_x, ray_y)
                    descent = -ray_z_slope(geometry, ray_x, ray_y)
                    if geometry.has_pose and drop > 0 and descent * z > drop:
                        z = drop / descent  # Keeps the point on or above its support.
                    cells[i, j, Z], cells[i, j, INLIER] = max(z, contact_z / 2), 1
    return CONTACT_OUT_OF_VIEW if truncated else GROUND_CONTACT


@host_function
def _estimate_contact_depth(geometry: Geometry, x: int, y: int, background_z: float) -> float:
    """Return the support's depth at pixel (x, y): MAX_DEPTH_M if out of range, 0 if unknown."""
    (ray_x, ray_y), (down_x, down_y) = get_ray(geometry, x, y), geometry.gravity_direction
    descent = -ray_z_slope(geometry, ray_x, ray_y)
    gap = _find_valid_depth(geometry, x, y, 2, 1)
    if not gap:
        if descent < MIN_RAY_SLOPE:
            return MAX_DEPTH_M
        ground, surface = geometry.camera_height / descent, _extrapolate_from_above(geometry, x, y)
        return float(min(ground, surface) if ground and surface else ground + surface)
    z = read_depth(geometry, x + gap * down_x, y + gap * down_y)
    support_z = _extrapolate_from_below(geometry, x, y, gap, z)
    if support_z != _VERTICAL:
        return float(support_z)
    if descent < MIN_RAY_SLOPE or z > WINDOW_DEPTH_M:
        return MAX_DEPTH_M
    # A vertical surface in front of the background is a shelf's edge, or occludes the contact.
    return z if z < 0.9 * background_z and gap < MAX_GAP_FRACTION * geometry.height else 0.0


@host_function
def _extrapolate_from_above(geometry: Geometry, x: int, y: int) -> float:
    """Return the last valid surface's depth at (x, y) below the depth sensor's view, or 0."""
    down_x, down_y = geometry.gravity_direction
    gap, valid_count = _find_valid_depth(geometry, x, y, 1, -1), 0
    for step in range(1, 32):
        column = x if down_x else step * geometry.width // 32
        row = y if down_y else step * geometry.height // 32
        valid_count += read_depth(geometry, column, row) > 0
    if valid_count > 8 or not 0 < gap < MAX_GAP_FRACTION * geometry.height:
        return 0.0
    z = read_depth(geometry, x - gap * down_x, y - gap * down_y)
    previous_z = read_depth(geometry, x - 2 * gap * down_x, y - 2 * gap * down_y) or z
    # Inverse depth is linear on a plane. A larger step is a depth discontinuity.
    return 1 / (1 / z + min(max(1 / z - 1 / previous_z, 0), 0.3 / z))


@host_function
def _find_valid_depth(geometry: Geometry, x: int, y: int, gap: int, sign: int) -> int:
    """Return the pixels, at least `gap`, to valid depth below (`sign` 1) or above (-1); or 0."""
    down_x, down_y = geometry.gravity_direction
    while geometry.depth_m.size > 1:
        column, row = x + sign * gap * down_x, y + sign * gap * down_y
        if not (0 <= column < geometry.width and 0 <= row < geometry.height):
            break
        if 0 < read_depth(geometry, column, row) < MAX_DEPTH_M:
            return gap
        gap += 1 + gap // 16
    return 0


@host_function
def _extrapolate_from_below(geometry: Geometry, x: int, y: int, gap: int, z: float) -> float:
    """Return the depth at (x, y) of the surface at depth `z`, `gap` pixels below; or _VERTICAL.

    The baseline grows until it is long enough to measure the surface's slope despite noise.
    """
    (down_x, down_y), pose = geometry.gravity_direction, geometry.pose
    ray_x, ray_y = get_ray(geometry, x + gap * down_x, y + gap * down_y)
    offset = _find_valid_depth(geometry, x, y, gap + max(3, gap // 2), 1)
    while offset:
        column, row = x + offset * down_x, y + offset * down_y
        next_z, (next_x, next_y) = read_depth(geometry, column, row), get_ray(geometry, column, row)
        dx, dy, dz = next_z * next_x - z * ray_x, next_z * next_y - z * ray_y, next_z - z
        length = math.sqrt(dx * dx + dy * dy + dz * dz)
        if length > min(0.06 * z, 0.2):
            rise = pose[2, 0] * dx + pose[2, 1] * dy + pose[2, 2] * dz
            if not (abs(rise) < 0.5 * length if geometry.has_pose else -dz > 0.4 * length):
                return _VERTICAL
            inverse_z = 1 / z + (1 / z - 1 / next_z) * gap / (offset - gap)  # Linear on a plane.
            return 1 / inverse_z if inverse_z > 0.02 else MAX_DEPTH_M
        offset = _find_valid_depth(geometry, x, y, offset + max(3, offset // 2), 1)
    return _VERTICAL
