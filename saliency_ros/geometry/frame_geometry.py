"""The geometry of one frame: its rays, depth, pose and gravity direction."""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import ceil, sqrt
from typing import Any, NamedTuple

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.core.camera import Camera
from saliency_ros.core.frame import MAX_DEPTH_M, Frame
from saliency_ros.core.region import Region
from saliency_ros.imaging.self_mask import SelfMask

MAX_GRID_PIXELS = 848 * 480
"""Larger images are sampled at a stride."""
TOO_CLOSE_DEPTH_M = 0.15
"""The depth assigned to a sample of −∞, which is below the sensor's minimum range."""
MIN_RAY_SLOPE = 0.02
"""A ray that descends less per metre of depth has no reliable intersection with the ground."""
SPARSE_SAMPLE_COUNT = 3000
X_FORWARD = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
"""From the optical frame to one with x forward, y left and z up: a level camera's pose."""


class Geometry(NamedTuple):
    """A `FrameGeometry` as an argument of compiled functions."""

    rays: Array
    """3×h×w float32 in the optical frame with z = 1, for every `stride`th pixel."""
    stride: int
    depth_m: Array
    """float32 of any size, with invalid values unchanged. A single 0 without depth."""
    width: int
    height: int
    pixel_angle: float
    """The angle that one pixel subtends, in radians."""
    pose: Array
    """4×4, from the optical frame to the fixed frame; X_FORWARD unless `has_pose`."""
    has_pose: bool
    camera_height: float
    """Metres above the ground, or 0 if unknown."""
    gravity_direction: tuple[int, int]
    """The axis-aligned pixel step (x, y) that is closest to the direction of gravity."""


class DepthSamples(NamedTuple):
    """N samples on a uniform grid over the image, excluding the self mask."""

    rays: Array
    """3×N in the optical frame, with z = 1."""
    columns: Array
    rows: Array
    depth_m: Array
    """NaN if invalid, -inf if too close and +inf if too far."""


