"""The camera model: projection and unprojection with lens distortion."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import isclose, isfinite

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.errors import FrameError

TABLE_SIZE = 4096
MAX_PINHOLE_ANGLE = np.radians(85)
TANGENTIAL_ITERATIONS = 4
MAX_COEFFICIENTS, MAX_FISHEYE_COEFFICIENTS = 14, 4


def has_same_aspect(width: int, height: int, other_width: int, other_height: int) -> bool:
    """Return whether the aspect ratios of two image sizes agree within 2%."""
    return isclose(width * other_height, other_width * height, rel_tol=0.02)


@dataclass(frozen=True)
class Camera:
    """Intrinsics in OpenCV's convention, in pixels, for images of `width`×`height`.

    `distortion` is k1, k2, p1, p2, k3 to k6, the thin prism terms s1 to s4 and the sensor's tilt
    about x and y in radians, or k1 to k4 of a fisheye; missing ones are 0.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    fisheye: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "distortion", tuple(map(float, np.ravel(self.distortion))))
        positive = (self.width, self.height, self.fx, self.fy)
        if not all(map(isfinite, (*positive, self.cx, self.cy, *self.distortion))):
            raise FrameError(f"a calibration must be finite, not {self}")
        if min(positive) <= 0:
            raise FrameError(f"a camera's size and focal lengths must be positive, not {self}")
        max_count = MAX_FISHEYE_COEFFICIENTS if self.fisheye else MAX_COEFFICIENTS
        if any(self.distortion[max_count:]):
            raise FrameError(f"distortion must have at most {max_count} coefficients: {self}")

    def resize(self, width: int, height: int) -> "Camera":
        """Return the intrinsics for `width`×`height`; raise FrameError for another aspect ratio."""
        if (width, height) == (self.width, self.height):
            return self
        if not has_same_aspect(width, height, self.width, self.height):
            size = f"{self.width}×{self.height}"
            raise FrameError(f"the calibration is for {size}, but the image is {width}×{height}")
        scale_x, scale_y = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * scale_x - 0.5, (self.cy + 0.5) * scale_y - 0.5
        fx, fy = self.fx * scale_x, self.fy * scale_y
        return replace(self, width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy)

    def make_ray_grid(self, shape: tuple[int, ...], stride: int = 1) -> tuple[Array, Array, Array]:
        """Divide the image into a grid of `shape` cells, and sample every `stride`th on each axis.

        Return the w pixel columns and h pixel rows of the cell centres, and 3×h×w float32 rays
        through them in the optical frame, scaled to z = 1. A ray that is not forward is NaN.
        """
        columns = (np.arange(0, shape[1], stride) + 0.5) * self.width / shape[1]
        rows = (np.arange(0, shape[0], stride) + 0.5) * self.height / shape[0]
        rays = self.unproject(*np.meshgrid(columns - 0.5, rows - 0.5))
        rays /= np.where(rays[..., 2:] > 0.01, rays[..., 2:], np.nan)
        return columns.astype(int), rows.astype(int), rays.transpose(2, 0, 1).astype("f4", "C")

    def unproject(self, columns: Array, rows: Array) -> Array:
        """Return ...×3 unit vectors in the optical frame through the pixels (`columns`, `rows`).

        A vector is NaN outside the distortion model's invertible range. Radial distortion is
        inverted by a lookup table, because OpenCV's iteration diverges near the corners of wide
        lenses and stops at 90° on a fisheye.
        """
        distorted_x, distorted_y = (columns - self.cx) / self.fx, (rows - self.cy) / self.fy
        if self._tilt is not None:
            inverse = np.linalg.inv(self._tilt)
            distorted_x, distorted_y = _apply_homography(inverse, distorted_x, distorted_y)
        rays = self._undistort_radial(distorted_x, distorted_y)
        for _ in range(TANGENTIAL_ITERATIONS if self._has_decentring else 0):
            x, y = rays[..., 0] / rays[..., 2], rays[..., 1] / rays[..., 2]
            offset_x, offset_y = self._compute_decentring(x, y)
            rays = self._undistort_radial(distorted_x - offset_x, distorted_y - offset_y)
        return rays

    def project(self, points: Array) -> tuple[Array, Array]:
        """Return the pixel columns and rows of ...×3 optical `points`; NaN if out of range."""
        x, y, z = np.moveaxis(points, -1, 0)
        radius = np.maximum(np.hypot(x, y), 1e-12)
        radii, angles = self._radial_table
        scale = np.interp(np.arctan2(radius, z), angles, radii, right=np.nan) / radius
        distorted_x, distorted_y = x * scale, y * scale
        if self._has_decentring:
            z = np.maximum(z, 1e-6)
            offset_x, offset_y = self._compute_decentring(x / z, y / z)
            distorted_x, distorted_y = distorted_x + offset_x, distorted_y + offset_y
        if self._tilt is not None:
            distorted_x, distorted_y = _apply_homography(self._tilt, distorted_x, distorted_y)
        return distorted_x * self.fx + self.cx, distorted_y * self.fy + self.cy

    @property
    def _coefficients(self) -> tuple[float, ...]:
        return (*self.distortion, *[0.0] * MAX_COEFFICIENTS)[:MAX_COEFFICIENTS]

    @property
    def _has_decentring(self) -> bool:
        return not self.fisheye and any(self.distortion[2:4] + self.distortion[8:12])

    def _compute_decentring(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Return the tangential and thin prism offsets of the undistorted point (`x`, `y`, 1)."""
        (p1, p2), (s1, s2, s3, s4) = self._coefficients[2:4], self._coefficients[8:12]
        r2 = x * x + y * y
        return (
            2 * x * (p1 * y + p2 * x) + r2 * (p2 + s1 + s2 * r2),
            2 * y * (p1 * y + p2 * x) + r2 * (p1 + s3 + s4 * r2),
        )

    @cached_property
    def _tilt(self) -> Array | None:
        """The 3×3 homography of a tilted sensor on normalised coordinates; None without tilt."""
        if not any(angles := self._coefficients[12:]):
            return None
        (cos_x, cos_y), (sin_x, sin_y) = np.cos(angles), np.sin(angles)
        last_row = [sin_y, -cos_y * sin_x, cos_y * cos_x]
        return np.array([[cos_x, 0, 0], [-sin_x * sin_y, cos_y, 0], last_row])

    def _undistort_radial(self, x: Array, y: Array) -> Array:
        radius = np.hypot(x, y)
        angle = np.interp(radius, *self._radial_table, right=np.nan)
        scale = np.sin(angle) / np.maximum(radius, 1e-12)
        return np.stack([x * scale, y * scale, np.cos(angle)], axis=-1)

    @cached_property
    def _radial_table(self) -> tuple[Array, Array]:
        """Distorted radii and their angles from the optical axis, while the radii increase."""
        angle = np.linspace(0, np.pi if self.fisheye else MAX_PINHOLE_ANGLE, TABLE_SIZE)
        k = self._coefficients
        if self.fisheye:
            radius = angle * np.polyval([k[3], k[2], k[1], k[0], 1], angle**2)
        else:
            ideal = np.tan(angle)
            radius = ideal * np.polyval([k[4], k[1], k[0], 1], ideal**2)
            radius /= np.polyval([k[7], k[6], k[5], 1], ideal**2)
        end = int(np.argmin(np.append(np.diff(radius) > 0, False))) + 1
        return radius[:end], angle[:end]


def _apply_homography(matrix: Array, x: Array, y: Array) -> tuple[Array, Array]:
    u, v, w = (row[0] * x + row[1] * y + row[2] for row in matrix)
    return u / w, v / w
