"""Level 2: superpixel descriptors, and their manifold ranking."""

import numpy as np

from saliency_ros.compute.cpu import host_function
from saliency_ros.compute.kernel import Buffer
from saliency_ros.core.arrays import Array
from saliency_ros.fusion.multilevel import handcrafted_features
from saliency_ros.scene.manifold_ranking import rank_superpixels
from saliency_ros.scene.scene import Scene
from saliency_ros.scene.superpixel_pooling import pool_features

HANDCRAFTED_COUNT = 73
DELTA_SQUARED = 0.1
GROUP_VARIANCES = (
    (handcrafted_features.COLOUR, 1.0),
    (handcrafted_features.HISTOGRAM, 0.2),
    (handcrafted_features.GABOR, 0.1),
    (handcrafted_features.LBP, 0.02),
    (handcrafted_features.RESIDUAL, 0.02),
    (np.s_[HANDCRAFTED_COUNT:], 6.0),
)
"""Each feature group's columns, and the total variance over superpixels that it is scaled to."""
_STARTS = np.array([group.start or 0 for group, _ in GROUP_VARIANCES])
_VARIANCES = np.array([variance for _, variance in GROUP_VARIANCES])


def precompute_features(scene: Scene) -> None:
    """Cache in `scene` the part of `describe_superpixels` that needs no deep features."""
    scene.shared(handcrafted_features.compute_handcrafted_features)


def describe_superpixels(scene: Scene, deep_features: Buffer) -> Array:
    """Return K×(73 + C + 1): handcrafted features, pooled deep features and the ranking.

    `deep_features` is m×n×C float32, from the coarse network.
    """
    handcrafted = scene.shared(handcrafted_features.compute_handcrafted_features)
    features = np.hstack([handcrafted, scene.backend.download(pool_features(scene, deep_features))])
    balanced = _balance_groups(features, _STARTS, _VARIANCES)
    ranking = rank_superpixels(scene.superpixels, balanced, delta_squared=DELTA_SQUARED)
    return np.concatenate([features, ranking[:, None]], axis=1)


@host_function
def _balance_groups(features: Array, starts: Array, variances: Array) -> Array:
    count, columns = features.shape
    sums, squares = np.zeros(columns), np.zeros(columns)
    for row in features:
        for column in range(columns):
            sums[column] += row[column]
            squares[column] += np.float64(row[column]) ** 2
    scales, stop = np.empty(columns, np.float32), columns
    for group in range(len(starts) - 1, -1, -1):
        variance = 1e-4
        for column in range(starts[group], stop):
            variance += squares[column] / count - (sums[column] / count) ** 2
        scales[starts[group] : stop], stop = np.sqrt(variances[group] / variance), starts[group]
    balanced = np.empty_like(features)
    for row in range(count):
        for column in range(columns):
            balanced[row, column] = features[row, column] * scales[column]
    return balanced
