"""Device selection: loads a model on the GPU if it passes a self-test, otherwise on the CPU."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from threading import Lock

import cv2

from saliency_ros.compute.backend import Backend
from saliency_ros.compute.cpu import CpuBackend
from saliency_ros.compute.devices import NoDriverError, open_cuda
from saliency_ros.core.arrays import Array
from saliency_ros.core.settings import Settings
from saliency_ros.errors import DeviceError, format_error
from saliency_ros.fusion.loaders import load_model
from saliency_ros.fusion.model import Model

MAX_GPU_DIFFERENCE = 2.0
"""The maximum mean absolute difference between the GPU's and CPU's uint8 test-pattern maps."""


@dataclass(frozen=True)
class LoadedModel:
    """The weights, sessions and threads that streams share. `lock` serialises their use."""

    model: Model
    backend: Backend
    """Each stream computes on a fork of it."""
    lock: Lock = field(default_factory=Lock)


def load_on_device(
    settings: Settings, run_test: Callable[[LoadedModel], list[Array]]
) -> LoadedModel:
    """Load the model of `settings` on `settings.device`.

    The GPU is used only if `run_test` returns the same uint8 maps there as on the CPU. Otherwise
    device cuda raises DeviceError, and auto logs the cause and falls back to the CPU.
    """
    cpu = CpuBackend(settings.thread_count)
    on_cpu = LoadedModel(load_model(settings, cpu), cpu)
    if settings.device == "cpu":
        return on_cpu
    try:
        gpu = open_cuda(threads=settings.thread_count, tensorrt=settings.tensorrt)
        on_gpu = LoadedModel(load_model(settings, gpu), gpu)
        for expected, actual in zip(run_test(on_cpu), run_test(on_gpu), strict=True):
            if (difference := cv2.absdiff(actual, expected).mean()) > MAX_GPU_DIFFERENCE:
                raise DeviceError(f"its map differs from the CPU's by {difference:.1f} levels")
    except Exception as error:  # Numba, the driver and ONNX Runtime share no exception class.
        cause = format_error(error) or type(error).__name__
        if settings.device == "cuda":
            raise DeviceError(f"cannot use the GPU: {cause}") from error
        _log_once(logging.INFO if isinstance(error, NoDriverError) else logging.WARNING, cause)
        return on_cpu
    return on_gpu


@cache
def _log_once(level: int, cause: str) -> None:
    logging.getLogger("saliency_ros").log(level, "Using the CPU, not a GPU: %s", cause)
