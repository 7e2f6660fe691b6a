"""CA: context-aware saliency (Goferman, Zelnik-Manor and Tal, CVPR 2010)."""

import cv2
import numpy as np
from numpy import float32

from saliency_ros.compute.kernel import Buffer, Kernel
from saliency_ros.core.arrays import Array
from saliency_ros.imaging.resampling import resample_map
from saliency_ros.scene.levels import EPSILON, min_max_scale
from saliency_ros.scene.scene import Scene
from saliency_ros.scene.thumbnail import CELL_SIZE, compute_thumbnail

SCALES = (1.0, 0.8, 0.5, 0.3)
NEIGHBOUR_COUNT = 32
ATTENTION_THRESHOLD = 0.8


def detect(scene: Scene) -> Buffer:
    """Return a map that is high for patches with few similar patches, or only nearby ones.

    Distinctness is summed over `SCALES`.
    """
    cells = scene.shared(compute_thumbnail)
    size = cells.shape[:0:-1]
    maps = (cv2.resize(_compute_distinctness(scene, scale), size) for scale in SCALES)
    saliency = min_max_scale(sum(maps).ravel())  # type: ignore[union-attr]
    unattended = (saliency < ATTENTION_THRESHOLD).astype(np.uint8).reshape(size[::-1])
    context = 1 - min_max_scale(cv2.distanceTransform(unattended, cv2.DIST_L2, 3).ravel())
    coarse = min_max_scale(saliency * context).reshape(unattended.shape)
    return resample_map(scene.backend, scene.backend.upload(coarse), scene.shape)


def _compute_distinctness(scene: Scene, scale: float) -> Array:
    patch_grid = scene.shared(_extract_patches, scale)
    pyramid = [scene.shared(_extract_patches, s) for s in (scale, scale / 2, scale / 4) if s >= 0.2]
    queries = patch_grid.reshape(-1, patch_grid.shape[2])
    candidates = np.vstack([patches.reshape(-1, patch_grid.shape[2]) for patches in pyramid])
    dissimilarity = _compute_distances(queries[:, 2:], candidates[:, 2:])
    dissimilarity /= 1 + 3 * _compute_distances(queries[:, :2], candidates[:, :2])
    count = min(NEIGHBOUR_COUNT, len(candidates))
    dissimilarity.partition(count - 1)
    return 1 - np.exp(-dissimilarity[:, :count].mean(1)).reshape(patch_grid.shape[:2])


def _compute_distances(first: Array, second: Array) -> Array:
    squares = first @ (-2 * second.T)
    squares += np.square(first).sum(1, keepdims=True)
    squares += np.square(second).sum(1)
    return np.sqrt(np.abs(squares, out=squares), out=squares)


def _extract_patches(scene: Scene, scale: float) -> Array:
    # Per cell: its position divided by the long side, then its pixels, scaled per channel to 0-1.
    lab = scene.lab_at(scene.scale_shape(scale**2))
    grid = (lab.shape[1] // CELL_SIZE, lab.shape[2] // CELL_SIZE)
    patches = scene.backend.empty((*grid, 3, CELL_SIZE * CELL_SIZE))
    scene.backend.run(_gather_patches, grid, patches, lab)
    cells = scene.shared(compute_thumbnail)
    low, span = cells.min((1, 2))[:, None], np.ptp(cells, axis=(1, 2))[:, None]
    pixels = (scene.backend.download(patches) - low) / (span + 1 + EPSILON)
    positions = (np.moveaxis(np.indices(grid, float32), 0, 2) + 0.5) / max(grid)
    return np.dstack([positions, pixels.reshape(*grid, -1)])


@Kernel
def _gather_patches(y: int, start: int, stop: int, patches: Array, lab: Array) -> None:
    for x in range(start, stop):
        for channel in range(3):
            for index in range(CELL_SIZE * CELL_SIZE):
                row, column = CELL_SIZE * y + index // CELL_SIZE, CELL_SIZE * x + index % CELL_SIZE
                patches[y, x, channel, index] = lab[channel, row, column]
