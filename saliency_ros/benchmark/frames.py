"""The benchmark's frames: recorded RGB-D, a simulated pan over images, or a conveyor scene."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle, islice, zip_longest
from typing import TypeVar

import cv2
import numpy as np

from saliency_ros.benchmark.case import BenchmarkCase
from saliency_ros.benchmark.conveyor_scene import ConveyorScene
from saliency_ros.core.arrays import Array
from saliency_ros.core.camera import Camera
from saliency_ros.core.frame import Depth
from saliency_ros.errors import InputError
from saliency_ros.examples.camera_source import CameraFrame, build_camera_info, load_sample_images
from saliency_ros.geometry.depth_registration import register_depth
from saliency_ros.geometry.rotations import matrix_to_quaternion
from saliency_ros.offline.datasets.instance_dataset import LabelledFrame
from saliency_ros.ros import message_types
from saliency_ros.ros.message_types import CAMERA_INFO_TYPES, Message, MessageFactory
from saliency_ros.ros.output.messages_2d import MessageBuilder
from saliency_ros.ros.output.messages_3d import VECTOR_TYPE, build_quaternion, build_xyz

FRAMES_PER_IMAGE = 5
"""Frames generated from each source image."""
HOLE_FRACTION = 0.05
CAMERA_OFFSETS = np.linspace(-0.01, 0.01, 7)
"""Camera offsets in view widths; small enough that no object is truncated."""
DEPTH_TO_COLOUR = np.array([[1, 0, 0, 0.025], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
"""From the optical frame of the unaligned depth camera to the colour camera's, in metres."""
MAX_DEPTH_WIDTH, DEPTH_FOCAL_SCALE = 848, 0.9
INPUT_TYPES = {"tf": message_types.TF_TYPES[0]}
INPUT_TYPES |= dict.fromkeys(("camera_info", "depth_camera_info"), CAMERA_INFO_TYPES[0])
INPUT_TYPES |= {"depth": message_types.IMAGE_TYPE, "image": message_types.IMAGE_TYPE}
Item = TypeVar("Item")


@dataclass(frozen=True)
class SensorFrame:
    """The camera and TF data of one timestamp; `pose` is 4×4, optical frame to world."""

    rgb: Array
    depth: Array | None = None
    """H×W uint16 millimetres."""
    camera: Camera | None = None
    pose: Array | None = None
    depth_camera: Camera | None = None
    """None if the depth is aligned."""

    def get_aligned_depth(self) -> Array | None:
        """Return the depth, registered to the colour camera if it is unaligned."""
        if self.depth is None or not self.camera or not self.depth_camera:
            return self.depth
        depth = Depth.from_array(self.depth)
        return register_depth(depth, self.depth_camera, self.camera, DEPTH_TO_COLOUR).samples

    def build_messages(
        self, make: MessageFactory, stamp: Message, *, tf: bool
    ) -> dict[str, Message]:
        """Return the messages at `stamp`, keyed and ordered as `INPUT_TYPES`; TF only if `tf`."""
        odom, colour, depth_header = (
            make("std_msgs/msg/Header", stamp=stamp, frame_id=name)
            for name in ("odom", "colour_optical", "depth_optical")
        )
        messages = CameraFrame(self.rgb, self.depth, self.camera).build_messages(make, colour)
        transforms = [] if self.pose is None else [_build_tf(make, odom, colour, self.pose)]
        if self.depth_camera and self.depth is not None:
            transforms.append(_build_tf(make, colour, depth_header, DEPTH_TO_COLOUR))
            messages["depth"] = MessageBuilder(make, depth_header).build_image(self.depth)
            messages["depth_camera_info"] = build_camera_info(make, depth_header, self.depth_camera)
        if transforms and tf:
            messages["tf"] = make(INPUT_TYPES["tf"], transforms=transforms)
        return {name: messages[name] for name in INPUT_TYPES if name in messages}


