"""Writes a ROS 2 bag with embedded message definitions, readable without this package."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import lz4.frame
from rosbags.interfaces import (
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import CompressionMode, StoragePlugin, Writer
from rosbags.rosbag2.storage_mcap import McapWriter

from saliency_ros.ros.message_types import Message
from saliency_ros.ros.typestore import load_typestore

WriteMessage = Callable[[str, int, Message], None]
"""Takes a topic, the record time in nanoseconds and the message."""

_INFINITE = QosTime(0, 0)
_LATCHED_QOS = Qos(
    history=QosHistory.KEEP_LAST,
    depth=100,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.TRANSIENT_LOCAL,
    deadline=_INFINITE,
    lifespan=_INFINITE,
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_INFINITE,
    avoid_ros_namespace_conventions=False,
)
"""tf2 receives /tf_static only from a transient-local publisher."""


class _Lz4Storage(McapWriter):
    """MCAP storage with LZ4, which compresses masks and maps severalfold at little net cost.

    rosbags supports only zstd, which would take a fifth of the fastest models' frame time.
    """

    def __init__(self, path: Path, compression: CompressionMode) -> None:
        super().__init__(path, compression)
        self.compression = "lz4"
        self.compressor = partial(lz4.frame.compress, compression_level=-50)


@contextmanager
def write_bag(
    directory: Path, topics: Mapping[str, str], *, compress: bool = True
) -> Iterator[WriteMessage]:
    """Create an MCAP bag in the new `directory`, and yield a function that writes a message.

    `topics` maps each topic name to its message type. `compress` enables LZ4.
    """
    # Version 9 changed how QoS is stored, which Humble cannot parse; later releases read both.
    writer = Writer(directory, version=8, storage_plugin=StoragePlugin.MCAP)
    if compress:
        writer.STORAGE_PLUGINS = {StoragePlugin.MCAP: _Lz4Storage}
    typestore = load_typestore()
    with writer:
        connections = {
            topic: writer.add_connection(
                topic,
                typename,
                typestore=typestore,
                offered_qos_profiles=[_LATCHED_QOS] if topic == "/tf_static" else [],
            )
            for topic, typename in topics.items()
        }

        def write(topic: str, time: int, message: Message) -> None:
            writer.write(connections[topic], time, typestore.serialize_cdr(message, topics[topic]))

        yield write
