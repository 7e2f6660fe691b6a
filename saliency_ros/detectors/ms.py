"""MS: saliency from multi-scale superpixels (Tong et al., SPL 2014)."""

import numpy as np

from saliency_ros.compute.kernel import Buffer
from saliency_ros.core.arrays import Array
from saliency_ros.scene import graph_segmentation
from saliency_ros.scene.bayesian_refinement import compute_posterior
from saliency_ros.scene.convex_hull_prior import compute_hull_coverage
from saliency_ros.scene.levels import EPSILON, min_max_scale, normalised, sum_weighted
from saliency_ros.scene.scene import Scene
from saliency_ros.scene.superpixel_pooling import compute_colour_histograms

MERGE_SCALES = (0.01, 0.02, 0.04, 0.07, 0.1)
MIN_AREA = 0.01
BORDER_TOLERANCE = 0.15
"""The border contact, as a fraction of the long side, that scales a region's prior by 1/e."""


def detect(scene: Scene) -> Buffer:
    """Return a map of region contrast, centrality and integrity, summed over five scales."""
    segments = scene.superpixels
    histograms = compute_colour_histograms(scene, lightness_bins=5, chroma_bins=5)
    in_hull = compute_hull_coverage(scene, segments.positions)
    maps = []
    for scale in MERGE_SCALES:
        regions = graph_segmentation.merge_superpixels(segments, scale=scale, min_area=MIN_AREA)
        mean = graph_segmentation.make_mean_matrix(regions, segments.areas)
        prior = _compute_prior(scene, regions, mean, histograms)[regions]
        estimate = segments.paint(_select_estimate(in_hull, (mean @ in_hull > 0.6)[regions], prior))
        prior_map = segments.paint(prior)
        posterior = compute_posterior(
            scene.backend, prior_map, scene.lab_uint8, estimate=estimate, threshold=0.5
        )
        maps.append(posterior)
    return normalised(scene.backend, sum_weighted(scene.backend, maps))


def _compute_prior(scene: Scene, regions: Array, mean: Array, histograms: Array) -> Array:
    segments, means = scene.superpixels, mean @ histograms
    fractions = np.bincount(regions, segments.areas) / segments.areas.sum()
    first, second = graph_segmentation.find_region_edges(segments, regions)
    a, b = means[first], means[second]
    chi_squared = (np.square(a - b) / (a + b + EPSILON)).sum(1) / 2
    weighted = np.bincount(first, -np.log(1.001 - chi_squared) * fractions[second], len(means))
    contrast = weighted / (np.bincount(first, fractions[second], len(means)) + EPSILON)
    centre_prior = np.exp(-9 * mean @ np.square(segments.positions - 0.5).sum(1))
    contact = np.bincount(regions, segments.border_pixels.sum(0)) / max(scene.shape)
    integrity = np.exp(contact / -BORDER_TOLERANCE) / (1 + (fractions / 0.52) ** 11)
    return min_max_scale(contrast * centre_prior * integrity)


def _select_estimate(in_hull: Array, snapped: Array, prior: Array) -> Array:
    ratio = snapped.sum() / (in_hull.sum() + EPSILON)
    if not 0.25 <= ratio <= 1.4:
        return in_hull
    return snapped if prior[snapped].mean() > prior @ in_hull / in_hull.sum() - 0.15 else in_hull
