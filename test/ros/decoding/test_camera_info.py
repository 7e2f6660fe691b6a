from types import SimpleNamespace

import numpy as np
import pytest

from saliency_ros.ros.decoding.camera_info import decode_camera, decode_camera_pose
from saliency_ros.ros.decoding.errors import MessageError
from saliency_ros.ros.topic_names import is_rectified_topic
from saliency_ros.ros.typestore import make_message


def get_intrinsics(camera):
    return camera.fx, camera.fy, camera.cx, camera.cy


def test_decode_camera_scales_intrinsics_to_resized_image(messages):
    camera = decode_camera(messages.make_camera_info(640, 480, 600.0), 320, 240)
    assert get_intrinsics(camera) == (300, 300, 159.5, 119.5)


def test_decode_camera_accepts_principal_point_off_centre_on_one_axis(messages):
    info = messages.make_camera_info(320, 120, k=np.array([300, 0, 160, 0, 300, 0, 0, 0, 1]))
    assert get_intrinsics(decode_camera(info, 320, 120)) == (300, 300, 160, 0)


def test_decode_camera_applies_roi_and_binning(messages):
    roi = make_message(
        "sensor_msgs/msg/RegionOfInterest", x_offset=120, y_offset=40, width=400, height=400
    )
    info = messages.make_camera_info(640, 480, 600.0, roi=roi, binning_x=2, binning_y=4)
    assert get_intrinsics(decode_camera(info, 200, 100)) == (300, 150, 99.5, 49.5)


def test_decode_camera_uses_p_without_distortion_when_rectified(messages):
    p = np.array([250.0, 0, 150, 0, 0, 260, 110, 0, 0, 0, 1, 0])
    info = messages.make_camera_info(
        p=p, d=np.array([-0.3, 0, 0, 0]), distortion_model="equidistant"
    )
    raw, rectified = (decode_camera(info, 320, 240, rectified=flag) for flag in (False, True))
    assert (raw.fx, raw.distortion[0], raw.fisheye) == (300, -0.3, True)
    assert get_intrinsics(rectified) == (250, 260, 150, 110)
    assert (rectified.distortion, rectified.fisheye) == ((), False)


def test_decode_camera_uses_the_only_matrix_that_is_set(messages):
    p = np.array([250.0, 0, 150, 0, 0, 260, 110, 0, 0, 0, 1, 0])
    without_k = decode_camera(messages.make_camera_info(k=np.zeros(9), p=p), 320, 240)
    assert get_intrinsics(without_k) == (250, 260, 150, 110)
    info = messages.make_camera_info(d=np.array([-0.3]), distortion_model="plumb_bob")
    without_p = decode_camera(info, 320, 240, rectified=True)
    assert (without_p.fx, without_p.distortion) == (300, ())


@pytest.mark.parametrize(
    ("image_frame", "info_frame", "expected"),
    [
        ("left_optical", "left_optical", (0.12, -0.01)),
        ("right_arm/left_optical", "", (0.12, -0.01)),
        ("right_optical", "right_optical", (0, 0)),  # ZED.
        ("infra2_optical", "infra1_optical", (0, 0)),  # RealSense.
    ],
)
def test_decode_camera_pose_adds_baseline_unless_frame_includes_it(
    messages, image_frame, info_frame, expected
):
    p = np.array([250.0, 0, 150, -30, 0, 260, 110, 2.6, 0, 0, 1, 0])
    info = messages.make_camera_info(p=p, header=messages.make_header(frame=info_frame))
    assert decode_camera_pose(info, image_frame, True)[:2, 3] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("topic", "expected"),
    [
        ("/camera/image_rect_color/compressed", True),
        ("/camera/camera/depth/image_rect_raw", True),
        ("/zed/zed_node/rgb/color/rect/image", True),
        ("/zed/zed_node/left_raw/image_raw_color", False),
        ("/directional/image", None),
    ],
)
def test_is_rectified_topic_follows_driver_conventions(topic, expected):
    assert is_rectified_topic(topic) is expected


def test_decode_camera_accepts_ros1_upper_case_fields(messages):
    info = messages.make_camera_info()
    ros1 = {name.upper() if len(name) == 1 else name: value for name, value in vars(info).items()}
    assert decode_camera(SimpleNamespace(**ros1), 320, 240) == decode_camera(info, 320, 240)


@pytest.mark.parametrize(
    ("fields", "expected_error"),
    [
        ({"k": np.zeros(9)}, "not calibrated"),
        ({"k": np.full(9, np.nan)}, "not calibrated"),
        ({"d": np.array([0.1, np.nan])}, r"its distortion is \[0.1, nan\]"),
        ({"k": np.array([300, 0, np.nan, 0, 300, 120, 0, 0, 1])}, "its principal point"),
        ({"k": np.array([600, 0, 320, 0, 600, 240, 0, 0, 1])}, "for about 640×480"),
        ({"width": 424}, "for 424×240, but the image is 320×240"),
        ({"distortion_model": "double_sphere", "d": np.ones(2)}, "double_sphere"),
        ({"distortion_model": "rational_polynomial", "d": np.ones(15)}, "15 coefficients"),
    ],
)
def test_decode_camera_rejects_invalid_calibration(messages, fields, expected_error):
    with pytest.raises(MessageError, match=expected_error):
        decode_camera(messages.make_camera_info(**fields), 320, 240)
