"""ONNX Runtime sessions that run on the requested device, with no silent fallback."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnxruntime

from saliency_ros.core.arrays import Array
from saliency_ros.errors import DeviceError

CPU, CUDA, TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
PROVIDERS = {"cpu": [CPU], "cuda": [CUDA, CPU], "tensorrt": [TENSORRT, CUDA, CPU]}


def open_session(
    model: Path | str | bytes,
    *,
    device: str,
    threads: int,
    weights: Mapping[str, Array] | None = None,
    stream: int | None = None,
    engine_name: str = "other",
) -> Any:
    """Return a session for the ONNX `model` on `device` (cpu, cuda or tensorrt).

    `threads` is the intra-op thread count. `weights` are the model's external initializers.
    `stream` is the CUDA stream handle. TensorRT engines contain the weights, and are cached under
    `engine_name`. Raise DeviceError if the device's execution provider is unavailable.
    """
    requested = PROVIDERS[device][0]
    if requested not in onnxruntime.get_available_providers():
        raise DeviceError(
            f"ONNX Runtime has no {requested}: uninstall onnxruntime, then install onnxruntime-gpu"
        )
    if device != "cpu" and hasattr(onnxruntime, "preload_dlls"):  # Jetson's builds may be older.
        onnxruntime.preload_dlls()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Threads spin-wait between a network's nodes, for low latency, but not between frames.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    initializers = list(map(onnxruntime.OrtValue.ortvalue_from_numpy, (weights or {}).values()))
    if weights:
        options.add_external_initializers(list(weights), initializers)
        # On the CPU, memory patterns would double the networks' memory with no speed gain.
        options.enable_mem_pattern = device != "cpu"
    providers = [
        (name, _make_provider_options(name, stream, engine_name)) for name in PROVIDERS[device]
    ]
    # With fallback enabled, a provider's error would be printed instead of raised.
    session = onnxruntime.InferenceSession(model, options, providers, enable_fallback=0)
    session.disable_fallback()
    if session.get_providers()[0] != requested:
        raise DeviceError(
            f"ONNX Runtime lists {requested}, but its session reports only "
            f"{', '.join(session.get_providers())}: a required library did not load"
        )
    return session


def _make_provider_options(provider: str, stream: int | None, engine_name: str) -> dict[str, str]:
    options = {}
    if provider != CPU and stream is not None:
        # Both providers infer has_user_compute_stream from this, and TensorRT's rejects that key.
        options["user_compute_stream"] = str(stream)
    if provider == TENSORRT:
        cache_root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        engine_cache = cache_root / "saliency_ros" / "tensorrt" / engine_name
        engine_cache.mkdir(parents=True, exist_ok=True)
        options |= {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(engine_cache)}
    return options
