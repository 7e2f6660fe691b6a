"""The clearing cloud: the endpoints of rays through free space."""

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.geometry.frame_geometry import FrameGeometry

FAR_CLEARING_M = 20.0
"""The depth to which a sample of +∞ clears."""


def compute_clearing_points(
    geometry: FrameGeometry, limit: int, mask: Array, ground: Array | None
) -> Array:
    """Return at most `limit` endpoints, as N×3 float32 metres in the optical frame.

    Without depth they lie on the ground plane, outside the H×W region `mask` and where the
    `ground` probability map, if there is one, is at least 0.5.
    """
    rays, columns, rows, depth_m = geometry.sample_depth(limit)
    if geometry.has_depth:
        depth_m[depth_m == np.inf] = FAR_CLEARING_M
    else:
        depth_m = geometry.intersect_ground(rays)
        depth_m[geometry.sample_image(mask, columns, rows) > 0] = np.nan
        if ground is not None:
            depth_m[geometry.sample_image(ground, columns, rows) < 0.5] = np.nan
    return (rays * depth_m.astype(np.float32)).compress(depth_m > 0, 1).T
