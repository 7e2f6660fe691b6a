"""Estimation of the rigid transform that realigns an object map after a pose jump or drift."""

from collections import deque

import numpy as np
from scipy.spatial.distance import cdist

from saliency_ros.core.arrays import Array
from saliency_ros.tracking.association import HIGH_SIMILARITY, compute_similarities

MIN_JUMP = 0.1
"""A pose step of more metres, or radians, may be a localisation jump."""
MAX_TRANSLATION_M, INLIER_DISTANCE_M = 1.5, 0.1


class PoseHistory:
    """One camera's motion in the fixed frame."""

    def __init__(self) -> None:
        self.pose: Array | None = None
        self.path_length = 0.0
        """Metres travelled, with each radian of rotation counted as half a metre."""
        self.jumps: deque[Array] = deque(maxlen=3)
        """The last 4×4 pose steps that may be localisation jumps and are not yet tested."""

    def add(self, pose: Array) -> None:
        """Append a 4×4 `pose`, from the optical frame to the fixed frame."""
        previous, self.pose = self.pose, pose
        if previous is not None:
            distance = float(np.linalg.norm(pose[:3, 3] - previous[:3, 3]))
            angle = float(np.linalg.norm(pose[:3, :3] - previous[:3, :3]) / np.sqrt(2))
            self.path_length += distance + angle / 2
            if max(distance, angle) > MIN_JUMP:
                step = pose @ np.linalg.inv(previous)
                # A tilt, or a large rotation without translation, is the camera's own motion.
                if step[2, 2] > 0.999 and (distance > MIN_JUMP or angle < 0.7):
                    self.jumps.append(step)


def verify_transform(observations: Array, tracks: Array, transform: Array, min_count: int) -> bool:
    """Return whether the 4×4 `transform` aligns the static `tracks` with `observations`.

    It must have `min_count` inliers, and more than twice as many as the identity.
    """
    static = tracks[~tracks["is_moving"]]
    min_count = max(min_count, 2 * _count_inliers(observations, static, np.eye(4)) + 1)
    return _count_inliers(observations, static, transform) >= min_count


def estimate_translation(observations: Array, tracks: Array) -> Array:
    """Return the 4×4 consensus translation from `tracks` to `observations` of like appearance."""
    similarities = compute_similarities(observations, tracks)
    offsets = observations["center"][:, None] - tracks["center"]
    similarities[np.linalg.norm(offsets, axis=2) > MAX_TRANSLATION_M] = 0
    best = np.argsort(similarities, axis=None)[::-1][:64]
    offsets = offsets.reshape(-1, 3)[best[similarities.ravel()[best] > HIGH_SIMILARITY]]
    transform = np.eye(4)
    if len(offsets):
        is_inlier = cdist(offsets, offsets) < INLIER_DISTANCE_M
        transform[:3, 3] = offsets[is_inlier[is_inlier.sum(1).argmax()]].mean(0)
    return transform


def _count_inliers(observed: Array, tracks: Array, transform: Array) -> int:
    distance = cdist(observed["center"], tracks["center"] @ transform[:3, :3].T + transform[:3, 3])
    ratio = (observed["box_diagonal"][:, None] + 0.03) / (tracks["box_diagonal"] + 0.03)
    tolerance = np.maximum.outer(observed["position_tolerance"], tracks["position_tolerance"])
    is_inlier = (distance < INLIER_DISTANCE_M + tolerance) & (abs(np.log(ratio)) < 0.4)
    is_inlier &= compute_similarities(observed, tracks) > HIGH_SIMILARITY
    return int(min(is_inlier.any(0).sum(), is_inlier.any(1).sum()))
