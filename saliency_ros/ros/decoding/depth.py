"""Decoding of depth messages, and detection of their unit, which no message states."""

import struct

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.core.frame import Depth
from saliency_ros.ros.decoding.compressed import decompress_image, decompress_rvl, is_compressed
from saliency_ros.ros.decoding.errors import EncodingError, MessageError
from saliency_ros.ros.decoding.raw_image import unpack_image
from saliency_ros.ros.decoding.zstd import decompress_zstd, is_zstd
from saliency_ros.ros.message_types import Message

# compressedDepth starts with a format id and the two inverse-depth quantisation parameters.
HEADER = struct.Struct("<iff")
PNG_SIGNATURE = b"\x89PNG"

# No camera measures 50 mm, and few scenes are all beyond 100 m.
_MIN_DEPTH_MM, _MAX_DEPTH_M = 50, 100


def is_disparity(message: Message) -> bool:
    """Return whether `message` is a stereo_msgs/DisparityImage."""
    return hasattr(message, "min_disparity")


def decode_depth(message: Message) -> Depth:
    """Return the Depth of an Image, CompressedImage or DisparityImage, or raise MessageError."""
    if is_disparity(message):
        return _convert_disparity(message)
    message = decompress_zstd(message) if is_zstd(message) else message
    with np.errstate(all="ignore"):
        samples = _decompress_depth(message) if is_compressed(message) else unpack_image(message)
    if samples.ndim != 2 or not (samples.dtype == np.uint16 or samples.dtype.kind == "f"):
        name = message.format if is_compressed(message) else message.encoding
        raise EncodingError(f"depth must be 16UC1 (mm) or 32FC1 (m), not {name[:40]!r}")
    return Depth.from_array(samples)


def _convert_disparity(message: Message) -> Depth:
    disparity, window = unpack_image(message.image), message.valid_window
    if disparity.ndim != 2 or disparity.dtype.kind != "f":
        raise EncodingError(f"disparity must be 32FC1, not {message.image.encoding[:40]!r}")
    # Drivers differ in the sign of the baseline.
    if not 0 < (scale := abs(message.f * message.t)) < np.inf:
        raise MessageError(f"disparity needs f and t, but they are {message.f:g} and {message.t:g}")
    is_valid = (disparity > 0) & (disparity >= message.min_disparity)
    if window.width and window.height:
        is_valid[: window.y_offset] = is_valid[window.y_offset + window.height :] = False
        is_valid[:, : window.x_offset] = is_valid[:, window.x_offset + window.width :] = False
    with np.errstate(all="ignore"):
        return Depth(np.where(is_valid, scale / disparity, np.nan))


def _decompress_depth(message: Message) -> Array:
    data = bytes(message.data)
    payload = data[HEADER.size :]
    if payload.startswith(PNG_SIGNATURE):
        samples = decompress_image(payload)
    elif "rvl" in message.format:
        samples = decompress_rvl(payload)
    else:
        return decompress_image(data)
    if not message.format.startswith("32F"):
        return samples
    _, scale, offset = HEADER.unpack_from(data)
    return np.where(samples > 0, scale / (samples.astype(np.float32) - offset), np.nan)


class DepthUnitDetector:
    """Detects a stream whose float depth is in millimetres; REP 118 specifies metres."""

    def __init__(self) -> None:
        self.is_millimetres = False
        self._is_metres = False

    def apply(self, depth: Depth, unit: float = 0) -> Depth:
        """Return `depth` with `unit` metres per sample value; 0 selects the detected unit."""
        if unit or depth.samples.dtype.kind != "f":
            self.is_millimetres = False
            return Depth(depth.samples, unit or depth.unit)
        if not self._is_metres:
            self._update_unit(depth)
        return Depth(depth.samples, 0.001) if self.is_millimetres else depth

    def _update_unit(self, depth: Depth) -> None:
        subsampled = depth.samples[::4, ::4]
        valid = subsampled[(subsampled > 0) & (subsampled <= np.iinfo(np.uint16).max)]
        if np.count_nonzero(valid < _MIN_DEPTH_MM) > 0.002 * subsampled.size:
            # This decision is final: the same camera may later see only distant surfaces.
            self._is_metres, self.is_millimetres = True, False
        # A constant image is ambiguous: it may be a simulator's far clipping plane.
        elif valid.size and np.median(valid) > _MAX_DEPTH_M and np.ptp(valid):
            self.is_millimetres = True
