"""The pipeline's input: an image with its optional depth, intrinsics and pose."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from saliency_ros.core.arrays import Array, resize_nearest
from saliency_ros.core.camera import Camera, has_same_aspect
from saliency_ros.core.settings import MAX_PIXELS
from saliency_ros.errors import FrameError

MAX_DEPTH_M = 1e4
"""Larger depths count as +inf, for which some drivers write the largest float."""


@dataclass(frozen=True)
class Depth:
    """H×W depth `samples` along z, each step `unit` metres. Conversion to metres is on demand."""

    samples: Array
    unit: float = 1

    @classmethod
    def from_array(cls, samples: Any) -> "Depth":
        """Wrap H×W `samples` in float metres or uint16 millimetres, or raise FrameError."""
        if not isinstance(samples, np.ndarray):
            raise FrameError(f"depth must be a NumPy array, not {type(samples).__name__}")
        is_uint16 = samples.dtype.str[1:] == "u2"
        if samples.ndim != 2 or not samples.size or not (is_uint16 or samples.dtype.kind == "f"):
            actual = f"{samples.shape} {samples.dtype}"
            raise FrameError(f"depth must be H×W float metres or uint16 millimetres, not {actual}")
        _check_size(samples)
        return cls(samples, 0.001 if is_uint16 else 1)

    def to_metres(self) -> Array:
        """Return H×W float32 metres, with NaN where the depth is invalid or infinite."""
        depth_m = self.scale_samples(self.samples)
        return np.where((depth_m > 0) & (depth_m <= MAX_DEPTH_M), depth_m, np.float32(np.nan))

    def scale_samples(self, samples: Array) -> Array:
        """Return `samples`, in `unit`, as float32 metres. Zeros and infinities are preserved.

        The largest uint16 value becomes 0, since drivers write it for an invalid measurement.
        """
        if samples.dtype.str[1:] == "u2":
            samples = samples * (samples != np.iinfo(np.uint16).max)
        with np.errstate(all="ignore"):
            return np.multiply(samples, self.unit, dtype=np.float32, order="C")

    def resize(self, shape: tuple[int, ...]) -> "Depth":
        """Resize to `shape` by nearest neighbour, since interpolation creates flying pixels."""
        return Depth(resize_nearest(self.samples, shape), self.unit)


@dataclass(frozen=True, eq=False)
class Frame:
    """An image and its optional sensor data. Construction raises FrameError if any is invalid."""

    rgb: Array
    """H×W×3 uint8."""
    stamp: float | None = None
    """Seconds. A frame without a stamp is processed independently of the stream."""
    camera: Camera | None = None
    """Intrinsics for another resolution are scaled to the image."""
    depth: Depth | None = None
    """Registered to the image, at any size."""
    pose: Array | None = None
    """4×4, from the optical frame to a fixed frame with z up."""
    visible: Array | None = None
    """H×W bool, False at transparent pixels, which are excluded from every map."""
    arrival_time: float | None = None
    """Seconds on any monotonic clock, used while the stamps are invalid. None means now."""
    pose_in_base: Array | None = None
    """4×4, from the optical frame to the robot's base frame, which has z up."""
    is_base_on_ground: bool = True
    """False if the base frame's origin may be above the ground, as that of base_link may."""

    def __post_init__(self) -> None:
        _check_image(self.rgb)
        (height, width), visible = self.shape, self.visible
        if self.stamp is not None and not math.isfinite(self.stamp):
            raise FrameError(f"a stamp must be a finite number of seconds, not {self.stamp}")
        if self.camera is not None:
            if not isinstance(self.camera, Camera):
                raise FrameError(f"camera must be a Camera, not {type(self.camera).__name__}")
            object.__setattr__(self, "camera", self.camera.resize(width, height))
        if self.depth is not None:
            rows, columns = self.depth.samples.shape
            if not has_same_aspect(columns, rows, width, height):
                cause = f"depth of {columns}×{rows} is not registered to an image"
                raise FrameError(f"{cause} of {width}×{height}; use the camera's aligned depth")
        if visible is not None and (visible.shape != self.shape or visible.dtype != bool):
            raise FrameError(f"visible must be {height}×{width} bool")
        for name in ("pose", "pose_in_base"):
            if (pose := getattr(self, name)) is not None:
                object.__setattr__(self, name, _validate_pose(pose))

    @property
    def shape(self) -> tuple[int, ...]:
        """(H, W)."""
        return self.rgb.shape[:2]

    def has_fields(self, names: tuple[str, ...]) -> bool:
        """Return whether all the optional fields in `names` are set."""
        return all(getattr(self, name) is not None for name in names)

    def without_pixels(self) -> "Frame":
        """Return a copy whose `rgb` is a broadcast zero of the same shape, to release memory."""
        return replace(self, rgb=np.broadcast_to(np.uint8(0), self.rgb.shape))


def _check_image(rgb: Any) -> None:
    if not isinstance(rgb, np.ndarray):
        raise FrameError(f"a frame must be a NumPy array, not {type(rgb).__name__}")
    if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8 or not rgb.size:
        raise FrameError(f"a frame must be H×W×3 uint8 RGB, not {rgb.shape} {rgb.dtype}")
    _check_size(rgb)


def _check_size(image: Array) -> None:
    height, width = image.shape[:2]
    if height * width > MAX_PIXELS:
        raise FrameError(f"{width}×{height} is over the limit of {MAX_PIXELS:,} pixels")


def _validate_pose(value: Any) -> Array:
    try:
        pose = np.array(value, float)
    except (TypeError, ValueError) as error:
        raise FrameError(f"a pose must be a 4×4 matrix, not {type(value).__name__}") from error
    if pose.shape != (4, 4):
        raise FrameError(f"a pose must be a 4×4 matrix, not {pose.shape}")
    rotation = pose[:3, :3]
    is_affine = np.isfinite(pose).all() and abs(pose[3] - (0, 0, 0, 1)).max() < 1e-6
    is_orthonormal = is_affine and abs(rotation @ rotation.T - np.eye(3)).max() < 0.02
    if not is_orthonormal or np.linalg.det(rotation) <= 0:
        raise FrameError("a pose must be a finite rotation and translation, with last row 0 0 0 1")
    return pose
