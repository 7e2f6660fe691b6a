"""Detection of the sensor faults under which an empty cloud would not mean free space."""

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.core.faults import FaultReport, SensorFault
from saliency_ros.core.region import Region
from saliency_ros.core.result import LocalisationContext
from saliency_ros.geometry.frame_geometry import FrameGeometry
from saliency_ros.geometry.ground_contact import CONTACT_OUT_OF_VIEW

BLACK_LUMA, DARK_LUMA, WHITE_LUMA = 20, 64, 245
MIN_EDGE_CONTRAST = 12
"""The luma difference between neighbouring samples that exceeds noise and shading."""
MIN_VALID_FRACTION = 0.1
"""The fraction of the image that must have valid depth. A view with open sky has more."""
MIN_AREA, MIN_SIDE_AREA, MIN_TRUNCATED_AREA = 0.001, 0.05, 0.1
"""The image fraction from which a region without a distance is a fault: in general, at the left
or right border, and with its ground contact out of view.
"""
MIN_FREEZE_S, MIN_FREEZE_FRAMES, MIN_CHANGE_COUNT = 1.0, 3, 3
MIN_POSE_CHANGE = 0.1
"""The camera motion, in metres or radians, that must change the image."""


def find_image_fault(luma: Array, is_masked: Array | None) -> FaultReport | None:
    """Check the exposure of h×w `luma`, in 0-255, outside the h×w bool self mask `is_masked`."""
    values = np.sort(luma.ravel() if is_masked is None else luma[~is_masked], kind="stable")
    if len(values) < 0.02 * luma.size:
        return SensorFault.ALL_IGNORED.report("ignore_mask covers the whole frame")
    outlier_count = len(values) // 500
    if values[-1 - outlier_count] < BLACK_LUMA:
        return SensorFault.BLACK_FRAME.report("the lens is covered, or there is no light")
    if values[outlier_count] > WHITE_LUMA:
        return SensorFault.WHITE_OUT.report("the whole frame is overexposed")
    if values[-1 - outlier_count] < DARK_LUMA and _compute_edge_density(luma, is_masked) < 0.002:
        return SensorFault.COVERED_LENS.report("the frame is dark and has no detail")
    return None


def find_geometry_fault(geometry: FrameGeometry, image: LocalisationContext) -> FaultReport | None:
    """Check that the depth or, without depth, the ground plane in `image` gives distances."""
    if geometry.has_depth:
        return _find_depth_fault(geometry)
    if geometry.camera_height < 0.02:
        return SensorFault.NO_GROUND.report("without depth, the camera must be above ground_height")
    rays, columns, rows, _ = geometry.sparse_depth
    on_ground = np.isfinite(geometry.intersect_ground(rays))
    if not on_ground.any():
        return SensorFault.NO_GROUND.report("without depth, the camera must look at it")
    # Colour alone cannot distinguish a textureless floor from a textureless box at the lens.
    low, high = np.percentile(geometry.sample_image(image.luma, columns, rows), (2.5, 97.5))
    is_blank = high - low < MIN_EDGE_CONTRAST
    if not is_blank and image.ground is not None and _compute_edge_density(image.luma) < 0.02:
        ground = geometry.sample_image(image.ground, columns, rows)[on_ground]
        is_blank = np.mean(ground > 0.5) < 0.05
    detail = "something plain fills the view, and there is no depth"
    return SensorFault.BLANK_FRAME.report(detail) if is_blank else None


def _find_depth_fault(geometry: FrameGeometry) -> FaultReport | None:
    _, columns, rows, depth_m = geometry.sparse_depth
    is_valid = ~np.isnan(depth_m)
    if (fraction := np.count_nonzero(is_valid) / max(len(is_valid), 1)) < MIN_VALID_FRACTION:
        return SensorFault.NO_DEPTH.report(f"{fraction:.0%} of the view has any")
    # Invalid depth at the bottom cannot be sky, but may be an obstacle below the minimum range.
    down_x, down_y = geometry.packed.gravity_direction
    descent = down_x * columns + down_y * rows
    lowest_third = is_valid[3 * descent >= 2 * descent.max() + descent.min()]
    if lowest_third.mean() < MIN_VALID_FRACTION / 2 and geometry.packed.pose[2, 2] < 0.3:
        return SensorFault.NO_DEPTH.report("the lowest third of the view has next to none")
    return None


