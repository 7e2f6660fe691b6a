import pytest

from saliency_ros.ros import typestore
from saliency_ros.ros.node.rclpy_messages import get_message_class, make_message
from saliency_ros.ros.parameters.settings import NodeSettings
from saliency_ros.ros.processor import Processor

pytestmark = pytest.mark.ros


def test_rclpy_and_rosbags_factories_build_equal_messages(robot):
    from importlib.util import find_spec

    from rclpy.serialization import deserialize_message, serialize_message

    image = robot.make_image()
    outputs = []
    for make in (make_message, typestore.make_message):
        processor = Processor(NodeSettings(model="ds"), make)
        requested = processor.topics.keys() - (
            [] if find_spec("vision_msgs") else ["detections", "detections_3d"]
        )
        processor.add_camera_info(robot.make_camera_info())
        processor.add_depth(robot.make_depth(header=image.header))
        outputs.append(dict(processor.process(image, requested)))
    assert outputs[0]["regions"].regions[0].has_box
    for name in requested:
        typename = processor.topics[name]
        live = serialize_message(outputs[0][name])
        stored = bytes(typestore.load_typestore().serialize_cdr(outputs[1][name], typename))
        cls = get_message_class(typename)
        assert deserialize_message(live, cls) == deserialize_message(stored, cls)
