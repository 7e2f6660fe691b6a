"""Decodes the payload of a sensor_msgs/CompressedImage, detecting its format by content."""

import struct
import warnings
from io import BytesIO

import cv2
import numpy as np
from PIL import Image

from saliency_ros.core.arrays import Array
from saliency_ros.io.images import is_truncated_jpeg
from saliency_ros.ros.decoding.errors import PayloadError, TooLargeError, check_frame_size
from saliency_ros.ros.message_types import Message

FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")


def is_compressed(message: Message) -> bool:
    """Return whether `message` is a CompressedImage rather than an Image."""
    return hasattr(message, "format")


def decompress_image(payload: bytes) -> Array:
    """Return the samples of `payload` as stored: H×W, or H×W×C in BGR order; EXIF is ignored."""
    check_frame_size(*_read_declared_size(payload))
    if is_truncated_jpeg(payload):
        raise PayloadError(f"the JPEG is truncated after {len(payload)} bytes")
    try:
        pixels = cv2.imdecode(np.frombuffer(payload, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error as error:
        raise PayloadError(f"the compressed image is corrupt: {error.err}") from error
    if pixels is None:
        raise PayloadError("the compressed image is corrupt or truncated")
    return pixels


def _read_declared_size(payload: bytes) -> tuple[int, int]:
    # OpenCV cannot read a header without allocating the pixels.
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with Image.open(BytesIO(payload), formats=FORMATS) as image:
                size = image.size
                # OpenCV would allocate the declared length of a corrupt PNG chunk.
                image.verify()
                return size
    except Image.DecompressionBombError as error:
        raise TooLargeError(f"the frame is over the limit: {error}") from error
    except (OSError, ValueError, OverflowError, SyntaxError, IndexError) as error:
        raise PayloadError(
            f"{len(payload)} bytes starting with {payload[:4].hex()!r} are not a complete "
            f"{' or '.join(FORMATS)}"
        ) from error


def decompress_rvl(payload: bytes) -> Array:
    """Return H×W uint16 from an RVL `payload` (Wilson 2017) that starts with width and height.

    Each run consists of a zero count, a non-zero count, and the zigzag-encoded delta of each
    non-zero sample from the previous one.
    """
    if len(payload) < 12 or len(payload) % 4:
        raise PayloadError(f"{len(payload)} bytes are not a valid RVL image")
    width, height = struct.unpack_from("<II", payload)
    check_frame_size(width, height)
    values = _decode_rvl_varints(payload[8:])
    run_lengths: list[int] = []
    is_delta = np.ones(len(values), bool)
    index, remaining = 0, width * height
    while remaining > 0 and index + 2 <= len(values):
        zero_count, valid_count = values[index : index + 2].tolist()
        is_delta[index : index + 2] = False
        run_lengths += (zero_count, valid_count)
        index, remaining = index + 2 + valid_count, remaining - zero_count - valid_count
    if remaining or index > len(values):
        raise PayloadError(f"the RVL data does not decode to {width}×{height} pixels")
    zigzag = values[:index][is_delta[:index]]
    depth = np.zeros(width * height, np.uint16)
    is_valid = np.repeat(np.arange(len(run_lengths)) % 2 == 1, run_lengths)
    depth[is_valid] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1))
    return depth.reshape(height, width)


def _decode_rvl_varints(words: bytes) -> Array:
    """Decode varints of three bits per nibble, low bits first; the high bit means continuation."""
    octets = np.frombuffer(words, "<u4").astype(">u4").view(np.uint8)
    nibbles = np.stack([octets >> 4, octets & 15], axis=1).ravel()
    ends = np.flatnonzero(nibbles < 8) + 1
    lengths = np.diff(ends, prepend=0)
    if not 0 < lengths.max(initial=0) <= 11:
        raise PayloadError("the RVL data is corrupt")
    starts = ends - lengths
    digit_index = np.arange(ends[-1]) - np.repeat(starts, lengths)
    return np.add.reduceat((nibbles[: ends[-1]] & 7).astype(np.int64) << 3 * digit_index, starts)