def generate_frames(case: BenchmarkCase, count: int) -> Iterator[SensorFrame]:
    """Yield `count` frames of `case` lazily, so that they do not add to the measured memory."""
    if case.object_count is not None:
        scene = ConveyorScene(case.images, case.object_count, case.size)
        frames = (render_conveyor_frame(scene, x) for x in cycle_ping_pong(CAMERA_OFFSETS.tolist()))
    elif case.images and case.images[0].camera_path:
        posed_images = list(zip_longest(case.images, case.poses))
        frames = (_read_frame(image, pose, case) for image, pose in cycle_ping_pong(posed_images))
    else:
        loaded = (image.read_rgb() for image in cycle(case.images))
        images = loaded if case.images else cycle(load_sample_images())
        frames = (_pan_image(rgb, i, case.size) for rgb in images for i in range(FRAMES_PER_IMAGE))
    return (adapt_to_case(frame, case) for frame in islice(frames, count))


def cycle_ping_pong(items: Sequence[Item]) -> Iterator[Item]:
    """Repeat `items` forwards and backwards, which avoids a jump from the last to the first."""
    return cycle([*items, *items[-2:0:-1]])


def render_conveyor_frame(scene: ConveyorScene, offset: float) -> SensorFrame:
    """Return the frame of a camera `offset` view widths along `scene`."""
    rgb, depth, pose = scene.render_at(offset)
    return SensorFrame(rgb, depth, scene.camera, pose)


def adapt_to_case(frame: SensorFrame, case: BenchmarkCase) -> SensorFrame:
    """Return `frame`, which has aligned depth, with its depth removed or unaligned as in `case`."""
    if not case.depth:
        return SensorFrame(frame.rgb)
    if case.aligned or frame.depth is None or not frame.camera:
        return frame
    width = min(frame.camera.width, MAX_DEPTH_WIDTH)
    camera = frame.camera.resize(width, round(width * frame.camera.height / frame.camera.width))
    camera = replace(camera, fx=DEPTH_FOCAL_SCALE * camera.fx, fy=DEPTH_FOCAL_SCALE * camera.fy)
    shape, inverse = (camera.height, camera.width), np.linalg.inv(DEPTH_TO_COLOUR)
    depth = Depth.from_array(frame.depth).resize(shape)
    registered = register_depth(depth, frame.camera, camera, inverse)
    depth_m = np.nan_to_num(registered.resize(shape).to_metres())
    return replace(frame, depth=(1000 * depth_m).astype(np.uint16), depth_camera=camera)


def _build_tf(make: MessageFactory, parent: Message, child: Message, pose: Array) -> Message:
    translation = build_xyz(make, VECTOR_TYPE, pose[:3, 3])
    rotation = build_quaternion(make, matrix_to_quaternion(pose[:3, :3]))
    transform = make("geometry_msgs/msg/Transform", translation=translation, rotation=rotation)
    typename = "geometry_msgs/msg/TransformStamped"
    return make(typename, header=parent, child_frame_id=child.frame_id, transform=transform)


def _read_frame(image: LabelledFrame, pose: Array | None, case: BenchmarkCase) -> SensorFrame:
    rgb = cv2.resize(image.read_rgb(), case.size)
    if not case.depth:
        return SensorFrame(rgb)
    depth, camera = image.read_depth(), image.read_camera()
    if depth is None or camera is None:
        raise InputError(f"{image.image_path} has no matching file in depth/")
    (width, height), x, y = case.size, case.size[0] / camera.width, case.size[1] / camera.height
    camera = replace(camera, width=width, height=height, fx=x * camera.fx, fy=y * camera.fy)
    camera = replace(camera, cx=x * (camera.cx + 0.5) - 0.5, cy=y * (camera.cy + 0.5) - 0.5)
    resized = cv2.resize(depth, case.size, interpolation=cv2.INTER_NEAREST)
    return SensorFrame(rgb, resized, camera, pose)


def _pan_image(image: Array, step: int, size: tuple[int, int]) -> SensorFrame:
    stride, (width, height) = image.shape[1] // 200, size
    crop = image[:, step * stride : image.shape[1] - (FRAMES_PER_IMAGE - step) * stride]
    rgb = cv2.resize(crop, size)
    camera = Camera(width, height, width, width, width / 2, height / 2)
    return SensorFrame(rgb, _make_floor_depth(*size), camera)


@cache
def _make_floor_depth(width: int, height: int) -> Array:
    rng = np.random.default_rng(0)
    # A plane's inverse depth is linear in the image.
    depth_mm = 1 / np.linspace(1 / 4000, 1 / 1000, height)[:, None]
    depth_mm = depth_mm + rng.normal(0, 5, (height, width))
    return (depth_mm * (rng.random((height, width)) > HOLE_FRACTION)).astype(np.uint16)
