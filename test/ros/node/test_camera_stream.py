"""Frame processing in the installed node. Tests that must detect the board set the model."""

import signal
import time
from array import array
from importlib.util import find_spec

import cv2
import numpy as np
import pytest

from saliency_ros import Camera, Pipeline
from saliency_ros.examples.camera_source import load_sample_images
from saliency_ros.ros.message_types import get_stamp
from saliency_ros.ros.node.rclpy_messages import make_message
from saliency_ros.ros.output.topics import OUTPUTS_3D, list_outputs

pytestmark = pytest.mark.ros
FAST_SETTINGS = {"model": "ds"}


def get_pixels(image):
    return np.frombuffer(image.data, np.uint8).reshape(image.height, image.width, -1).squeeze()


def test_node_outputs_equal_library_results(robot):
    node = robot.harness.start_saliency_node({"smoothing": 0})
    pipeline, rgb = Pipeline(), load_sample_images(320, 240)[1]
    depth = np.frombuffer(robot.make_depth().data, "<u2").reshape(240, 320)
    camera = Camera(320, 240, 300, 300, 159.5, 119.5)
    expected = pipeline(rgb, maps=pipeline.map_names, depth=depth, camera=camera)
    assert expected.regions
    outputs = list(list_outputs(pipeline.map_names))
    if not find_spec("vision_msgs"):
        outputs = [name for name in outputs if not name.startswith("detections")]
    robot.subscribe(*outputs)

    def make_frame():
        image = robot.make_image(rgb)
        robot.publish("camera_info", robot.make_camera_info())
        robot.publish("depth", robot.make_depth(header=image.header))
        return image

    for output in outputs:
        robot.wait_for_output(output, make_frame)
    image = robot.publish("image", make_frame())
    robot.harness.wait_until(
        lambda: all(get_stamp(image) in robot.get_stamps(name) for name in outputs), "all outputs"
    )
    actual = {output: robot.received[output][-1] for output in outputs}
    assert all(
        m.header == image.header
        for m in (actual | {"markers": actual["markers"].markers[1]}).values()
    )
    images = {"mask": expected.mask, "map": expected.saliency}
    for name, values in (images | {f"maps/{n}": v for n, v in expected.maps.items()}).items():
        assert (actual[name].encoding, actual[name].step) == ("mono8", 320)
        assert np.array_equal(get_pixels(actual[name]), values)
    assert (actual["overlay"].encoding, get_pixels(actual["overlay"]).shape) == ("rgb8", rgb.shape)
    assert [(r.roi.x_offset, r.roi.y_offset, r.area) for r in actual["regions"].regions] == [
        (r.x, r.y, r.area) for r in expected.regions
    ]
    assert len(actual["crops"].crops) == len(expected.regions)
    assert actual["points"].width > 0
    assert node.log.count("vision_msgs is not installed") == ("detections" not in outputs)


def test_node_drops_counts_and_logs_invalid_frames(robot):
    node = robot.harness.start_saliency_node(FAST_SETTINGS | {"every_frame": True})
    robot.subscribe("mask")
    robot.wait_for_output()
    invalid_fields = [
        {"data": array("B")},
        {"step": 3},
        {"encoding": "h264"},
        {"height": 10**9},
    ] * 3
    invalid_stamps = []
    for fields in invalid_fields:
        invalid_stamps.append(get_stamp(robot.publish("image", robot.make_image(**fields))))
        assert get_pixels(robot.process_once(robot.make_image())).any()
    assert not set(invalid_stamps) & set(robot.get_stamps("mask"))
    counts = robot.get_frame_stats()
    causes = ("malformed", "unknown encoding", "too large")
    assert [counts[f"dropped: {cause}"] for cause in causes] == ["6", "3", "3"]
    assert f"{robot.harness.namespace}/image: unknown encoding 'h264'" in node.log
    assert node.log.count("dropped a frame") < len(invalid_fields)
    status = robot.wait_for_status(
        "frames", "step is 3", lambda: robot.publish("image", robot.make_image(step=3))
    )
    assert status.level == status.ERROR


def test_node_continues_after_stamp_size_and_qos_changes(robot):
    robot.harness.start_saliency_node(FAST_SETTINGS)
    robot.subscribe("mask")
    robot.wait_for_output()
    for stamp in (100, 100.1, 5, 5, 0, 0, 2e9):
        assert get_pixels(robot.process_once(robot.make_image(stamp=stamp))).any()
    for size in ((1920, 1080), (33, 77), (1, 1), (640, 480)):
        mask = robot.process_once(robot.make_image(robot.make_rgb(*size)))
        assert (mask.width, mask.height) == size
    for reliable, qos in ((False, "best effort"), (True, "reliable")):
        robot.remove_publisher("image")
        assert get_pixels(robot.wait_for_output(reliable=reliable)).any()
        robot.harness.wait_until(
            lambda qos=qos: robot.get_frame_stats()["qos"] == qos, f"{qos} QoS"
        )


