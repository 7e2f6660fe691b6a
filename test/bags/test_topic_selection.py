from dataclasses import astuple

import numpy as np
import pytest

from saliency_ros.bags.reader import open_bag
from saliency_ros.bags.topic_selection import InputTopics, TopicSelector
from saliency_ros.errors import InputError
from saliency_ros.ros.typestore import make_message


@pytest.fixture
def select_topics(tmp_path, camera):
    def select_from(messages, registered=False, **requested):
        bag = camera.write_bag(tmp_path / str(len(list(tmp_path.iterdir()))), messages)
        with open_bag(bag) as reader:
            selector = TopicSelector(reader)
            inputs = selector.select(InputTopics(**requested), depth_registered=registered)
            return inputs, selector.warnings

    return select_from


def test_select_prefers_aligned_depth_to_raw_depth(camera, select_topics):
    messages = [
        *camera.make_images(1, "/cam/color/image_raw"),
        *camera.make_images(1, "/cam/color/image_raw/compressed"),
        *camera.make_images(1, "/robot/saliency/overlay"),
        *camera.make_calibration("/cam/color/camera_info"),
        *camera.make_depths(1, "/cam/depth/image_rect_raw", "infrared"),
        *camera.make_calibration("/cam/depth/camera_info", "infrared"),
        *camera.make_depths(1, "/cam/aligned/image_raw"),
        *camera.make_calibration("/cam/aligned/camera_info"),
    ]
    topics = "color/image_raw", "aligned/image_raw", "color/camera_info", "aligned/camera_info"
    inputs = InputTopics(*(f"/cam/{topic}" for topic in topics))
    assert select_topics(messages) == (inputs, [])
    assert select_topics(messages, depth="none")[0].depth == ""


def test_select_with_several_cameras_lists_them_unless_one_is_requested(camera, select_topics):
    messages = [
        *camera.make_images(1, "/left/image", "left"),
        *camera.make_images(1, "/right/image", "right"),
        *camera.make_calibration("/left_info", "left"),
        *camera.make_calibration("/info", "right"),
    ]
    with pytest.raises(InputError, match="--image: /left/image, /right/image"):
        select_topics(messages)
    assert select_topics(messages, image="right/image")[0] == InputTopics(
        "/right/image", "", "/info"
    )
    with pytest.raises(InputError, match="on /front; it has them on /left/image, /right/image"):
        select_topics(messages, image="/front")


def test_select_skips_depth_in_other_frame_unless_registered(camera, select_topics):
    messages = (
        camera.make_images(1) + camera.make_calibration() + camera.make_depths(1, "/range", "other")
    )
    inputs, warnings = select_topics(messages)
    assert inputs.depth == ""
    assert "/range is not in the frame of" in warnings[0]
    assert select_topics(messages, registered=True)[0].depth == "/range"


def test_select_with_requested_depth_and_no_calibration_raises(camera, select_topics):
    with pytest.raises(InputError, match="--camera-info"):
        select_topics(camera.make_images(1) + camera.make_depths(1, "/range"), depth="/range")


