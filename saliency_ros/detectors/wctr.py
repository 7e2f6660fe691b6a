"""wCtr: robust background detection and saliency optimisation (Zhu et al., CVPR 2014)."""

import numpy as np
from scipy.linalg import lapack

from saliency_ros.compute.kernel import Buffer
from saliency_ros.core.arrays import Array
from saliency_ros.scene.geodesics import Geodesics, compute_geodesics
from saliency_ros.scene.levels import compute_otsu_threshold, min_max_scale
from saliency_ros.scene.scene import Scene

POSITION_SIGMA = 0.4
BACKGROUND_CONNECTIVITY = 3.0
"""A superpixel with a higher boundary connectivity is constrained to zero saliency."""


def detect(scene: Scene) -> Buffer:
    """Return a map of contrast with the background, which has high boundary connectivity."""
    segments, graph = scene.superpixels, scene.shared(compute_geodesics)
    connectivity = _compute_boundary_connectivity(graph, segments.on_border)
    background = 1 - _apply_gaussian(connectivity, 1)
    proximity = np.exp(segments.squared_separations * (-0.5 / POSITION_SIGMA**2))
    contrast = min_max_scale((proximity * segments.colour_distances) @ background)
    histogram = np.bincount((contrast * 255).astype(int), minlength=256)
    contrast[contrast < compute_otsu_threshold(histogram)] = 0
    background[connectivity > BACKGROUND_CONNECTIVITY] = 1000
    sigma = max(min(3 * graph.typical_edge_cost, graph.top_edge_cost / 5, 20), 0.1)
    links, system = np.flatnonzero(graph.links), np.zeros_like(proximity)
    smoothness = _apply_gaussian(segments.colour_distances.ravel()[links], sigma)
    system.ravel()[links] = -smoothness - 0.1 * segments.adjacency.ravel()[links]
    np.fill_diagonal(system, 5 * background + contrast - system.sum(1) + 1e-3)
    return segments.paint(min_max_scale(lapack.sposv(system.T, contrast, overwrite_a=True)[1]))


def _compute_boundary_connectivity(graph: Geodesics, on_border: Array) -> Array:
    sigma = max(5, min(10, 3 * graph.typical_edge_cost, graph.top_edge_cost / 10))
    similarity = _apply_gaussian(graph.lengths, sigma)
    return similarity @ on_border.astype(np.float32) / np.sqrt(similarity.sum(1))


def _apply_gaussian(distances: Array, sigma: float) -> Array:
    return np.exp(np.minimum(distances / sigma, 6) ** 2 * -0.5)
