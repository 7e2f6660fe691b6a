"""The geometry stage: from regions and a frame's geometry to bearings, points and 3D boxes."""

from typing import NamedTuple

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.core.camera import Camera
from saliency_ros.core.region import Box, Region
from saliency_ros.core.settings import Settings
from saliency_ros.geometry.box_estimation import CELL_BUDGET, BoxEstimates, estimate_boxes
from saliency_ros.geometry.frame_geometry import FrameGeometry
from saliency_ros.geometry.rotations import yaws_to_matrices


class Localisation(NamedTuple):
    """The stage's output for the N regions of one frame."""

    geometry: FrameGeometry
    time: float | None
    """Seconds on the stream's clock; None for an unstamped frame."""
    regions: list[Region]
    """With `bearing` and, where `boxes.has_box`, with `box`, `optical_box` and `points`."""
    boxes: BoxEstimates
    within_limits: Array
    """N bool: whether the region has a box within the settings' range, height and size limits."""


def localise_regions(
    regions: list[Region], geometry: FrameGeometry, time: float | None, settings: Settings
) -> Localisation:
    """Estimate the 3D geometry of the `regions` of the frame at `time`. The stage has no state."""
    boxes = estimate_boxes(regions, geometry, max(settings.max_points // 2, CELL_BUDGET))
    regions = add_bearings(regions, geometry.camera)
    rotations, identity = yaws_to_matrices(boxes.yaws), np.eye(3)
    for i in np.flatnonzero(boxes.has_box).tolist():
        box = Box(boxes.centers[i], boxes.sizes[i], rotations[i])
        optical = Box(boxes.optical_boxes[i, :3], boxes.optical_boxes[i, 3:], identity)
        regions[i] = regions[i].copy_with(box=box, optical_box=optical, points=boxes.points[i])
    return Localisation(geometry, time, regions, boxes, _check_limits(boxes, geometry, settings))


def add_bearings(regions: list[Region], camera: Camera) -> list[Region]:
    """Return copies of `regions` with optical-frame unit vectors towards their centroids."""
    rays = camera.unproject(*np.array([r.centroid for r in regions], float).reshape(-1, 2).T)
    rows = zip(regions, rays, np.isfinite(rays[:, 2]), strict=True)
    return [region.copy_with(bearing=ray if is_valid else None) for region, ray, is_valid in rows]


def _check_limits(boxes: BoxEstimates, geometry: FrameGeometry, settings: Settings) -> Array:
    longest = boxes.sizes.max(1)
    nearest = np.maximum(abs(boxes.optical_boxes[:, :3]) - boxes.optical_boxes[:, 3:] / 2, 0)
    within = boxes.has_box & (np.linalg.norm(nearest, axis=1) <= settings.max_range)
    within &= (settings.min_size <= longest) & (longest <= settings.max_size)
    if geometry.pose is not None:
        z, half = boxes.centers[:, 2], boxes.sizes[:, 2] / 2
        within &= (z + half >= settings.min_height) & (z - half <= settings.max_height)
    return within
