"""XL: Bayesian saliency from low- and mid-level cues (Xie, Lu and Yang, TIP 2013)."""

import numpy as np
from scipy.linalg import eigh

from saliency_ros.compute.kernel import Buffer
from saliency_ros.core.arrays import Array
from saliency_ros.scene.bayesian_refinement import compute_posterior
from saliency_ros.scene.convex_hull_prior import compute_hull_coverage
from saliency_ros.scene.graph_segmentation import make_mean_matrix
from saliency_ros.scene.levels import EPSILON, min_max_scale
from saliency_ros.scene.scene import Scene
from saliency_ros.scene.sparse_coding import cluster_kmeans, compute_sparse_codes, normalise_rows
from saliency_ros.scene.superpixels import Superpixels

CLUSTER_COUNT = 7
NEIGHBOUR_COUNT = 3
SMOOTHNESS = 0.2


def detect(scene: Scene) -> Buffer:
    """Return the posterior of a prior from subspace clusters and the corners' convex hull."""
    segments = scene.superpixels
    clusters = _cluster_subspaces(segments)
    coverage = compute_hull_coverage(scene, segments.positions)
    prior = segments.paint((make_mean_matrix(clusters, segments.areas) @ coverage)[clusters])
    return compute_posterior(
        scene.backend, prior, scene.lab_uint8, estimate=segments.paint(coverage), threshold=0.5
    )


def _cluster_subspaces(segments: Superpixels) -> Array:
    ones = np.ones((segments.count, 1), np.float32)  # Preserves lightness at unit norm.
    stacked = np.hstack([min_max_scale(segments.colours), segments.positions / 2, ones])
    features = normalise_rows(stacked)
    codes = np.abs(compute_sparse_codes(features, features, iterations=12))
    codes /= codes.max(1, keepdims=True) + EPSILON
    codes += codes.T
    codes *= codes >= np.partition(codes, -NEIGHBOUR_COUNT)[:, -NEIGHBOUR_COUNT, None]
    # Affinity between neighbours of similar colour replaces the paper's Laplacian penalty.
    adjacent = SMOOTHNESS * segments.adjacency * np.exp(segments.colour_distances / -10)
    affinity = codes + codes.T + adjacent
    scale = 1 / np.sqrt(affinity.sum(1, keepdims=True) + EPSILON)
    leading = (segments.count - CLUSTER_COUNT, segments.count - 1)
    _, vectors = eigh((scale * affinity * scale.T).astype(np.float32), subset_by_index=leading)
    return cluster_kmeans(normalise_rows(vectors), CLUSTER_COUNT)
