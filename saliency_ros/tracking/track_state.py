"""The observation and track records, and the update of a track from an observation."""

import math
from typing import Any

import numpy as np

from saliency_ros.compute.cpu import host_function
from saliency_ros.core.arrays import Array
from saliency_ros.tracking.descriptors import DESCRIPTOR_SIZE

_MEASURED_FIELDS: list[Any] = [
    *((name, int) for name in ("id", "footprint_count")),
    *((name, float, 3) for name in ("center", "size")),
    *((name, float) for name in ("yaw", "box_diagonal", "range", "position_tolerance")),
    *((name, float) for name in ("score", "view_quality", "time", "stamp", "path_length")),
    *((name, bool) for name in ("is_truncated", "protrudes")),
    ("descriptor", np.float32, DESCRIPTOR_SIZE),
]
_HISTORY_FIELDS: list[Any] = [
    *((name, int) for name in ("hit_count", "miss_count", "motion_samples")),
    *((name, float, 3) for name in ("velocity", "displacement")),
    *((name, float) for name in ("first_time", "box_time", "first_miss_time")),
    *((name, bool) for name in ("has_untruncated_view", "is_moving", "is_removed")),
    ("mean_descriptor", np.float32, DESCRIPTOR_SIZE),
]
OBSERVATION_DTYPE = np.dtype(_MEASURED_FIELDS, align=True)
"""One localised region of one frame, in metres, radians and seconds of the stream's clock.

`id` is its image track's, and `range` its optical z. `protrudes` is whether measured depth
separates it from its support. `path_length` is the distance that the camera has travelled.
"""
TRACK_DTYPE = np.dtype(_MEASURED_FIELDS + _HISTORY_FIELDS, align=True)
"""One object of a map: its estimate of each measured field, and its history.

`time` is that of its last observation, and `box_time` of the last that replaced its box.
`descriptor` is that of its best view, and `range` the largest at which it was observed.
"""
Record = Any
"""One element of an array of either dtype."""

MIN_HIT_COUNT = 3
"""The observations that confirm a track."""
VELOCITY_TAU_S, DISPLACEMENT_TAU_S = 0.3, 1.5
"""The time constants of the velocity filter, and of the decay of accumulated displacement."""


def init_tracks(observations: Array) -> Array:
    """Return one tentative track for each of `observations`, with the same id."""
    tracks = np.zeros(len(observations), TRACK_DTYPE)
    tracks[[field[0] for field in _MEASURED_FIELDS]] = observations
    tracks["mean_descriptor"], tracks["hit_count"] = tracks["descriptor"], 1
    tracks["has_untruncated_view"] = ~tracks["is_truncated"]
    tracks["first_time"] = tracks["box_time"] = tracks["time"]
    return tracks


@host_function
def update_tracks(tracks: Array, rows: Array, observations: Array, indices: Array) -> Array:
    """Update `tracks[rows]` in place from `observations[indices]`.

    Return one bool per match: True if the observation replaced the track's box.
    """
    replaces_box = np.empty(len(indices), np.bool_)
    for pair in range(len(indices)):
        replaces_box[pair] = _update_track(tracks[rows[pair]], observations[indices[pair]])
    return replaces_box


@host_function
def _update_track(track: Record, observed: Record) -> bool:
    ratio = (observed.box_diagonal + 0.03) / (track.box_diagonal + 0.03)
    is_same_size, is_complete = abs(math.log(ratio)) < 0.4, not observed.is_truncated
    # A partial or merged observation must not move the box.
    if track.has_untruncated_view:
        replaces_box = is_complete and (is_same_size or track.hit_count < MIN_HIT_COUNT)
    else:
        replaces_box = is_complete or ratio > 0.95
    _update_motion(track, observed, is_same_size and is_complete and track.has_untruncated_view)
    replaces_box |= track.is_removed or track.is_moving or observed.footprint_count == 0
    gain = max(1 / (track.hit_count + 1), 0.15)
    resets_size = replaces_box and not track.has_untruncated_view
    size_gain = 1 if resets_size else gain * (is_complete or ratio > 1)
    track.box_diagonal += size_gain * (observed.box_diagonal - track.box_diagonal)
    _blend_unit(track.mean_descriptor, observed.descriptor, gain * (1 if replaces_box else 0.3))
    if is_complete and not is_same_size:  # The best view may have been a merged region.
        track.view_quality *= 0.9
    if replaces_box:
        track.center, track.size, track.yaw = observed.center, observed.size, observed.yaw
        track.protrudes, track.footprint_count = observed.protrudes, observed.footprint_count
        track.box_time = observed.time
        if observed.view_quality > 1.1 * track.view_quality:
            track.descriptor, track.view_quality = observed.descriptor, observed.view_quality
    track.score, track.position_tolerance = observed.score, observed.position_tolerance
    track.time, track.stamp, track.path_length = observed.time, observed.stamp, observed.path_length
    track.range, track.is_truncated = max(track.range, observed.range), observed.is_truncated
    track.has_untruncated_view = track.has_untruncated_view or is_complete
    track.hit_count, track.miss_count, track.is_removed = track.hit_count + 1, 0, False
    return replaces_box


@host_function
def _blend_unit(mean: Array, descriptor: Array, weight: float) -> None:
    squared_norm = 0.0
    for i in range(len(mean)):
        mean[i] += weight * (descriptor[i] - mean[i])
        squared_norm += mean[i] ** 2
    for i in range(len(mean)):
        mean[i] /= math.sqrt(squared_norm)


@host_function
def _update_motion(track: Record, observed: Record, is_comparable: bool) -> None:
    dt = max(observed.time - track.box_time, 1e-3)
    is_recent = dt < DISPLACEMENT_TAU_S
    # After the image track was lost, a displacement may be odometry drift.
    is_sample = is_comparable and is_recent and (observed.id == track.id or track.is_moving)
    track.motion_samples = (track.motion_samples + is_sample) * is_recent
    gain = max(1 / max(track.motion_samples, 1), dt / (dt + VELOCITY_TAU_S)) * is_sample
    decay = math.exp((track.time - observed.time) / DISPLACEMENT_TAU_S)
    speed = distance = 0.0
    for axis in range(3):
        step = (observed.center[axis] - track.center[axis]) * is_sample
        velocity = track.velocity[axis] * is_recent
        track.velocity[axis] = velocity + gain * (step / dt - velocity)
        track.displacement[axis] = track.displacement[axis] * decay + step
        speed = math.hypot(speed, track.velocity[axis])
        distance = math.hypot(distance, track.displacement[axis])
    min_distance = 0.06 + observed.position_tolerance + 0.2 * track.box_diagonal
    track.is_moving = speed > 0.1 and distance > min_distance
