"""RC: region contrast (Cheng et al., TPAMI 2015)."""

import numpy as np

from saliency_ros.compute.kernel import Buffer
from saliency_ros.core.arrays import Array
from saliency_ros.scene.graph_segmentation import make_mean_matrix, merge_superpixels
from saliency_ros.scene.levels import min_max_scale
from saliency_ros.scene.scene import Scene
from saliency_ros.scene.superpixels import Superpixels, compute_squared_distances

MERGE_SCALE = 0.07
MIN_AREA = 0.005
SPATIAL_BANDWIDTH = 0.4
CENTRE_BIAS = 9
MAX_BORDER_CONTACT = 0.4
COLOUR_BANDWIDTH = 3


def detect(scene: Scene) -> Buffer:
    """Return a map of each region's colour contrast with large nearby regions.

    Regions on the border are suppressed. A region's superpixels replace its colour histogram.
    """
    segments = scene.superpixels
    regions = merge_superpixels(segments, scale=MERGE_SCALE, min_area=MIN_AREA)
    mean = make_mean_matrix(regions, segments.areas)
    centres = mean @ segments.positions
    proximity = np.exp(compute_squared_distances(centres) / -SPATIAL_BANDWIDTH)
    weights = proximity * np.bincount(regions, segments.areas)
    np.fill_diagonal(weights, 0)
    contrast = (weights * (mean @ segments.colour_distances @ mean.T)).sum(1)
    offsets = mean @ np.abs(segments.positions - 0.5)
    saliency = min_max_scale(contrast * np.exp(-CENTRE_BIAS * (offsets**2).sum(1)))
    interior = ~_is_on_border(scene, regions, mean @ np.abs(segments.positions - centres[regions]))
    smoothed = _smooth_by_colour(segments, (saliency * interior)[regions].astype(np.float32))
    return segments.paint(min_max_scale(min_max_scale(mean @ smoothed) * interior)[regions])


def _is_on_border(scene: Scene, regions: Array, deviations: Array) -> Array:
    # A region's extent is four mean absolute deviations, and at least one grid cell.
    extents = np.maximum(4 * deviations * scene.shape[::-1], 8)
    top, bottom, left, right = scene.superpixels.border_pixels
    contact = np.bincount(regions, top + bottom) / extents[:, 0]
    return contact + np.bincount(regions, left + right) / extents[:, 1] > MAX_BORDER_CONTACT


def _smooth_by_colour(segments: Superpixels, saliency: Array) -> Array:
    similarity = np.exp(segments.colour_distances / -COLOUR_BANDWIDTH)
    return (similarity @ (saliency * segments.areas)) / (similarity @ segments.areas)
