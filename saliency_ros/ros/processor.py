"""Runs the pipeline from input messages to output messages, for both the node and replay.

    processor = Processor(NodeSettings(), make_message)
    processor.add_camera_info(info)
    late_outputs = processor.add_depth(depth)
    for name, message in processor.process(image, requested={"mask", "regions"}):
        load_typestore().serialize_cdr(message, processor.topics[name])

`process` never waits. A stream calls `add_image`, and after each image or depth message passes the
frames of `assembler.pop_ready()` to `detect` and `iter_outputs`. If a frame's depth arrives later,
`add_depth` returns the outputs that need depth.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from saliency_ros.core.frame import Frame
from saliency_ros.pipeline import Pipeline
from saliency_ros.ros.fault_log import FaultLog
from saliency_ros.ros.input.frame_assembler import Assembler
from saliency_ros.ros.input.frame_queue import PendingFrame
from saliency_ros.ros.message_types import Message, MessageFactory
from saliency_ros.ros.output import topics
from saliency_ros.ros.output.frame_result import FrameResult
from saliency_ros.ros.output.messages_2d import MessageBuilder
from saliency_ros.ros.output.messages_3d import PartCache
from saliency_ros.ros.output.topics import OUTPUTS_USING_DEPTH
from saliency_ros.ros.parameters.settings import NodeSettings


class Output(NamedTuple):
    """A message and the name of its topic, relative to the node."""

    name: str
    message: Message


class Processor:
    """Processes one camera's stream with `settings`.

    `make` builds the output messages. `pipeline`, if given, must have the model that
    `settings` names; otherwise one is loaded.
    """

    def __init__(
        self, settings: NodeSettings, make: MessageFactory, pipeline: Pipeline | None = None
    ) -> None:
        self.pipeline = pipeline or Pipeline(**settings.to_pipeline_kwargs())
        self.assembler = Assembler(settings, make, uses_depth=self.pipeline.uses_depth)
        self._output_specs = topics.list_outputs(self.pipeline.map_names)
        self.topics = {name: spec.typename for name, spec in self._output_specs.items()}
        """Message type of every output, by name."""
        self.requires_depth = False
        """Whether the camera has depth. If so, ground contact is not a safe fallback for it."""
        self.last_result: FrameResult | None = None
        """The last frame's result after `locate`; None if no requested output needed that."""
        self.fault_log = FaultLog()
        self._part_cache: PartCache = {}
        self._make, self.settings = make, settings
        self.configure(settings)

    def configure(self, settings: NodeSettings) -> None:
        """Apply `settings` that need no model reload, and keep the tracks and the inputs."""
        self.pipeline.configure(**settings.to_pipeline_kwargs())
        self.assembler.configure(settings)
        if settings.fixed_frame != self.settings.fixed_frame:
            self.pipeline.clear_objects()
        self.settings = settings

    def add_camera_info(self, message: Message) -> None:
        """Use the CameraInfo `message` for all later frames."""
        self.assembler.camera_info = message

    def add_image(self, message: Message, time: int = 0) -> None:
        """Queue an image or video packet received at `time` (nanoseconds), or raise FrameError."""
        self.assembler.add_image(message, time)

    def add_depth(self, message: Message) -> list[Output]:
        """Queue a depth `message`; return the 3D outputs of processed frames that it matches."""
        outputs: list[Output] = []
        for pending in self.assembler.queue.add_depth(message):
            if pending.frame_result is not None:
                frame_result = self.locate(pending, pending.frame_result)
                if not pending.frame_result.result.blind:  # A fault was logged already.
                    self.fault_log.add(replace(frame_result.result, stream_faults=()))
                for name in topics.OUTPUTS_3D:
                    outputs += self._build_output(frame_result, name)
        return outputs

    def process(self, image: Message, requested: Collection[str]) -> list[Output]:
        """Return the `requested` outputs for `image`, without waiting; or raise FrameError."""
        self.add_image(image)
        outputs: list[Output] = []
        for pending in self.assembler.pop_ready(flush=True):
            outputs += self.iter_outputs(pending, self.detect(pending, requested))
        return outputs

    def detect(self, pending: PendingFrame, requested: Collection[str]) -> FrameResult:
        """Decode and segment `pending` for the `requested` outputs, or raise FrameError.

        This is the slow step. Depth that is added before `iter_outputs` is still used for this
        frame.
        """
        return self.detect_frame(pending, self.assembler.decode_frame(pending), requested)

    def detect_frame(
        self, pending: PendingFrame, frame: Frame, requested: Collection[str]
    ) -> FrameResult:
        """Segment `frame`, the decoded form of `pending`, for the `requested` outputs."""
        maps = [name for name in self.pipeline.map_names if topics.get_map_topic(name) in requested]
        result = self.pipeline.detect(frame, maps)
        builder = MessageBuilder(self._make, pending.header)
        return FrameResult(builder, self.pipeline, frame, result, requested, self._part_cache)

    def iter_outputs(self, pending: PendingFrame, frame_result: FrameResult) -> Iterator[Output]:
        """Yield the requested outputs of `frame_result` lazily, in order of priority.

        `locate` runs before the first output that uses depth. If the 3D outputs cannot be built
        yet, the result is stored in `pending` for `add_depth`.
        """
        depth_outputs = [name for name in OUTPUTS_USING_DEPTH if name in frame_result.requested]
        self.last_result = None
        for name in self._output_specs:
            if name in depth_outputs[:1]:
                result_2d, frame_result = frame_result.result, self.locate(pending, frame_result)
                self.last_result = frame_result
                if frame_result.frame.camera and not frame_result.has_3d:
                    # Hundreds of frames may wait for depth, so their images are freed.
                    frame, result = frame_result.frame.without_pixels(), result_2d.without_images()
                    pending.frame_result = replace(frame_result, frame=frame, result=result)
            yield from self._build_output(frame_result, name)
        self.fault_log.add(frame_result.result)

    def locate(self, pending: PendingFrame, detected: FrameResult) -> FrameResult:
        """Return `detected` with the 3D data that the inputs so far give for `pending`."""
        frame = self.assembler.complete_frame(detected.frame, pending)
        self.requires_depth |= self.assembler.queue.has_depth_source()
        if self.requires_depth and frame.depth is None:
            frame = replace(frame, pose=None)
        result = self.pipeline.locate(frame, detected.result)
        builder = MessageBuilder(self._make, pending.header, self.assembler.optical_to_frame)
        box_frame = "" if frame.pose is None else self.assembler.fixed_frame
        return replace(detected, builder=builder, frame=frame, result=result, fixed_frame=box_frame)

    def _build_output(self, frame_result: FrameResult, name: str) -> Iterator[Output]:
        spec = self._output_specs[name]
        is_ready = spec.requirement is not topics.Requirement.DEPTH or frame_result.has_3d
        message = spec.build(frame_result) if is_ready and name in frame_result.requested else None
        if message is not None:
            yield Output(name, message)
