import cv2
import numpy as np
import pytest
from skimage import data

from saliency_ros.ros.typestore import make_message


class FakeMessages:
    """Builds a camera's messages, as rosbags would read them."""

    def make_header(self, stamp=1.0, frame="camera"):
        sec, nanosec = divmod(round(stamp * 1e9), 10**9)
        time = make_message("builtin_interfaces/msg/Time", sec=sec, nanosec=nanosec)
        return make_message("std_msgs/msg/Header", stamp=time, frame_id=frame)

    def make_image(
        self,
        samples,
        encoding="rgb8",
        *,
        pad=0,
        big_endian=False,
        stamp=1.0,
        frame="camera",
        **overrides,
    ):
        ordered = samples.astype(samples.dtype.newbyteorder(">" if big_endian else "<"), order="C")
        rows = ordered.reshape(len(samples), -1).view(np.uint8)
        rows = np.pad(rows, ((0, 0), (0, pad)), constant_values=77)
        fields = {
            "header": self.make_header(stamp, frame),
            "height": samples.shape[0],
            "width": samples.shape[1],
            "encoding": encoding,
            "is_bigendian": int(big_endian),
            "step": rows.shape[1],
            "data": rows.ravel(),
        }
        return make_message("sensor_msgs/msg/Image", **fields | overrides)

    def make_compressed(self, payload, format_name="jpeg"):
        return make_message(
            "sensor_msgs/msg/CompressedImage",
            header=self.make_header(),
            format=format_name,
            data=np.frombuffer(payload, np.uint8),
        )

    def make_camera_info(self, width=320, height=240, focal=300.0, **overrides):
        k = np.array([focal, 0, (width - 1) / 2, 0, focal, (height - 1) / 2, 0, 0, 1])
        fields = {"header": self.make_header(), "width": width, "height": height, "k": k}
        return make_message("sensor_msgs/msg/CameraInfo", **fields | overrides)


@pytest.fixture(scope="session")
def messages():
    return FakeMessages()


@pytest.fixture(scope="session")
def sample_image():
    return cv2.resize(data.astronaut(), (160, 120), interpolation=cv2.INTER_AREA)
