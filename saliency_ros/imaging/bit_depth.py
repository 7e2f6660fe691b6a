"""Conversion of 16-bit and float images to uint8, scaled by the value range that they use.

Cameras store 10, 12 or 14 bits in 16, and thermal cameras use a narrow band, so a fixed scale would
give a black or flat image. Dead and hot pixels are excluded from the range estimate.
"""

from collections import Counter
from dataclasses import dataclass

import cv2
import numpy as np

from saliency_ros.core.arrays import Array

SENSOR_WHITE_LEVELS = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))
# About 10 K, in radiometric counts and in degrees. A narrower band would amplify sensor noise into
# false objects.
MIN_THERMAL_SPAN, MIN_SPAN_KELVIN = 1024, 10
MAX_UNIT_FLOAT = 2
"""Floats up to this value have a nominal range of [0, 1]; resampling and sharpening overshoot."""
TAIL_FRACTION = 0.02
"""The fraction of the samples below the lower quantile, and above the upper one."""
VOTE_FRAMES = 10
"""The number of frames that determine the sensor type, so that one corrupt frame does not."""
EMA_WEIGHT, DEADBAND = 0.1, 0.04
"""A band's moving-average weight per frame, and its deadband as a fraction of its width."""

_Range = tuple[float, float]
"""The sample values that map to 0 and to 255."""


class IntensityScaler:
    """Scales one stream's 16-bit frames consistently, so that brightness does not flicker.

    A non-zero `white_level` is the sample value that maps to 255.
    """

    def __init__(self, white_level: int = 0) -> None:
        self._white_level = white_level
        self._band: _Range | None
        self._reset(())

    def to_uint8(self, pixels: Array, *, maybe_thermal: bool) -> Array:
        """Return the next frame's `pixels`, H×W or H×W×C uint16, as uint8.

        `maybe_thermal` permits scaling to a narrow band; set it only for single-channel images.
        """
        if self._white_level in SENSOR_WHITE_LEVELS:
            return _scale_to_uint8(pixels, 0, self._white_level)
        if pixels.shape != self._shape:
            self._reset(pixels.shape)
        stats = _Statistics.from_image(pixels)
        white, is_narrow = _classify_sensor(stats)
        white = self._filter_white_level(white)
        band = self._filter_band(stats) if self._vote_thermal(maybe_thermal and is_narrow) else None
        if is_narrow or band is None:
            self._band = band
        black, top = band or (0, white)
        if level := self._white_level:
            is_band_limit = 0 < level - black < level / 4
            black, top = min(black, level - MIN_THERMAL_SPAN) if is_band_limit else 0, level
        return _scale_to_uint8(pixels, black, top)

    def _reset(self, shape: tuple[int, ...]) -> None:
        self._shape = shape
        self._white_votes: Counter[int] = Counter()
        self._thermal_votes = 0
        self._band = None

    def _filter_white_level(self, white: int) -> int:
        """Return the stream's white level: the bit depth does not drop in a dark scene."""
        self._white_votes[white] += 1
        min_count = min(VOTE_FRAMES, self._white_votes.total() / VOTE_FRAMES)
        return max(white, *(key for key, count in self._white_votes.items() if count >= min_count))

    def _vote_thermal(self, is_thermal: bool) -> bool:
        """Return the majority over recent frames, so that one atypical frame has no effect."""
        votes = self._thermal_votes + (1 if is_thermal else -1)
        self._thermal_votes = max(-VOTE_FRAMES, min(votes, VOTE_FRAMES))
        return votes > 0 if votes else is_thermal

    def _filter_band(self, stats: "_Statistics") -> _Range:
        target = stats.compute_band(MIN_THERMAL_SPAN)
        if self._band is None:
            return target
        black, white = self._band
        deadband = DEADBAND * (white - black)
        # After a step change, such as a recalibration, the old band would saturate the image.
        if not black - deadband <= stats.median <= white + deadband:
            return target
        if max(abs(target[0] - black), abs(target[1] - white)) <= deadband:
            return self._band
        return black + EMA_WEIGHT * (target[0] - black), white + EMA_WEIGHT * (target[1] - white)


def convert_uint16_image(pixels: Array, *, maybe_thermal: bool, white_level: int = 0) -> Array:
    """Return `pixels`, one H×W or H×W×C uint16 image, as uint8.

    `maybe_thermal` and `white_level` are as in `IntensityScaler`.
    """
    return IntensityScaler(white_level).to_uint8(pixels, maybe_thermal=maybe_thermal)