# Columns: role, topic, encoding (K for a CameraInfo) and frame_id. Roles 1 to 4 are the expected
# image, depth, camera_info and depth_camera_info.
LAYOUTS = {
    "realsense": """
        1 /camera/camera/color/image_raw rgb8 c
        3 /camera/camera/color/camera_info K c
        2 /camera/camera/depth/image_rect_raw 16UC1 d
        4 /camera/camera/depth/camera_info K d
        - /camera/camera/depth/image_rect_raw/compressedDepth 16UC1;compressedDepth d
        - /camera/camera/infra1/image_rect_raw mono8 i
        - /camera/camera/infra2/image_rect_raw mono8 j
        - /camera/camera/aligned_depth_to_infra1/image_raw 16UC1 i
        - /camera/camera/confidence/image_rect_raw mono8 d""",
    "realsense, aligned": """
        1 /camera/color/image_raw rgb8 c
        3 /camera/color/camera_info K c
        - /camera/depth/image_rect_raw 16UC1 d
        - /camera/depth/camera_info K d
        2 /camera/aligned_depth_to_color/image_raw 16UC1 c
        4 /camera/aligned_depth_to_color/camera_info K c""",
    "zed": """
        1 /zed/zed_node/rgb/image_rect_color bgra8 l
        3 /zed/zed_node/rgb/camera_info K l
        - /zed/zed_node/rgb_raw/image_raw_color bgra8 l
        - /zed/zed_node/rgb_gray/image_rect_gray mono8 l
        - /zed/zed_node/left/image_rect_color bgra8 l
        - /zed/zed_node/left/camera_info K l
        - /zed/zed_node/left_raw/image_raw_color bgra8 l
        - /zed/zed_node/right/image_rect_color bgra8 r
        - /zed/zed_node/stereo/image_rect_color bgra8 m
        - /zed/zed_node/confidence/confidence_map 32FC1 l
        - /zed/zed_node/roi_mask/image mono8 l
        2 /zed/zed_node/depth/depth_registered 32FC1 l
        4 /zed/zed_node/depth/camera_info K l""",
    "zed, newer": """
        1 /zed/zed_node/rgb/color/rect/image bgra8 l
        3 /zed/zed_node/rgb/color/rect/camera_info K l
        - /zed/zed_node/rgb/color/raw/image bgra8 l
        - /zed/zed_node/rgb/color/raw/camera_info K l
        2 /zed/zed_node/depth/depth_registered 32FC1 l""",
    "oak-d": """
        1 /oak/rgb/image_raw/compressed bgr8;jpeg c
        - /oak/rgb/image_raw/compressedDepth empty c
        - /oak/rgb/image_rect/compressed bgr8;jpeg c
        - /oak/rgb/preview/image_raw bgr8 c
        - /oak/nn/passthrough/image_raw bgr8 c
        3 /oak/rgb/camera_info K c
        - /oak/right/image_rect mono8 r
        - /oak/stereo/image_raw/compressed 16UC1;jpeg c
        2 /oak/stereo/image_raw/compressedDepth 16UC1;compressedDepth c
        4 /oak/stereo/camera_info K c""",
    "orbbec": """
        1 /camera/color/image_raw rgb8 c
        3 /camera/color/camera_info K c
        2 /camera/depth/image_raw 16UC1 d
        4 /camera/depth/camera_info K d
        - /camera/depth_to_color/image_raw rgb8 c
        - /camera/ir/image_raw mono16 d
        - /camera/ir/camera_info K d""",
    "infrared and depth": """
        1 /depth_camera/left_ir/image_raw 16UC1 d
        3 /depth_camera/left_ir/camera_info K d
        - /depth_camera/right_ir/image_raw 16UC1 d
        2 /depth_camera/depth/image_raw 16UC1 d""",
    "usb_cam and image_proc": """
        1 /image_raw yuv422_yuy2 c
        - /image_raw/compressed yuv422_yuy2;jpeg c
        - /image_raw/zstd zstd; c
        - /image_rect rgb8 c
        3 /camera_info K c""",
    "gazebo": """
        1 /rgbd_camera/image rgb8 c
        2 /rgbd_camera/depth_image 32FC1 c
        3 /rgbd_camera/camera_info K c""",
    "gazebo classic": """
        1 /depth_camera/image_raw rgb8 c
        3 /depth_camera/camera_info K c
        2 /depth_camera/depth/image_raw 32FC1 c
        4 /depth_camera/depth/camera_info K c""",
    "thermal": "1 /boson/image_raw 16UC1 t",
    "colour beside thermal": """
        1 /front/image_raw rgb8 c
        3 /front/camera_info K c
        - /thermal/image_raw 16UC1 c""",
    "a calibration of another camera beside the image": """
        1 /image rgb8 c
        - /camera_info K other
        3 /front_info K c""",
}


def make_topic(camera, topic, encoding, frame):
    if encoding == "K":
        return camera.make_calibration(topic, frame)
    fields = {
        "header": camera.make_header(0, frame),
        "data": np.zeros(0 if encoding == "empty" else 4, np.uint8),
    }
    if ";" in encoding or encoding == "empty":
        message = make_message(
            "sensor_msgs/msg/CompressedImage", format=encoding.strip(";"), **fields
        )
    else:
        message = make_message("sensor_msgs/msg/Image", encoding=encoding, **fields)
    return [(topic, 1, message)]


@pytest.mark.parametrize("name", LAYOUTS)
def test_select_finds_topics_of_each_driver_without_options(camera, select_topics, name):
    lines = [line.split() for line in LAYOUTS[name].strip().splitlines()]
    inputs, warnings = select_topics(
        [entry for line in lines for entry in make_topic(camera, *line[1:])]
    )
    expected = {line[0]: line[1] for line in lines}
    assert astuple(inputs) == tuple(expected.get(role, "") for role in "1234")
    assert not warnings


def test_select_with_colour_and_grey_devices_raises(camera, select_topics):
    front = make_topic(camera, "/front/color/image_raw", "rgb8", "f")
    with pytest.raises(InputError, match="several camera topics"):
        select_topics(front + make_topic(camera, "/rear/image_raw", "mono8", "r"))
