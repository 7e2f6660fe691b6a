"""Decodes image_transport's zstd format: the fields of an Image, then its compressed data."""

import struct
import sys
import zlib
from types import SimpleNamespace

from saliency_ros.ros.decoding.errors import PayloadError, TooLargeError, check_frame_size
from saliency_ros.ros.message_types import Message

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["ZSTD_MAGIC", "decompress_zstd", "is_zstd", "read_zstd_encoding", "zstd"]

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# Height, width, is_bigendian, step and the length of the encoding, which follows.
_HEADER = struct.Struct("<IIBII")
_MAX_BYTES_PER_PIXEL, _MAX_ROW_PADDING = 8, 4096


def is_zstd(message: Message) -> bool:
    """Return whether `message` is a CompressedImage of the zstd transport."""
    return getattr(message, "format", "") == "zstd"


def read_zstd_encoding(message: Message) -> str:
    """Return the encoding of the Image inside `message`, or raise MessageError."""
    return _parse_header(memoryview(message.data))[0].encoding


def decompress_zstd(message: Message) -> Message:
    """Return the Image inside `message`, without its header; or raise MessageError."""
    image, compressed = _parse_header(memoryview(message.data))
    check_frame_size(image.width, image.height)
    if image.step > image.width * _MAX_BYTES_PER_PIXEL + _MAX_ROW_PADDING:
        raise TooLargeError(f"a step of {image.step} is too long for {image.width} pixels")
    # Despite its name, the transport writes gzip on Jazzy.
    has_magic = compressed[:4] == ZSTD_MAGIC
    decoder = zstd.ZstdDecompressor() if has_magic else zlib.decompressobj(zlib.MAX_WBITS | 32)
    try:
        # Planar YUV has 1.5 × height rows.
        image.data = decoder.decompress(compressed, image.step * image.height * 3 // 2 + 1)
    except (zstd.ZstdError, zlib.error) as error:
        raise PayloadError(f"the zstd image is corrupt: {error}") from error
    if not decoder.eof:
        raise PayloadError("the zstd image is truncated, or larger than its header declares")
    return image


def _parse_header(payload: memoryview) -> tuple[Message, memoryview]:
    if len(payload) < _HEADER.size:
        raise PayloadError(f"{len(payload)} bytes are too few for a zstd image header")
    height, width, is_bigendian, step, length = _HEADER.unpack_from(payload)
    encoding = bytes(payload[_HEADER.size :][: min(length, 64)]).decode(errors="replace")
    image = SimpleNamespace(
        height=height, width=width, is_bigendian=is_bigendian, step=step, encoding=encoding
    )
    return image, payload[_HEADER.size + length :]
