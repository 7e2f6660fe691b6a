"""A complete training run: both networks, the export and its verification."""

import logging
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from saliency_ros.compute.weights import Weights, read_weights, resolve_weights_path
from saliency_ros.errors import SettingError, format_error
from saliency_ros.offline.datasets.mask_dataset import MaskSample
from saliency_ros.offline.training.multilevel.config import CONFIGS, MultilevelConfig
from saliency_ros.offline.training.multilevel.export import TorchNetworks
from saliency_ros.offline.training.multilevel.fit_coarse import fit_coarse
from saliency_ros.offline.training.multilevel.fit_refine import fit_refine
from saliency_ros.offline.training.multilevel.precision_selection import export_verified
from saliency_ros.offline.training.run_directory import claim_run_directory, prepare_torch
from saliency_ros.offline.training.settings import MultilevelSettings
from saliency_ros.offline.training.splits import split_by_blocks

FINE_TUNING_RATE, FINE_TUNING_BATCH = 0.2, 8
FINE_TUNING_IMAGES = 200
"""Fine-tuning processes at least this number of images, times the root of the dataset's size."""
MIN_IMAGES_FOR_MATRICES = 1000
MIN_AREA_FRACTION = 0.02


def train_multilevel(
    samples: Sequence[MaskSample], options: MultilevelSettings, path: Path, checkpoints: Path
) -> list[MaskSample]:
    """Train on `samples`, write the weights to `path` and return the validation samples.

    A run with the same samples and `options` resumes from the directory `checkpoints`.
    """
    device = prepare_torch(options)
    start = None
    if options.fine_tune:
        start = read_weights(resolve_weights_path(options.weights, f"{options.model}.npz"))
    training, validation = split_by_blocks(samples)
    config = _make_config(options, start, len(training))
    for sample in tqdm(samples, desc="checking", unit="image", disable=None):
        sample.load()  # Fail on an unreadable file before training starts.
    torch.manual_seed(config.seed)
    networks = _make_networks(config, start).to(device)
    claim_run_directory(checkpoints, asdict(config), samples, start)
    logging.getLogger("saliency_ros").info("Training on %s; checkpoints: %s", device, checkpoints)
    fit_coarse(networks.coarse, training, config, checkpoints / "level1.safetensors")
    with threadpool_limits(1, "blas"):
        level3 = checkpoints / "level3.safetensors"
        fit_refine(networks.refine, networks.coarse, training, config, level3)
    export_verified(networks.cpu(), config, start, samples, path)
    return validation


def _make_config(
    options: MultilevelSettings, start: Weights | None, count: int
) -> MultilevelConfig:
    config = CONFIGS[options.model]
    if start:
        architecture = ("backbone", "layers", "size", "backbone_size", "widths", "frozen")
        config = replace(config, **{name: start.config[name] for name in architecture})
        epochs = max(config.epochs, FINE_TUNING_IMAGES / math.sqrt(count))
        config = replace(
            config,
            rate=FINE_TUNING_RATE,
            batch=FINE_TUNING_BATCH,
            epochs=epochs,
            refine_epochs=max(config.refine_epochs, (options.epochs or epochs) / 5),
            early_scale=1,
            least_share=MIN_AREA_FRACTION,
            fine_tunes=True,
            keeps_matrices=count < MIN_IMAGES_FOR_MATRICES,
        )
    if options.backbone not in ("", config.backbone):
        overrides = {"layers": (-4, -2, -1), "backbone_size": config.size, "early_scale": 1}
        config = replace(config, backbone=options.backbone, **overrides)  # type: ignore[arg-type]
    explicit = {key: getattr(options, key) for key in ("epochs", "refine_epochs", "batch", "seed")}
    return replace(config, **{name: value for name, value in explicit.items() if value})


def _make_networks(config: MultilevelConfig, start: Weights | None) -> TorchNetworks:
    try:
        networks = TorchNetworks(config, pretrained=start is None)
    except Exception as error:  # timm and the hub client raise many exception types.
        cause = format_error(error)
        raise SettingError(f"cannot load the backbone {config.backbone}: {cause}") from error
    if start:
        networks.load_weights(start)
    return networks
