"""Depth registration: reprojection of a depth image into another camera, with a z-buffer."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from saliency_ros.compute.cpu import host_function
from saliency_ros.core.arrays import Array
from saliency_ros.core.camera import Camera
from saliency_ros.core.frame import MAX_DEPTH_M, Depth

_SPLAT_RADIUS = np.float32(0.65)
"""In pixels. Over 0.5, so that slopes and noise leave no cracks between splats."""
_TOO_CLOSE_M = np.float32(0.2)
"""The depth at which a sample of −∞ is reprojected."""
_MAX_TANGENT = 3.0
"""The tangent of the largest angle from the optical axis that is registered."""


def register_depth(depth: Depth, source: Camera, target: Camera, transform: Array) -> Depth:
    """Reproject `depth` from the `source` camera into `target`, keeping the nearest surface.

    `transform` is 4×4, from the source's optical frame to the target's. The result is float32
    metres with the target's aspect ratio and about the source's resolution. It is NaN where no
    sample projects, and preserves −∞ and +∞.
    """
    height, width = depth.samples.shape
    rays, canvas = _make_plan(source.resize(width, height), target)
    depth_m = depth.scale_samples(depth.samples)
    pixels = np.full(canvas.shape, np.nan, np.float32)
    _splat(depth_m, rays, (canvas.pinhole @ transform[:3]).astype(np.float32), pixels)
    return Depth(canvas.to_image(pixels))


class Canvas(NamedTuple):
    """A pinhole image that covers a camera's view, to draw on before the distortion is applied."""

    pinhole: Array
    """The 3×3 intrinsic matrix."""
    shape: tuple[int, int]
    """With a border of one pixel, for splats that cross the edge."""
    remap: Array | None
    """Each camera pixel's flat index on the canvas; None if the camera has no distortion."""

    def to_image(self, pixels: Array) -> Array:
        """Return the camera's view of `pixels`, of `shape`. Pixels with no ray get element 0."""
        return pixels[1:-1, 1:-1].copy() if self.remap is None else pixels.take(self.remap)


@lru_cache(maxsize=8)
def make_canvas(camera: Camera, width: int) -> Canvas:
    """Return the canvas for `camera` at a resolution of `width` columns."""
    scaled = camera.resize(width, round(camera.height * width / camera.width))
    focal, remap = np.array([scaled.fx, scaled.fy]), None
    centre, size = np.array([scaled.cx, scaled.cy]), np.array([scaled.width, scaled.height])
    if scaled.fisheye or any(scaled.distortion):
        rays = np.moveaxis(scaled.make_ray_grid((scaled.height, scaled.width))[2][:2], 0, 2)
        is_valid = (np.abs(rays) < _MAX_TANGENT).all(axis=2, keepdims=True)
        pixels = np.rint(np.where(is_valid, rays, 0) * focal)
        centre = -pixels.min(axis=(0, 1))
        size = (pixels.max(axis=(0, 1)) + centre + 1).astype(int)
        # Index 0 of the canvas is never written, so it stays NaN.
        remap = np.where(is_valid, pixels + centre + 1, 0).astype(np.intp) @ (1, size[0] + 2)
    pinhole = np.array([[focal[0], 0, centre[0] + 1], [0, focal[1], centre[1] + 1], [0, 0, 1]])
    return Canvas(pinhole, (size[1] + 2, size[0] + 2), remap)


@lru_cache(maxsize=4)
def _make_plan(source: Camera, target: Camera) -> tuple[Array, Canvas]:
    """Return the x and y at z = 1 of the `source` pixels, 2×h×w, and the canvas to splat on."""
    rays = source.make_ray_grid((source.height, source.width))[2][:2].copy()
    rays[:, ~(np.abs(rays) < _MAX_TANGENT).all(axis=0)] = np.nan
    # A wide lens spreads its outer samples. Lower the resolution until their splats touch.
    steps = np.abs(np.diff(rays[0]))
    spread = np.percentile(np.append(steps[steps > 0], 1 / source.fx), 95) * source.fx
    scale = min(1, min(source.fx / target.fx, source.fy / target.fy) / np.clip(spread, 1, 3))
    return rays, make_canvas(target, min(max(round(target.width * scale), 64), target.width))


@host_function
def _splat(depth_m: Array, rays: Array, matrix: Array, canvas: Array) -> None:
    width = depth_m.shape[1]
    zero, one, far = np.float32(0), np.float32(1), np.float32(MAX_DEPTH_M)
    right, bottom = np.float32(canvas.shape[1] - 1), np.float32(canvas.shape[0] - 1)
    stride, flat = np.uint32(canvas.shape[1]), canvas.reshape(-1)
    (ux, uy, uz, u0), (vx, vy, vz, v0), (wx, wy, wz, w0) = matrix[0], matrix[1], matrix[2]
    values, starts = np.empty(width, np.float32), np.empty(width, np.uint32)
    steps_x, steps_y = np.empty_like(starts), np.empty_like(starts)
    for row in range(depth_m.shape[0]):
        samples, xs, ys = depth_m[row], rays[0, row], rays[1, row]
        # The projection is in a separate loop, so that it vectorises.
        for i in range(width):
            sample, x, y = samples[i], xs[i], ys[i]
            z = _TOO_CLOSE_M if sample == -np.inf else (far if sample > far else sample)
            target_z = (wx * x + wy * y + wz) * z + w0
            inverse = np.divide(one, target_z)
            u = ((ux * x + uy * y + uz) * z + u0) * inverse
            v = ((vx * x + vy * y + vz) * z + v0) * inverse
            in_bounds = (u > zero) & (u < right) & (v > zero) & (v < bottom)
            is_valid = (z > zero) & (target_z > zero) & in_bounds
            u, v = (u if is_valid else zero), (v if is_valid else zero)
            left, top = np.int32(u + (one - _SPLAT_RADIUS)), np.int32(v + (one - _SPLAT_RADIUS))
            starts[i] = top * stride + left
            steps_x[i] = np.int32(u + _SPLAT_RADIUS) - left
            steps_y[i] = (np.int32(v + _SPLAT_RADIUS) - top) * stride
            values[i] = target_z if z == sample else sample
        for i in range(width):
            start, step_x, step_y, value = starts[i], steps_x[i], steps_y[i], values[i]
            if start:
                right_of, below = np.uint32(start + step_x), np.uint32(start + step_y)
                for index in (start, right_of, below, np.uint32(start + step_x + step_y)):
                    flat[index] = flat[index] if flat[index] <= value else value
