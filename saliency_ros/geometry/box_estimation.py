"""Estimation of the 3D points and boxes of all regions of a frame, in one compiled pass."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from saliency_ros.compute.cpu import host_function
from saliency_ros.core.arrays import Array
from saliency_ros.core.region import Region
from saliency_ros.geometry.box_fitting import (
    FOOTPRINT_SIZE,
    compute_extent,
    extrude_box,
    fit_upright_box,
    rotate_to_fixed_frame,
    sample_footprint,
    select_inliers,
)
from saliency_ros.geometry.frame_geometry import FrameGeometry, Geometry
from saliency_ros.geometry.ground_contact import MEASURED, OUT_OF_RANGE, UNRESOLVED, resolve_depths
from saliency_ros.geometry.region_depth import INLIER, RAY_X, RAY_Y, Z, sample_depth_grid
from saliency_ros.segmentation.region_batch import AREA, HEIGHT, WIDTH, pack_regions

CELL_BUDGET, MIN_REGION_CELLS = 5000, 100
"""Depth grid cells for all regions of a frame, and the minimum for one region."""
_SOURCE, _END, _FOOTPRINT_COUNT, _YAW, _OPTICAL, _UPRIGHT, _COLUMN_COUNT = 0, 1, 2, 3, 4, 10, 16
"""The columns of a region's row of box parameters. Each box is a centre and a size."""


class BoxEstimates(NamedTuple):
    """The boxes of N regions, in metres and radians.

    `centers` (N×3), `sizes` (N×3) and `yaws` are in the fixed frame if there is a pose, and
    otherwise in the optical frame.
    """

    depth_sources: Array
    """N values from `ground_contact.MEASURED` to `UNKNOWN`."""
    points: list[Array]
    """For each region, M×3 float32 in the optical frame."""
    optical_boxes: Array
    """N×6: the centre and size of an axis-aligned box in the optical frame."""
    centers: Array
    sizes: Array
    yaws: Array
    footprints: Array
    """N×FOOTPRINT_SIZE×3, relative to the camera along the fixed frame's axes."""
    footprint_counts: Array
    """N: how many points of each footprint are filled; 0 without a pose."""

    @property
    def has_box(self) -> Array:
        """N bool. Where False, the region's other fields are zero or empty."""
        return self.depth_sources < OUT_OF_RANGE

    @property
    def unresolved(self) -> list[int]:
        """The indices of the regions that may be near, but have no reliable distance."""
        return [i for i, source in enumerate(self.depth_sources.tolist()) if source in UNRESOLVED]


def estimate_boxes(
    regions: Sequence[Region], geometry: FrameGeometry, cell_budget: int = CELL_BUDGET
) -> BoxEstimates:
    """Return the points and boxes of `regions`, from about `cell_budget` depth samples in total."""
    rows = np.zeros((len(regions), _COLUMN_COUNT))
    footprints, clouds = np.zeros((0, FOOTPRINT_SIZE, 3), np.float32), []
    if regions:
        boxes, runs = pack_regions(regions)
        sides = boxes[:, [WIDTH, HEIGHT]]
        # A sparse mask gets a finer grid, with at most four times the cells of a full mask.
        area = np.maximum(boxes[:, AREA], sides.prod(1) / 4)
        step = np.sqrt(area / max(cell_budget / len(regions), MIN_REGION_CELLS))
        grids = np.minimum(np.maximum(sides / step[:, None], 5).astype(np.int64), sides, order="C")
        points = np.empty((grids.prod(1).sum(), 3), np.float32)
        footprints = _fit_boxes(geometry.packed, boxes, runs, grids, rows, points)
        ends = rows[:, _END].astype(int).tolist()
        clouds = [points[start:end] for start, end in pairwise([0, *ends])]
    optical = rows[:, _OPTICAL:_UPRIGHT]
    box = optical if geometry.pose is None else rows[:, _UPRIGHT:]
    sources, counts = rows[:, _SOURCE].astype(int), rows[:, _FOOTPRINT_COUNT].astype(int)
    centers, sizes, yaws = box[:, :3], box[:, 3:], rows[:, _YAW]
    return BoxEstimates(sources, clouds, optical, centers, sizes, yaws, footprints, counts)


@host_function
def _fit_boxes(
    geometry: Geometry, boxes: Array, runs: Array, grids: Array, rows: Array, points: Array
) -> Array:
    """Fill `rows` and `points`, and return the footprints. `grids` are N×2 cell counts."""
    footprints = np.zeros((len(boxes), FOOTPRINT_SIZE, 3), np.float32)
    end, pixel_angle = 0, geometry.pixel_angle
    for index in range(len(boxes)):
        box, row, start = boxes[index], rows[index], end
        cells = sample_depth_grid(geometry, box, runs, grids[index, 0], grids[index, 1])
        cell_angle = pixel_angle * max(box[WIDTH] / grids[index, 0], box[HEIGHT] / grids[index, 1])
        region_angle = pixel_angle * max(box[WIDTH], box[HEIGHT])
        source = resolve_depths(geometry, cells, cell_angle, region_angle)
        for i in range(cells.shape[0]):
            for j in range(cells.shape[1]):
                if cells[i, j, INLIER]:
                    z = points[end, 2] = cells[i, j, Z]
                    points[end, 0], points[end, 1] = z * cells[i, j, RAY_X], z * cells[i, j, RAY_Y]
                    end += 1
        row[_SOURCE], row[_END] = source, end
        if source >= OUT_OF_RANGE:
            continue
        inliers = select_inliers(points[start:end], region_angle * points[(start + end) // 2, 2])
        for axis in range(3):
            dx, dy, dz = 1.0 * (axis == 0), 1.0 * (axis == 1), 1.0 * (axis == 2)
            low, high = compute_extent(inliers, dx, dy, dz)
            row[_OPTICAL + axis], row[_OPTICAL + 3 + axis] = (low + high) / 2, high - low
        if geometry.has_pose:
            rotated = rotate_to_fixed_frame(geometry, points[start:end])
            row[_FOOTPRINT_COUNT] = sample_footprint(rotated, footprints[index])
            inliers = rotate_to_fixed_frame(geometry, inliers)
            row[_YAW] = fit_upright_box(geometry, cells, inliers, row[_UPRIGHT:])
            if source != MEASURED:
                extrude_box(geometry, cells, row[_UPRIGHT:], row[_YAW])
    return footprints
