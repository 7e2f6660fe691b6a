"""Decodes the coordinates of a sensor_msgs/PointCloud2."""

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.core.settings import MAX_PIXELS
from saliency_ros.ros.decoding.errors import EncodingError, MessageError, TooLargeError
from saliency_ros.ros.message_types import Message

_FIELD_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), 1))
"""The NumPy type of each PointField.datatype."""


def is_point_cloud(message: Message) -> bool:
    """Return whether `message` is a PointCloud2."""
    return hasattr(message, "point_step")


def decode_points(message: Message) -> Array:
    """Return the N×3 float32 x, y and z of `message` in its own frame, or raise MessageError.

    Invalid points keep the driver's value, which is NaN, infinity or the origin.
    """
    width, height, point_step = message.width, message.height, message.point_step
    if width * height > MAX_PIXELS:
        raise TooLargeError(f"a cloud of {width}×{height} is over the limit of {MAX_PIXELS} points")
    points = np.empty((height, width, 3), np.float32)
    if not points.size:
        return points.reshape(0, 3)
    # Some drivers leave row_step at 0, which PointCloud2Iterator never reads.
    row_step = max(message.row_step, width * point_step)
    data = np.frombuffer(message.data, np.uint8)
    if len(data) < (byte_count := row_step * (height - 1) + width * point_step):
        raise MessageError(
            f"data has {len(data)} bytes, but {width}×{height} points need {byte_count}"
        )
    fields = {field.name: field for field in message.fields}
    for axis, name in enumerate("xyz"):
        if (field := fields.get(name)) is None or field.datatype not in _FIELD_TYPES:
            raise EncodingError(f"the cloud has no numeric field {name}; it has {list(fields)[:8]}")
        dtype = np.dtype((">" if message.is_bigendian else "<") + _FIELD_TYPES[field.datatype])
        if field.offset + dtype.itemsize > point_step:
            raise MessageError(f"field {name} at {field.offset} exceeds point_step {point_step}")
        strides = row_step, point_step
        with np.errstate(all="ignore"):
            points[..., axis] = np.ndarray((height, width), dtype, data, field.offset, strides)
    return points.reshape(-1, 3)
