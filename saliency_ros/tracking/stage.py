"""The tracking stage: ids for regions in the image, and then objects in a 3D map."""

from typing import NamedTuple

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.core.faults import FaultReport
from saliency_ros.core.frame import Frame
from saliency_ros.core.region import Region, TrackedObject
from saliency_ros.core.settings import Settings
from saliency_ros.geometry.ground_contact import MEASURED
from saliency_ros.geometry.stage import Localisation
from saliency_ros.scene.scene import Scene
from saliency_ros.tracking.camera_motion import CameraMotion, Motion
from saliency_ros.tracking.descriptors import add_descriptors
from saliency_ros.tracking.image_tracker import MAX_FRAME_PERIOD_S, ImageTracker
from saliency_ros.tracking.object_map import Footprints, ObjectMap, ObservationBatch
from saliency_ros.tracking.relocalisation import PoseHistory
from saliency_ros.tracking.stream_clock import StreamClock
from saliency_ros.tracking.track_state import OBSERVATION_DTYPE


class StreamStep(NamedTuple):
    """How a frame follows the previous one. The defaults describe an unstamped frame."""

    time: float | None = None
    """Seconds on the stream's clock."""
    motion: Motion | None = None
    """None after a discontinuity."""
    is_restart: bool = False
    """Whether it is the stream's first frame, or its stamp jumped back."""
    fault: FaultReport | None = None
    """BAD_STAMPS while the clock uses arrival times."""


class Tracks(NamedTuple):
    """The stage's 3D output for one frame."""

    regions: list[Region]
    """The localised regions, in the same order, with the ids of their objects."""
    objects: list[TrackedObject]
    footprints: Footprints | None = None
    """The map's points of near objects that no region of this frame fully covers."""
    mapped_ids: frozenset[int] = frozenset()
    """The regions that lack a distance in this frame, but have a complete box in the map."""
    needs_pose: bool = False
    """Whether the frame has no pose, while objects were near at the last pose."""


