"""Video packets and unaligned depth in the live node."""

import time
from array import array

import numpy as np
import pytest

from saliency_ros.ros.node.rclpy_messages import make_message

pytestmark = pytest.mark.ros


def test_node_decodes_skipped_video_packets_and_registers_depth(robot, encode_video):
    harness = robot.harness
    remaps = ["-r", "depth:=eye/depth/image", "-r", "image:=image/compressed"]
    node = harness.start_node(
        "fusion_node", {"model": "mdc", "max_rate": 5.0, "stale_after": 600.0}, remaps
    )
    harness.wait_until(lambda: "active; listening" in node.log, "the node to start", 600)
    # Only the first is a key frame, and the board moves in the second.
    frames = [np.roll(robot.make_rgb(), -100, 1)] + [robot.make_rgb()] * 200
    packets = [packet for _, packet in encode_video(frames, key_every=1000)]
    camera = harness.create_publisher("image/compressed", "sensor_msgs/msg/CompressedImage")
    robot.wait_for_status("frames", "idle")

    def publish_packet(packet):
        data = array("B", packet)
        message = make_message(
            "sensor_msgs/msg/CompressedImage", header=harness.make_header(), data=data
        )
        camera.publish(message)
        return message.header

    # No output has a subscriber yet.
    for packet in packets[:3]:
        publish_packet(packet)
    harness.wait_until(lambda: robot.get_frame_stats()["received"] == "3", "the first packets")
    robot.subscribe("regions_3d")
    # This depth camera's view is twice as wide.
    millimetres = np.pad(np.where(robot.make_rgb()[::2, ::2, 0] > 200, 2000, 4000), ((60,), (80,)))
    info = robot.make_camera_info()
    info.k[0] = info.k[4] = 150.0
    robot.publish("eye/depth/camera_info", info)
    robot.publish("camera_info", robot.make_camera_info())
    robot.wait_for_status("frames", "waiting for the first frame")
    remaining = iter(packets[3:])

    def publish_and_poll():
        header = publish_packet(next(remaining))
        depth = robot.make_depth()
        depth.header.stamp, depth.header.frame_id = header.stamp, "infrared"
        depth.data = array("B", millimetres.astype("<u2").tobytes())
        robot.publish("eye/depth/image", depth)
        time.sleep(0.1)
        return robot.received["regions_3d"][2:]

    (region,) = harness.wait_until(publish_and_poll, "3D regions")[0].regions
    assert (region.center.x, region.center.z) == pytest.approx((0.3, 2), abs=0.02)
    assert robot.wait_for_status("depth", "coaxial", publish_and_poll).level == b"\1"
