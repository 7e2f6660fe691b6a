"""Feeds one camera of a bag to the node's Processor, for replay, detect and label."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace

from saliency_ros.bags.reader import BagReader
from saliency_ros.bags.recovery import Record
from saliency_ros.bags.tf_topics import add_transforms, find_tf_topics, is_static_topic, read_mounts
from saliency_ros.bags.topic_selection import InputTopics, TopicSelector
from saliency_ros.core.frame import Frame
from saliency_ros.errors import FrameError, InputError
from saliency_ros.io.video import DEFAULT_FRAME_RATE
from saliency_ros.pipeline import Pipeline
from saliency_ros.ros.input.frame_queue import PendingFrame
from saliency_ros.ros.message_types import Message, get_stamp
from saliency_ros.ros.parameters.settings import NodeSettings
from saliency_ros.ros.processor import Output, Processor
from saliency_ros.ros.topic_names import TF_TOPICS
from saliency_ros.ros.typestore import make_message

MAX_INPUT_WARNINGS = 8


class Playback:
    """One pass over the bag in `reader`, with `settings` and optionally a loaded `pipeline`.

    Inputs that `topics` does not name are selected automatically.
    """

    def __init__(
        self,
        reader: BagReader,
        topics: InputTopics,
        settings: NodeSettings,
        pipeline: Pipeline | None = None,
    ) -> None:
        self._reader, self._selector = reader, TopicSelector(reader)
        self.inputs = inputs = self._selector.select(
            topics, depth_registered=settings.depth_registered, rectified=settings.rectified
        )
        unit = settings.depth_unit or reader.read_depth_unit(inputs.depth)
        settings = replace(settings, every_frame=True, depth_unit=unit)
        self.processor = Processor(settings, make_message, pipeline)
        self._assembler = assembler = self.processor.assembler
        assembler.image_topic, assembler.depth_aligner.topic = inputs.image, inputs.depth
        assembler.queue.set_depth_source(available=bool(inputs.depth))
        # Preload these: if they were recorded late, the first frames would be misregistered.
        if depth_info_topic := inputs.depth_camera_info:
            assembler.depth_aligner.camera_info = self._selector.read_sample(depth_info_topic)
        tf_names = find_tf_topics(reader, inputs.image) if inputs.camera_info else []
        if tf_names:
            assembler.tf_buffer = read_mounts(reader, inputs.image, with_dynamic=False)
            assembler.tf_buffer.has_source = not all(map(is_static_topic, tf_names))
        self.tf_topics = {name: TF_TOPICS[is_static_topic(name)] for name in tf_names}
        """Maps each of the camera's TF topics to its standard name."""
        self.message_count = reader.topics[inputs.image].count
        """Number of messages on the image topic."""
        self.frame_count = 0
        """Number of frames passed to `record_frame`."""
        self.error_counts: Counter[str] = Counter()
        """Number of skipped messages, by topic."""
        self._no_depth_count = self._no_pose_count = 0
        self._last_pose_error = ""
        self._first_errors: dict[str, str] = {}
        self._input_errors: dict[str, str] = {}
        self._input_warnings: dict[str, None] = {}

    def iter_pending(
        self,
        on_read: Callable[[], object] = lambda: None,
        on_added: Callable[[list[Output], int], object] = lambda outputs, time: None,
    ) -> Iterator[PendingFrame]:
        """Yield each frame when it is ready to be processed.

        `on_read()` is called after each message is deserialised. `on_added(outputs, time)` follows,
        with the recording time in nanoseconds and the outputs that the message produced: the 3D
        outputs of earlier frames for depth, or the message itself for TF.
        """
        inputs, time = self.inputs, 0
        topics = {*filter(None, asdict(inputs).values()), *self.tf_topics}
        for record in _order_images_last(self._reader.iter_records(topics), inputs.image):
            with self.skip_frame_errors(record.topic):
                message = self._reader.deserialise(record)
                on_read()
                on_added(self._dispatch_message(record, message), record.time)
            yield from self._assembler.pop_ready()
            time = record.time
        self._assembler.flush_video(time)
        yield from self._assembler.pop_ready(flush=True)

    def iter_frames(self, is_due: Callable[[float], bool]) -> Iterator[tuple[int, Frame]]:
        """Yield (index, Frame with depth) for each image for which `is_due(stamp)` is true."""
        self._assembler.enable_depth()
        for index, pending in enumerate(self.iter_pending()):
            frame = None
            if is_due(get_stamp(pending)):
                with self.skip_frame_errors(self.inputs.image):
                    frame = self._assembler.decode_frame(pending)
            pending.release_image()
            if frame:
                if self.inputs.depth and frame.depth is None:
                    frame = replace(frame, pose=None)  # As in `Processor.locate`.
                self.record_frame(frame)
                yield index, frame

    def record_frame(self, frame: Frame) -> None:
        """Count `frame` as processed."""
        self.frame_count += 1
        self._no_depth_count += frame.depth is None
        if error := self._assembler.pose_error:
            self._no_pose_count, self._last_pose_error = self._no_pose_count + 1, error

    def list_warnings(self) -> list[str]:
        """Return the warnings of this pass, or raise InputError if no frame was usable."""
        corruption = self._reader.corruption
        lines = [f"{line}; only the readable messages were replayed" for line in corruption]
        lines += [
            f"{topic}: bad messages skipped: {count}; the first: {self._first_errors[topic]}"
            for topic, count in self.error_counts.items()
        ]
        lines += [f"{topic}: {error}" for topic, error in self._input_errors.items()]
        lines += self._input_warnings
        for fault in self.processor.fault_log.faults.values():
            category = "blind frames, with no cloud" if fault.is_blind else "suspect frames"
            lines.append(f"{self.inputs.image}: {category}: {fault.frame_count}; {fault.report}")
        assembler, depth = self._assembler, self.inputs.depth
        if depth and not assembler.depth_count and not self._input_errors:
            lines.append(f"{depth}: no frame was matched with depth; see depth_tolerance")
        if depth and self.processor.pipeline.uses_depth and self._no_depth_count:
            lines.append(f"{depth}: frames processed without depth: {self._no_depth_count}")
        if assembler.tf_buffer and assembler.pose_error and not assembler.pose_count:
            lines.append(f"no frame has a pose: {assembler.pose_error}; see fixed_frame")
        elif assembler.tf_buffer and self._no_pose_count:
            count, cause = self._no_pose_count, self._last_pose_error
            lines.append(f"frames without a pose: {count}; the last: {cause}")
        lines += self._selector.warnings
        if not self.frame_count:
            raise InputError("; ".join([f"{self._reader.path} has no usable frame", *lines]))
        return lines

    def estimate_rate(self) -> float:
        """Return the camera's frame rate in Hz, from the recording times of up to 31 messages."""
        records = self._reader.iter_records([self.inputs.image])
        times = [record.time for record, _ in zip(records, range(31), strict=False)]
        duration = (times[-1] - times[0]) / 1e9 if times else 0
        return (len(times) - 1) / duration if duration > 0 else DEFAULT_FRAME_RATE

    @contextmanager
    def skip_frame_errors(self, topic: str) -> Iterator[None]:
        """Suppress and count a FrameError for `topic`, and collect the assembler's diagnostics."""
        try:
            yield
        except FrameError as error:
            self.error_counts[topic] += 1
            self._first_errors.setdefault(topic, str(error))
        assembler = self._assembler
        if assembler.depth_error:
            self._input_errors.setdefault(self.inputs.depth, assembler.depth_error)
        if assembler.calibration_error:
            self._input_errors.setdefault(self.inputs.camera_info, assembler.calibration_error)
        for name, warnings in (
            (self.inputs.camera_info, assembler.calibration_warnings),
            (self.inputs.depth, assembler.depth_aligner.warnings),
            ("TF", assembler.pose_warnings),
        ):
            if len(self._input_warnings) < MAX_INPUT_WARNINGS:
                self._input_warnings |= dict.fromkeys(f"{name}: {warning}" for warning in warnings)

    def _dispatch_message(self, record: Record, message: Message) -> list[Output]:
        inputs, processor = self.inputs, self.processor
        if record.topic == inputs.depth:
            return processor.add_depth(message)
        if record.topic == inputs.image:
            processor.add_image(message, record.time)
        elif record.topic == inputs.camera_info:
            processor.add_camera_info(message)
        elif record.topic == inputs.depth_camera_info:
            self._assembler.depth_aligner.camera_info = message
        else:
            add_transforms(self._assembler.tf_buffer, record.topic, message)
            return [Output(self.tf_topics[record.topic], message)]
        return []


def _order_images_last(records: Iterable[Record], image_topic: str) -> Iterator[Record]:
    """Yield `records`, with each image after the other records that have the same time."""
    deferred = None
    for record in records:
        if deferred and (record.topic == image_topic or record.time != deferred.time):
            yield deferred
            deferred = None
        if record.topic == image_topic:
            deferred = record
        else:
            yield record
    if deferred:
        yield deferred
