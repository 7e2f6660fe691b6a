"""The training targets of both networks."""

import cv2
import numpy as np
from scipy import ndimage
from torch import Tensor

from saliency_ros.core.arrays import Array
from saliency_ros.io.masks import VOID
from saliency_ros.offline.training.instance import networks
from saliency_ros.offline.training.instance.networks import BOX_OFFSETS

PLAIN_AREA, MOST_WEIGHT = 900, 10.0
"""Objects of fewer cells weigh more, so that a large one cannot outshine them."""
SMALLEST_AREA = 3
BACKGROUND_WEIGHT = 0.85
_NEIGHBOURS, _REACH = np.ones((3, 3), np.uint8), np.ones((9, 9), np.uint8)


def make_targets(objects: Array, ground: Array | None = None, *, subject: bool = False) -> Array:
    """Return 2×8×h×w float32 for h×w labels: each map's truth, and each cell's weight in it."""
    truth, weight = both = np.zeros((2, BOX_OFFSETS.stop, *objects.shape), np.float32)
    areas = np.bincount(objects.ravel(), minlength=256)
    areas[0] = objects.size
    known = (objects != VOID) & (areas >= SMALLEST_AREA)[objects]
    ids = objects * known
    on = ids > 0
    by_id = np.sqrt(PLAIN_AREA / np.maximum(areas, 1)).clip(1, MOST_WEIGHT).astype(np.float32)
    emphasis = by_id[ids]
    truth[networks.OBJECTNESS] = on
    weight[networks.OBJECTNESS] = cv2.dilate(emphasis, np.ones((5, 5), np.uint8)) * known
    if subject:  # A photo's mask leaves out its lesser objects.
        weight[networks.OBJECTNESS] *= np.where(cv2.dilate(ids, _REACH) > 0, 1, BACKGROUND_WEIGHT)
    # Objects grow into the gaps between them, which a map may bridge.
    grown = np.where(on, ids, cv2.dilate(ids, _NEIGHBOURS))
    highest, lowest = cv2.dilate(grown, _NEIGHBOURS), cv2.erode(grown - np.uint8(1), _NEIGHBOURS)
    truth[networks.EDGE] = (highest > lowest + np.uint8(1)) & (grown > 0)
    weight[networks.EDGE] = (grown > 0) * (0.7 if subject else 1) * (1 + 1.5 * truth[networks.EDGE])
    truth[networks.OUTLINE] = cv2.morphologyEx(ids, cv2.MORPH_GRADIENT, _NEIGHBOURS) > 0
    weight[networks.OUTLINE] = known
    if ground is not None:
        truth[networks.GROUND], weight[networks.GROUND] = (ground > 0) & ~on, known
    else:
        weight[networks.GROUND] = on
    truth[BOX_OFFSETS] = _reach(ids)
    weight[BOX_OFFSETS.start] = (1 / np.sqrt(np.maximum(areas, 100), dtype=np.float32))[ids] * on
    return both


def _reach(ids: Array) -> Array:
    """Return 4×h×w: from each cell's middle to the left, top, right and bottom of its object."""
    reach = np.zeros((4, *ids.shape), np.float32)
    for label, window in enumerate(ndimage.find_objects(ids), 1):
        if window:
            own = ids[window] == label
            y, x = (steps + 0.5 for steps in np.indices(own.shape, np.float32, sparse=True))
            for plane, distance in zip(reach, (x, y, x[:, ::-1], y[::-1]), strict=True):
                np.copyto(plane[window], distance, where=own)
    return reach


def flip_targets(wanted: Tensor) -> Tensor:
    """Return N×2×8×h×w targets for the same frames with left and right swapped."""
    flipped, left, right = wanted.flip(-1), BOX_OFFSETS.start, BOX_OFFSETS.start + 2
    flipped[:, 0, left] = wanted[:, 0, right].flip(-1)
    flipped[:, 0, right] = wanted[:, 0, left].flip(-1)
    return flipped
