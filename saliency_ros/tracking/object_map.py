"""The object map: the tracks of one coordinate frame, from confirmation to deletion."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from saliency_ros.compute.cpu import host_function
from saliency_ros.core.arrays import Array, nearest_indices
from saliency_ros.core.region import Box, TrackedObject
from saliency_ros.geometry.frame_geometry import FrameGeometry
from saliency_ros.geometry.rotations import yaws_to_matrices
from saliency_ros.tracking.association import associate, predict_centers
from saliency_ros.tracking.image_tracker import concatenate_records
from saliency_ros.tracking.relocalisation import estimate_translation, verify_transform
from saliency_ros.tracking.track_state import MIN_HIT_COUNT, TRACK_DTYPE, init_tracks, update_tracks
from saliency_ros.tracking.visibility import PROBE_COUNT, check_visibility, project_into_view

CAPACITY = 512
NEAR_RANGE_M = 3.0
"""Within this horizontal distance of the camera, a static object never times out."""
MIN_MISS_COUNT, MIN_MISS_DURATION_S = 3, 0.2
"""The consecutive frames, and the time, for which a track's position is free before removal."""
TENTATIVE_TIMEOUT_S, MOVING_TIMEOUT_S, REMOVED_TIMEOUT_S = 2.0, 1.0, 60.0
"""Without an observation: a tentative track is deleted, a moving track is no longer published, and
a removed track can no longer be re-identified.
"""
REVISIT_S = 1.0
"""A track that was unobserved for longer is a landmark for drift correction."""


class ObservationBatch(NamedTuple):
    """The input of one map update: M observations of one frame of one camera."""

    observations: Array
    """M records of OBSERVATION_DTYPE."""
    footprints: Array
    """M×FOOTPRINT_SIZE×3 metres, relative to each centre along the fixed frame's axes."""
    geometry: FrameGeometry
    mask: Array
    """H×W uint8, nonzero on the frame's regions."""
    time: float


class Footprints(NamedTuple):
    """The stored points of mapped objects, grouped by object."""

    points: Array
    """N×3 float32 in the optical frame."""
    ids: Array
    is_observed: Array
    """N bool: whether the point's object has a region in this frame."""