@pytest.mark.parametrize("topic", ["camera/compressed", "jpeg"])
def test_node_subscribes_to_compressed_topic_without_a_setting(robot, topic):
    robot.harness.start_node("fusion_node", FAST_SETTINGS, ["-r", f"image:={topic}"])
    robot.subscribe("mask")
    jpeg = cv2.imencode(".jpg", robot.make_rgb()[..., ::-1])[1].ravel()

    def make_frame(data=jpeg):
        return make_message(
            "sensor_msgs/msg/CompressedImage", header=robot.harness.make_header(), data=data
        )

    assert get_pixels(robot.wait_for_output("mask", make_frame, topic))[130, 205] == 255
    robot.wait_for_status(
        "frames", "truncated", lambda: robot.publish(topic, make_frame(jpeg[:-500]))
    )
    assert get_pixels(robot.wait_for_output("mask", make_frame, topic))[130, 205] == 255


@pytest.mark.parametrize("every_frame", [False, True])
def test_busy_node_drops_stale_frames_unless_every_frame_is_set(robot, every_frame):
    node = robot.harness.start_saliency_node(
        FAST_SETTINGS | {"every_frame": every_frame, "max_rate": every_frame * 0.1}
    )
    robot.subscribe("mask")
    robot.wait_for_output()
    robot.process_once(robot.make_image())
    before = int(robot.get_frame_stats()["dropped: overtaken by a newer one"])
    # Pausing the process simulates a slow frame, independently of the machine's load.
    node.popen.send_signal(signal.SIGSTOP)
    sent = [get_stamp(robot.publish("image", robot.make_image())) for _ in range(5)]
    node.popen.send_signal(signal.SIGCONT)
    robot.harness.wait_until(
        lambda: sent[-1] in robot.get_stamps("mask"), "the newest frame's mask"
    )
    processed = [stamp for stamp in robot.get_stamps("mask") if stamp in sent]
    assert (processed == sent) == every_frame
    assert int(robot.get_frame_stats()["dropped: overtaken by a newer one"]) - before == 5 - len(
        processed
    )


def test_node_obeys_max_rate_and_skips_decoding_without_subscribers(robot):
    robot.harness.start_saliency_node(FAST_SETTINGS | {"max_rate": 2})
    robot.wait_for_status(
        "frames", "idle", lambda: robot.publish("image", robot.make_image(encoding="h264"))
    )
    assert int(robot.get_frame_stats()["received"]) > 0
    assert "dropped: unknown encoding" not in robot.get_frame_stats()
    robot.subscribe("mask")
    start_time = time.monotonic()
    robot.harness.wait_until(
        lambda: robot.publish("image", robot.make_image()) and robot.received["mask"][4:], "masks"
    )
    assert time.monotonic() - start_time > 3.5 / 2
    assert int(robot.get_frame_stats()["dropped: over max_rate"]) > 0


def test_node_uses_latched_calibration_and_does_not_wait_for_late_depth(robot):
    from rclpy.qos import DurabilityPolicy, QoSProfile

    info = robot.make_camera_info()
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    robot.harness.talker.create_publisher(type(info), "camera_info", latched).publish(info)
    robot.harness.start_saliency_node(FAST_SETTINGS)
    outputs_3d = [name for name in OUTPUTS_3D if name != "detections_3d"]  # That needs vision_msgs.
    robot.subscribe("regions", *outputs_3d)
    robot.wait_for_status("calibration", "calibrated")
    (region,) = robot.wait_for_output("regions").regions
    assert (region.has_bearing, region.has_box) == (True, False)
    assert not any(robot.received[output] for output in outputs_3d)

    def make_late_depth():
        return robot.make_depth(header=robot.process_once(robot.make_image(), "regions").header)

    (region,) = robot.wait_for_output("regions_3d", make_late_depth, "depth").regions
    center = region.center.x, region.center.y, region.center.z
    assert center == pytest.approx((0.3, 0.05, 2.0), abs=0.015)


def test_nodes_in_two_namespaces_process_separate_cameras(make_robot):
    robots = {(320, 240): make_robot(), (200, 300): make_robot()}
    for robot in robots.values():
        robot.harness.start_saliency_node(FAST_SETTINGS)
        robot.subscribe("mask")
    for size, robot in [*robots.items()] * 2:
        robot.wait_for_output(
            "mask", lambda robot=robot, size=size: robot.make_image(robot.make_rgb(*size))
        )
    for size, robot in robots.items():
        assert {(mask.width, mask.height) for mask in robot.received["mask"]} == {size}
