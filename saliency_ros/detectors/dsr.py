"""DSR: dense and sparse reconstruction from the border (Li et al., ICCV 2013)."""

import cv2
import numpy as np

from saliency_ros.compute.kernel import Buffer
from saliency_ros.core.arrays import Array
from saliency_ros.imaging.resampling import resample_map
from saliency_ros.scene import levels
from saliency_ros.scene.bayesian_refinement import compute_posterior
from saliency_ros.scene.scene import Scene
from saliency_ros.scene.sparse_coding import cluster_kmeans, compute_sparse_codes, normalise_rows
from saliency_ros.scene.superpixels import Superpixels, compute_squared_distances

SCALES = tuple(count / 300 for count in range(50, 401, 50))
"""Superpixel counts, as ratios to the default count."""
CLUSTER_COUNT = 8
EXPLAINED_VARIANCE = 0.95
OBJECT_SIGMA = 0.25


def detect(scene: Scene) -> Buffer:
    """Return a map of the error in reconstructing each superpixel from the border superpixels."""
    backend = scene.backend
    scales = [Superpixels(backend, scene.lab_at(scene.scale_shape(ratio))) for ratio in SCALES]
    errors = [_compute_errors(segments) for segments in scales]
    dense, sparse = (_merge_scales(scene, scales, e) for e in zip(*errors, strict=True))
    posteriors = []
    for prior, observed in ((dense, sparse), (sparse, dense)):
        mean = levels.compute_mean_intensity(backend, levels.quantise_map(backend, prior))
        quantised = levels.quantise_map(backend, observed)
        posterior = compute_posterior(backend, prior, quantised, estimate=prior, threshold=mean)
        posteriors.append(posterior)
    return levels.normalised(backend, levels.sum_weighted(backend, posteriors))


def _compute_errors(segments: Superpixels) -> list[Array]:
    rgb = cv2.cvtColor(segments.colours[None], cv2.COLOR_Lab2RGB)[0]
    features = np.hstack([rgb, levels.min_max_scale(segments.colours), segments.positions])
    border = segments.on_border
    variances, axes = np.linalg.eigh(np.cov(features[border].T))
    rank = np.searchsorted(variances[::-1].cumsum(), EXPLAINED_VARIANCE * variances.sum()) + 2
    dense = np.linalg.norm((features - features.mean(0)) @ axes[:, :-rank], axis=1)
    signals = normalise_rows(features)
    codes = compute_sparse_codes(signals, signals[border], iterations=30)
    sparse = np.square(signals - codes @ signals[border]).sum(1)
    clusters = cluster_kmeans(features, CLUSTER_COUNT)
    exponents = np.maximum(compute_squared_distances(features) / -(2 * features.var(0).mean()), -30)
    affinity = np.exp(exponents)
    affinity *= clusters == clusters[:, None]
    np.fill_diagonal(affinity, levels.EPSILON)
    scaled = [levels.min_max_scale(error).astype(np.float32) for error in (dense, sparse)]
    return [levels.min_max_scale(error + affinity @ error / affinity.sum(1)) for error in scaled]


def _merge_scales(scene: Scene, scales: list[Superpixels], errors: tuple[Array, ...]) -> Buffer:
    weights = np.concatenate([error * s.areas for s, error in zip(scales, errors, strict=True)])
    centre = weights @ np.vstack([s.positions for s in scales]) / (weights.sum() + levels.EPSILON)
    maps = []
    for segments, error in zip(scales, errors, strict=True):
        bias = np.exp(np.square(segments.positions - centre).sum(1) * (-0.5 / OBJECT_SIGMA**2))
        maps.append(resample_map(scene.backend, segments.paint(error * bias), scene.shape))
    return levels.normalised(scene.backend, levels.sum_weighted(scene.backend, maps))
