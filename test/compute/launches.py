"""Records one launch of every kernel. As a script, checks them in the CUDA simulator."""

import gc
import sys
from unittest.mock import patch

import cv2
import numpy as np
from skimage import data

from saliency_ros.compute.backend import Backend
from saliency_ros.compute.cpu import CpuBackend
from saliency_ros.compute.kernel import Kernel
from saliency_ros.core.camera import Camera
from saliency_ros.core.frame import Depth, Frame
from saliency_ros.core.settings import Settings
from saliency_ros.detectors import DETECTORS, get_detector
from saliency_ros.fusion.dempster_shafer import fuse_maps
from saliency_ros.fusion.loaders import load_model
from saliency_ros.fusion.multilevel.superpixel_ranking import describe_superpixels
from saliency_ros.imaging.guided_filter import upsample_guided
from saliency_ros.imaging.self_mask import SelfMask
from saliency_ros.imaging.upsampling import upsample_bilinear
from saliency_ros.scene import emptiness, networks
from saliency_ros.scene.scene import Scene
from saliency_ros.segmentation.temporal_filter import TemporalFilter
from saliency_ros.tracking.camera_motion import CameraMotion

TINY_IMAGE = cv2.resize(data.coffee(), (37, 26), interpolation=cv2.INTER_AREA)


def copy_arguments(arguments):
    return [a.copy() if isinstance(a, np.ndarray) else a for a in arguments]


class RecordingBackend(CpuBackend):
    def __init__(self):
        super().__init__()
        self.launches = {}

    def allocate(self, shape, dtype):
        return np.zeros(shape, dtype)

    allocate_result = Backend.allocate_result

    def run(self, kernel, extent, *arguments):
        assert all(type(a) in (int, np.ndarray) for a in arguments), kernel.name
        before = copy_arguments(arguments)
        super().run(kernel, extent, *arguments)
        key = (kernel, *((a.dtype, a.ndim) for a in arguments if isinstance(a, np.ndarray)))
        self.launches.setdefault(key, (kernel, extent, before, copy_arguments(arguments)))


def run_model(backend, model, rgb=TINY_IMAGE):
    scene = Scene(backend, Frame(rgb), [(24, 32)])
    emptiness.compute_content_score(scene)
    # An image this small would be classified as empty, and no detector would run.
    with patch.object(emptiness, "compute_content_score", lambda _: 1):
        values = load_model(Settings(model=model), backend)(scene)
    return backend.download(upsample_guided(backend, values, scene.rgb, scene.pixels))


def record_launches():
    """Return (kernel, extent, arguments before, arguments after) for each kernel signature."""
    backend = RecordingBackend()
    classical_detectors = (name for name in DETECTORS if not get_detector(name).weights)
    for model in ("ds", "rules", "pixelwise", *classical_detectors):
        run_model(backend, model)
    # The networks' minimum input size, with a depth discontinuity and invalid pixels.
    depth = np.float32(1.5 - np.tri(26, 37) / 2) * (np.arange(37) % 20 > 3)
    frame = Frame(TINY_IMAGE, camera=Camera(37, 26, 40, 40, 18, 12.5), depth=Depth(depth))
    with patch.object(networks, "MIN_INPUT_PIXELS", 1):
        objects = load_model(Settings(model="objects"), backend)
        objects(Scene(backend, frame, objects.shapes(frame)))
    # Only a frame of four times the working width reaches the halving and doubling kernels.
    run_model(backend, "ft", cv2.resize(TINY_IMAGE, (128, 26)))
    self_mask, temporal_filter = (
        SelfMask(np.tri(8, k=-5, dtype=np.uint8) * 255),
        TemporalFilter(0.5),
    )
    rng, motion = np.random.default_rng(0), CameraMotion()
    for frame in (TINY_IMAGE, np.roll(TINY_IMAGE, 3, 1)):
        scene = Scene(backend, Frame(frame), [(32, 32)], self_mask=self_mask)
        ranking = describe_superpixels(scene, rng.random((5, 5, 6), np.float32))[:, -1]
        values = temporal_filter(scene, scene.superpixels.paint(ranking), motion.update(scene))
        self_mask.clear_map(backend, upsample_bilinear(backend, values, scene.frame.shape))
    first, second, weight = rng.random((3, 6, 8), np.float32)
    fuse_maps(backend, [first, second], [None, weight])
    return list(backend.launches.values())


def list_kernel_names():
    kernels = (entry for entry in gc.get_objects() if type(entry) is Kernel)
    return {kernel.name for kernel in kernels if kernel.name.startswith("saliency_ros")}


def assert_buffers_close(kernel, actual, expected):
    for actual_buffer, expected_buffer in zip(actual, expected, strict=True):
        if isinstance(expected_buffer, np.ndarray) and expected_buffer.dtype.kind == "f":
            atol = 1e-3 * np.abs(expected_buffer).max()
            np.testing.assert_allclose(
                actual_buffer, expected_buffer, atol=atol, err_msg=kernel.name
            )
        elif isinstance(expected_buffer, np.ndarray):
            # A value on a rounding boundary may round either way.
            assert np.mean(actual_buffer != expected_buffer) <= 0.005, kernel.name


def simulate_kernels():
    from saliency_ros.compute.cuda import CudaBackend

    backend = CudaBackend(span=7)
    for kernel, extent, before, after in record_launches():
        buffers = [backend.upload_persistent(a) if isinstance(a, np.ndarray) else a for a in before]
        backend.run(kernel, extent, *buffers)
        backend.flush()
        assert_buffers_close(
            kernel, [b if isinstance(b, int) else b.copy_to_host() for b in buffers], after
        )


def simulate_frames():
    from saliency_ros.compute.cuda import CudaBackend

    for model in ("ds", "rules"):
        expected = run_model(CpuBackend(), model)
        assert 0.05 < np.mean(expected > 127) < 0.9
        actual = run_model(CudaBackend(span=29), model)
        assert cv2.absdiff(actual, expected).mean() < 0.5, model


if __name__ == "__main__":
    {"kernels": simulate_kernels, "frames": simulate_frames}[sys.argv[1]]()
