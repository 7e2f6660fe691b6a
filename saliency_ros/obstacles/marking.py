"""The marking cloud: points of regions, of mapped objects and of the near field."""

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.geometry.frame_geometry import TOO_CLOSE_DEPTH_M, FrameGeometry
from saliency_ros.geometry.stage import Localisation
from saliency_ros.tracking.stage import Tracks
from saliency_ros.tracking.visibility import project_into_view

MAX_POINTS = 30000
"""At 16 bytes each, they fit the default shared-memory segment of DDS."""
MIN_FILL_FRACTION, MAX_FILL_DEPTH_M = 0.85, 1.05
"""A surface that covers this fraction of the image, within this depth, cannot be segmented."""


def collect_points(localisation: Localisation, tracks: Tracks) -> tuple[Array, Array]:
    """Return N×3 obstacle points in the optical frame and their N ids, grouped by id."""
    geometry, _, _, boxes, within_limits = localisation
    region_ids = np.array([region.id for region in tracks.regions], int)
    indices = [i for i in np.flatnonzero(within_limits) if region_ids[i] not in tracks.mapped_ids]
    clouds = [np.empty((0, 3), np.float32), *(boxes.points[i] for i in indices)]
    ids = [region_ids[indices].repeat(np.fromiter(map(len, clouds[1:]), int))]
    if tracks.footprints:
        points, object_ids, is_observed = tracks.footprints
        # A region with a distance already covers the part of its object that is in view.
        is_covered = is_observed & ~np.isin(object_ids, list(tracks.mapped_ids))
        if is_covered.any():
            is_covered[is_covered] = project_into_view(geometry, points.compress(is_covered, 0))[0]
        clouds.append(points.compress(~is_covered, 0))
        ids.append(object_ids[~is_covered])
    if geometry.has_depth:
        nearest_z = boxes.optical_boxes[boxes.has_box, 2].min(initial=np.inf)
        clouds.append(_find_near_field_points(geometry, nearest_z))
        ids.append(np.zeros(len(clouds[-1]), int))
    return np.concatenate(clouds), np.concatenate(ids)


def _find_near_field_points(geometry: FrameGeometry, nearest_region_z: float) -> Array:
    """Return N×3 points below the minimum range, and on a vertical surface that fills the image."""
    rays, _, _, depth_m = geometry.sparse_depth
    points = (TOO_CLOSE_DEPTH_M * rays.compress(depth_m == -np.inf, 1)).T
    if len(points) < 0.003 * len(depth_m):
        points = points[:0]
    if len(valid := depth_m[np.isfinite(depth_m)]) < MIN_FILL_FRACTION * len(depth_m):
        return points
    median = np.partition(valid, len(depth_m) // 2)[len(depth_m) // 2]
    on_surface = abs(depth_m - median) < 0.25 * median
    if np.count_nonzero(on_surface) < MIN_FILL_FRACTION * len(depth_m):
        return points
    has_background = np.count_nonzero(depth_m > 1.4 * median) > 0.003 * len(depth_m)
    if median >= MAX_FILL_DEPTH_M and not (has_background and on_surface.mean() > 0.9):
        return points
    cloud = rays.compress(on_surface, 1) * depth_m[on_surface]
    normal = np.linalg.eigh(np.cov(cloud))[1][:, 0]
    if geometry.pose is None:  # With regions on it, it may be a table viewed from above.
        is_vertical = abs(normal[1]) < 0.35 and nearest_region_z > 1.1 * median
    else:
        is_vertical = abs(geometry.pose[2, :3] @ normal) < 0.5
    return np.concatenate([points, cloud.T]) if is_vertical else points


def downsample_points(points: Array, ids: Array, limit: int) -> tuple[Array, Array]:
    """Return at most `limit` of N×3 `points` as float32, and their `ids` as uint32.

    The points of one id must be contiguous. Large groups are subsampled before small ones.
    """
    limit = min(limit, MAX_POINTS)
    if len(points) > limit:
        starts = np.flatnonzero(np.diff(ids, prepend=-1))
        counts = np.diff(starts, append=len(ids))
        ordered = np.sort(counts)
        fair_counts = (limit - np.cumsum(ordered) + ordered) // np.arange(len(counts), 0, -1)
        quotas = np.minimum(counts, max(fair_counts[np.argmax(ordered > fair_counts)], 1))
        # Each group is sampled uniformly from its first point to its last.
        ranks = np.arange(quotas.sum()) - (np.cumsum(quotas) - quotas).repeat(quotas)
        steps = ((counts - 1) / np.maximum(quotas - 1, 1)).repeat(quotas)
        indices = (starts.repeat(quotas) + ranks * steps).astype(int)[:limit]
        points, ids = points.take(indices, 0), ids.take(indices)
    return points.astype(np.float32, copy=False), ids.astype(np.uint32)