def convert_float_image(pixels: Array, *, maybe_thermal: bool) -> Array:
    """Return `pixels`, H×W or H×W×C floats, as uint8. NaN maps to 0.

    The range is inferred: [0, 1], [0, 255], sensor counts, temperatures if `maybe_thermal`, or
    otherwise 0 to the maximum.
    """
    pixels = _to_finite_float32(pixels)
    stats = _Statistics.from_image(pixels)
    # Light sources in an HDR rendering far exceed 1, so also test the upper quantile.
    if stats.high <= MAX_UNIT_FLOAT or 0.25 <= stats.quantiles[1] <= 1.25:
        return _scale_to_uint8(pixels, 0, 1)
    is_integral = not (stats.samples % 1).any()
    if is_integral and stats.high <= SENSOR_WHITE_LEVELS[-1]:
        return convert_uint16_image(pixels.clip(0, 65535).astype("u2"), maybe_thermal=maybe_thermal)
    if maybe_thermal and stats.quantiles[0] > stats.quantiles[1] / 2:
        return _scale_to_uint8(pixels, *stats.compute_band(max(MIN_SPAN_KELVIN, stats.median / 30)))
    return _scale_to_uint8(pixels, 0, 255 if 64 <= stats.high <= 320 else stats.high)


def convert_float_map(values: Array) -> Array:
    """Return `values`, H×W floats in [0, 1], [0, 255] or a wider range, as uint8. NaN maps to 0."""
    values = _to_finite_float32(values)
    high = _Statistics.from_image(values).high
    return _scale_to_uint8(values, 0, 1 if high <= MAX_UNIT_FLOAT else max(255, high))


@dataclass(frozen=True)
class _Statistics:
    """An image's intensity statistics, excluding isolated faulty pixels and lines."""

    samples: Array
    low: float
    high: float
    quantiles: _Range
    median: float

    @classmethod
    def from_image(cls, pixels: Array) -> "_Statistics":
        # An odd stride samples every colour of a Bayer mosaic.
        step = min(pixels.shape[:2]) // 200 | 1
        strided = pixels[::step, ::step, :3] if pixels.ndim == 3 else pixels[::step, ::step]
        samples = np.ascontiguousarray(strided)
        subset = samples.ravel()[:: 7 if samples.size > 10_000 else 1]
        tail_count = int(np.ceil(TAIL_FRACTION * (subset.size - 1)))
        ranks = [tail_count, subset.size // 2, -1 - tail_count]
        lower, median, upper = np.partition(subset, ranks)[ranks].tolist()
        if min(samples.shape[:2]) >= 8:
            # The filter replicates the border, which would preserve a faulty line there.
            samples = cv2.medianBlur(samples, 5)[2:-2, 2:-2]
        low, high = min(float(samples.min()), lower), max(float(samples.max()), upper)
        return cls(samples[::2, ::2], low, high, (lower, upper), median)

    def compute_band(self, min_span: float) -> _Range:
        """Return the used range, at least `min_span` wide. Small, much hotter objects saturate."""
        lower, upper = self.quantiles
        margin = max(upper - lower, min_span) / 2
        low, high = max(self.low, lower - margin), min(self.high, upper + margin)
        # Pad both ends, so that colder objects are visible as well as warmer ones.
        padding = max(min_span - (high - low), 0)
        return low - 0.45 * padding, high + 0.55 * padding


def _classify_sensor(stats: _Statistics) -> tuple[int, bool]:
    """Return the sensor's white level, and whether the values lie in a narrow, thermal band."""
    samples, (lower, upper) = stats.samples, stats.quantiles
    white = next(white for white in SENSOR_WHITE_LEVELS if stats.high <= white)
    # Samples that were shifted or scaled up to 16 bits already use the full range. 8-bit samples
    # that were shifted up to `white` do not.
    is_shifted = not (samples & 15).any() and (samples % ((white + 1) >> 8)).any()
    is_from_uint8 = samples.any() and not ((samples & 255).any() and (samples % 257).any())
    if white > 255 and (is_shifted or is_from_uint8):
        return SENSOR_WHITE_LEVELS[-1], False
    width = upper - lower if lower > white / 10 else stats.high - stats.low
    return white, white >= 2**14 - 1 and width < white // 4


def _to_finite_float32(pixels: Array) -> Array:
    return np.nan_to_num(pixels.astype(np.float64).clip(-1e30, 1e30).astype(np.float32))


def _scale_to_uint8(pixels: Array, black: float, white: float) -> Array:
    if pixels.dtype.kind == "f":
        pixels = pixels.clip(black, white)  # OpenCV converts a huge float to 0.
    gain = 255 / (white - black)
    # convertScaleAbs would take the absolute value of samples below `black`.
    return cv2.addWeighted(pixels, gain, pixels, 0, -black * gain, dtype=cv2.CV_8U)
