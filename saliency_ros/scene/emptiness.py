"""The empty-scene test, in absolute Lab units.

Min-max scaled maps find an object in every frame. An empty scene is smooth illumination times a
uniform texture, so once the illumination is removed, no residual far exceeds the noise level.
"""

from functools import lru_cache

import numpy as np
from scipy.ndimage import gaussian_filter1d

from saliency_ros.compute.cpu import host_function
from saliency_ros.core.arrays import Array
from saliency_ros.scene.scene import Scene
from saliency_ros.scene.thumbnail import compute_thumbnail

ILLUMINATION_DEGREE = 4
BAND_SIGMAS = (0.9, 2.2)
"""Gaussian sigmas, in thumbnail cells, that separate the fine, medium and coarse bands."""

# A band's peak must exceed a base threshold plus multiples of its mean and of the fine band's. Rows
# are bands; columns are lightness and chroma. Fitted to DUTS-TR and to generated backgrounds.
BASE = np.array([[0.4, 1.0], [5.0, 3.2], [4.4, 4.0]])
MEAN_GAIN = np.array([[0.0, 0.0], [1.8, 0.1], [0.85, 0.1]])
NOISE_GAIN = np.array([[9.0, 12.0], [1.3, 2.1], [0.45, 0.8]])
# A low-contrast object passes a lower threshold if it shows in both the fine and the coarse band:
# uneven illumination has no fine component, and noise has no coarse one.
FAINT_BASE = (0.2, 0.6)
FAINT_NOISE_GAIN = (5.5, 4.0)
# The illumination fit absorbs an object that fills the frame. But real illumination is nearly
# quadratic, and the object has an edge. Each pair is lightness and chroma.
LARGE_BASE, LARGE_NOISE_GAIN, LARGE_MIN_EDGE = 2.0, np.array([0.5, 0.25]), np.array([10.0, 6.0])


def is_empty_by_colour(scene: Scene) -> bool:
    """Return whether the content score of `scene` is below 1: the colour detectors' test."""
    return compute_content_score(scene) < 1


def is_never_empty(scene: Scene) -> bool:
    """Return False: the test for detectors whose unscaled map is already low on an empty scene."""
    return False


def compute_content_score(scene: Scene) -> float:
    """Return the deviation of `scene` from an empty one, relative to the detection threshold.

    A score of 1 or more means that the scene is not empty.
    """
    cells = scene.shared(compute_thumbnail)
    filters_y, filters_x = _make_filters(cells.shape[1]), _make_filters(cells.shape[2])
    illumination = filters_y[0] @ cells @ filters_x[0]
    residual = cells - illumination
    peaks, means = _measure_bands(residual, filters_y[2:, None] @ residual @ filters_x[2:, None])
    if (score := _score_bands(peaks, means)) >= 1:
        return score
    lightness, a, b = illumination - filters_y[1] @ cells @ filters_x[1]
    deviation = np.array([np.abs(lightness).mean(), np.hypot(a, b).mean()])
    large_scores = deviation / (LARGE_BASE + LARGE_NOISE_GAIN * means[0])
    return max(score, float(np.minimum(large_scores, peaks[0] / LARGE_MIN_EDGE).max()))


@host_function
def _measure_bands(residual: Array, blurred: Array) -> Array:
    planes, smooth = residual.reshape(3, -1), blurred.reshape(2, 3, -1)
    bands = np.empty((2, 3, 2))
    peaks, means = bands[0], bands[1]
    _measure_band(planes, smooth[0], peaks[0], means[0])
    _measure_band(smooth[0], smooth[1], peaks[1], means[1])
    _measure_band(smooth[1], np.zeros_like(planes), peaks[2], means[2])
    return bands


@host_function
def _score_bands(peaks: Array, means: Array) -> float:
    score = 0.0
    for channel in range(2):
        noise = means[0, channel]
        for band in range(3):
            limit = BASE[band, channel] + MEAN_GAIN[band, channel] * means[band, channel]
            score = max(score, peaks[band, channel] / (limit + NOISE_GAIN[band, channel] * noise))
        edge = peaks[0, channel] / (FAINT_BASE[0] + FAINT_NOISE_GAIN[0] * noise)
        interior = peaks[2, channel] / (FAINT_BASE[1] + FAINT_NOISE_GAIN[1] * noise)
        score = max(score, min(edge, interior))
    return score


@host_function
def _measure_band(finer: Array, coarser: Array, peaks: Array, means: Array) -> None:
    max_lightness = max_chroma = sum_lightness = sum_chroma = np.float32(0)
    for cell in range(finer.shape[1]):
        a, b = finer[1, cell] - coarser[1, cell], finer[2, cell] - coarser[2, cell]
        lightness, chroma = abs(finer[0, cell] - coarser[0, cell]), np.sqrt(a * a + b * b)
        max_lightness, max_chroma = max(max_lightness, lightness), max(max_chroma, chroma)
        sum_lightness, sum_chroma = sum_lightness + lightness, sum_chroma + chroma
    peaks[0], peaks[1] = max_lightness, max_chroma
    means[0], means[1] = sum_lightness / finer.shape[1], sum_chroma / finer.shape[1]


@lru_cache(maxsize=8)
def _make_filters(length: int) -> Array:
    # All matrices are symmetric, so they apply by left or right multiplication.
    powers = np.vander(np.linspace(-1, 1, length), ILLUMINATION_DEGREE + 1, increasing=True)
    polynomials = np.linalg.qr(powers)[0]
    bases = [polynomials[:, : min(degree, length // 4) + 1] for degree in (ILLUMINATION_DEGREE, 2)]
    blurs = [gaussian_filter1d(np.eye(length), sigma, axis=0) for sigma in BAND_SIGMAS]
    return np.array([*(basis @ basis.T for basis in bases), *blurs], np.float32)
