"""SF: saliency filters (Perazzi et al., CVPR 2012)."""

import numpy as np

from saliency_ros.compute.kernel import Buffer
from saliency_ros.scene.levels import EPSILON, min_max_scale
from saliency_ros.scene.scene import Scene

POSITION_SIGMA = 0.25
COLOUR_SIGMA = 20
DISTRIBUTION_WEIGHT = 3
SMOOTHING_SIGMA = 0.09
MIN_MEAN = 0.2


def detect(scene: Scene) -> Buffer:
    """Return a map that is high for colours that are locally unique and spatially compact."""
    segments = scene.superpixels
    differences = np.square(segments.colour_distances)
    proximity = np.exp(segments.squared_separations * (-0.5 / POSITION_SIGMA**2))
    uniqueness = min_max_scale(np.einsum("ij,ij->i", proximity, differences))
    weights = np.exp(differences * (-0.5 / COLOUR_SIGMA**2))
    x, y = segments.positions.T
    total, *sums = np.stack([np.ones_like(x), x, y, x * x + y * y]) @ weights
    distribution = min_max_scale((sums[2] - (sums[0] ** 2 + sums[1] ** 2) / total) / total)
    saliency = uniqueness * np.exp(-DISTRIBUTION_WEIGHT * distribution)
    weights *= np.exp(segments.squared_separations * (-0.5 / SMOOTHING_SIGMA**2))
    saliency = min_max_scale((weights @ (saliency * segments.areas)) / (weights @ segments.areas))
    for _ in range(3):
        saliency = np.minimum(saliency * max(MIN_MEAN / (float(saliency.mean()) + EPSILON), 1), 1)
    return segments.paint(saliency)
