"""Fixed-point upsampling, compared with floating-point references."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

from saliency_ros.compute.cpu import CpuBackend
from saliency_ros.imaging.guided_filter import EPSILON, upsample_guided
from saliency_ros.imaging.upsampling import upsample_bilinear


@pytest.mark.parametrize("seed", range(8))
def test_upsample_bilinear_on_random_map_matches_opencv(seed):
    rng = np.random.default_rng(seed)
    values, size = rng.random((30, 40), np.float32), rng.integers(1, 110, 2).tolist()
    output = upsample_bilinear(CpuBackend(), values, tuple(size))
    np.testing.assert_allclose(output, 255 * cv2.resize(values, size[::-1]), atol=2.6)


@pytest.mark.parametrize("width", [113, 640, 1001, 3840])
def test_upsample_bilinear_preserves_edge_positions_at_any_width(width):
    values = np.zeros((4, 40), np.float32)
    values[:, 11:29] = 1
    output = upsample_bilinear(CpuBackend(), values, (3, width))[1]
    assert output[[0, width // 2, -1]].tolist() == [0, 255, 0]
    edges = np.flatnonzero(output > 127)[[0, -1]] + [0, 1]
    np.testing.assert_allclose(edges, np.array([11, 29]) * width / 40, atol=0.5 + width / 800)


def run_guided_filter(scene, values):
    return upsample_guided(scene.backend, values, scene.rgb, scene.pixels)


def compute_reference(frame, small, values):
    def average_windows(image):
        return np.lib.stride_tricks.sliding_window_view(image, (4, 4))[::2, ::2].mean((2, 3))

    small, values = small.astype(float), values.astype(float)
    means = np.array([average_windows(plane) for plane in small])
    variance = average_windows((small**2).sum(0)) - (means**2).sum(0) + EPSILON
    gains = (
        np.array([average_windows(plane * values) for plane in small])
        - means * average_windows(values)
    ) / variance
    scale = np.divide(values.shape, frame.shape[:2]).reshape(2, 1, 1) / 2
    positions = (np.indices(frame.shape[:2]) + 0.5) * scale - 1
    *gains, offset = (
        ndimage.map_coordinates(fit, positions, order=1, mode="nearest")
        for fit in (*gains, average_windows(values) - (gains * means).sum(0))
    )
    output = np.clip(255 * (offset + (gains * frame.transpose(2, 0, 1)).sum(0)), 0, 255)
    for size in ((3, 1), (1, 3)):
        output = ndimage.median_filter(output, size, mode="nearest")
    return output


@pytest.mark.parametrize("seed", range(6))
def test_upsample_guided_on_random_map_matches_float_reference(seed, make_scene):
    rng = np.random.default_rng(seed)
    frame = cv2.resize(rng.integers(0, 256, (20, 20, 3), np.uint8), (32, 96))
    scene, values = make_scene(frame, (24, 32)), rng.random((24, 32), np.float32)
    expected = compute_reference(frame, scene.rgb, values)
    np.testing.assert_allclose(run_guided_filter(scene, values), expected, atol=1.5)


@pytest.mark.parametrize("min_intensity", [0, 255 - 18])
def test_upsample_guided_with_maximum_gain_does_not_overflow(min_intensity, make_scene):
    # The gain is maximal where the colour variance equals EPSILON. Its sign also alternates here.
    checkerboard = np.indices((24, 32)).sum(0) % 2
    frame = np.dstack([min_intensity + 18 * checkerboard] * 3).astype(np.uint8)
    values = (checkerboard ^ (np.arange(32) // 4 % 2)).astype(np.float32)
    scene = make_scene(frame, (24, 32))
    expected = compute_reference(frame, scene.rgb, values)
    np.testing.assert_allclose(run_guided_filter(scene, values), expected, atol=1.5)


@pytest.mark.parametrize("value", [0, 1])
def test_upsample_guided_keeps_constant_map_constant_on_noise(value, make_scene):
    scene = make_scene(np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8))
    assert (run_guided_filter(scene, np.full(scene.shape, value, np.float32)) == 255 * value).all()
