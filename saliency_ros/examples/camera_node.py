"""The demo's camera node."""

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from saliency_ros.examples.camera_source import CameraSettings, iter_camera_frames
from saliency_ros.ros.node.parameters import declare_settings
from saliency_ros.ros.node.rclpy_messages import make_message


class CameraNode(Node):
    """Publishes samples, images, a video or a webcam in a loop, while `image` has a subscriber."""

    def __init__(self) -> None:
        super().__init__("demo_camera")
        specs = CameraSettings.get_specs()
        self._settings = declare_settings(self, CameraSettings, read_only=specs)
        self._frames = iter_camera_frames(self._settings)
        types = {"image": Image}
        if not self._settings.source:
            types |= {"depth": Image, "camera_info": CameraInfo}
        self._outputs = {name: self.create_publisher(cls, name, 5) for name, cls in types.items()}

    def start(self) -> None:
        """Start publishing, or raise InputError if the source cannot be read."""
        next(self._frames)
        self.create_timer(1 / self._settings.rate, self._publish_frame)

    def _publish_frame(self) -> None:
        if self._outputs["image"].get_subscription_count():
            frame = next(self._frames)
            header = Header(stamp=self.get_clock().now().to_msg(), frame_id=self._settings.frame_id)
            for name, message in frame.build_messages(make_message, header).items():
                self._outputs[name].publish(message)
