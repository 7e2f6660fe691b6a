"""Unpacks the samples of a sensor_msgs/Image, without colour conversion."""

import numpy as np
from rosbags.image.image import ImageFormatError, to_cvtype

from saliency_ros.core.arrays import Array
from saliency_ros.ros.decoding.errors import EncodingError, MessageError, check_frame_size
from saliency_ros.ros.message_types import Message

PLANAR_ENCODINGS = ("nv12", "nv21")


def unpack_image(message: Message) -> Array:
    """Return `message` as H×W or H×W×C in native byte order, or raise MessageError.

    Planar YUV has 1.5 H rows. rosbags-image supplies each encoding's sample type, but handles
    neither row padding nor planes.
    """
    width, height, step, encoding = message.width, message.height, message.step, message.encoding
    try:
        _, _, sample_type, channels = to_cvtype(encoding)
    except ImageFormatError:
        raise EncodingError(f"unknown encoding {encoding[:40]!r}") from None
    check_frame_size(width, height)
    data = np.frombuffer(message.data, np.uint8)
    row_count = height
    if encoding in PLANAR_ENCODINGS:
        if width % 2 or height % 2:
            raise MessageError(f"{encoding} needs an even size, not {width}×{height}")
        row_count = height * 3 // 2
        # Some drivers report the step that makes step × height the size of the data.
        if step * height == len(data) == width * row_count:
            step = width
    dtype = np.dtype(sample_type)
    row_bytes = width * channels * dtype.itemsize
    if not 0 < row_bytes <= step:
        raise MessageError(f"step is {step}, but {width} {encoding} pixels need {row_bytes} bytes")
    if len(data) < step * row_count:
        raise MessageError(
            f"data has {len(data)} bytes, but {width}×{height} {encoding} with step {step} "
            f"needs {step * row_count}"
        )
    packed = np.ascontiguousarray(data[: step * row_count].reshape(row_count, step)[:, :row_bytes])
    samples = packed.view(dtype.newbyteorder(">" if message.is_bigendian else "<"))
    shape = (row_count, width) if channels == 1 else (row_count, width, channels)
    return samples.astype(dtype, copy=False).view(dtype).reshape(shape)
