"""A coarse location prior: the convex hull of colour-boosted Harris corners."""

import cv2
import numpy as np
from numpy import float32

from saliency_ros.compute.kernel import Kernel
from saliency_ros.core.arrays import Array
from saliency_ros.scene.scene import Scene
from saliency_ros.scene.thumbnail import CELL_SIZE, compute_thumbnail

MAX_CORNERS = 20
BORDER_MARGIN = 0.065
"""Corners closer to the image border than this fraction of the long side are dropped."""


def compute_hull_mask(scene: Scene) -> Array:
    """Return h/4×w/4 float32: 1 in the thumbnail cells inside the hull, and 0 outside.

    With fewer than three corners, the hull is the image's central rectangle. Call it through
    `scene.shared`.
    """
    backend, cells = scene.backend, scene.shared(compute_thumbnail)
    # Whitening the colour gradients gives rare ones as much weight as common ones.
    gradients = np.hstack([np.diff(cells, axis=axis).reshape(3, -1) for axis in (1, 2)])
    boost = backend.upload(np.linalg.inv(np.cov(gradients) + np.eye(3)).astype(float32, order="C"))
    tensors = backend.download(backend.make(_sum_tensors, cells.shape, float32, scene.lab, boost))
    xx, xy, yy = (cv2.GaussianBlur(component, (3, 3), 0.5) for component in tensors)
    response = xx * yy - xy * xy - 0.04 * (xx + yy) ** 2
    peaks = np.argwhere((response == cv2.dilate(response, None)) & (response > 0))
    peaks = peaks[np.argsort(-response[tuple(peaks.T)], kind="stable")[:MAX_CORNERS]]
    margin = BORDER_MARGIN * max(response.shape)
    inner = peaks[((peaks + 0.5 >= margin) & (peaks + 0.5 <= np.subtract(xx.shape, margin))).all(1)]
    mask = np.zeros(response.shape, float32)
    if len(inner) >= 3:
        cv2.fillConvexPoly(mask, cv2.convexHull(inner[:, ::-1].astype(np.int32)), 1)
    else:
        height, width = mask.shape
        mask[height // 4 : -height // 4, width // 4 : -width // 4] = 1
    return mask


def compute_hull_coverage(scene: Scene, positions: Array) -> Array:
    """Return the hull's local coverage, in [0, 1], at K×2 `positions` (x, y) in [0, 1)."""
    mask = cv2.blur(scene.shared(compute_hull_mask), (2, 2))
    x, y = (positions * mask.shape[::-1]).astype(int).T
    return mask[y, x]


@Kernel
def _sum_tensors(y: int, start: int, stop: int, tensors: Array, lab: Array, boost: Array) -> None:
    for x in range(start, stop):
        xx = xy = yy = 0.0
        for index in range(CELL_SIZE * CELL_SIZE):
            row, column = CELL_SIZE * y + index // CELL_SIZE, CELL_SIZE * x + index % CELL_SIZE
            left, right = max(column - 1, 0), min(column + 1, lab.shape[2] - 1)
            above, below = max(row - 1, 0), min(row + 1, lab.shape[1] - 1)
            for i in range(3):
                grad_x = lab[i, row, right] - lab[i, row, left]
                grad_y = lab[i, below, column] - lab[i, above, column]
                for j in range(3):
                    xx += boost[i, j] * grad_x * (lab[j, row, right] - lab[j, row, left])
                    xy += boost[i, j] * grad_x * (lab[j, below, column] - lab[j, above, column])
                    yy += boost[i, j] * grad_y * (lab[j, below, column] - lab[j, above, column])
        tensors[0, y, x], tensors[1, y, x], tensors[2, y, x] = xx, xy, yy
