import struct
from itertools import groupby

import cv2
import numpy as np
import pytest

from saliency_ros.core.frame import Depth
from saliency_ros.ros.decoding.depth import DepthUnitDetector, decode_depth
from saliency_ros.ros.decoding.errors import (
    EncodingError,
    MessageError,
    PayloadError,
    TooLargeError,
)


def encode_rvl(samples):
    """Reference RVL encoder (Wilson 2017), which handles one value at a time."""
    values, previous = [], 0
    for is_valid, run in groupby(samples.ravel().tolist(), bool):
        run = list(run)
        values += [0] * (is_valid and not values) + [len(run)]
        for value in run if is_valid else ():
            delta, previous = value - previous, value
            values.append(2 * delta if delta >= 0 else -2 * delta - 1)
    values += [0] * (not is_valid)
    digits = ""
    for value in values:
        octal = f"{value:o}"[::-1]
        digits += "".join(f"{int(digit) + 8:x}" for digit in octal[:-1]) + octal[-1]
    words = [int(digits[start : start + 8].ljust(8, "0"), 16) for start in range(0, len(digits), 8)]
    return struct.pack(f"<II{len(words)}I", *samples.shape[::-1], *words)


def encode_png(samples):
    return cv2.imencode(".png", samples)[1].tobytes()


@pytest.fixture
def millimetres():
    rng = np.random.default_rng(0)
    samples = rng.integers(300, 9000, (24, 32)).astype(np.uint16)
    samples[rng.random(samples.shape) < 0.3] = 0
    return samples


def assert_metres(message, millimetres, rtol=1e-6):
    expected = np.where(millimetres, millimetres / 1000, np.nan)
    np.testing.assert_allclose(decode_depth(message).to_metres(), expected, rtol=rtol)


@pytest.mark.parametrize("layout", [{}, {"pad": 3, "big_endian": True}])
def test_decode_depth_converts_raw_images_to_metres(messages, millimetres, layout):
    assert_metres(messages.make_image(millimetres, "16UC1", **layout), millimetres)
    metres = (millimetres / 1000).astype(np.float32)
    assert_metres(messages.make_image(metres, "32FC1", **layout), millimetres)


def test_decode_depth_maps_invalid_samples_to_nan(messages):
    samples = np.array([[0, np.nan, np.inf, -np.inf, -1, 3e38, 2]], np.float32)
    assert np.isnan(decode_depth(messages.make_image(samples, "32FC1")).to_metres()).tolist() == [
        [1] * 6 + [0]
    ]


@pytest.mark.parametrize("encode", [encode_png, encode_rvl])
def test_decode_depth_converts_compressed_depth_to_metres(messages, millimetres, encode):
    suffix = f"; compressedDepth {encode.__name__.removeprefix('encode_')}"
    assert_metres(
        messages.make_compressed(bytes(12) + encode(millimetres), "16UC1" + suffix), millimetres
    )
    # The transport's defaults: quantisation 100, at most 10 m.
    scale = 100 * 101
    offset = 1 - scale / 10
    inverse = np.where(millimetres, scale * 1000.0 / np.maximum(millimetres, 1) + offset, 0)
    payload = struct.pack("<iff", 0, scale, offset) + encode(inverse.astype(np.uint16))
    assert_metres(messages.make_compressed(payload, "32FC1" + suffix), millimetres, rtol=1e-3)


def test_decode_depth_accepts_png_without_header(messages, millimetres):
    assert_metres(
        messages.make_compressed(encode_png(millimetres), "16UC1; png compressed "), millimetres
    )


def test_decode_depth_round_trips_random_rvl_images(messages):
    rng = np.random.default_rng(1)
    for _ in range(200):
        samples = rng.integers(0, 65536, rng.integers(1, 9, 2)).astype(np.uint16)
        samples[rng.random(samples.shape) < rng.choice([0, 0.5, 1])] = 0
        assert_metres(
            messages.make_compressed(bytes(12) + encode_rvl(samples), "16UC1; rvl"), samples
        )


@pytest.mark.parametrize("format_name", ["16UC1; rvl", "32FC1; rvl"])
def test_decode_depth_parses_or_rejects_fuzzed_rvl(messages, millimetres, run_fuzzer, format_name):
    sample = bytes(12) + encode_rvl(millimetres[:4, :6])
    outcomes = run_fuzzer(
        lambda data: decode_depth(messages.make_compressed(data, format_name)),
        sample,
        MessageError,
        1000,
    )
    assert outcomes == {"parsed", "rejected"}


def test_decode_depth_rejects_colour_truncated_and_oversized_messages(messages, sample_image):
    with pytest.raises(EncodingError, match="rgb8"):
        decode_depth(messages.make_image(sample_image))
    with pytest.raises(PayloadError):
        decode_depth(messages.make_compressed(bytes(9), "32FC1; compressedDepth"))
    with pytest.raises(TooLargeError):
        decode_depth(messages.make_compressed(struct.pack("<12xIII", 9000, 9000, 0), "16UC1; rvl"))


def make_ramp(near, far):
    return Depth(np.linspace(near, far, 48 * 64, dtype=np.float32).reshape(48, 64))


@pytest.mark.parametrize(
    ("frames", "expected_units"),
    [
        ([make_ramp(0.3, 8)], [1]),
        ([make_ramp(300, 8000), make_ramp(0, 0), make_ramp(2000, 2000)], [0.001] * 3),
        ([make_ramp(5, 1000), make_ramp(200, 900)], [1, 1]),
        ([make_ramp(1000, 1000)], [1]),
        ([make_ramp(200, 900), make_ramp(5, 900)], [0.001, 1]),
    ],
)
def test_unit_detector_infers_float_unit_over_a_stream(frames, expected_units):
    detector = DepthUnitDetector()
    assert [detector.apply(frame).unit for frame in frames] == expected_units


def test_unit_detector_applies_explicit_unit_to_any_sample_type():
    assert DepthUnitDetector().apply(make_ramp(300, 8000), 1.0).unit == 1
    assert (
        DepthUnitDetector().apply(Depth(np.ones((4, 4), np.uint16), 0.001), 0.0001).unit == 0.0001
    )
