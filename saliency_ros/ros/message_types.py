"""Message type names, and the interface that rclpy's and rosbags' messages share."""

from typing import Any, Protocol

Message = Any

IMAGE_TYPE = "sensor_msgs/msg/Image"
IMAGE_TYPES = (IMAGE_TYPE, "sensor_msgs/msg/CompressedImage")
CAMERA_INFO_TYPES = ("sensor_msgs/msg/CameraInfo",)
TF_TYPES = ("tf2_msgs/msg/TFMessage",)
CLOUD_TYPE, REGIONS_TYPE = "sensor_msgs/msg/PointCloud2", "saliency_ros/msg/SalientRegionArray"
DISPARITY_TYPE = "stereo_msgs/msg/DisparityImage"
DEPTH_TYPES = (*IMAGE_TYPES, DISPARITY_TYPE, CLOUD_TYPE)


class MessageFactory(Protocol):
    """Builds a message from a type name such as "std_msgs/msg/Header" and some of its fields.

    Omitted fields are zero or empty. A uint8[] field takes a flat uint8 array.
    """

    def __call__(self, typename: str, /, **fields: Any) -> Message:
        """Return a message of type `typename` with the given `fields`."""


def get_stamp(message: Message) -> float:
    """Return the header stamp of `message` in seconds."""
    return message.header.stamp.sec + message.header.stamp.nanosec * 1e-9


def get_frame_id(message: Message) -> str:
    """Return the frame_id of `message`, without the leading slash that ROS 1 allows."""
    return message.header.frame_id.lstrip("/")
