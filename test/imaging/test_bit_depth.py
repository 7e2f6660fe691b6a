import cv2
import numpy as np
import pytest
from skimage import data

from saliency_ros.imaging.bit_depth import (
    IntensityScaler,
    convert_float_image,
    convert_uint16_image,
)

FAULTS = {
    "pixel": np.s_[36, 48],
    "corner": np.s_[0, 0],
    "cluster": np.s_[36:39, 48:51],
    "column": np.s_[:, 0],
    "telemetry rows": np.s_[-2:],
    "scattered": np.s_[::17, ::13],
}


@pytest.fixture(scope="module", params=[(160, 120), (640, 480)])
def grey(request):
    return cv2.resize(data.astronaut()[..., 1], request.param, interpolation=cv2.INTER_AREA)


def to_sensor_counts(grey, black, white):
    return np.rint(black + grey * ((white - black) / 255)).astype(np.uint16)


def make_noisy_flat(mean, seed=0):
    return np.random.default_rng(seed).normal(mean, 4, (120, 160)).astype(np.uint16)


def scale_frame(samples, scaler=None):
    return (scaler or IntensityScaler()).to_uint8(samples, maybe_thermal=True).astype(int)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("value", [0, 65535])
@pytest.mark.parametrize(
    "value_range", [(29000, 30000), (7000, 9000), (0, 1023), (0, 4095), (0, 65535)]
)
def test_scaler_with_faulty_pixels_leaves_other_pixels_unchanged(grey, value_range, value, fault):
    samples = to_sensor_counts(grey, *value_range)
    clean = scale_frame(samples)
    samples[FAULTS[fault]] = value
    result = scale_frame(samples)
    assert np.abs(clean - grey).mean() < 6
    assert (result[FAULTS[fault]] == value >> 8).all()
    result[FAULTS[fault]] = clean[FAULTS[fault]]
    assert np.abs(result - clean).max() <= 2


def test_convert_uint16_rgba_with_hot_pixel_recovers_rgb():
    rgb = data.coffee()
    samples = np.dstack([to_sensor_counts(rgb, 0, 4095), np.full(rgb.shape[:2], 65535, np.uint16)])
    samples[0, 0, 1] = 65535
    assert np.array_equal(convert_uint16_image(samples, maybe_thermal=False)[1:, :, :3], rgb[1:])


def test_scaler_saturates_small_hot_object_and_preserves_contrast(grey):
    samples = to_sensor_counts(grey, 29000, 30000)
    samples[20:32, 20:32] = 60000
    result = scale_frame(samples)
    assert result[20:32, 20:32].min() == 255
    assert result[40:].std() > 0.6 * grey[40:].std()


def test_scaler_uses_full_range_for_dark_image_with_small_light():
    samples = make_noisy_flat(2000)
    samples[20:30, 20:30] = 60001
    assert scale_frame(samples)[40:].max() == 8


def test_scaler_with_white_level_sets_band_maximum_or_fixed_scale(grey):
    samples = to_sensor_counts(grey, 29000, 30000)
    samples[0, 0] = 0
    assert np.abs(scale_frame(samples, IntensityScaler(30000)) - grey).mean() < 6
    assert np.median(scale_frame(make_noisy_flat(8000), IntensityScaler(16383))) == 125
    assert np.median(scale_frame(make_noisy_flat(4800), IntensityScaler(12000))) == 102


def test_scaler_keeps_bit_depth_when_stream_darkens(grey):
    scaler = IntensityScaler()
    for _ in range(12):
        scale_frame(to_sensor_counts(grey, 0, 4095), scaler)
    for _ in range(120):
        assert scale_frame(to_sensor_counts(grey, 0, 1000), scaler).max() <= 62


@pytest.mark.parametrize("value_range", [(0, 4095), (29000, 30000)])
@pytest.mark.parametrize("preceding_frames", [0, 20])
def test_scaler_recovers_within_20_frames_of_corrupt_frame(grey, value_range, preceding_frames):
    scaler, samples = IntensityScaler(), to_sensor_counts(grey, *value_range)
    for _ in range(preceding_frames):
        scale_frame(samples, scaler)
    scale_frame(np.random.default_rng(0).integers(0, 65536, grey.shape, np.uint16), scaler)
    for _ in range(20):
        last = scale_frame(samples, scaler)
    assert np.abs(last - grey).mean() < 8


@pytest.mark.parametrize("difference", [-900, 2500])
def test_scaler_shows_new_object_immediately_and_keeps_background_stable(difference):
    scaler, backgrounds = IntensityScaler(), []
    for index in range(40):
        samples = make_noisy_flat(29300, index)
        if index >= 5:
            samples[40:80, 60:90] = make_noisy_flat(29300 + difference)[:40, :30]
        result = scale_frame(samples, scaler)
        backgrounds.append(np.median(result[:40]))
        assert (abs(result[60, 70] - backgrounds[-1]) > 120) == (index >= 5)
    assert len(set(backgrounds[:5])) == len(set(backgrounds[-3:])) == 1
    assert np.abs(np.diff(backgrounds)).max() < 30


def test_scaler_adapts_immediately_to_range_step_or_new_image_size(grey):
    scaler = IntensityScaler()
    for black in (29000, 29000, 33000, 7000):
        assert (
            np.abs(scale_frame(to_sensor_counts(grey, black, black + 1000), scaler) - grey).mean()
            < 6
        )
    assert np.array_equal(scale_frame(to_sensor_counts(grey[1:], 0, 1023), scaler), grey[1:])


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (7, 7), (8, 8), (9, 300, 3)])
@pytest.mark.parametrize("value", [0, 1003, 29000, 65535])
def test_conversion_of_small_constant_image_is_constant(shape, value):
    for result in (
        scale_frame(np.full(shape, value, np.uint16)),
        convert_float_image(np.full(shape, value + 0.5), maybe_thermal=True),
    ):
        assert result.shape == shape
        assert result.min() == result.max()


@pytest.mark.parametrize("value", [1.02, 300, 1e38, np.inf, -np.inf, np.nan, -0.02])
@pytest.mark.parametrize("white", [1, 255, 4095])
def test_convert_float_image_with_outlier_leaves_other_pixels_unchanged(grey, white, value):
    samples = (grey / 255 * white).astype(np.float32)
    samples = samples.round() if white > 1 else samples
    samples[36, 48] = value * white if abs(value) < 1e30 else value
    result = convert_float_image(samples, maybe_thermal=True)
    assert result[36, 48] == (255 if value > 1 else 0)
    assert np.array_equal(result[40:], grey[40:])


@pytest.mark.parametrize(("black", "white"), [(0, 1.05), (0, 262), (0, 7.5), (20, 36), (290, 310)])
def test_convert_float_image_recovers_overshooting_and_temperature_ranges(grey, black, white):
    result = convert_float_image(black + grey / 255 * (white - black), maybe_thermal=True)
    assert np.abs(result.astype(int) - grey).mean() < 10
