"""Frames with a given number of objects: image cut-outs on a conveyor below the camera."""

import math
from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import cv2
import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.core.camera import Camera
from saliency_ros.examples.camera_source import load_sample_images
from saliency_ros.io.masks import VOID
from saliency_ros.offline.datasets.instance_dataset import LabelledFrame

CAMERA_HEIGHT_M = 1.0
"""The camera's height above the conveyor, which equals the width of the view there."""
MIN_CELL_COUNT = 50
"""Up to this number of objects, their size is constant, so that only their number varies."""
CELL_FILL, DEPTH_NOISE_M = 0.7, 0.001
BACKGROUND_RGB = np.array([127, 122, 112], np.uint8)


class ConveyorScene:
    """A periodic scene with `count` separate objects from `images` in each view width.

    `size` is the frames' width and height in pixels.
    """

    def __init__(self, images: Sequence[LabelledFrame], count: int, size: tuple[int, int]) -> None:
        width, height = size
        self.camera = Camera(width, height, width, width, (width - 1) / 2, (height - 1) / 2)
        rng = np.random.default_rng(0)
        self._rgb = rng.integers(0, 7, (height, width, 3), np.uint8) + BACKGROUND_RGB
        depth_m = CAMERA_HEIGHT_M + DEPTH_NOISE_M * rng.standard_normal((height, width), np.float32)
        cell_count = max(count, MIN_CELL_COUNT)
        rows = max(round(math.sqrt(cell_count * height / width)), 1)
        columns = math.ceil(cell_count / rows)
        cell_h, cell_w = height // rows, width // columns
        cells = rng.permutation(rows * columns)[:count]
        for cell, (rgb, mask, relief) in zip(cells, cycle(islice(_iter_cutouts(images), count))):
            scale = CELL_FILL * min(cell_h / mask.shape[0], cell_w / mask.shape[1])
            h, w = (max(round(scale * side), 1) for side in mask.shape)
            top = cell // columns * cell_h + (cell_h - h) // 2
            left = cell % columns * cell_w + (cell_w - w) // 2
            box = np.s_[top : top + h, left : left + w]
            rgb, mask, relief = (
                cv2.resize(layer, (w, h), interpolation=cv2.INTER_AREA)
                for layer in (rgb, mask, relief)
            )
            inside = mask > 0
            self._rgb[box][inside] = rgb[inside]
            depth_m[box][inside] -= ((0.5 + relief) * min(h, w) * CAMERA_HEIGHT_M / width)[inside]
        self._depth = (1000 * depth_m).astype(np.uint16)

    def render_at(self, offset: float) -> tuple[Array, Array, Array]:
        """Return the view of a camera that has moved `offset` view widths along the world's x axis.

        The result is H×W×3 uint8 RGB, H×W uint16 millimetres and the 4×4 optical-to-world pose.
        """
        shift = round(offset * self.camera.width)
        pose = np.diag([1.0, -1, -1, 1])
        pose[:3, 3] = shift * CAMERA_HEIGHT_M / self.camera.width, 0, CAMERA_HEIGHT_M
        return np.roll(self._rgb, -shift, 1), np.roll(self._depth, -shift, 1), pose


def _iter_cutouts(images: Sequence[LabelledFrame]) -> Iterator[tuple[Array, Array, Array]]:
    """Yield each object's RGB pixels, uint8 mask, and height map as fractions of its width."""
    if not images or not images[0].objects_path:
        for rgb in (image.read_rgb() for image in images) if images else load_sample_images():
            disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (63, 63))
            yield cv2.resize(rgb, disc.shape), disc, np.zeros(disc.shape)
        return
    for image in images:
        (rgb, objects), depth, camera = image.load(), image.read_depth(), image.read_camera()
        for label in np.setdiff1d(objects, (0, VOID)):
            mask = (objects == label).view(np.uint8)
            left, top, width, height = cv2.boundingRect(mask)
            relief = np.zeros(mask.shape)
            if camera and depth is not None and (valid := (objects == label) & (depth > 0)).any():
                protrusion = 1 - depth[valid] / np.percentile(depth[valid], 90)
                relief[valid] = np.clip(protrusion * camera.fx / min(width, height), 0, 1)
            box = np.s_[top : top + height, left : left + width]
            yield rgb[box].copy(), mask[box].copy(), relief[box].copy()
