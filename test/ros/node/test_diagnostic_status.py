import pytest

from saliency_ros.ros.node.rclpy_messages import get_message_class, make_message

pytestmark = pytest.mark.ros
SHORT_TIMEOUT = {"model": "mdc", "stale_after": 0.5}


def test_frames_status_names_the_cause_of_missing_images(robot):
    node = robot.harness.start_saliency_node(SHORT_TIMEOUT | {"reliability": "reliable"})
    robot.subscribe("mask")
    status = robot.wait_for_status("frames", f"no publisher on {robot.harness.namespace}/image")
    assert status.level == status.ERROR
    # No 3D output has a subscriber, so missing 3D inputs are not a fault.
    assert robot.wait_for_status("depth", "no publisher").level == status.OK
    assert robot.wait_for_status("calibration", "no publisher").level == status.OK

    from rclpy.qos import qos_profile_sensor_data

    image = get_message_class("sensor_msgs/msg/Image")
    camera = robot.harness.talker.create_publisher(image, "image", qos_profile_sensor_data)
    assert robot.wait_for_status("frames", "QoS mismatch").level == status.ERROR
    assert robot.set_parameters(reliability="auto").successful
    robot.wait_for_status("frames", "nothing has arrived")
    running = robot.wait_for_status("frames", "running", lambda: camera.publish(robot.make_image()))
    values = {item.key: item.value for item in running.values}
    assert running.level == status.OK
    assert float(values["latency (ms)"]) >= float(values["processing (ms)"]) > 0
    assert (values["model"], "kernels: " in values["device"]) == ("mdc", True)
    assert "rate (Hz)" in values
    robot.wait_for_status(
        "frames", "stale stamps", lambda: camera.publish(robot.make_image(stamp=1000))
    )
    robot.wait_for_status("frames", "stale: nothing on")
    assert node.log.count("QoS mismatch") == 1


def test_statuses_name_the_cause_of_missing_3d_outputs(robot):
    robot.harness.start_saliency_node(SHORT_TIMEOUT)
    robot.subscribe("points", "mask")
    info, offset, frame = make_message("sensor_msgs/msg/CameraInfo"), 0, "camera"

    def publish_frame():
        image, header = robot.make_image(), robot.harness.make_header(frame)
        header.stamp.sec += offset
        image.header.stamp.nanosec = header.stamp.nanosec
        robot.publish("camera_info", info)
        robot.publish("depth", robot.make_depth(header=header))
        robot.publish("image", image)

    def wait_for_warning(name, text, action=publish_frame):
        robot.harness.wait_until(
            lambda: robot.wait_for_status(name, text, action).level == b"\1", "a warning"
        )

    wait_for_warning("calibration", "no publisher", lambda: None)
    wait_for_warning("depth", "no publisher", lambda: None)
    wait_for_warning("calibration", "not calibrated")
    # A pair that is still in flight would use the next calibration and produce a cloud.
    robot.wait_for_output()
    info, offset = robot.make_camera_info(), -1000
    wait_for_warning("depth", "never pairs")
    offset, frame = 0, "infrared"
    wait_for_warning("depth", "not registered")
    assert not robot.received["points"]
    frame = "camera"
    assert robot.wait_for_status("depth", "pairing", publish_frame).level == b"\0"
    robot.harness.wait_until(lambda: robot.received["points"], "a cloud")


def test_depth_status_reports_wrong_topic_type(robot):
    robot.harness.talker.create_publisher(
        get_message_class("sensor_msgs/msg/LaserScan"), "depth", 1
    )
    robot.harness.start_saliency_node(SHORT_TIMEOUT)
    assert "LaserScan" in robot.wait_for_status("depth", "wrong type").message


def test_latency_uses_clock_topic_with_sim_time(robot):
    clock = f"{robot.harness.namespace}/clock"
    robot.harness.start_node(
        "fusion_node", {"model": "mdc", "use_sim_time": True}, ["-r", f"/clock:={clock}"]
    )
    robot.subscribe("mask")
    # Diagnostics are published although the clock does not advance.
    robot.wait_for_output("mask", lambda: robot.make_image(stamp=50))
    robot.wait_for_status(
        "frames", "stale stamps", lambda: robot.publish("image", robot.make_image(stamp=50))
    )
    clock_publisher = robot.harness.create_publisher(clock, "rosgraph_msgs/msg/Clock")

    def publish_tick():
        clock_publisher.publish(
            make_message(
                "rosgraph_msgs/msg/Clock", clock=robot.make_image(stamp=50.25).header.stamp
            )
        )
        robot.publish("image", robot.make_image(stamp=50))

    def get_latency():
        values = robot.wait_for_status("frames", "running", publish_tick).values
        return {item.key: item.value for item in values}["latency (ms)"]

    robot.harness.wait_until(lambda: get_latency() == "250.0", "the simulated latency")
