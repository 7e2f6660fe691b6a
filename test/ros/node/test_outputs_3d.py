"""Sensor faults, ~/find and the recognition example, in live nodes."""

import cv2
import numpy as np
import pytest

from saliency_ros import Pipeline
from saliency_ros.io.images import read_image
from saliency_ros.ros.node.rclpy_messages import get_message_class

pytestmark = pytest.mark.ros
FIND = "saliency_ros/srv/Find"


def test_live_nodes_serve_find_label_objects_and_report_black_frames(robot, tmp_path):
    for name, colour in (("board", (30, 30, 220)), ("blue", (220, 60, 30))):
        example = robot.make_rgb()
        example[example[..., 0] > 200] = colour
        cv2.imwrite(str(tmp_path / f"{name}.png"), np.roll(example, -60, 1)[20:, 20:])
    node = robot.harness.start_saliency_node({"model": "mdc", "stale_after": 60.0})
    assert "no frame" in robot.call_service("find", FIND).message

    def publish_frame(rgb=None):
        image = robot.make_image(rgb)
        robot.publish("camera_info", robot.make_camera_info())
        robot.publish("depth", robot.make_depth(header=image.header))
        return robot.publish("image", image)

    def find_boxes():
        publish_frame()
        response = robot.call_service("find", FIND)
        return response.success and [obj for obj in response.regions.regions if obj.has_box]

    # No output has a subscriber, so the stream has decoded nothing.
    (region,) = robot.harness.wait_until(find_boxes, "a box")
    assert region.center.z == pytest.approx(2, abs=0.02)

    names = []
    robot.harness.start_node("namer_node", {"photos": str(tmp_path), "model": "mdc"})
    robot.harness.listener.create_subscription(
        get_message_class("std_msgs/msg/String"), "namer/names", lambda m: names.append(m.data), 5
    )
    robot.subscribe("points", "objects")
    robot.harness.wait_until(
        lambda: publish_frame() and any(names) and robot.received["objects"], "a name", 600
    )
    (name,) = set(filter(None, names))
    object_id = int(name.removesuffix(" board"))

    reply = robot.call_service("find", FIND, image=robot.make_image(robot.make_rgb(200, 300)))
    assert (reply.success, reply.regions.image_width, len(reply.regions.regions)) == (True, 200, 1)
    assert "step" in robot.call_service("find", FIND, image=robot.make_image(step=1)).message
    (obj,) = robot.wait_for_output("objects", publish_frame).objects
    assert (obj.id, obj.in_view) == (object_id, True)

    black_headers = []
    black = np.zeros((240, 320, 3), np.uint8)
    status = robot.wait_for_status(
        "sight", "blind, black frame", lambda: black_headers.append(publish_frame(black).header)
    )
    assert status.level == status.ERROR
    assert not [cloud for cloud in robot.received["points"] if cloud.header in black_headers]
    robot.harness.wait_until(lambda: "blind, black frame" in node.log, "the log")


@pytest.mark.parametrize(
    ("frame", "x", "y", "radius"), [("352", 318, 261, 50), ("000", 386, 185, 35)]
)
def test_recognition_model_segments_mug_in_close_up(data_dir, frame, x, y, radius):
    pytest.importorskip("rclpy")
    from saliency_ros.examples.recognition_node import RecognitionSettings

    rgb = read_image(data_dir / "robot-view" / "kitchen" / "images" / f"{frame}.jpg")
    example = cv2.resize(rgb[y - radius : y + radius, x - radius : x + radius], (640, 640))
    result = Pipeline(model=RecognitionSettings.model, device="cpu")(example)
    assert result.mask[300, 320]
    assert 0.1 < max(region.area for region in result.regions) / 640**2 < 0.35
