"""Per-superpixel statistics: means of coarse feature maps, and colour histograms."""

from numpy import float32, int32

from saliency_ros.compute.kernel import Buffer, Kernel, add, clamp
from saliency_ros.core.arrays import Array
from saliency_ros.scene.scene import Scene
from saliency_ros.scene.superpixels import GRID_STEP
from saliency_ros.scene.thumbnail import CELL_SIZE

_PER_STEP = GRID_STEP // CELL_SIZE
_WINDOW = 3 * _PER_STEP
"""The side, in thumbnail cells, of the window that contains a superpixel."""


def pool_features(scene: Scene, features: Buffer) -> Buffer:
    """Return the K×C means of `features`, m×n×C float32 of any resolution, per superpixel."""
    segments = scene.superpixels
    shape = (segments.count, features.shape[2])
    overlaps = scene.shared(_compute_overlaps)
    return scene.backend.make(_pool_means, shape, float32, features, overlaps, *segments.grid)


def compute_colour_histograms(scene: Scene, *, lightness_bins: int, chroma_bins: int) -> Array:
    """Return the superpixels' joint Lab histograms, as K rows that each sum to 1.

    L has `lightness_bins` bins, and a and b have `chroma_bins` each. L varies slowest.
    """
    segments, bins = scene.superpixels, (lightness_bins, chroma_bins)
    counts = scene.backend.zeros((segments.count, lightness_bins * chroma_bins**2), int32)
    scene.backend.run(_count_colours, scene.shape, counts, segments.labels, scene.lab, *bins)
    return scene.backend.download(counts).astype(float32) / segments.areas[:, None]


def _compute_overlaps(scene: Scene) -> Buffer:
    counts = scene.backend.zeros((scene.superpixels.count, _WINDOW * _WINDOW), int32)
    origins = scene.backend.get_constant(_make_window_origins, *scene.superpixels.grid)
    scene.backend.run(_count_overlaps, scene.shape, counts, scene.superpixels.labels, origins)
    return counts


def _make_window_origins(rows: int, columns: int) -> Array:
    cells = [(y - 1) * _WINDOW + x - 1 for y in range(rows) for x in range(columns)]
    return int32(cells) * int32(_PER_STEP)  # type: ignore[arg-type,return-value]


@Kernel
def _count_overlaps(
    y: int, start: int, stop: int, counts: Array, labels: Array, origins: Array
) -> None:
    for x in range(start, stop):
        label = labels[y, x]
        add(counts, (label, y // CELL_SIZE * _WINDOW + x // CELL_SIZE - origins[label]), int32(1))


@Kernel
def _pool_means(
    label: int,
    start: int,
    stop: int,
    means: Array,
    features: Array,
    counts: Array,
    rows: int,
    columns: int,
) -> None:
    top, left = (label // columns - 1) * _PER_STEP, (label % columns - 1) * _PER_STEP
    area = 0
    for cell in range(_WINDOW * _WINDOW):
        area += counts[label, cell]
    for channel in range(start, stop):
        means[label, channel] = 0.0
    for cell in range(_WINDOW * _WINDOW):
        if counts[label, cell]:
            weight = float32(counts[label, cell]) / float32(area)
            y = (2 * (top + cell // _WINDOW) + 1) * features.shape[0] // (2 * _PER_STEP * rows)
            x = (2 * (left + cell % _WINDOW) + 1) * features.shape[1] // (2 * _PER_STEP * columns)
            for channel in range(start, stop):
                means[label, channel] += weight * features[y, x, channel]


@Kernel
def _count_colours(
    y: int, start: int, stop: int, counts: Array, labels: Array, lab: Array, n_l: int, n_ab: int
) -> None:
    # Neutral grey is at the centre of a bin, so that noise cannot split it between two.
    neutral, last_bin = float32((n_ab - 1) // 2) + 0.5, float32(n_ab - 1)
    chroma_scale, lightness_scale = float32(n_ab) / 64.0, float32(n_l) / 100.0
    for x in range(start, stop):
        lightness = int32(clamp(lab[0, y, x] * lightness_scale, 0.0, float32(n_l - 1)))
        a = int32(clamp(lab[1, y, x] * chroma_scale + neutral, 0.0, last_bin))
        b = int32(clamp(lab[2, y, x] * chroma_scale + neutral, 0.0, last_bin))
        add(counts, (labels[y, x], (lightness * n_ab + a) * n_ab + b), int32(1))
