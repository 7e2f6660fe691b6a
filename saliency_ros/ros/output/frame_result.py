"""The input of the output topics' builders."""

from collections.abc import Collection
from dataclasses import dataclass

from saliency_ros.core.frame import Frame
from saliency_ros.core.result import Result
from saliency_ros.pipeline import Pipeline
from saliency_ros.ros.output.messages_2d import MessageBuilder
from saliency_ros.ros.output.messages_3d import MessageBuilder3D, PartCache


@dataclass(frozen=True)
class FrameResult:
    """A processed frame, with everything that its outputs are built from."""

    builder: MessageBuilder
    pipeline: Pipeline
    frame: Frame
    result: Result
    requested: Collection[str]
    part_cache: PartCache
    fixed_frame: str = ""
    """The frame_id of the result's boxes, or "" for the optical frame."""

    @property
    def has_3d(self) -> bool:
        """Whether the frame has depth or a pose, which the 3D outputs need."""
        return self.frame.depth is not None or self.frame.pose is not None

    @property
    def builder_3d(self) -> MessageBuilder3D:
        """The builder for the result's boxes."""
        return self.builder.make_builder_3d(self.fixed_frame, self.part_cache)
