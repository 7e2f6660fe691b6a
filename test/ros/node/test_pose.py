"""TF input and run-time parameter changes in the live node."""

import time
from collections import deque

import pytest

from saliency_ros.ros.message_types import TF_TYPES, get_stamp
from saliency_ros.ros.node.rclpy_messages import get_message_class, make_message
from saliency_ros.ros.output.messages_3d import build_quaternion, build_xyz

pytestmark = pytest.mark.ros
OPTICAL_ROTATION = (-0.5, 0.5, -0.5, 0.5)


def make_tf_message(header, parent, child, translation=(0, 0, 0), rotation=(0, 0, 0, 1)):
    transform = make_message(
        "geometry_msgs/msg/Transform",
        translation=build_xyz(make_message, "geometry_msgs/msg/Vector3", translation),
        rotation=build_quaternion(make_message, rotation),
    )
    header = make_message("std_msgs/msg/Header", stamp=header.stamp, frame_id=parent)
    typename = "geometry_msgs/msg/TransformStamped"
    stamped = make_message(typename, header=header, child_frame_id=child, transform=transform)
    return make_message(TF_TYPES[0], transforms=[stamped])


@pytest.fixture
def make_tf_publisher(robot):
    pytest.importorskip("tf2_msgs")
    from rclpy.qos import DurabilityPolicy, QoSProfile

    def make_tf_publisher(topic, *, latched=False):
        durability = DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE
        qos = QoSProfile(depth=100, durability=durability)
        return robot.harness.talker.create_publisher(get_message_class(TF_TYPES[0]), topic, qos)

    return make_tf_publisher


def test_node_keeps_ids_after_threshold_change(robot):
    robot.harness.start_node("fusion_node", {"model": "mdc"})
    robot.subscribe("regions", "labels")
    robot.wait_for_output("regions")
    # A backward time jump allocates new ids.
    robot.wait_for_output("regions", lambda: robot.make_image(stamp=1))
    before = robot.wait_for_output("regions").regions[0]
    assert robot.set_parameters(threshold=0.9).successful
    after = robot.wait_for_output("regions").regions[0]
    assert after.id == before.id > 1
    assert after.area < before.area
    assert robot.wait_for_output("labels").encoding == "16UC1"


def test_node_combines_tf_topics_and_waits_for_late_transforms(robot, make_tf_publisher):
    harness, header = robot.harness, robot.harness.make_header()
    latched, volatile = make_tf_publisher("tf_static", latched=True), make_tf_publisher("tf_static")
    latched.publish(make_tf_message(header, "link", "camera", rotation=OPTICAL_ROTATION))
    global_tf, own_tf = make_tf_publisher("/tf"), make_tf_publisher("tf")
    harness.start_saliency_node({"model": "mdc"})
    robot.subscribe("objects")
    headers = deque(maxlen=4)

    def publish_frame():
        headers.append(header := harness.make_header())
        global_tf.publish(make_tf_message(header, "odom", "base", (50, 0, 0)))
        robot.publish("camera_info", robot.make_camera_info())
        robot.publish("depth", robot.make_depth(header=header))
        robot.publish("image", robot.make_image(header=header))
        time.sleep(0.05)

    status = robot.wait_for_status("pose", "does not join 'camera' to 'odom'", publish_frame)
    assert status.level == status.WARN
    volatile.publish(make_tf_message(header, "base", "link", (0, 0, 1)))
    assert robot.wait_for_status("pose", "posed", publish_frame).level == status.OK

    # The robot's own odometry replaces the global one, and lags the images by three frames.
    own_tf.publish(make_tf_message(headers[0], "odom", "base", (7, 0, 0)))
    start_stamp = get_stamp(robot.make_image())

    def list_new_outputs():
        publish_frame()
        own_tf.publish(make_tf_message(headers[0], "odom", "base", (7, 0, 0)))
        outputs = [each for each in robot.received["objects"] if get_stamp(each) > start_stamp]
        return outputs if len(outputs) > 10 else None

    outputs = harness.wait_until(list_new_outputs, "ten frames")
    assert {each.header.frame_id for each in outputs} == {"odom"}
    (tracked,) = [each for each in outputs[-1].objects if each.in_view]
    assert tracked.pose.position.x == pytest.approx(9, abs=0.05)
