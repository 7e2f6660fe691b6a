"""The robot's base frame in an assembled Frame."""

import numpy as np
import pytest

from saliency_ros.ros.input.frame_assembler import Assembler
from saliency_ros.ros.parameters.settings import NodeSettings
from saliency_ros.ros.typestore import make_message

OPTICAL_ROTATION, IDENTITY = (-0.5, 0.5, -0.5, 0.5), (0.0, 0.0, 0.0, 1.0)


def assemble_frame(messages, parents, base_frame):
    """Return the assembler and a Frame, given `parents` that are each 0.25 m below their child."""
    assembler = Assembler(NodeSettings(base_frame=base_frame), make_message, uses_depth=False)
    assembler.camera_info = messages.make_camera_info()
    for child, parent in zip(["camera", *parents], parents, strict=False):
        x, y, z, w = OPTICAL_ROTATION if child == "camera" else IDENTITY
        transform = make_message(
            "geometry_msgs/msg/Transform",
            translation=make_message("geometry_msgs/msg/Vector3", z=0.25),
            rotation=make_message("geometry_msgs/msg/Quaternion", x=x, y=y, z=z, w=w),
        )
        stamped = make_message(
            "geometry_msgs/msg/TransformStamped",
            header=messages.make_header(frame=parent),
            child_frame_id=child,
            transform=transform,
        )
        tf = make_message("tf2_msgs/msg/TFMessage", transforms=[stamped])
        assembler.tf_buffer.add(tf, static=True)
    assembler.add_image(messages.make_image(np.zeros((240, 320, 3), np.uint8)))
    return assembler, assembler.decode_frame(*assembler.pop_ready(flush=True))


@pytest.mark.parametrize(
    ("parents", "base_frame", "height", "is_on_ground"),
    [
        (["base_link", "base_footprint", "odom"], "", 0.5, True),
        (["base_link", "odom"], "", 0.25, False),
        (["base_link", "base_footprint", "floor"], "floor", 0.75, True),
    ],
)
def test_assembler_prefers_base_frame_then_footprint_then_link(
    messages, parents, base_frame, height, is_on_ground
):
    _, frame = assemble_frame(messages, parents, base_frame)
    assert (frame.pose_in_base[2, 3], frame.is_base_on_ground) == (height, is_on_ground)


def test_assembler_warns_if_tf_lacks_explicit_base_frame(messages):
    assembler, frame = assemble_frame(messages, ["base_link", "odom"], "floor")
    assert frame.pose_in_base is None
    assert "'floor'" in assembler.calibration_warnings[-1]
