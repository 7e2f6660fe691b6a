"""Detects images whose frame_id is an x-forward camera link, as Gazebo's are."""

from contextlib import suppress

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.geometry.frame_geometry import X_FORWARD
from saliency_ros.ros.input.tf_buffer import TfBuffer, TransformError

OPTICAL = np.eye(4)
_UPRIGHT_FRAMES = ("base_link", "base_footprint")


class OpticalFrameResolver:
    """Classifies each frame_id by its orientation in TF, and caches that, since a camera may tilt.

    A frame that was once classified as optical stays optical.
    """

    def __init__(self) -> None:
        self._cache: dict[str, Array] = {}

    def resolve(self, frame_id: str, tf_buffer: TfBuffer, fixed_frame: str) -> Array:
        """Return the 4×4 transform from the optical frame to `frame_id`: OPTICAL or X_FORWARD.

        The z axis of base_link, base_footprint or `fixed_frame` in `tf_buffer` defines up.
        """
        is_optical = self._cache.get(frame_id) is OPTICAL or "optical" in frame_id.lower()
        if tf_buffer and not is_optical:
            for upright_frame in filter(None, (*_UPRIGHT_FRAMES, fixed_frame)):
                with suppress(TransformError):
                    target = tf_buffer.resolve_frame(upright_frame, frame_id)
                    _, y_up, z_up = tf_buffer.lookup(target, frame_id, 0)[2, :3]
                    # As an optical frame, this would be a camera that points at the ceiling.
                    if abs(y_up) < 0.25 and z_up > 0.25:
                        self._cache[frame_id] = X_FORWARD
                    elif abs(y_up) > 0.5:
                        self._cache[frame_id] = OPTICAL
                    break
        return self._cache.get(frame_id, OPTICAL)