class ObjectMap:
    """At most CAPACITY tracks in one coordinate frame. It holds no state of any camera.

    `allocate_id` returns an unused id. Every `time` is in seconds on the stream's clock, and every
    `pose` is 4×4, from the optical frame to the fixed frame.
    """

    def __init__(self, allocate_id: Callable[[], int]) -> None:
        self._allocate_id, self._tracks = allocate_id, np.zeros(0, TRACK_DTYPE)
        self._footprints: dict[int, Array] = {}
        """Each track's points, relative to its centre."""

    def update(self, batch: ObservationBatch) -> Array:
        """Update or start a track for each observation of `batch`, and return their M ids."""
        observations, (indices, rows) = batch.observations, self._match(batch)
        ids, tracks = np.zeros(len(observations), int), self._tracks
        ids[indices] = tracks["id"][rows]
        replaces_box = np.ones(len(observations), bool)
        replaces_box[indices] = update_tracks(tracks, rows, observations, indices)
        unobserved = np.flatnonzero(tracks["time"] != batch.time)
        is_contained = _find_contained(tracks, rows)
        if batch.geometry.pose is not None and len(unobserved):
            self._count_misses(unobserved, is_contained, batch)
        is_new, used_ids = ids == 0, set(tracks["id"].tolist())
        if is_new.any():
            new = init_tracks(observations[is_new])
            new["id"] = [self._allocate_id() if i in used_ids else i for i in new["id"].tolist()]
            ids[is_new], self._tracks = new["id"], concatenate_records(tracks, new)
        counts = observations["footprint_count"]
        for i in np.flatnonzero(replaces_box).tolist():
            self._footprints[int(ids[i])] = batch.footprints[i, : counts[i]].copy()
        return ids

    def try_transform(
        self, transform: Array, observations: Array, rows: Array | slice, min_count: int = 1
    ) -> bool:
        """Move the tracks in `rows` by a 4×4 `transform` if `verify_transform` accepts it."""
        tracks, rotation = self._tracks, transform[:3, :3]
        if not verify_transform(observations, tracks[rows], transform, min_count):
            return False
        tracks["center"][rows] = tracks["center"][rows] @ rotation.T + transform[:3, 3]
        tracks["velocity"][rows] = tracks["velocity"][rows] @ rotation.T
        tracks["yaw"][rows] += np.arctan2(rotation[1, 0], rotation[0, 0])
        for track_id in tracks["id"][rows].tolist():
            self._footprints[track_id] = self._footprints[track_id] @ rotation.T
        return True

    def prune(self, time: float, timeout: float, pose: Array | None) -> None:
        """Delete tracks unobserved for `timeout` seconds, unless near `pose`; enforce CAPACITY."""
        is_active, elapsed = self._is_active(time), time - self._tracks["time"]
        is_tentative = self._tracks["hit_count"] < MIN_HIT_COUNT
        limit = np.minimum(np.where(is_tentative, TENTATIVE_TIMEOUT_S, REMOVED_TIMEOUT_S), timeout)
        is_near = is_active & self._is_near(pose)
        keep = is_near | (elapsed <= np.where(is_active, timeout, limit))
        if np.count_nonzero(keep) > CAPACITY:
            keep[np.lexsort((elapsed, ~is_active, ~is_near, elapsed > 0, ~keep))[CAPACITY:]] = False
        self._retain(keep)

    def list_objects(self, time: float) -> list[TrackedObject]:
        """Return the confirmed objects at `time`, oldest first."""
        tracks = self._tracks.compress(self._is_active(time))
        in_view, rotations = tracks["time"] == time, yaws_to_matrices(tracks["yaw"])
        boxes = map(Box, predict_centers(tracks, time), tracks["size"], rotations)
        velocities = tracks["velocity"] * (in_view | tracks["is_moving"])[:, None]
        scalars = tracks["score"], time - tracks["first_time"], tracks["stamp"], in_view
        columns = (column.tolist() for column in (*scalars, in_view & tracks["is_truncated"]))
        ids = tracks["id"].tolist()
        return list(map(TrackedObject, ids, boxes, velocities, tracks["descriptor"], *columns))

    def get_footprints(self, time: float, pose: Array) -> Footprints | None:
        """Return the points of near, static objects that have no new box at `time`, if any."""
        tracks = self._tracks
        is_retained = (tracks["box_time"] < time) & (tracks["miss_count"] == 0)
        rows = np.flatnonzero(self.find_obstacles(time, pose) & is_retained)
        if not len(rows):
            return None
        ids, counts = tracks["id"][rows], tracks["footprint_count"][rows]
        points = np.concatenate([self._footprints[i] for i in ids.tolist()], dtype=np.float32)
        points += (tracks["center"][rows] - pose[:3, 3]).astype(np.float32).repeat(counts, 0)
        is_observed = (tracks["time"][rows] == time).repeat(counts)
        return Footprints(points @ pose[:3, :3].astype(np.float32), ids.repeat(counts), is_observed)

    def find_obstacles(self, time: float, pose: Array | None) -> Array:
        """Return one bool per track: whether it is confirmed, static and near `pose`."""
        return self._is_active(time) & ~self._tracks["is_moving"] & self._is_near(pose)

    def has_untruncated_view(self, track_id: int) -> bool:
        """Return whether `track_id` is a confirmed, static track that was observed untruncated."""
        tracks = self._tracks
        is_complete = tracks["has_untruncated_view"] & (tracks["hit_count"] >= MIN_HIT_COUNT)
        return bool((is_complete & ~tracks["is_moving"] & (tracks["id"] == track_id)).any())

    def _is_active(self, time: float) -> Array:
        tracks = self._tracks
        has_left = tracks["is_moving"] & (time - tracks["time"] > MOVING_TIMEOUT_S)
        return (tracks["hit_count"] >= MIN_HIT_COUNT) & ~tracks["is_removed"] & ~has_left

    def _is_near(self, pose: Array | None) -> Array:
        if pose is None:
            return np.zeros(len(self._tracks), bool)
        offsets = self._tracks["center"][:, :2] - pose[:2, 3]
        return np.hypot(*offsets.T) < NEAR_RANGE_M + self._tracks["box_diagonal"] / 2

    def _match(self, batch: ObservationBatch) -> tuple[Array, ...]:
        observations, tracks = batch.observations, self._tracks
        if batch.geometry.pose is None:  # Positions are not comparable, so match image track ids.
            # The copies are contiguous, like the results of `associate`, so Numba compiles once.
            return tuple(map(np.copy, np.nonzero(observations["id"][:, None] == tracks["id"])))
        matches = associate(observations, tracks, batch.time)
        if self._correct_drift(batch, *matches):
            return associate(observations, self._tracks, batch.time)
        return matches

    def _correct_drift(self, batch: ObservationBatch, indices: Array, rows: Array) -> bool:
        """Translate the map if the unmatched tracks in view are all observed at one offset."""
        (observations, _, geometry, _, time), tracks = batch, self._tracks
        is_missing = (tracks["hit_count"] >= MIN_HIT_COUNT) & (time - tracks["time"] > REVISIT_S)
        is_missing[rows] = False
        missing = np.flatnonzero(is_missing)
        if min(len(missing), len(observations)) < 2:
            return False
        centers = geometry.to_optical(tracks["center"][missing])
        missing = missing[project_into_view(geometry, centers)[0]]
        # The first objects to re-enter the view may have started duplicate tracks.
        is_old = tracks["first_time"] <= tracks["time"][missing].max(initial=-np.inf)
        anchors = indices[is_old[rows]]
        if len(missing) < 2 or len(observations) - len(anchors) < max(2, len(anchors)):
            return False
        transform = estimate_translation(np.delete(observations, anchors), tracks[missing])
        if not self.try_transform(transform, observations, is_old, max(2, len(missing) // 2)):
            return False
        reidentified, _ = associate(observations, tracks[is_old], time)
        keep = np.ones(len(tracks), bool)
        keep[rows[np.isin(indices, reidentified) & ~is_old[rows]]] = False
        self._retain(keep)
        return True

    def _retain(self, keep: Array) -> None:
        if not keep.all():
            for track_id in self._tracks["id"][~keep].tolist():
                del self._footprints[track_id]
            self._tracks = self._tracks.compress(keep)

    def _count_misses(self, rows: Array, is_contained: Array, batch: ObservationBatch) -> None:
        """Count the consecutive frames in which the unobserved tracks in `rows` are absent."""
        (_, _, geometry, mask, time), tracks, camera = batch, self._tracks, batch.geometry.camera
        centers = predict_centers(tracks, time)[rows]
        x, y, z = geometry.to_optical(centers).T
        max_tangent = np.hypot(camera.width / camera.fx, camera.height / camera.fy)
        is_candidate = np.hypot(x, y) < max_tangent * z + tracks["box_diagonal"][rows]
        is_candidate &= ~tracks["is_removed"][rows]
        tracks["miss_count"][rows[~is_candidate]] = 0
        rows, centers = rows[is_candidate], centers[is_candidate]
        if not len(rows):
            return
        candidates = tracks.take(rows)
        clouds = [self._footprints[track_id] for track_id in candidates["id"].tolist()]
        probes = np.array([c.take(nearest_indices(len(c), PROBE_COUNT), 0) for c in clouds])
        probes = geometry.to_optical(probes + centers[:, None])
        is_visible, is_empty = check_visibility(geometry, mask, candidates, probes)
        counts = (candidates["miss_count"] + 1) * (is_empty | (is_visible & is_contained[rows]))
        start_times = np.where(counts == 1, time, candidates["first_miss_time"])
        tracks["miss_count"][rows], tracks["first_miss_time"][rows] = counts, start_times
        has_expired = time - start_times >= MIN_MISS_DURATION_S - 1e-6
        tracks["is_removed"][rows] = (counts >= MIN_MISS_COUNT) & has_expired


@host_function
def _find_contained(tracks: Array, rows: Array) -> Array:
    """Return whether each track's centre is in the box of one of `rows` that has more hits."""
    is_contained = np.zeros(len(tracks), np.bool_)
    for row in rows:
        outer = tracks[row]
        cos, sin = math.cos(outer.yaw), math.sin(outer.yaw)
        for i in range(len(tracks)):
            inner = tracks[i]
            x, y = inner.center[0] - outer.center[0], inner.center[1] - outer.center[1]
            is_contained[i] |= (
                inner.hit_count < outer.hit_count
                and abs(x * cos + y * sin) < outer.size[0] / 2 + 0.03
                and abs(y * cos - x * sin) < outer.size[1] / 2 + 0.03
                and abs(inner.center[2] - outer.center[2]) < outer.size[2] / 2 + 0.03
            )
    return is_contained
