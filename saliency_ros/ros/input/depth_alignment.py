"""Decodes depth images, disparity images and clouds, and registers them to the image's camera."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.core.camera import Camera, has_same_aspect
from saliency_ros.core.frame import Depth
from saliency_ros.errors import FrameError
from saliency_ros.geometry.cloud_registration import count_visible, register_points, sample_points
from saliency_ros.geometry.depth_registration import register_depth
from saliency_ros.geometry.frame_geometry import X_FORWARD
from saliency_ros.ros.decoding.camera_info import decode_camera, decode_camera_pose
from saliency_ros.ros.decoding.depth import DepthUnitDetector, decode_depth, is_disparity
from saliency_ros.ros.decoding.errors import MessageError
from saliency_ros.ros.decoding.point_cloud import decode_points, is_point_cloud
from saliency_ros.ros.input.tf_buffer import TfBuffer, TransformError
from saliency_ros.ros.message_types import Message, get_frame_id, get_stamp
from saliency_ros.ros.parameters.settings import NodeSettings
from saliency_ros.ros.topic_names import is_rectified_topic


@dataclass(frozen=True)
class DepthTarget:
    """The image that depth is registered to."""

    camera: Camera
    camera_info: Message
    is_rectified: bool
    frame_id: str
    optical_to_frame: Array
    """4×4, from the optical frame of `camera` to `frame_id`."""
    tf_buffer: TfBuffer
    resolve_axes: Callable[[str], Array]
    """Returns the 4×4 rotation from optical axes to those of a camera's frame_id."""


class DepthAligner:
    """Registers one depth stream. Assign its `topic` name and its `camera_info`."""

    def __init__(self) -> None:
        self.topic = ""
        self.camera_info: Message | None = None
        self.warnings: list[str] = []
        """The assumptions that were needed to align the last depth message."""
        self._unit = DepthUnitDetector()

    def align(self, message: Message, target: DepthTarget, settings: NodeSettings) -> Depth:
        """Return `message` as depth that is registered to `target`, or raise FrameError."""
        self.warnings = []
        if is_point_cloud(message):
            return self._align_cloud(message, target, settings)
        depth = self._apply_unit(decode_depth(message), settings)
        if settings.depth_registered:
            return depth
        source, source_pose = self._calibrate(message, depth, target, settings)
        try:
            transform = self._lookup(message, target) @ source_pose
        except TransformError as error:
            transform = self._assume_coaxial(error)
        if _is_same_projection(source, target.camera) and abs(transform - np.eye(4)).max() < 1e-4:
            return depth
        return register_depth(depth, source, target.camera, transform)

    def _apply_unit(self, depth: Depth, settings: NodeSettings) -> Depth:
        depth = self._unit.apply(depth, settings.depth_unit)
        if self._unit.is_millimetres:
            self.warnings.append("float depth is assumed to be millimetres; set depth_unit")
        return depth

    def _lookup(self, message: Message, target: DepthTarget) -> Array:
        """Return the 4×4 transform from the frame of `message` to the target's optical frame."""
        frames = target.frame_id, get_frame_id(message)
        try:
            transform = target.tf_buffer.lookup(*frames, get_stamp(message))
        except TransformError:
            transform = target.tf_buffer.lookup(*frames, 0)
            self.warnings.append(f"TF lags, so {frames[1]!r} is assumed not to have moved")
        return np.linalg.solve(target.optical_to_frame, transform)

    def _assume_coaxial(self, error: TransformError) -> Array:
        self.warnings.append(f"the two cameras are assumed to be coaxial, since {error}")
        return np.eye(4)

    def _calibrate(
        self, message: Message, depth: Depth, target: DepthTarget, settings: NodeSettings
    ) -> tuple[Camera, Array]:
        """Return the camera of `depth` and the 4×4 transform from that to its frame_id."""
        frame_id, (height, width) = get_frame_id(message), depth.samples.shape
        is_same_frame = frame_id == target.frame_id
        is_rectified = settings.rectified or is_disparity(message) or is_rectified_topic(self.topic)
        if is_rectified is None:
            is_rectified = is_same_frame and target.is_rectified
        info = self.camera_info
        try:
            if info is None:
                raise MessageError("no depth_camera_info was received")
            if (info_frame := get_frame_id(info)) not in ("", frame_id):
                info = None
                raise MessageError(f"depth_camera_info is for frame {info_frame!r}")
            camera = decode_camera(info, width, height, rectified=is_rectified)
        except FrameError as error:
            size = target.camera.width, target.camera.height
            if not (is_same_frame and has_same_aspect(width, height, *size)):
                raise MessageError(
                    f"depth of {width}×{height} in frame {frame_id!r} is not registered to an "
                    f"image of {size[0]}×{size[1]} in {target.frame_id!r}, and {error}; set "
                    "depth_camera_info, or set depth_registered if the depth is already aligned"
                ) from error
            if info is not None:
                self.warnings.append(f"assumed to be registered, since {error}")
            info = target.camera_info
            camera = decode_camera(info, *size, rectified=is_rectified)
        # Disparity belongs to the first camera of a stereo pair, whose frame this is.
        pose = (
            np.eye(4) if is_disparity(message) else decode_camera_pose(info, frame_id, is_rectified)
        )
        return camera, target.resolve_axes(frame_id) @ pose

    def _align_cloud(self, message: Message, target: DepthTarget, settings: NodeSettings) -> Depth:
        points = decode_points(message)
        sample = sample_points(points)
        unit = self._apply_unit(Depth(np.linalg.norm(sample, axis=1)[None]), settings).unit
        scale = np.diag([unit, unit, unit, 1])
        try:
            transform = self._lookup(message, target)
        except TransformError as error:
            if not (settings.depth_registered or "optical" in get_frame_id(message).lower()):
                raise MessageError(f"the cloud is not registered, since {error}") from error
            transform = np.eye(4) if settings.depth_registered else self._assume_coaxial(error)
        # Gazebo's cameras publish x-forward points in an optical frame, or the reverse.
        if count_visible(sample, target.camera, transform @ scale) < 0.02 * len(sample):
            for axes, name in ((X_FORWARD.T, "x"), (X_FORWARD, "z")):
                if count_visible(sample, target.camera, transform @ axes @ scale) > len(sample) / 2:
                    self.warnings.append(
                        f"the cloud is assumed to look along its {name} axis, since its points "
                        "are out of view in its own frame"
                    )
                    return register_points(points, target.camera, transform @ axes @ scale)
        return register_points(points, target.camera, transform @ scale)


def _is_same_projection(source: Camera, target: Camera) -> bool:
    """Return whether two cameras differ only in resolution, to within half a pixel."""
    if not has_same_aspect(source.width, source.height, target.width, target.height):
        return False
    cameras = source, target.resize(source.width, source.height)
    first, second = (np.array([cam.fx, cam.fy, cam.cx, cam.cy]) for cam in cameras)
    distortions = [(cam.fisheye, *np.trim_zeros(cam.distortion, "b")) for cam in cameras]
    return distortions[0] == distortions[1] and np.abs(first - second).max() <= 0.5