class FrameGeometry:
    """Geometric queries on a `frame` that has a camera. It does not read `frame.rgb`.

    `cache` is from `make_stream_cache`. `ground_z` is the ground's height in the fixed frame.
    """

    def __init__(
        self, frame: Frame, cache: Callable[..., Any], self_mask: SelfMask | None, ground_z: float
    ) -> None:
        assert frame.camera is not None
        self.camera, self.pose, self.stamp = frame.camera, frame.pose, frame.stamp
        self._depth, self._cache, self._self_mask = frame.depth, cache, self_mask
        self._stride = ceil(sqrt(self.camera.width * self.camera.height / MAX_GRID_PIXELS))
        self._grid = cache(Camera.make_ray_grid, self.camera, frame.shape, self._stride)
        self.has_depth = frame.depth is not None
        self.camera_height = 0.0 if self.pose is None else max(self.pose[2, 3] - ground_z, 0.0)

    @cached_property
    def packed(self) -> Geometry:
        """This geometry for compiled functions."""
        depth_m = np.zeros((1, 1), np.float32)
        if self._depth is not None:
            stride = ceil(sqrt(self._depth.samples.size / MAX_GRID_PIXELS))
            first = min(stride, *self._depth.samples.shape) // 2
            depth_m = self._depth.scale_samples(self._depth.samples[first::stride, first::stride])
        pose = X_FORWARD if self.pose is None else np.ascontiguousarray(self.pose)
        x, y = -pose[2, :2]
        gravity = (int(np.sign(x)), 0) if abs(x) > max(abs(y), 0.1) else (0, -1 if y < -0.1 else 1)
        intrinsics = int(self.camera.width), int(self.camera.height), 1 / float(self.camera.fx)
        ground = self.pose is not None, float(self.camera_height)
        return Geometry(self._grid[2], self._stride, depth_m, *intrinsics, pose, *ground, gravity)

    @cached_property
    def sparse_depth(self) -> DepthSamples:
        """At most SPARSE_SAMPLE_COUNT samples, for statistics of the whole frame."""
        return self.sample_depth(SPARSE_SAMPLE_COUNT)

    def sample_depth(self, limit: int) -> DepthSamples:
        """Return at most `limit` samples. The caller may modify their `depth_m`."""
        grids = self._cache(_make_grid_cache, self.camera, self._self_mask)
        if limit not in grids:
            grids[limit] = self._subsample_grid(limit)
        rays, columns, rows = grids[limit]
        return DepthSamples(rays, columns, rows, self.get_depth_at(columns, rows))

    def get_depth_at(self, columns: Array, rows: Array) -> Array:
        """Return the depth at pixels (`columns`, `rows`), encoded as `DepthSamples.depth_m`."""
        if self._depth is None:
            return np.full(columns.shape, np.nan, np.float32)
        depth_m = self._depth.scale_samples(self.sample_image(self._depth.samples, columns, rows))
        depth_m[depth_m > MAX_DEPTH_M] = np.inf
        depth_m[(depth_m <= 0) & (depth_m > -np.inf)] = np.nan
        return depth_m

    def sample_image(self, image: Array, columns: Array, rows: Array) -> Array:
        """Return the values of 2D `image`, of any size, at frame pixels (`columns`, `rows`)."""
        height, width = image.shape
        if image.shape != (self.camera.height, self.camera.width):
            rows = (2 * rows + 1) * height // (2 * self.camera.height)
            columns = (2 * columns + 1) * width // (2 * self.camera.width)
        return image[rows, columns]

    def is_self_masked(self, columns: Array, rows: Array) -> Array:
        """Return whether each pixel (`columns`, `rows`) is in the self mask."""
        if self._self_mask is None:
            return np.zeros(columns.shape, bool)
        return self.sample_image(self._cache(self._self_mask.resize, (120, 160)), columns, rows)

    def touches_self_mask(self, regions: Sequence[Region]) -> Array:
        """Return whether the self mask may occlude each of `regions`, which is not empty."""
        if self._self_mask is None:
            return np.zeros(len(regions), bool)
        left, top, width, height = np.array([(r.x, r.y, r.width, r.height) for r in regions]).T
        u, v = np.indices((3, 3)).reshape(2, -1, 1)
        margin = 2 + self.camera.width // 100
        columns = np.clip(left - margin + u * (width + 2 * margin) // 2, 0, self.camera.width - 1)
        rows = np.clip(top - margin + v * (height + 2 * margin) // 2, 0, self.camera.height - 1)
        return np.asarray(self.is_self_masked(columns, rows).any(0))

    def intersect_ground(self, rays: Array) -> Array:
        """Return the depth in metres at which 3×N optical `rays` hit the ground plane, or NaN."""
        assert self.pose is not None
        descent = -self.pose[2, :3] @ rays
        return self.camera_height / np.where(descent > MIN_RAY_SLOPE, descent, np.nan)

    def to_optical(self, points: Array) -> Array:
        """Transform ...×3 `points` from the fixed frame to the optical frame."""
        assert self.pose is not None
        return (points - self.pose[:3, 3]) @ self.pose[:3, :3]

    def _subsample_grid(self, limit: int) -> tuple[Array, Array, Array]:
        columns, rows, rays = self._grid
        scale = min(sqrt(limit / rays[0].size), 1)
        axes = (np.linspace(0, n - 1, max(int(scale * n), 1)) for n in (len(columns), len(rows)))
        u, v = (grid.round().astype(int).ravel()[:limit] for grid in np.meshgrid(*axes))
        rays, columns, rows = rays[:, v, u], columns[u], rows[v]
        is_valid = np.isfinite(rays[2]) & ~self.is_self_masked(columns, rows)
        return rays.compress(is_valid, 1), columns[is_valid], rows[is_valid]


def _make_grid_cache(*_key: object) -> dict[int, tuple[Array, Array, Array]]:
    """Return an empty cache of sample grids by `limit`, for one camera and self mask."""
    return {}