class TrackingStage:
    """One camera's clock, image tracks and pose history, and the object maps that it updates."""

    def __init__(self) -> None:
        self._clock, self._motion, self._tracker = StreamClock(), CameraMotion(), ImageTracker()
        self._shape: tuple[int, ...] = ()
        self.clear_maps()

    def reset_motion(self) -> None:
        """Make the next step's `motion` None."""
        self._motion = CameraMotion()

    def clear_maps(self) -> None:
        """Delete all objects. Image tracks continue."""
        self._fixed_map, self._poses = ObjectMap(self._tracker.allocate_id), PoseHistory()
        # Frames without a pose update a separate map, so that they leave the fixed one intact.
        self._optical_map = ObjectMap(self._tracker.allocate_id)

    def advance(self, scene: Scene) -> StreamStep:
        """Advance the clock to the frame of `scene`, and reset the state after a discontinuity."""
        frame, clock, previous_time = scene.frame, self._clock, self._clock.time
        if frame.stamp is None:
            return StreamStep()
        if is_restart := clock.advance(frame.stamp, frame.arrival_time):
            self.clear_maps()
        if ends_tracks := is_restart or frame.shape != self._shape:
            self._tracker.reset()
        if ends_tracks or clock.time - previous_time > MAX_FRAME_PERIOD_S:
            self.reset_motion()
        self._shape = frame.shape
        return StreamStep(clock.time, self._motion.update(scene), is_restart, clock.fault)

    def track_regions(
        self, regions: list[Region], frame: Frame, step: StreamStep, settings: Settings
    ) -> list[Region]:
        """Return the `regions` of `frame` with descriptors and, in a stream, with track ids."""
        regions, motion = add_descriptors(regions, frame.rgb), step.motion or (0.0, 0.0)
        if step.time is None:
            return regions
        return self._tracker.update(regions, step.time, frame.shape, motion, settings.track_gap)

    def update_map(
        self, localisation: Localisation, mask: Array, settings: Settings, *, is_blind: bool
    ) -> Tracks:
        """Update the map from a frame's `localisation` and the H×W `mask` of its regions.

        A frame that `is_blind` adds no observations and no misses; timeouts still apply.
        """
        regions, pose, time = localisation.regions, localisation.geometry.pose, localisation.time
        if time is None:
            return Tracks(regions, [])
        object_map = self._optical_map if pose is None else self._fixed_map
        if not is_blind:
            batch = _make_observations(localisation, mask, time)
            if pose is not None:
                self._relocalise(pose, batch.observations)
            regions = self._assign_ids(localisation, object_map.update(batch))
        object_map.prune(time, settings.track_gap if pose is None else settings.forget_after, pose)
        objects = object_map.list_objects(time)
        if pose is None:
            is_near = self._fixed_map.find_obstacles(time, self._poses.pose)
            return Tracks(regions, objects, needs_pose=bool(is_near.any()))
        unresolved = (regions[i].id for i in localisation.boxes.unresolved)
        mapped_ids = frozenset(filter(object_map.has_untruncated_view, unresolved))
        return Tracks(regions, objects, object_map.get_footprints(time, pose), mapped_ids)

    def _relocalise(self, pose: Array, observations: Array) -> None:
        self._poses.add(pose)
        observations["path_length"] = self._poses.path_length
        # The last step may be the camera's own motion, so earlier steps are tested too.
        while len(observations) and self._poses.jumps:
            if self._fixed_map.try_transform(self._poses.jumps.pop(), observations, slice(None)):
                self._poses.jumps.clear()

    def _assign_ids(self, localisation: Localisation, ids: Array) -> list[Region]:
        """Give the observed regions their objects' `ids`, and rename the image tracks too."""
        regions, indices = localisation.regions, np.flatnonzero(localisation.within_limits)
        matches = dict(zip((regions[i].id for i in indices), ids.tolist(), strict=True))
        changes = {old: new for old, new in matches.items() if old != new}
        displaced = set(matches.values()) - matches.keys()  # An unobserved region may hold one.
        changes |= {r.id: self._tracker.allocate_id() for r in regions if r.id in displaced}
        self._tracker.remap_ids(changes)
        return [r.copy_with(id=changes[r.id]) if r.id in changes else r for r in regions]


def _make_observations(localisation: Localisation, mask: Array, time: float) -> ObservationBatch:
    """Return the observations of the regions that are within the limits."""
    geometry, _, regions, boxes, selected = localisation
    observed = np.zeros(len(regions), OBSERVATION_DTYPE)
    if regions:
        rows = ((r.id, r.score, _score_view(r), r.is_cut, r.descriptor) for r in regions)
        fields = ("id", "score", "view_quality", "is_truncated", "descriptor")
        for field, column in zip(fields, zip(*rows, strict=True), strict=True):
            observed[field] = column
        observed["is_truncated"] |= geometry.touches_self_mask(regions)
    observed["center"], observed["size"], observed["yaw"] = boxes.centers, boxes.sizes, boxes.yaws
    observed["box_diagonal"] = np.linalg.norm(boxes.sizes, axis=1)
    ranges = observed["range"] = boxes.optical_boxes[:, 2]
    is_measured = boxes.depth_sources == MEASURED
    observed["position_tolerance"] = ranges * np.where(is_measured, 0.03, 0.12)
    observed["protrudes"] = is_measured & (boxes.sizes[:, 2] > 0.035 + 0.01 * ranges)
    observed["time"], observed["stamp"] = time, geometry.stamp
    observed["footprint_count"] = boxes.footprint_counts
    origin = np.zeros(3) if geometry.pose is None else geometry.pose[:3, 3]
    footprints = boxes.footprints + (origin - boxes.centers).astype(np.float32)[:, None]
    return ObservationBatch(observed[selected], footprints[selected], geometry, mask, time)


def _score_view(region: Region) -> float:
    """Return a view's quality. It favours compact masks, since the largest often has a shadow."""
    fill = region.area / (region.width * region.height)
    return float(region.area**0.25 * fill**2 * region.score * (0.05 if region.is_cut else 1))
