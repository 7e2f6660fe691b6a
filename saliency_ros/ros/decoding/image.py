"""Decodes image messages of any supported encoding to RGB."""

import numpy as np
from rosbags.image.image import ENCODINGMAP, convert_color

from saliency_ros.core.arrays import Array
from saliency_ros.imaging.bit_depth import IntensityScaler
from saliency_ros.ros.decoding.compressed import decompress_image, is_compressed
from saliency_ros.ros.decoding.errors import EncodingError, MessageError
from saliency_ros.ros.decoding.raw_image import unpack_image
from saliency_ros.ros.decoding.video import VideoFrame
from saliency_ros.ros.decoding.zstd import decompress_zstd, is_zstd
from saliency_ros.ros.message_types import Message

ENCODINGS = {1: "mono8", 3: "bgr8", 4: "bgra8"}


def decode_image(message: Message, scaler: IntensityScaler | None = None) -> Array:
    """Return an Image, CompressedImage or VideoFrame as H×W×3 uint8 RGB, or raise MessageError.

    16-bit samples are scaled by the stream's `scaler`, or else by this frame's own range. The
    result may be a read-only view of `message`.
    """
    if isinstance(message, VideoFrame):
        return message.to_rgb()
    message = decompress_zstd(message) if is_zstd(message) else message
    if is_compressed(message):
        pixels = decompress_image(bytes(message.data))
        encoding = _get_stored_encoding(message.format, pixels)
    else:
        pixels, encoding = unpack_image(message), message.encoding
    channels = 1 if pixels.ndim == 2 else pixels.shape[2]
    source = encoding.replace("16", "8") if encoding in ENCODINGMAP else ENCODINGS.get(channels)
    if source is None or pixels.dtype not in (np.uint8, np.uint16):
        raise EncodingError(f"unsupported image with {channels} channel(s) of {pixels.dtype}")
    if channels == 2 and pixels.shape[1] % 2:
        raise MessageError(f"{encoding} needs an even width, not {pixels.shape[1]}")
    if pixels.dtype == np.uint16:
        pixels = (scaler or IntensityScaler()).to_uint8(pixels, maybe_thermal=source == "mono8")
    return convert_color(pixels, source, "rgb8")


def _get_stored_encoding(format_name: str, pixels: Array) -> str:
    """Return the encoding that image_transport stored unconverted; "" for plain grey or BGR.

    `format_name` is "SOURCE; CODEC compressed TARGET", with no TARGET if nothing was converted.
    """
    source, _, codec = format_name.partition(";")
    if source not in ENCODINGMAP or codec.partition("compressed")[2].strip():
        return ""
    channels_match = ENCODINGMAP[source][3] == (1 if pixels.ndim == 2 else pixels.shape[2])
    return source if channels_match and (source.startswith("bayer") or "tiff" in codec) else ""
