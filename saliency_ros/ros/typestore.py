"""The package's messages for rosbags, which needs no ROS."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from saliency_ros.ros.message_types import Message

MSG_DIRECTORY = Path(__file__).parent / "msg"
"""The .msg files; colcon builds the same ones."""

# The fields of vision_msgs 4, which rosbags does not include.
VISION_MSGS = {
    "Point2D": "float64 x\nfloat64 y",
    "Pose2D": "Point2D position\nfloat64 theta",
    "BoundingBox2D": "Pose2D center\nfloat64 size_x\nfloat64 size_y",
    "ObjectHypothesis": "string class_id\nfloat64 score",
    "ObjectHypothesisWithPose": (
        "ObjectHypothesis hypothesis\ngeometry_msgs/PoseWithCovariance pose"
    ),
    "Detection2D": (
        "std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox2D bbox\nstring id"
    ),
    "Detection2DArray": "std_msgs/Header header\nDetection2D[] detections",
    "BoundingBox3D": "geometry_msgs/Pose center\ngeometry_msgs/Vector3 size",
    "Detection3D": (
        "std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox3D bbox\nstring id"
    ),
    "Detection3DArray": "std_msgs/Header header\nDetection3D[] detections",
}
# The message types of the video transports.
VIDEO_MSGS = {
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": (
        "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\nuint64 pts\n"
        "uint8 flags\nbool is_bigendian\nuint8[] data"
    ),
    "foxglove_msgs/msg/CompressedVideo": (
        "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format"
    ),
}


@cache
def load_typestore() -> Typestore:
    """Return a typestore of the standard ROS 2 types, this package's, vision_msgs and video."""
    msg_texts = {f"vision_msgs/msg/{name}": text for name, text in VISION_MSGS.items()} | VIDEO_MSGS
    for path in sorted(MSG_DIRECTORY.glob("*.msg")):
        msg_texts[f"saliency_ros/msg/{path.stem}"] = path.read_text(encoding="utf-8")
    store = get_typestore(Stores.ROS2_JAZZY)
    for name, text in msg_texts.items():
        store.register(get_types_from_msg(text, name))
    return store


def make_message(typename: str, /, **fields: Any) -> Message:
    """Build a message that `load_typestore().serialize_cdr` accepts; see `MessageFactory`."""
    message_class, scalar_defaults, compound_fields = _get_layout(typename)
    for name, description in compound_fields:
        if name not in fields:
            fields[name] = _make_default(*description)
    return message_class(**scalar_defaults | fields)


def make_header(nanoseconds: int) -> Message:
    """Build a Header with the stamp `nanoseconds` and the frame_id "camera"."""
    sec, nanosec = divmod(nanoseconds, 10**9)
    stamp = make_message("builtin_interfaces/msg/Time", sec=sec, nanosec=nanosec)
    return make_message("std_msgs/msg/Header", stamp=stamp, frame_id="camera")


@cache
def _get_layout(typename: str) -> tuple[Any, dict[str, Any], list[tuple[str, Any]]]:
    """Return the class of `typename`, its scalar fields' defaults, and its other fields."""
    store = load_typestore()
    fields = store.fielddefs[typename][1]
    scalars = {name: _make_default(*spec) for name, spec in fields if spec[0] == Nodetype.BASE}
    return store.types[typename], scalars, [field for field in fields if field[0] not in scalars]


def _make_default(node_type: Nodetype, detail: Any) -> Any:
    if node_type == Nodetype.NAME:
        return make_message(detail)
    if node_type == Nodetype.BASE:
        return "" if detail[0] == "string" else np.zeros((), detail[0]).item()
    (item_node_type, item), length = detail
    length = length if node_type == Nodetype.ARRAY else 0
    if item_node_type == Nodetype.BASE and item[0] != "string":
        return np.zeros(length, item[0])
    return [_make_default(item_node_type, item) for _ in range(length)]
