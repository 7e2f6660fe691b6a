"""Pixels sampled from base maps, for learning rules and logistic weights."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from saliency_ros.compute.cpu import CpuBackend
from saliency_ros.core.arrays import Array
from saliency_ros.core.frame import Frame
from saliency_ros.detectors import get_detector
from saliency_ros.errors import InputError
from saliency_ros.offline.datasets.mask_dataset import MaskSample
from saliency_ros.offline.training.settings import SamplingSettings
from saliency_ros.scene.levels import quantise_map
from saliency_ros.scene.scene import Scene


@dataclass(frozen=True)
class PixelSamples:
    """N sampled pixels, with their ground-truth classes in the N bool `salient`."""

    intensities: Array
    """N×D in [0, 255], with one column per detector."""
    salient: Array
    image_index: Array
    """The index of each pixel's image."""


def sample_pixels(samples: Sequence[MaskSample], sampling: SamplingSettings) -> PixelSamples:
    """Run the detectors of `sampling` on `samples`, and sample pixels at the working size."""
    backend, rng = CpuBackend(), np.random.default_rng(sampling.seed)
    parts = []
    with threadpool_limits(1):
        for index, sample in enumerate(tqdm(samples, desc="base maps", unit="image", disable=None)):
            rgb, mask, void = sample.load_with_void()
            scene = Scene(backend, Frame(rgb))
            maps = [quantise_map(backend, get_detector(name)(scene)) for name in sampling.detectors]
            truth, is_void = (
                cv2.resize(part, scene.shape[::-1], interpolation=cv2.INTER_AREA).ravel() > limit
                for part, limit in ((mask, 127), (void * np.uint8(255), 0))
            )
            valid = np.flatnonzero(~is_void)
            indices = valid[_sample_indices(rng, truth[valid], sampling)]
            intensities = np.column_stack([values.ravel()[indices] for values in maps])
            parts.append((intensities, truth[indices], np.full(len(indices), index)))
    pixels = PixelSamples(*map(np.concatenate, zip(*parts, strict=True)))
    if pixels.salient.all() or not pixels.salient.any():
        raise InputError("all sampled pixels have one class; the masks must contain both classes")
    return pixels


def _sample_indices(rng: Generator, truth: Array, sampling: SamplingSettings) -> Array:
    count = round(sampling.samples * sampling.salient_share)
    pools = (np.flatnonzero(truth), count), (np.flatnonzero(~truth), sampling.samples - count)
    return np.concatenate([rng.choice(pool, min(n, len(pool)), replace=False) for pool, n in pools])
