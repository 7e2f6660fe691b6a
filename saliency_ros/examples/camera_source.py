"""The frame sources of the demo's camera. Imports no rclpy."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.core.camera import Camera
from saliency_ros.core.setting_fields import BaseSettings, setting
from saliency_ros.io.discovery import find_media, is_video, read_frames
from saliency_ros.offline.synthetic.samples import render_demo_views
from saliency_ros.ros.message_types import CAMERA_INFO_TYPES, Message, MessageFactory
from saliency_ros.ros.output.messages_2d import MessageBuilder

SAMPLE_NAMES = ("astronaut", "coffee", "rocket", "chelsea")
MAX_SIDE = 1280
"""Larger images are downscaled to a typical camera resolution, in pixels."""


@dataclass(frozen=True)
class CameraSettings(BaseSettings):
    """The demo camera's parameters."""

    source: str = setting(
        "", "An image, directory, video or webcam index; empty means a rendered depth camera."
    )
    rate: float = setting(30.0, "Frame rate in Hz.", limits=(0.1, 1000.0))
    hold: float = setting(1.0, "Seconds for which each image is shown.", limits=(0.0, 3600.0))
    frame_id: str = setting("camera", "The frames' frame_id.")

    def __post_init__(self) -> None:
        # ROS reads a webcam index as an integer.
        object.__setattr__(self, "source", str(self.source))
        super().__post_init__()


class CameraFrame(NamedTuple):
    """One frame of a camera: H×W×3 uint8 `rgb`, and optionally depth and a calibration."""

    rgb: Array
    depth: Array | None = None
    """H×W uint16 millimetres."""
    camera: Camera | None = None

    def build_messages(self, make: MessageFactory, header: Message) -> dict[str, Message]:
        """Return the frame's messages by topic, each with `header`; the image is last."""
        builder, messages = MessageBuilder(make, header), {}
        if self.camera and self.depth is not None:
            messages["camera_info"] = build_camera_info(make, header, self.camera)
            messages["depth"] = builder.build_image(self.depth)
        return messages | {"image": builder.build_image(self.rgb)}


def build_camera_info(make: MessageFactory, header: Message, camera: Camera) -> Message:
    """Return `camera` as a CameraInfo with `header`."""
    coefficient_count = 4 if camera.fisheye else max(len(camera.distortion), 8)
    return make(
        CAMERA_INFO_TYPES[0],
        header=header,
        width=camera.width,
        height=camera.height,
        k=np.array([camera.fx, 0, camera.cx, 0, camera.fy, camera.cy, 0, 0, 1.0]),
        d=np.array([*camera.distortion, *[0.0] * coefficient_count][:coefficient_count]),
        distortion_model="equidistant" if camera.fisheye else "rational_polynomial",
    )


def load_sample_images(width: int = 640, height: int = 480) -> list[Array]:
    """Return scikit-image's sample images as `height`×`width`×3 uint8 RGB."""
    from skimage import data

    return [
        cv2.resize(getattr(data, name)(), (width, height), interpolation=cv2.INTER_AREA)
        for name in SAMPLE_NAMES
    ]


def iter_camera_frames(settings: CameraSettings) -> Iterator[CameraFrame]:
    """Yield the frames of `settings.source` in an endless loop, or raise InputError.

    Only the rendered samples have depth.
    """
    repeat_count = max(1, round(settings.hold * settings.rate))
    views = () if settings.source else render_demo_views()
    samples = [
        CameraFrame(view.rgb, (1000 * view.depth).astype(np.uint16), view.camera) for view in views
    ]
    while True:
        for sample in samples:
            yield from repeat(sample, repeat_count)
        if settings.source.isdecimal():
            yield from map(_downscale_frame, read_frames(int(settings.source)))
        elif settings.source:
            for path in find_media(Path(settings.source).expanduser()):
                for rgb in read_frames(path):
                    yield from repeat(_downscale_frame(rgb), 1 if is_video(path) else repeat_count)


def _downscale_frame(rgb: Array) -> CameraFrame:
    height, width = rgb.shape[:2]
    scale = MAX_SIDE / max(height, width)
    if scale >= 1:
        return CameraFrame(rgb)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return CameraFrame(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA))
