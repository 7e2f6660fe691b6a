"""The setup of a training run: its device and its checkpoint directory."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import torch

from saliency_ros.compute.weights import Weights
from saliency_ros.errors import DeviceError, InputError
from saliency_ros.offline.datasets.mask_dataset import MaskSample
from saliency_ros.offline.training.settings import TorchSettings


def prepare_torch(options: TorchSettings) -> str:
    """Set the number of threads from `options`, and return the device to train on."""
    if options.device == "cuda" and not torch.cuda.is_available():
        raise DeviceError("torch finds no CUDA device")
    torch.backends.cudnn.benchmark = True
    if options.threads:
        torch.set_num_threads(options.threads)
        cv2.setNumThreads(options.threads)
    return "cuda" if options.device != "cpu" and torch.cuda.is_available() else "cpu"


def claim_run_directory(
    directory: Path, config: dict[str, Any], samples: Sequence[MaskSample], start: Weights | None
) -> None:
    """Record `config`, `samples` and the initial weights `start` in `directory`/run.json.

    Raise InputError if the directory has checkpoints of a run that differs in any of these.
    """
    files = [(s.name, s.image_path.stat().st_size, s.mask_path.stat().st_size) for s in samples]
    digest = hashlib.sha256(repr(files).encode()).hexdigest()
    run = json.dumps({**config, "data": digest, "start": start and start.digest}, indent=1)
    path = directory / "run.json"
    if path.exists() and path.read_text() != run:
        remedy = "repeat those, or remove the directory"
        raise InputError(f"{directory} holds a run with other images or options; {remedy}")
    directory.mkdir(parents=True, exist_ok=True)
    path.write_text(run)