def find_region_fault(region: Region, source: int, geometry: FrameGeometry) -> FaultReport | None:
    """Check whether a `region` with an unresolved depth `source` is large enough to be a fault."""
    (x, y), camera = region.centroid, geometry.camera
    # Depth often has a narrower field of view than colour, and small holes everywhere.
    min_area = MIN_AREA if 0.12 < x / camera.width < 0.88 else MIN_SIDE_AREA
    min_area = MIN_TRUNCATED_AREA if source == CONTACT_OUT_OF_VIEW else min_area
    if region.area / (camera.width * camera.height) < min_area:
        return None
    return SensorFault.NO_DISTANCE.report(f"no depth or ground contact at ({x:.0f}, {y:.0f})")


class FreezeDetector:
    """Detects repeated images. A static simulator repeats too, so only motion confirms a fault.

    Every `time` is in seconds on the stream's clock.
    """

    def __init__(self) -> None:
        self._luma: Array | None = None
        self._start_pose: Array | None = None
        self._last: tuple[float, Array | None, Array | None] = (-1.0, None, None)
        self._start_time, self._repeat_count, self._pose_changes, self._depth_changes = 0.0, 0, 0, 0

    def add_image(self, luma: Array, time: float) -> FaultReport | None:
        """Add a frame's h×w `luma`; return REPEATED_PIXELS once it is constant for MIN_FREEZE_S."""
        if self._luma is None or not np.array_equal(luma, self._luma):
            self._start_time, self._start_pose, self._repeat_count = time, None, -1
            self._pose_changes = self._depth_changes = 0
        self._luma, self._repeat_count = luma, self._repeat_count + 1
        if self._repeat_count < MIN_FREEZE_FRAMES or time - self._start_time < MIN_FREEZE_S:
            return None
        return SensorFault.REPEATED_PIXELS.report("the camera is frozen, unless it is simulated")

    def find_fault(self, geometry: FrameGeometry, time: float) -> FaultReport | None:
        """Add a frame's `geometry`; return FROZEN_CAMERA if it changes while the image repeats."""
        if time < self._start_time or self._luma is None:  # Late depth of an earlier image.
            return None
        pose, depth_m = geometry.pose, geometry.sparse_depth.depth_m if geometry.has_depth else None
        (last_time, last_pose, last_depth), self._last = self._last, (time, pose, depth_m)
        if self._start_pose is None:
            self._start_pose = pose
        if last_time < self._start_time:
            return None
        has_moved = False
        if pose is not None and last_pose is not None:
            self._pose_changes += abs(pose - last_pose).max() > 1e-3
            has_moved = abs(pose - self._start_pose).max() > MIN_POSE_CHANGE
            has_moved &= self._pose_changes >= MIN_CHANGE_COUNT  # One step may be a pose jump.
        if depth_m is not None and last_depth is not None and depth_m.shape == last_depth.shape:
            with np.errstate(invalid="ignore"):
                is_changed = abs(depth_m - last_depth) > 0.1 * last_depth
            self._depth_changes += bool(is_changed.mean() > 0.02)
        if self._depth_changes >= MIN_CHANGE_COUNT:
            return SensorFault.FROZEN_CAMERA.report("its pixels repeat while its depth changes")
        # Motion over a textureless floor changes no pixel.
        if has_moved and _compute_edge_density(self._luma) > 0.003:
            return SensorFault.FROZEN_CAMERA.report("its pixels repeat while it moves")
        return None


def _compute_edge_density(luma: Array, masked: Array | None = None) -> float:
    edges = abs(np.diff(luma)) > MIN_EDGE_CONTRAST
    return float(np.mean(edges if masked is None else edges & ~masked[:, 1:] & ~masked[:, :-1]))
