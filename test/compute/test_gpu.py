"""The CUDA back end on hardware, and device selection without a GPU."""

import logging

import pytest

from saliency_ros import Pipeline
from saliency_ros.compute import onnx_session
from saliency_ros.compute.cpu import CpuBackend
from saliency_ros.compute.devices import open_cuda
from saliency_ros.compute.onnx_session import CUDA, onnxruntime, open_session
from saliency_ros.core.settings import MODELS
from saliency_ros.errors import DeviceError
from saliency_ros.fusion import loading


def find_gpu_error():
    try:
        open_cuda(threads=1, tensorrt=False)
    except DeviceError as error:
        return str(error)
    return ""


GPU_ERROR = find_gpu_error()


@pytest.mark.gpu
@pytest.mark.skipif(bool(GPU_ERROR), reason=GPU_ERROR)
@pytest.mark.parametrize("model", MODELS)
def test_pipeline_masks_on_gpu_match_cpu(model, compute_masks, compute_iou):
    cpu, gpu = (Pipeline(model=model, device=device) for device in ("cpu", "cuda"))
    assert gpu.devices["kernels"] == "cuda"
    assert gpu.devices["networks"] in ("cuda", "none")
    expected = compute_masks(cpu)
    for _ in range(3):  # Launched, captured, replayed.
        assert compute_iou(compute_masks(gpu), expected) >= 0.99


@pytest.mark.skipif(not GPU_ERROR, reason="a usable GPU is present")
def test_device_cuda_without_gpu_raises_device_error():
    with pytest.raises(DeviceError, match=r"cannot use the GPU: .*(driver|numba-cuda)"):
        Pipeline(model="ds", device="cuda")


@pytest.mark.skipif(
    CUDA in onnxruntime.get_available_providers(), reason="CUDA provider is installed"
)
def test_open_session_without_cuda_provider_names_required_package():
    with pytest.raises(DeviceError, match="install onnxruntime-gpu"):
        open_session(b"", device="cuda", threads=1)


def test_provider_options_for_tensorrt_contain_only_supported_keys(monkeypatch, tmp_path):
    """ONNX Runtime's Python binding rejects other keys, including has_user_compute_stream."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    options = onnx_session._make_provider_options(onnx_session.TENSORRT, 1234, "engine")
    assert set(options) == {
        "user_compute_stream",
        "trt_engine_cache_enable",
        "trt_engine_cache_path",
    }
    assert onnx_session._make_provider_options(CUDA, 1234, "") == {"user_compute_stream": "1234"}


class FaultyBackend(CpuBackend):
    name = "cuda"

    def download(self, buffer):
        return 255 - buffer if buffer.shape == (240, 320) else buffer


def test_device_auto_falls_back_to_cpu_when_gpu_results_differ(
    monkeypatch, caplog, draw_disc, compute_iou
):
    monkeypatch.setattr(loading, "open_cuda", lambda **_: FaultyBackend())
    with caplog.at_level(logging.WARNING, "saliency_ros"):
        pipeline, _ = Pipeline(model="ds"), Pipeline(model="ds")
    assert ["differs from the CPU's" in line for line in caplog.messages] == [True]
    assert pipeline.devices == {"kernels": "cpu", "networks": "none"}
    frame, ground_truth = draw_disc()
    assert compute_iou(pipeline(frame).mask, ground_truth) > 0.9
    with pytest.raises(DeviceError, match="differs from the CPU's"):
        Pipeline(model="ds", device="cuda")
