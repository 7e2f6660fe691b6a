"""The Bayesian step of XL, MS and DSR: a prior map, updated by per-pixel likelihoods."""

import numpy as np
from numpy import float32, int32
from scipy.ndimage import gaussian_filter1d

from saliency_ros.compute.backend import Backend
from saliency_ros.compute.kernel import Buffer, Kernel, add
from saliency_ros.core.arrays import Array
from saliency_ros.scene.levels import normalised

BLUR_SIGMA = 3.0
"""The standard deviation of the histogram smoothing, in uint8 intensity steps."""


def compute_posterior(
    backend: Backend, prior: Buffer, observed: Buffer, *, estimate: Buffer, threshold: float
) -> Buffer:
    """Return the min-max scaled posterior of `prior`, h×w in [0, 1], given `observed`.

    `observed` is C×h×w uint8. The likelihoods are products of per-channel histograms: for the
    foreground where the h×w `estimate` exceeds `threshold`, and for the background elsewhere.
    """
    counts = backend.zeros((2 * len(observed), 256), int32)
    backend.run(_count_bins, prior.shape, counts, observed, estimate, backend.numbers(threshold))
    likelihoods = gaussian_filter1d(backend.download(counts), BLUR_SIGMA, output=float32) + 0.01
    likelihoods /= likelihoods.sum(1, keepdims=True)
    ratios = backend.upload(np.ascontiguousarray(likelihoods[1::2] / likelihoods[::2]))
    posterior = backend.make(_apply_bayes, prior.shape, float32, prior, observed, ratios)
    return normalised(backend, posterior)


@Kernel
def _count_bins(
    y: int, start: int, stop: int, counts: Array, image: Array, estimate: Array, threshold: Array
) -> None:
    for x in range(start, stop):
        is_foreground = 1 if estimate[y, x] > threshold[0] else 0
        for channel in range(image.shape[0]):
            add(counts, (2 * channel + is_foreground, image[channel, y, x]), int32(1))


@Kernel
def _apply_bayes(
    y: int, start: int, stop: int, output: Array, prior: Array, observed: Array, ratios: Array
) -> None:
    for x in range(start, stop):
        numerator = prior[y, x]
        for channel in range(observed.shape[0]):
            numerator *= ratios[channel, observed[channel, y, x]]
        output[y, x] = numerator / (numerator + max(1.0 - prior[y, x], 1e-6))
