"""Assembles Frames from a camera's messages and TF, for both the node and replay."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.core.camera import Camera
from saliency_ros.core.frame import Frame
from saliency_ros.errors import FrameError
from saliency_ros.imaging.bit_depth import IntensityScaler
from saliency_ros.ros.decoding.camera_info import (
    decode_camera,
    decode_camera_pose,
    list_calibration_warnings,
)
from saliency_ros.ros.decoding.image import decode_image
from saliency_ros.ros.decoding.video import VideoDecoder
from saliency_ros.ros.input.depth_alignment import DepthAligner, DepthTarget
from saliency_ros.ros.input.frame_queue import FrameQueue, PendingFrame
from saliency_ros.ros.input.optical_frame import OPTICAL, OpticalFrameResolver
from saliency_ros.ros.input.tf_buffer import TfBuffer, TransformError
from saliency_ros.ros.message_types import Message, MessageFactory, get_frame_id, get_stamp
from saliency_ros.ros.parameters.settings import NodeSettings
from saliency_ros.ros.topic_names import is_rectified_topic

DEFAULT_BASE_FRAMES = {"base_footprint": True, "base_link": False}
"""In order of preference, with whether the frame's origin is on the ground by convention."""


class Assembler:
    """One camera's inputs: pass messages to `add_image`, `queue`, `camera_info` and `tf_buffer`.

    If `uses_depth` is set, images wait for their depth. An invalid image raises FrameError. An
    invalid calibration, depth or pose is omitted from the Frame, and the cause is stored in
    `calibration_error`, `depth_error` or `pose_error`.
    """

    def __init__(self, settings: NodeSettings, make: MessageFactory, *, uses_depth: bool) -> None:
        self.queue = FrameQueue(settings)
        self.tf_buffer = TfBuffer()
        self.image_topic = ""
        """The image's topic name, which indicates whether it is rectified."""
        self.camera_info: Message | None = None
        self.latest_image: Message | None = None
        """The last image received, whether or not it was processed."""
        self.calibration_error = ""
        """Why `camera_info` is invalid for the last frame; empty if it is valid."""
        self.calibration_warnings: list[str] = []
        """Inconsistencies in the last calibration that was used."""
        self.depth_aligner = DepthAligner()
        self.optical_to_frame = OPTICAL
        """4×4 transform from the optical frame to the last calibrated image's frame_id."""
        self.depth_error = ""
        """Why the last matched depth message was unusable; empty if it was used."""
        self.pose_error = ""
        """Why the last pose lookup failed; empty if it succeeded."""
        self.pose_warnings: list[str] = []
        """Inconsistencies in the TF links of the last pose."""
        self.fixed_frame = ""
        """The frame_id of the last pose: the `fixed_frame` setting, with any robot's prefix."""
        self.depth_count = 0
        """Number of frames that were given depth."""
        self.pose_count = 0
        """Number of frames that were given a pose."""
        self._settings, self._uses_depth = settings, uses_depth
        self._scaler = IntensityScaler(settings.white_level)
        self._camera: Camera | None = None
        self._optical_frames = OpticalFrameResolver()
        self._video_decoder = VideoDecoder(make)

    def configure(self, settings: NodeSettings) -> None:
        """Apply `settings`, and keep the inputs received so far."""
        if settings.white_level != self._settings.white_level:
            self._scaler = IntensityScaler(settings.white_level)
        self._settings = settings
        self.queue.configure(settings)

    def enable_depth(self) -> None:
        """Make images wait for their depth and decode it, as if `uses_depth` had been True."""
        self._uses_depth = True

    def copy_inputs_from(self, other: "Assembler") -> None:
        """Take the topics, calibrations, TF and depth source of `other`."""
        self.image_topic = other.image_topic
        self.camera_info, self.tf_buffer = other.camera_info, other.tf_buffer
        self.depth_aligner, self._optical_frames = other.depth_aligner, other._optical_frames
        self.queue.set_depth_source(available=other.queue.has_depth_source())

    def add_image(self, message: Message, time: int = 0, *, skip: bool = False) -> None:
        """Queue an image `message` or the frames of a video packet, or raise FrameError.

        `time` is the arrival or recording time in nanoseconds. With `skip` nothing is queued, but a
        video packet is still decoded, because later packets reference it.
        """
        for image in self._video_decoder.extract_images(message):
            self.latest_image = image
            if not skip:
                self.queue.add_image(image, time)

    def flush_video(self, time: int = 0) -> None:
        """Queue the images that the video decoder still buffers, at `time` in nanoseconds."""
        for image in self._video_decoder.flush():
            self.queue.add_image(image, time)

    def pop_ready(self, *, flush: bool = False, uses_pose: bool = True) -> list[PendingFrame]:
        """Remove and return the frames to process now, oldest first.

        Frames wait for TF only if `uses_pose` is set. With `flush`, none waits.
        """
        is_posed = uses_pose and self.camera_info is not None and self.tf_buffer.has_source
        list_tf_stamps = self._list_tf_stamps if is_posed and not flush else lambda pending: []
        return self.queue.pop_ready(list_tf_stamps, wait_for_depth=self._uses_depth and not flush)

    def decode_frame(self, pending: PendingFrame) -> Frame:
        """Decode `pending`, including its depth if `uses_depth` is set; or raise FrameError."""
        image = pending.image
        pending.release_image()
        rgb = decode_image(image, self._scaler)
        frame = Frame(rgb, get_stamp(pending), arrival_time=pending.time / 1e9 or None)
        return self.complete_frame(frame, pending, with_depth=self._uses_depth)

    def complete_frame(self, frame: Frame, pending: PendingFrame, with_depth: bool = True) -> Frame:
        """Return `frame` with the calibration, depth and pose now available for `pending`.

        Depth is decoded only if `with_depth` is set. Without a calibration, nothing is added.
        """
        camera = frame.camera or self._decode_camera(frame)
        if camera is None:
            return frame
        if frame.camera is None:
            frame = replace(frame, camera=camera)
        self._check_calibration(camera, get_frame_id(pending))
        if with_depth and pending.depth is not None:
            frame = self._attach_depth(frame, camera, pending)
        if frame.pose is None and (pose := self._lookup_pose(pending)) is not None:
            frame = replace(frame, pose=pose)
        return self._attach_base(frame, pending)

    @property
    def _base_frames(self) -> dict[str, bool]:
        explicit = self._settings.base_frame
        return {explicit: True} if explicit else DEFAULT_BASE_FRAMES

    def _attach_base(self, frame: Frame, pending: PendingFrame) -> Frame:
        explicit, source = self._settings.base_frame, get_frame_id(pending)
        for name, is_on_ground in self._base_frames.items():
            with suppress(TransformError):
                base_frame = self.tf_buffer.resolve_frame(name, source)
                pose = self.tf_buffer.lookup(base_frame, source, get_stamp(pending))
                pose = pose @ self.optical_to_frame
                return replace(frame, pose_in_base=pose, is_base_on_ground=is_on_ground)
        if explicit:
            self.calibration_warnings.append(f"TF does not join {source!r} to {explicit!r}")
        return frame

    @property
    def _is_rectified(self) -> bool:
        return self._settings.rectified or bool(is_rectified_topic(self.image_topic))

    def _decode_camera(self, frame: Frame) -> Camera | None:
        if self.camera_info is None:
            return None
        (height, width), rectified = frame.shape, self._is_rectified
        try:
            camera = decode_camera(self.camera_info, width, height, rectified=rectified)
        except FrameError as error:
            self.calibration_error = str(error)
            return None
        self.calibration_error = ""
        # Reuse an equal Camera, because it caches its ray table.
        self._camera = self._camera if camera == self._camera else camera
        return self._camera

    def _check_calibration(self, camera: Camera, frame_id: str) -> None:
        self.calibration_warnings = list_calibration_warnings(self.camera_info, camera, frame_id)
        pose = decode_camera_pose(self.camera_info, frame_id, self._is_rectified)
        axes = self._resolve_optical(frame_id)
        self.optical_to_frame = axes if np.array_equal(pose, OPTICAL) else axes @ pose
        if axes is not OPTICAL:
            self.calibration_warnings.append(
                f"the image's frame {frame_id!r} is not an optical frame, since its z axis points "
                "up in TF; the camera is assumed to look along its x axis"
            )

    def _resolve_optical(self, frame_id: str) -> Array:
        return self._optical_frames.resolve(frame_id, self.tf_buffer, self._settings.fixed_frame)

    def _list_tf_stamps(self, pending: PendingFrame) -> list[float | None]:
        """Return the progress of TF for the transforms of `pending`; see `TfProgress`."""
        tf_buffer, source = self.tf_buffer, get_frame_id(pending)

        def get_latest_stamp(name: str) -> float | None:
            target = tf_buffer.resolve_frame(name, source)
            return tf_buffer.get_latest_stamp(target, source, get_stamp(pending))

        required = [self._settings.fixed_frame, pending.depth and get_frame_id(pending.depth)]
        optional = [stamp for name in self._base_frames if (stamp := get_latest_stamp(name))]
        return [*map(get_latest_stamp, filter(None, required)), *optional]

    def _lookup_pose(self, pending: PendingFrame) -> Array | None:
        self.pose_error, self.pose_warnings = "", []
        if not self._settings.fixed_frame:
            return None
        tf_buffer, frame_id = self.tf_buffer, get_frame_id(pending)
        self.fixed_frame = tf_buffer.resolve_frame(self._settings.fixed_frame, frame_id)
        self.pose_warnings = tf_buffer.list_conflicts(self.fixed_frame, frame_id)
        try:
            pose = tf_buffer.lookup(self.fixed_frame, frame_id, get_stamp(pending))
        except TransformError as error:
            self.pose_error = str(error)
            return None
        self.pose_count += 1
        return pose @ self.optical_to_frame

    def _attach_depth(self, frame: Frame, camera: Camera, pending: PendingFrame) -> Frame:
        message, pending.depth = pending.depth, None
        target = DepthTarget(
            camera,
            self.camera_info,
            self._is_rectified,
            get_frame_id(pending),
            self.optical_to_frame,
            self.tf_buffer,
            self._resolve_optical,
        )
        try:
            depth = self.depth_aligner.align(message, target, self._settings)
            with_depth = replace(frame, depth=depth)
        except FrameError as error:
            self.depth_error = str(error)
            return frame
        self.depth_error = ""
        self.depth_count += 1
        return with_depth
