"""Bags from a synthetic 160×120 camera that sees a red ball moving at a distance of 1 m."""

import cv2
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2

from saliency_ros.bags.reader import open_bag
from saliency_ros.cli.main import main
from saliency_ros.ros.output.messages_2d import MessageBuilder
from saliency_ros.ros.typestore import load_typestore, make_message

WIDTH, HEIGHT = 160, 120
START_NS, PERIOD_NS, LATENCY_NS = 1_700_000_000 * 10**9, 50_000_000, 7_000_000
STORAGES = {"mcap": rosbag2.StoragePlugin.MCAP, "db3": rosbag2.StoragePlugin.SQLITE3}


class FakeCamera:
    """Builds lists of (topic, record time in nanoseconds, message), and writes them to bags."""

    def make_header(self, index, frame_id):
        sec, nanosec = divmod(START_NS + index * PERIOD_NS, 10**9)
        stamp = make_message("builtin_interfaces/msg/Time", sec=sec, nanosec=nanosec)
        return make_message("std_msgs/msg/Header", stamp=stamp, frame_id=frame_id)

    def make_ball_mask(self, index, shift=0):
        centre = (50 + 3 * (index % 20) + shift, 60)
        return cv2.circle(np.zeros((HEIGHT, WIDTH), np.uint8), centre, 20, 255, cv2.FILLED) > 0

    def make_rgb(self, index, shift=0):
        rgb = np.random.default_rng(index).integers(110, 120, (HEIGHT, WIDTH, 3), np.uint8)
        rgb[self.make_ball_mask(index, shift)] = (220, 30, 30)
        return rgb

    def make_images(self, count, topic="/camera/image_raw", frame_id="camera", shift=0):
        return [
            (
                topic,
                START_NS + index * PERIOD_NS + LATENCY_NS,
                MessageBuilder(make_message, self.make_header(index, frame_id)).build_image(
                    self.make_rgb(index, shift)
                ),
            )
            for index in range(count)
        ]

    def make_depths(self, count, topic="/camera/depth/image_raw", frame_id="camera", delay=0):
        return [
            (
                topic,
                START_NS + index * PERIOD_NS + LATENCY_NS + delay,
                make_message(
                    "sensor_msgs/msg/Image",
                    header=self.make_header(index, frame_id),
                    height=HEIGHT,
                    width=WIDTH,
                    encoding="16UC1",
                    step=2 * WIDTH,
                    data=np.where(self.make_ball_mask(index), 1000, 3000)
                    .astype("<u2")
                    .ravel()
                    .view("u1"),
                ),
            )
            for index in range(count)
        ]

    def make_calibration(self, topic="/camera/camera_info", frame_id="camera"):
        info = make_message(
            "sensor_msgs/msg/CameraInfo",
            header=self.make_header(0, frame_id),
            height=HEIGHT,
            width=WIDTH,
            distortion_model="plumb_bob",
            k=np.array([150.0, 0, 80, 0, 150, 60, 0, 0, 1]),
        )
        return [(topic, START_NS, info)]

    def write_bag(self, path, messages, storage="mcap", compression=""):
        """Write `messages` to a bag; `compression` is a rosbag2 mode or a rosbag1 format."""
        typestore = load_typestore()
        if storage == "bag":
            path = path.with_suffix(".bag")
            path.parent.mkdir(parents=True, exist_ok=True)
            writer = rosbag1.Writer(path)
            if compression:
                writer.set_compression(writer.CompressionFormat[compression])
        else:
            writer = rosbag2.Writer(path, version=9, storage_plugin=STORAGES[storage])
            mode = rosbag2.CompressionMode[compression or "NONE"]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
        with writer:
            connections = {}
            for topic, time, message in sorted(messages, key=lambda entry: entry[1]):
                typename = getattr(message, "__msgtype__", "sensor_msgs/msg/Image")
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, typename, typestore=typestore)
                is_raw = isinstance(message, bytes)
                data = message if is_raw else typestore.serialize_cdr(message, typename)
                data = typestore.cdr_to_ros1(data, typename) if storage == "bag" else data
                writer.write(connections[topic], time, data)
        return path


@pytest.fixture(scope="session")
def camera():
    return FakeCamera()


@pytest.fixture(scope="session")
def run_replay():
    """Return a function that runs `saliency replay` with a fast model, for its exit status."""
    return lambda *argv: main(["replay", "--model", "mdc", "--device", "cpu", *map(str, argv)])


@pytest.fixture(scope="session")
def read_bag():
    """Return a function that reads a bag's records, or the messages of one topic."""

    def read_messages(bag, topic=None):
        with open_bag(bag) as reader:
            records = list(reader.iter_records([topic] if topic else reader.topics))
            return [reader.deserialise(record) for record in records] if topic else records

    return read_messages
