"""A second look, in finer detail, at the stretch of ground where `things` is most in doubt.

The network sees a large frame shrunk, and a far obstacle is then a few pixels. The window follows
the doubt and not the horizon, so it works however the camera is turned.
"""

import math
from pathlib import Path

import cv2
import numpy as np

from saliency_ros.compute.backend import Shape
from saliency_ros.compute.kernel import Buffer
from saliency_ros.core.arrays import Array
from saliency_ros.imaging.resampling import resample_frame
from saliency_ros.scene.networks import RgbPrediction, get_map_shape, run_rgb_network
from saliency_ros.scene.scene import Scene

WINDOW = (160, 384)
"""What the network sees, with the longer side along the frame's."""
LEAST_ZOOM, MOST_ZOOM = 1.4, 2.0
AROUND = (13, 13)
LEAST_GROUND, LEAST_DOUBT = 0.15, 0.5
MARGIN = 4
"""Near the window's sides the network sees too little."""


def refine_objectness_with_crop(
    scene: Scene, first: RgbPrediction, weights: Path, known: Buffer | None
) -> Buffer:
    """Return `first.thing` with the small objects that a closer look finds on the ground.

    `known` is h×w in 0-1, high where depth already tells what rises.
    """
    backend, shape = scene.backend, first.objectness.shape
    zoom = min(math.sqrt(math.prod(scene.frame.shape) / math.prod(shape)) / 2, MOST_ZOOM)
    if zoom < LEAST_ZOOM:
        return first.objectness
    thing, ground = backend.download(first.objectness), backend.download(first.ground)
    open_ground = _open_ground(thing, ground)
    if known is not None:
        open_ground *= cv2.blur(backend.download(known), AROUND) < 0.5
    seen = WINDOW if shape[0] <= shape[1] else WINDOW[::-1]
    size = tuple(min(round(side / zoom / 2), most) for side, most in zip(seen, shape, strict=True))
    corner = _most_doubtful(thing, open_ground, size)
    if corner is None:
        return first.objectness
    objectness = run_rgb_network(backend, _cut_out(scene, corner, size, seen), weights)[0]
    closer = backend.download(objectness)
    window = tuple(slice(start, start + side) for start, side in zip(corner, size, strict=True))
    found = np.zeros_like(thing)
    found[window] = _inner(cv2.resize(closer, size[::-1], interpolation=cv2.INTER_AREA))
    return backend.upload(np.maximum(thing, found * open_ground))


def _open_ground(thing: Array, ground: Array) -> Array:
    """Return h×w bool: on or just above the ground, and clear of large objects."""
    return (cv2.blur(ground, AROUND) > LEAST_GROUND) & (cv2.blur(thing, AROUND) < 0.35)


def _most_doubtful(thing: Array, open_ground: Array, size: Shape) -> Shape | None:
    faint = cv2.sqrt(thing)
    doubt = np.maximum(faint - cv2.blur(faint, AROUND) - 0.05, 0) * (1 - thing) * open_ground
    # Two sums in turn favour the window that has the doubt in its middle.
    half = (size[1] // 2 | 1, size[0] // 2 | 1)
    for normalised in (False, True):
        doubt = cv2.boxFilter(doubt, -1, half, None, (-1, -1), normalised, cv2.BORDER_CONSTANT)
    _, most, _, (x, y) = cv2.minMaxLoc(doubt)
    unclipped = np.subtract((y, x), np.floor_divide(size, 2))
    corner = np.clip(unclipped, 0, np.subtract(thing.shape, size))
    return tuple(corner.tolist()) if most > LEAST_DOUBT else None


def _cut_out(scene: Scene, corner: Shape, size: Shape, seen: Shape) -> Buffer:
    scale = np.divide(scene.frame.shape, get_map_shape(scene.frame.shape))
    (top, left), (height, width) = np.multiply([corner, size], scale).astype(int)
    pixels = np.array(scene.frame.rgb[top : top + height, left : left + width]).reshape(height, -1)
    pixels.flags.writeable = False  # As the whole frame is, or Numba would compile again.
    return resample_frame(scene.backend, scene.backend.upload(pixels), seen)


def _inner(values: Array) -> Array:
    return np.pad(values[MARGIN:-MARGIN, MARGIN:-MARGIN], MARGIN)
