"""Depth sources other than images, and concurrent requests, in the live node."""

import numpy as np
import pytest

from saliency_ros.ros.message_types import CLOUD_TYPE, DISPARITY_TYPE
from saliency_ros.ros.node.rclpy_messages import get_message_class, make_message
from saliency_ros.ros.output.messages_2d import MessageBuilder

pytestmark = pytest.mark.ros
FIND = "saliency_ros/srv/Find"


def test_node_uses_cloud_or_disparity_as_depth_of_rectified_image(robot):
    harness = robot.harness
    harness.start_saliency_node({"model": "mdc"}, ["-r", "image:=image_rect"])
    robot.subscribe("regions_3d")
    info = robot.make_camera_info()
    info.p = np.column_stack([np.reshape(info.k, (3, 3)), np.zeros(3)]).ravel()
    info.k[0] = 500
    depth_m = np.where(robot.make_rgb()[..., 0] > 200, np.float32(2), np.float32(4))
    rays = np.dstack(np.meshgrid((np.arange(320) - 159.5) / 300, (np.arange(240) - 119.5) / 300, 1))
    builder = MessageBuilder(make_message, harness.make_header())
    cloud = builder.build_cloud((rays * depth_m[..., None])[::2, ::2].reshape(-1, 3))
    pixels = (30 / depth_m).view(np.uint8).ravel()
    fields = {"width": 320, "height": 240, "step": 1280, "encoding": "32FC1", "data": pixels}
    image = make_message("sensor_msgs/msg/Image", **fields)
    disparity = make_message(DISPARITY_TYPE, image=image, f=300.0, t=0.1)
    for typename, depth in ((CLOUD_TYPE, cloud), (DISPARITY_TYPE, disparity)):
        publisher = harness.create_publisher("depth", typename)

        def make_image(depth=depth, publisher=publisher):
            image = robot.make_image()
            depth.header = image.header
            robot.publish("camera_info", info)
            publisher.publish(depth)
            return image

        (region,) = robot.wait_for_output("regions_3d", make_image, "image_rect").regions
        assert (region.center.x, region.center.z) == pytest.approx((0.3, 2), abs=0.03)
        harness.talker.destroy_publisher(publisher)


def test_find_replies_to_every_concurrent_call(robot):
    robot.harness.start_saliency_node({"model": "mdc"})
    robot.call_service("find", FIND)
    service_class = get_message_class(FIND)
    client = robot.harness.listener.create_client(service_class, "saliency/find")
    robot.harness.wait_until(client.service_is_ready, "the service")
    request = service_class.Request(image=robot.make_image(robot.make_rgb(160, 120)))
    futures = [client.call_async(request) for _ in range(40)]
    robot.harness.wait_until(lambda: all(future.done() for future in futures), "40 replies", 20)
    assert all(future.result().regions.regions for future in futures)
