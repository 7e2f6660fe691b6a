"""HC: histogram contrast (Cheng et al., TPAMI 2015)."""

import numpy as np
from numpy import float32, int32, uint16

from saliency_ros.compute.kernel import Buffer, Kernel, add
from saliency_ros.core.arrays import Array
from saliency_ros.scene.levels import EPSILON, min_max_scale
from saliency_ros.scene.scene import Scene
from saliency_ros.scene.superpixels import apply_lookup_table, compute_squared_distances

BINS = 12
PALETTE_COVERAGE = 0.95
SMOOTHING_FRACTION = 0.25


def detect(scene: Scene) -> Buffer:
    """Return a map of each colour's Lab distance to all others, weighted by their frequency."""
    backend = scene.backend
    bins, totals = backend.empty(scene.shape, uint16), backend.zeros((BINS**3, 4), int32)
    backend.run(_bin_colours, scene.shape, bins, totals, scene.rgb, scene.lab)
    sums = backend.download(totals).astype(float32)
    occupied = np.flatnonzero(sums[:, 3])
    occupied = occupied[np.argsort(-sums[occupied, 3], kind="stable")]
    counts, colours = sums[occupied, 3], sums[occupied, :3] / sums[occupied, 3:]
    size = np.searchsorted(counts.cumsum(), PALETTE_COVERAGE * counts.sum()) + 1
    palette = colours[: int(np.clip(size, 10, 256))]
    nearest = (np.square(palette).sum(1) - 2 * colours @ palette.T).argmin(1)
    distances = np.sqrt(compute_squared_distances(palette))
    contrast = distances @ np.bincount(nearest, counts / counts.sum(), len(palette)).astype(float32)
    table = np.zeros(BINS**3, float32)
    table[occupied] = min_max_scale(_smooth_in_colour_space(contrast, distances))[nearest]
    return backend.make(apply_lookup_table, scene.shape, float32, bins, backend.upload(table))


def _smooth_in_colour_space(contrast: Array, distances: Array) -> Array:
    last = min(max(2, round(SMOOTHING_FRACTION * len(contrast))), len(contrast)) - 1
    neighbours = distances <= np.partition(distances, last)[:, last, None]
    weights = neighbours * ((neighbours * distances).sum(1, keepdims=True) - distances + EPSILON)
    return weights @ contrast / weights.sum(1)


@Kernel
def _bin_colours(
    y: int, start: int, stop: int, bins: Array, totals: Array, rgb: Array, lab: Array
) -> None:
    for x in range(start, stop):
        index = 0
        for channel in range(3):
            index = index * BINS + int(rgb[channel, y, x] * (float32(BINS) / 256.0))
        bins[y, x] = index
        for channel in range(3):
            add(totals, (index, channel), int32(lab[channel, y, x] + 128.5))
        add(totals, (index, 3), int32(1))
