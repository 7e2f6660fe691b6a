"""The self mask: the pixels in which the camera sees the robot."""

import cv2
import numpy as np
from scipy import ndimage

from saliency_ros.compute.backend import Backend, Shape
from saliency_ros.compute.kernel import Buffer, Kernel
from saliency_ros.core.arrays import Array


class SelfMask:
    """Wraps `mask`, uint8 of any size with 255 on the robot and 0 elsewhere.

    The mask is resized to cover the frame.
    """

    def __init__(self, mask: Array) -> None:
        self._mask = mask

    def inpaint(self, backend: Backend, planes: Buffer) -> Buffer:
        """Return `planes`, 3×h×w float32, with the masked pixels mirrored from their surroundings.

        This keeps the robot from dominating a min-max scaled map.
        """
        sources = backend.get_constant(self._find_sources, planes.shape[1:])
        return backend.make(_remap, planes.shape, np.float32, planes, sources)

    def clear_map(self, backend: Backend, image: Buffer) -> None:
        """Set the masked pixels of `image`, H×W uint8, to 0 in place."""
        backend.run(_apply_mask, image.shape, image, backend.get_constant(self.resize, image.shape))

    def resize(self, shape: Shape) -> Array:
        """Return the mask as bool of `shape` (h, w), true for every pixel that overlaps it."""
        return cv2.resize(self._mask, shape[::-1], interpolation=cv2.INTER_AREA) > 0

    def _find_sources(self, shape: Shape) -> Array:
        masked, indices = ndimage.binary_dilation(self.resize(shape)), np.indices(shape)
        if masked.all():
            return np.zeros_like(indices, np.uint16)
        _, nearest = ndimage.distance_transform_edt(masked, return_indices=True)
        mirrored = np.clip(2 * nearest - indices, 0, np.reshape(shape, (2, 1, 1)) - 1)
        return np.where(masked[tuple(mirrored)], nearest, mirrored).astype(np.uint16)


@Kernel
def _remap(y: int, start: int, stop: int, output: Array, planes: Array, sources: Array) -> None:
    for channel in range(3):
        for x in range(start, stop):
            output[channel, y, x] = planes[channel, sources[0, y, x], sources[1, y, x]]


@Kernel
def _apply_mask(y: int, start: int, stop: int, image: Array, masked: Array) -> None:
    for x in range(start, stop):
        image[y, x] = 0 if masked[y, x] else image[y, x]
