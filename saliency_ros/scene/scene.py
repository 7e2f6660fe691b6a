"""`Scene`: one frame, and the features that are lazily derived from it."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np

from saliency_ros.compute.backend import Backend, Shape
from saliency_ros.compute.kernel import Buffer
from saliency_ros.core.arrays import Array, nearest_indices
from saliency_ros.core.camera import Camera
from saliency_ros.core.frame import Frame
from saliency_ros.imaging import colour_spaces
from saliency_ros.imaging.resampling import halve_planes, resample_frame, resample_height
from saliency_ros.imaging.self_mask import SelfMask
from saliency_ros.scene.superpixels import GRID_STEP, Superpixels

WORKING_PIXELS = 160 * 120
MIN_SIDE, MAX_SIDE = 3 * GRID_STEP, 48 * GRID_STEP
LUMA_SHAPE = (48, 64)
_LUMA_WEIGHTS = np.array([0.3, 0.59, 0.11], np.float32)

Derived = TypeVar("Derived")


def get_working_shape(height: int, width: int, pixel_count: float = WORKING_PIXELS) -> Shape:
    """Return the working size (h, w) for a frame of `height` × `width` pixels.

    It keeps the aspect ratio, has about `pixel_count` pixels, and is a multiple of `GRID_STEP`.
    """
    scale = math.sqrt(pixel_count / (height * width))
    sides = (GRID_STEP * round(side * scale / GRID_STEP) for side in (height, width))
    return tuple(min(max(side, MIN_SIDE), MAX_SIDE) for side in sides)


def make_stream_cache() -> Callable[..., Any]:
    """Return a function for `Scene.kept`: an LRU cache of `function(*arguments)`."""
    return lru_cache(maxsize=16)(lambda function, *arguments: function(*arguments))


class Scene:
    """A `frame` on a `backend`. Creating a Scene invalidates the previous one's buffers.

    `shapes` holds the working size, then any other (h, w) at which the whole frame is needed.
    `self_mask` excludes the robot's pixels. `stream_cache` is from `make_stream_cache`.
    """

    def __init__(
        self,
        backend: Backend,
        frame: Frame,
        shapes: Sequence[Shape] = (),
        *,
        self_mask: SelfMask | None = None,
        stream_cache: Callable[..., Any] | None = None,
    ) -> None:
        self.backend, self.frame = backend, frame
        self.shape = shapes[0] if shapes else get_working_shape(*frame.shape)
        """The working size, (h, w)."""
        self.kept = stream_cache or make_stream_cache()
        """`kept(function, *arguments)` caches the call per stream. Arguments must be hashable."""
        backend.start_frame(frame.shape)
        interleaved = np.ascontiguousarray(frame.rgb).reshape(len(frame.rgb), -1)
        # Numba compiles separately for read-only arrays, so make every frame read-only.
        interleaved.flags.writeable = False
        self.pixels = backend.upload(interleaved)
        """The frame as H×3W uint8, interleaved RGB."""
        self._rgb_samples = interleaved.reshape(-1, 3)
        self._shapes, self._self_mask = shapes, self_mask
        self._frame_cache: dict[Any, Any] = {}

    def shared(self, derive: Callable[..., Derived], *arguments: Any) -> Derived:
        """Return `derive(scene, *arguments)`, computed at most once for this frame."""
        key = (derive, arguments)
        if key not in self._frame_cache:
            self._frame_cache[key] = derive(self, *arguments)
        return self._frame_cache[key]

    @cached_property
    def luma(self) -> Array:
        """The frame's luma in [0, 255], subsampled to a host int16 array of `LUMA_SHAPE`."""
        colours = self._rgb_samples.take(self.kept(_make_luma_indices, self.frame.shape), 0)
        return (colours @ _LUMA_WEIGHTS + 0.5).astype(np.int16)

    def rgb_at(self, shape: Shape) -> Buffer:
        """Return RGB at `shape` (h, w) as 3×h×w float32 in [0, 255]. The self mask is inpainted."""
        return self.shared(Scene._resample_rgb, tuple(shape))

    def _resample_rgb(self, shape: Shape) -> Buffer:
        # Derive lower resolutions from a cached one, so that the full frame is read only once.
        if (double_shape := (2 * shape[0], 2 * shape[1])) in self._shapes:
            return halve_planes(self.backend, self.rgb_at(double_shape), shape[0])
        source = self._resampled_rows if shape[0] <= 1.25 * self.shape[0] else self.pixels
        planes = resample_frame(self.backend, source, shape)
        return self._self_mask.inpaint(self.backend, planes) if self._self_mask else planes

    @cached_property
    def _resampled_rows(self) -> Buffer:
        return resample_height(self.backend, self.pixels, self.shape[0])

    @property
    def rgb(self) -> Buffer:
        """RGB at the working size: 3×h×w float32 in [0, 255]."""
        return self.rgb_at(self.shape)

    def lab_at(self, shape: Shape) -> Buffer:
        """Return Lab at `shape` (h, w) as 3×h×w float32, with L in [0, 100]."""
        return self.shared(Scene._convert_to_lab, tuple(shape))

    def _convert_to_lab(self, shape: Shape) -> Buffer:
        return colour_spaces.rgb_to_lab(self.backend, self.rgb_at(shape))

    @cached_property
    def lab(self) -> Buffer:
        """Lab at the working size: 3×h×w float32, with L in [0, 100]."""
        return self.lab_at(self.shape)

    def scale_shape(self, pixel_ratio: float) -> Shape:
        """Return a size (h, w) with about `pixel_ratio` times the working size's pixels."""
        height, width = self.shape
        return get_working_shape(height, width, pixel_ratio * height * width)

    @cached_property
    def lab_uint8(self) -> Buffer:
        """3×h×w uint8: 2.55 L, a + 128, b + 128."""
        return colour_spaces.lab_to_uint8(self.backend, self.lab)

    @cached_property
    def superpixels(self) -> Superpixels:
        """SLIC superpixels of `lab`: about 300 at the default working size."""
        return Superpixels(self.backend, self.lab)

    def depth_at(self, shape: Shape) -> Buffer:
        """Return depth at `shape` (h, w) as float32 metres along the optical frame's z axis.

        Invalid and self-masked pixels are 0, because fast-math kernels cannot test for NaN.
        """
        return self.shared(Scene._resample_depth, tuple(shape))

    def _resample_depth(self, shape: Shape) -> Buffer:
        assert self.frame.depth is not None, 'add "depth" to the detector\'s NEEDS'
        depth_m = np.fmax(self.frame.depth.resize(shape).to_metres(), np.float32(0), order="C")
        if self._self_mask:
            depth_m[self.kept(self._self_mask.resize, shape)] = 0
        return self.backend.upload(depth_m)

    @property
    def depth(self) -> Buffer:
        """`depth_at` for the working size."""
        return self.depth_at(self.shape)

    def rays_at(self, shape: Shape) -> Buffer:
        """Return rays at `shape` (h, w) as 3×h×w float32, scaled to z = 1 in the optical frame.

        A ray times its depth is a 3D point. Rays that do not point forward are 0. The result is
        cached per calibration.
        """
        assert self.frame.camera is not None, 'add "camera" to the detector\'s NEEDS'
        return self.kept(_upload_rays, self.backend, self.frame.camera, tuple(shape))


def _make_luma_indices(shape: Shape) -> Array:
    rows, columns = map(nearest_indices, shape, LUMA_SHAPE)
    return rows[:, None] * shape[1] + columns


def _upload_rays(backend: Backend, camera: Camera, shape: Shape) -> Buffer:
    return backend.upload_persistent(np.nan_to_num(camera.make_ray_grid(shape)[2]))
