"""Handles `~/find` requests, independently of the camera's stream."""

from dataclasses import replace

from saliency_ros.core.frame import Frame
from saliency_ros.core.result import Result
from saliency_ros.errors import FrameError
from saliency_ros.imaging.bit_depth import IntensityScaler
from saliency_ros.ros.decoding.image import decode_image
from saliency_ros.ros.message_types import Message, MessageFactory, get_stamp
from saliency_ros.ros.output.messages_2d import MessageBuilder
from saliency_ros.ros.processor import Processor


class FindService:
    """Shares the model and inputs of `processor`, without changing its tracks or object map."""

    def __init__(self, processor: Processor, make: MessageFactory) -> None:
        self.processor, self._make = processor, make
        self._worker = Processor(processor.settings, make, processor.pipeline.new_stream())

    def find_in_image(self, image: Message) -> Message:
        """Return the SalientRegionArray of an `image` message, or raise FrameError."""
        settings = self.processor.settings
        self._worker.configure(settings)
        frame = Frame(decode_image(image, IntensityScaler(settings.white_level)))
        result = self._worker.pipeline.detect(frame)
        return _build_regions(MessageBuilder(self._make, image.header), result)

    def find_in_latest(self, depths: list[Message]) -> Message:
        """Return the SalientRegionArray of the camera's latest image, or raise FrameError.

        The boxes use the message in `depths` with the nearest stamp, if that is within 0.1 s.
        """
        image, frame_result = self.processor.assembler.latest_image, self.processor.last_result
        if image is None:
            raise FrameError("no frame has been received yet")
        # Prefer the stream's result, which has track ids; newer images may wait for depth or TF.
        max_age = 0.2 + self.processor.assembler.queue.get_tf_delay()
        if frame_result and 0 <= get_stamp(image) - get_stamp(frame_result.builder) < max_age:
            return _build_regions(frame_result.builder, frame_result.result)
        worker = self._worker
        worker.configure(self.processor.settings)
        worker.assembler.copy_inputs_from(self.processor.assembler)
        worker.requires_depth = self.processor.requires_depth
        worker.assembler.queue.add_image(image)
        (pending,) = worker.assembler.pop_ready(flush=True)
        offsets = [abs(get_stamp(depth) - get_stamp(pending)) for depth in depths]
        # Depth usually arrives after its image, so the previous depth message is accepted too.
        if offsets and min(offsets) < 0.1:
            pending.depth = depths[offsets.index(min(offsets))]
        frame = replace(worker.assembler.decode_frame(pending), stamp=None)
        frame_result = worker.locate(pending, worker.detect_frame(pending, frame, ()))
        return _build_regions(frame_result.builder, frame_result.result)


def _build_regions(builder: MessageBuilder, result: Result) -> Message:
    if result.blind and not result.regions:
        raise FrameError(result.blind)
    return builder.build_regions(result)
