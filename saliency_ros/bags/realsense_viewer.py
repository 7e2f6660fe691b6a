"""Converts the non-standard messages in the RealSense Viewer's ROS 1 bags."""

import re
import struct
from contextlib import suppress

import numpy as np
from scipy.spatial.transform import Rotation

from saliency_ros.bags.recovery import Record
from saliency_ros.ros.message_types import Message
from saliency_ros.ros.typestore import make_message

_STREAM_RE = re.compile(r"/?(device_\d+)/sensor_\d+/(\w+_\d+)/(image/data|info/camera_info|tf/\d+)")
_UNIT_RE = re.compile(r"/option/Depth[ _]Units/value")


def strip_depth_unit(record: Record) -> bytes | memoryview:
    """Return the data of `record` without the depth unit that the Viewer appends to an Image."""
    return memoryview(record.data)[:-4] if _has_unit(record) else record.data


def normalise_message(record: Record, message: Message) -> Message:
    """Return `message`, deserialised from `record`, as the ROS driver would publish it.

    The Viewer stores its file version in every frame_id, and each stream's extrinsics in a
    Transform. `message` may be modified in place.
    """
    if not (match := _STREAM_RE.fullmatch(record.topic)):
        return message
    device, stream, suffix = match.groups()
    frame_id = f"{device}_{stream.lower()}_optical_frame"
    if record.typename == "geometry_msgs/msg/Transform":
        reference = f"{device}_{suffix.replace('/', '_')}_optical_frame"
        return _to_tf_message(message, frame_id, reference)
    if hasattr(message, "header"):
        message.header.frame_id = frame_id
    if getattr(message, "encoding", "") == "YUYV":
        message.encoding = "yuyv"
    return message


def is_transform_topic(topic: str) -> bool:
    """Return whether `topic` has extrinsics, which `normalise_message` converts to a TFMessage."""
    return bool((match := _STREAM_RE.fullmatch(topic)) and match[3].startswith("tf"))


def find_unit_topics(depth_topic: str, topics: list[str]) -> list[str]:
    """Return the `topics` that may store the unit of `depth_topic`, in order of precedence."""
    sensor = depth_topic.rsplit("/", 3)[0]
    options = [topic for topic in topics if _UNIT_RE.fullmatch(topic.removeprefix(sensor))]
    return [depth_topic, *options] if _STREAM_RE.fullmatch(depth_topic) else []


def parse_depth_unit(record: Record) -> float:
    """Return the metres per depth value stored in `record`, or 0 if it has none."""
    is_float = record.typename == "std_msgs/msg/Float32" and len(record.data) == 4
    unit = struct.unpack("<f", record.data[-4:])[0] if is_float or _has_unit(record) else 0
    return float(f"{unit:.6g}") if 0 < unit <= 1 else 0


def _has_unit(record: Record) -> bool:
    if record.typename == "sensor_msgs/msg/Image":
        with suppress(struct.error):
            offset = 0
            # The sizes of the fixed-length fields before frame_id, encoding and data.
            for size in (12, 8, 5):
                offset += size + 4 + struct.unpack_from("<I", record.data, offset + size)[0]
            return len(record.data) == offset + 4
    return False


def _to_tf_message(transform: Message, frame_id: str, reference: str) -> Message:
    """Return the inverse of `transform`, which maps the shared `reference` frame to `frame_id`."""
    rotation, offset = transform.rotation, transform.translation
    inverse = Rotation.from_quat([rotation.x, rotation.y, rotation.z, rotation.w]).inv()
    rotation.x, rotation.y, rotation.z, rotation.w = inverse.as_quat()
    offset.x, offset.y, offset.z = -inverse.apply(np.array([offset.x, offset.y, offset.z]))
    typename = "geometry_msgs/msg/TransformStamped"
    header = make_message("std_msgs/msg/Header", frame_id=reference)
    stamped = make_message(typename, header=header, child_frame_id=frame_id, transform=transform)
    return make_message("tf2_msgs/msg/TFMessage", transforms=[stamped])
