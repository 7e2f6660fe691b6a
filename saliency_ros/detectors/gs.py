"""GS: geodesic saliency (Wei et al., ECCV 2012)."""

import numpy as np

from saliency_ros.compute.kernel import Buffer
from saliency_ros.scene.geodesics import compute_geodesics
from saliency_ros.scene.levels import EPSILON, min_max_scale
from saliency_ros.scene.scene import Scene


def detect(scene: Scene) -> Buffer:
    """Return a map of each superpixel's geodesic distance to the non-salient border superpixels."""
    segments, graph = scene.superpixels, scene.shared(compute_geodesics)
    border = np.flatnonzero(segments.on_border)
    border_pairs = np.ix_(border, border)
    separation = 1 + 3 * np.sqrt(segments.squared_separations[border_pairs])
    dissimilarity = segments.colour_distances[border_pairs] / separation
    contrast = np.sort(dissimilarity)[:, 1 : 1 + max(1, round(segments.count / 40))].mean(1)
    seeds = border if np.ptp(contrast) <= 1 else border[min_max_scale(contrast) <= 0.5]
    lengths = graph.lengths[seeds].min(0)
    upper_quantile = np.sort(lengths)[-1 - segments.count // 50]
    return segments.paint(np.minimum(lengths / (upper_quantile + EPSILON), 1))
