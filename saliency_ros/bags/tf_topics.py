"""Finds a bag's TF topics, and reads the transforms that describe the sensors' mounts."""

from contextlib import suppress
from posixpath import basename

from saliency_ros.bags import realsense_viewer
from saliency_ros.bags.reader import BagReader
from saliency_ros.ros.decoding.errors import MessageError
from saliency_ros.ros.decoding.video import CAMERA_TYPES
from saliency_ros.ros.input.tf_buffer import TfBuffer
from saliency_ros.ros.message_types import TF_TYPES, Message
from saliency_ros.ros.topic_names import TF_TOPICS, get_tf_priority, list_tf_topics

MOUNT_WINDOW_NS = 5 * 10**9
"""The length of /tf that is read to find mounts, which may be published at a low rate."""


def find_tf_topics(reader: BagReader, image_topic: str) -> list[str]:
    """Return the TF topics of the camera of `image_topic`.

    Of the namespaces that contain `image_topic`, those are every tf_static and the innermost tf.
    If they have none, a bag's only such topic is used, unless its namespace has another camera.
    The RealSense Viewer's extrinsics topics are always included.
    """
    names = [name for name, info in reader.topics.items() if info.typename in TF_TYPES]
    topics = [name for name in reader.topics if realsense_viewer.is_transform_topic(name)]
    cameras = [name for name, info in reader.topics.items() if info.typename in CAMERA_TYPES]
    for standard_name in TF_TOPICS:
        available = {
            f"/{name.lstrip('/')}": name for name in names if basename(name) == standard_name[1:]
        }
        enclosing = list_tf_topics(standard_name, [image_topic])
        matches = [available[name] for name in enclosing if name in available]
        if len(available) == 1 and available.keys().isdisjoint(
            list_tf_topics(standard_name, cameras)
        ):
            matches = list(available.values())
        topics += matches if is_static_topic(standard_name) else matches[:1]
    return topics


def is_static_topic(topic: str) -> bool:
    """Return whether the TF topic `topic` has static transforms."""
    return basename(topic) != "tf"


def add_transforms(tf_buffer: TfBuffer, topic: str, message: Message) -> None:
    """Store `message`, a TFMessage that was recorded on `topic`, in `tf_buffer`."""
    tf_buffer.add(message, static=is_static_topic(topic), priority=get_tf_priority(topic))


def read_mounts(reader: BagReader, image_topic: str, *, with_dynamic: bool) -> TfBuffer:
    """Return the static transforms for the camera of `image_topic`, at any record time.

    `with_dynamic` adds the first MOUNT_WINDOW_NS of dynamic transforms.
    """
    tf_buffer = TfBuffer()
    for topic in find_tf_topics(reader, image_topic):
        records, end_time = reader.iter_records([topic]), None
        for record in records if with_dynamic or is_static_topic(topic) else ():
            end_time = end_time or record.time + MOUNT_WINDOW_NS
            if record.time > end_time and not is_static_topic(topic):
                break
            with suppress(MessageError):
                add_transforms(tf_buffer, topic, reader.deserialise(record))
    return tf_buffer
