"""Data association of observations with tracks, by position, size and appearance."""

import math

import numpy as np

from saliency_ros.compute.cpu import host_function
from saliency_ros.core.arrays import Array
from saliency_ros.tracking.image_tracker import solve_assignment

MIN_GATE_M = 0.08
DRIFT_RATE, MAX_DRIFT_M = 0.05, 0.35
"""The odometry drift allowed per metre travelled, and its upper bound."""
MAX_SPEED_M_S = 2.5
MAX_COASTING_S = 3.0
"""The longest time over which a moving track is extrapolated without an observation."""
MIN_SIMILARITY, MIN_TRACKED_SIMILARITY, HIGH_SIMILARITY = 0.72, 0.55, 0.85
"""Cosine similarities: to match; to match within one image track; and to widen the gate."""


def predict_centers(tracks: Array, time: float) -> Array:
    """Return the N×3 centres of `tracks` at `time`, with constant velocity for moving ones."""
    elapsed = np.minimum(time - tracks["box_time"], MAX_COASTING_S) * tracks["is_moving"]
    return tracks["center"] + tracks["velocity"] * elapsed[:, None]


def compute_similarities(observations: Array, tracks: Array) -> Array:
    """Return M×N cosine similarities: the larger for a track's mean and best-view descriptors."""
    observed = observations["descriptor"]
    return np.maximum(observed @ tracks["mean_descriptor"].T, observed @ tracks["descriptor"].T)


def associate(observations: Array, tracks: Array, time: float) -> tuple[Array, Array]:
    """Return the indices of the `observations` at `time`, and of the `tracks` that they match."""
    centers, similarity = predict_centers(tracks, time), compute_similarities(observations, tracks)
    return solve_assignment(_compute_affinities(observations, tracks, centers, similarity))


@host_function
def _compute_affinities(
    observations: Array, tracks: Array, predicted: Array, similarities: Array
) -> Array:
    """Return M×N affinities, with 0 for a pair outside the gates."""
    affinities = np.zeros((len(observations), len(tracks)))
    for i in range(len(observations)):
        for j in range(len(tracks)):
            observed, track, similarity = observations[i], tracks[j], similarities[i, j]
            is_same_id, diagonal = observed.id == track.id, track.box_diagonal
            if similarity <= (MIN_TRACKED_SIMILARITY if is_same_id else MIN_SIMILARITY):
                continue
            distance = _compute_distance(observed.center, track.center)
            distance = min(distance, _compute_distance(observed.center, predicted[j]))
            gate = MIN_GATE_M + max(observed.position_tolerance, track.position_tolerance)
            gate += 0.35 * min(max(observed.box_diagonal, diagonal), 3 * diagonal)
            if similarity > HIGH_SIMILARITY:  # Widens the gate for drift and for object motion.
                drift = min(DRIFT_RATE * (observed.path_length - track.path_length), MAX_DRIFT_M)
                gate += drift + 0.3 * track.is_moving
                gate += is_same_id * MAX_SPEED_M_S * min(observed.time - track.time, 0.3)
            ratio = (observed.box_diagonal + 0.03) / (diagonal + 0.03)
            size_score = min(ratio, 1 / ratio)
            # A truncated box may be any fraction of its object.
            if observed.is_truncated if ratio < 1 else not track.has_untruncated_view:
                size_score = max(size_score, 0.7)
            if distance < gate and size_score > (0.2 if is_same_id else 0.35):
                age_weight = min(track.hit_count, 30) ** 0.35  # Prefers a track to its duplicate.
                score = math.exp(-2 * (distance / gate) ** 2) * similarity**4 * size_score
                affinities[i, j] = score * age_weight * (1 + 0.5 * is_same_id)
    return affinities


@host_function
def _compute_distance(first: Array, second: Array) -> float:
    x, y, z = first[0] - second[0], first[1] - second[1], first[2] - second[2]
    return math.sqrt(x * x + y * y + z * z)
