"""Compares replay with real rclpy and the live node."""

import numpy as np
import pytest

from saliency_ros.core.settings import Settings
from saliency_ros.ros.message_types import IMAGE_TYPE
from saliency_ros.ros.output.messages_2d import MessageBuilder
from saliency_ros.ros.output.topics import OUTPUT_TYPES

pytestmark = pytest.mark.ros
serialization = pytest.importorskip("rclpy.serialization", reason="ROS 2 is not sourced")
pytest.importorskip("saliency_ros.msg", reason="the package is not built with colcon")

from saliency_ros.benchmark.node_harness import START_TIMEOUT_S, open_harness  # noqa: E402
from saliency_ros.ros.node.rclpy_messages import get_message_class, make_message  # noqa: E402

FRAME_COUNT = 12


def to_rclpy_message(record):
    return serialization.deserialize_message(bytes(record.data), get_message_class(record.typename))


def test_replay_output_deserialises_with_rclpy(tmp_path, camera, run_replay, read_bag):
    bag = camera.write_bag(
        tmp_path / "run", camera.make_images(1) + camera.make_depths(1) + camera.make_calibration()
    )
    assert run_replay(bag, "--out", tmp_path / "out", "--outputs", "all") == 0
    records = {record.topic: record for record in read_bag(tmp_path / "out/run")}
    # A base ROS installation has no vision_msgs.
    messages = {
        name: to_rclpy_message(records[f"/saliency/{name}"])
        for name, typename in OUTPUT_TYPES.items()
        if not typename.startswith("vision_msgs")
    }
    (region,) = messages["regions"].regions
    assert region.area == bytes(messages["mask"].data).count(255)
    assert region.center.z == pytest.approx(1, abs=0.05)
    assert messages["crops"].crops[0].roi == region.roi
    assert messages["points"].width * 16 == len(messages["points"].data) > 0
    assert messages["markers"].markers[-1].text == f"#{region.id}"


def test_live_node_with_every_frame_publishes_same_messages_as_replay(
    tmp_path, camera, run_replay, read_bag
):
    file = tmp_path / "robot.yaml"
    file.write_text("/**:\n  ros__parameters:\n    every_frame: true\n    threshold: 0.4\n")
    bag = camera.write_bag(tmp_path / "run", camera.make_images(FRAME_COUNT))
    options = ("--params-file", file, "--model", Settings.model)
    assert run_replay(bag, "--out", tmp_path / "out", *options) == 0
    received = {"mask": [], "regions": []}

    def list_outputs(name):
        return [message for message in received[name] if message.header.frame_id != "probe"]

    with open_harness() as harness:
        for name, messages in received.items():
            harness.subscribe(name, messages.append)
        node = harness.start_node("fusion_node", {"device": "cpu"}, ["--params-file", str(file)])
        harness.wait_until(
            lambda: "active; listening" in node.log, "the node to start", START_TIMEOUT_S
        )
        publisher = harness.talker.create_publisher(
            get_message_class(IMAGE_TYPE), "image", FRAME_COUNT
        )
        # The first output shows that discovery is complete. A blank frame consumes no region id.
        blank = MessageBuilder(make_message, harness.make_header("probe")).build_image(
            np.zeros((48, 64, 3), np.uint8)
        )
        harness.wait_until(
            lambda: publisher.publish(blank) or all(received.values()), "the first output"
        )
        # Publish without delay, which is faster than any model.
        for record in read_bag(bag):
            publisher.publish(to_rclpy_message(record))
        harness.wait_until(
            lambda: all(len(list_outputs(name)) == FRAME_COUNT for name in received), "all outputs"
        )
    written = read_bag(tmp_path / "out/run")
    for name in received:
        replayed = [
            to_rclpy_message(record) for record in written if record.topic == f"/saliency/{name}"
        ]
        assert list_outputs(name) == replayed
    assert all(array.regions for array in list_outputs("regions"))
