"""Exports trained networks at the lowest precision that reproduces their maps."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch

from saliency_ros.compute.cpu import CpuBackend
from saliency_ros.compute.weights import Weights
from saliency_ros.core.arrays import Array
from saliency_ros.core.frame import Frame
from saliency_ros.errors import WeightsError
from saliency_ros.fusion.multilevel.model import MultilevelModel
from saliency_ros.offline.datasets.mask_dataset import MaskSample
from saliency_ros.offline.training.multilevel import export
from saliency_ros.offline.training.multilevel.config import MultilevelConfig
from saliency_ros.offline.training.multilevel.fit_refine import compute_refine_inputs
from saliency_ros.offline.training.multilevel.smoothquant import apply_smoothquant
from saliency_ros.scene.scene import Scene

LOG = logging.getLogger("saliency_ros")
MAX_ERROR = 0.02
MAX_CHECKED_IMAGES = 24


@torch.no_grad()
def export_verified(
    networks: export.TorchNetworks,
    config: MultilevelConfig,
    start: Weights | None,
    samples: Sequence[MaskSample],
    path: Path,
) -> None:
    """Write `networks`, which are on the CPU, to `path`, reusing any graphs of `start`.

    Matrices stay in float if int8 changes the maps of `samples` by a mean of over `MAX_ERROR`.
    """
    size, checked = (config.size,) * 2, samples[:: len(samples) // MAX_CHECKED_IMAGES + 1]
    resized = [cv2.resize(s.load()[0], size, interpolation=cv2.INTER_AREA) for s in checked]
    images = np.stack(resized)
    inputs = compute_refine_inputs(networks.coarse, torch.from_numpy(images), CpuBackend())
    expected = networks.refine(*inputs)[0].sigmoid()[:, 0].numpy()
    if not config.keeps_matrices:
        apply_smoothquant(networks.coarse, torch.from_numpy(images))
    for weights in _iter_candidates(networks, config, start):
        weights.write(path)
        error = _measure_error(path, images, expected)
        LOG.info("The export differs from torch by %.4f.", error)
        if error <= MAX_ERROR:
            return
    raise WeightsError(f"the float export differs from torch by {error:.3f}, over {MAX_ERROR}")


def _iter_candidates(
    networks: export.TorchNetworks, config: MultilevelConfig, start: Weights | None
) -> Iterator[Weights]:
    if start:
        yield export.replace_tensors(start, networks, config)
    exporter, matrices = export.Exporter(networks, config), export.list_large_matrices(networks)
    if not start:
        yield exporter.export_weights(matrices)
    # SmoothQuant cannot rescale after a GELU, and the laterals' error reaches the map directly.
    safer = [name for name in matrices if ".fc2." not in name and ".laterals." not in name]
    for quantised in (safer, []) if safer else ([],):
        message = "keeping %d of %d matrices in float, which makes the model larger and slower"
        LOG.warning(message, len(matrices) - len(quantised), len(matrices))
        yield exporter.export_weights(quantised)


def _measure_error(path: Path, images: Array, expected: Array) -> float:
    backend = CpuBackend()
    model = MultilevelModel(backend, path)
    errors = [
        np.abs(model(Scene(backend, frame, model.shapes(frame))) - reference).mean()
        for frame, reference in zip(map(Frame, images), expected, strict=True)
    ]
    return float(np.mean(errors))
