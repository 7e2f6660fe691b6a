"""Visibility and free-space tests at the positions of tracks that have no observation."""

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.geometry.frame_geometry import FrameGeometry

PROBE_COUNT = 16
BORDER_FRACTION = 0.03
"""The fraction of the image, at each border, in which a model may miss an object."""
MAX_RANGE_RATIO = 1.3
"""Beyond this multiple of its largest observed range, an object may be too small to detect."""


def project_into_view(geometry: FrameGeometry, points: Array) -> tuple[Array, Array, Array]:
    """Return which of ...×3 optical `points` are in view, and their pixel columns and rows.

    The border and the self mask count as out of view.
    """
    columns, rows = geometry.camera.project(points)
    x, y = columns / geometry.camera.width - 0.5, rows / geometry.camera.height - 0.5
    inside = np.maximum(abs(x), abs(y)) < 0.5 - BORDER_FRACTION
    columns, rows = (np.where(inside, pixels, 0).astype(int) for pixels in (columns, rows))
    return inside & ~geometry.is_self_masked(columns, rows), columns, rows


def check_visibility(
    geometry: FrameGeometry, mask: Array, tracks: Array, probes: Array
) -> tuple[Array, Array]:
    """Return two bools per track: whether it is in view and unoccluded, and whether it is absent.

    `probes` are N×PROBE_COUNT×3 points of `tracks` in the optical frame. `mask` is H×W, and
    nonzero on the frame's regions.
    """
    in_view, columns, rows = project_into_view(geometry, probes)
    z = probes[..., 2]
    residual = geometry.get_depth_at(columns, rows) - z
    noise = 0.015 + 0.015 * z + 0.003 * z * z
    # Without valid depth, a region at a probe may be an occluder or the object itself.
    is_ambiguous = (geometry.sample_image(mask, columns, rows) > 0) & np.isnan(residual)
    is_testable = in_view & ~is_ambiguous & ~(residual < -2 * noise)
    count, free_count = is_testable.sum(1), (is_testable & (residual > noise)).sum(1)
    is_visible = count >= 0.75 * PROBE_COUNT
    is_free = (count >= PROBE_COUNT / 4) & (free_count >= 0.8 * count)
    is_free |= is_visible & (free_count > 0.5 * count)
    # Depth cannot verify a flat, transparent or black object, so a missed detection counts.
    is_undetected = is_visible & (z.mean(1) < MAX_RANGE_RATIO * tracks["range"])
    return is_visible, np.where(tracks["protrudes"] & geometry.has_depth, is_free, is_undetected)
