"""Converts a sensor_msgs/CameraInfo to a Camera and its pose, as image_geometry reads it."""

from math import inf, isfinite

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.core.camera import (
    MAX_COEFFICIENTS,
    MAX_FISHEYE_COEFFICIENTS,
    Camera,
    has_same_aspect,
)
from saliency_ros.ros.decoding.errors import MessageError
from saliency_ros.ros.message_types import Message, get_frame_id
from saliency_ros.ros.topic_names import split_words

COEFFICIENT_COUNTS = {
    "plumb_bob": MAX_COEFFICIENTS,
    "rational_polynomial": MAX_COEFFICIENTS,
    "equidistant": MAX_FISHEYE_COEFFICIENTS,
}
# The RealSense Viewer's model names, mapped as the camera's ROS driver maps them.
_REALSENSE_MODELS = {
    **{f"{prefix}Brown Conrady": "plumb_bob" for prefix in ("", "Inverse ", "Modified ")},
    "Kannala Brandt4": "equidistant",
}
_MAX_CENTRE_OFFSET = 0.1
"""Principal point offset as a fraction of the image size. Real lenses are within a few percent."""


def decode_camera(info: Message, width: int, height: int, *, rectified: bool = False) -> Camera:
    """Return the Camera of a `width`×`height` image from `info`, or raise MessageError.

    The intrinsics are in that image's pixels. P is used instead of K and D if the image is
    `rectified` or K is empty. If P is empty, a rectified image has the intrinsics of K.
    """
    k, p, distortion = (_read_floats(info, name) for name in "kpd")
    rectified = rectified or not k[0]
    fx, fy, cx, cy = (p[0], p[5], p[2], p[6]) if rectified and p[0] else (k[0], k[4], k[2], k[5])
    distortion = () if rectified else distortion
    if not (0 < fx < inf and 0 < fy < inf):
        raise MessageError(f"the camera is not calibrated: its focal lengths are {fx:g} and {fy:g}")
    if not (isfinite(cx) and isfinite(cy)):
        raise MessageError(f"the camera is not calibrated: its principal point is ({cx:g}, {cy:g})")
    if not all(map(isfinite, distortion)):
        message = f"the camera is not calibrated: its distortion is {list(distortion[:8])}"
        raise MessageError(message)
    _check_principal_point(cx, cy, info.width or width, info.height or height)
    model = _REALSENSE_MODELS.get(info.distortion_model, info.distortion_model)
    # The equidistant projection differs from a pinhole even with zero coefficients.
    fisheye = model == "equidistant" and not rectified
    if any(distortion[COEFFICIENT_COUNTS.get(model, 0) :]):
        raise MessageError(
            f"distortion model {model[:40]!r} with {len(distortion)} coefficients is not "
            f"supported; use one of {', '.join(COEFFICIENT_COUNTS)}"
        )
    # The image is the calibration's region of interest, scaled by binning or by a later resize.
    roi_width = info.roi.width or info.width or width
    roi_height = info.roi.height or info.height or height
    binned = roi_width // max(info.binning_x, 1), roi_height // max(info.binning_y, 1)
    if not has_same_aspect(width, height, *binned):
        raise MessageError(
            f"the calibration is for {binned[0]}×{binned[1]}, but the image is {width}×{height}"
        )
    scale_x, scale_y = width / roi_width, height / roi_height
    return Camera(
        width=width,
        height=height,
        fx=fx * scale_x,
        fy=fy * scale_y,
        cx=(cx - info.roi.x_offset + 0.5) * scale_x - 0.5,
        cy=(cy - info.roi.y_offset + 0.5) * scale_y - 0.5,
        distortion=distortion,
        fisheye=fisheye,
    )


def decode_camera_pose(info: Message, frame_id: str, rectified: bool) -> Array:
    """Return the 4×4 transform from the camera of an image to its `frame_id`, with optical axes.

    Both cameras of a stereo pair have the first one's rectified frame. R rotates an image that is
    not `rectified` into it, and Tx and Ty of P give the second camera's position.
    """
    pose, rotation = np.eye(4), np.reshape(_read_floats(info, "r"), (3, 3))
    if not rectified and _read_floats(info, "k")[0] and _is_rotation(rotation):
        pose[:3, :3] = rotation
    offset_x, offset_y = _get_baseline(info)
    # Some drivers set Tx although the camera has a frame of its own, which includes the baseline.
    sides = [word for word in split_words(frame_id) if word in ("left", "right")]
    is_own_frame = sides[-1:] == ["right" if offset_x > 0 else "left"] and bool(offset_x)
    if get_frame_id(info) in ("", frame_id) and not is_own_frame:
        pose[:2, 3] = offset_x, offset_y
    return pose


def list_calibration_warnings(info: Message, camera: Camera, frame_id: str) -> list[str]:
    """Return warnings if `info`, decoded as `camera`, seems not to match an image in `frame_id`."""
    warnings = []
    if frame_id and get_frame_id(info) not in ("", frame_id) and not any(_get_baseline(info)):
        warnings.append(f"it is for frame {get_frame_id(info)!r}, but the image is in {frame_id!r}")
    if not info.roi.width and abs(camera.cx / camera.width - 0.5) > 2 * _MAX_CENTRE_OFFSET:
        warnings.append(
            f"its principal point is at column {camera.cx:.0f} of {camera.width}, which suggests "
            "a calibration for another image width"
        )
    if any(r := _read_floats(info, "r")) and not _is_rotation(np.reshape(r, (3, 3))):
        warnings.append("its R is not a rotation, and is ignored")
    return warnings


def _get_baseline(info: Message) -> tuple[float, float]:
    """Return the camera's x and y in metres, in the frame of the first camera of a stereo pair."""
    p = _read_floats(info, "p")
    is_valid = p[0] > 0 and p[5] > 0 and isfinite(p[3] + p[7])
    return (-p[3] / p[0], -p[7] / p[5]) if is_valid else (0.0, 0.0)


def _is_rotation(matrix: Array) -> bool:
    with np.errstate(all="ignore"):
        return bool(abs(matrix @ matrix.T - np.eye(3)).max() < 0.01 and np.linalg.det(matrix) > 0)


def _check_principal_point(cx: float, cy: float, width: int, height: int) -> None:
    """Reject intrinsics that were not updated after a change of resolution.

    They are not rescaled, because the field of view has often changed too.
    """
    offsets = cx / width - 0.5, cy / height - 0.5
    if min(offsets) > _MAX_CENTRE_OFFSET or max(offsets) < -_MAX_CENTRE_OFFSET:
        raise MessageError(
            f"the calibration is for about {2 * cx:.0f}×{2 * cy:.0f} by its principal point, but "
            f"declares {width}×{height}; calibrate at this size, or describe the crop in its roi"
        )


def _read_floats(info: Message, name: str) -> tuple[float, ...]:
    # ROS 1 has upper-case field names.
    return tuple(map(float, getattr(info, name if hasattr(info, name) else name.upper())))
