"""The active node's subscriptions, frame processing and publishing."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from time import monotonic, monotonic_ns
from typing import Any

from rclpy.node import Node

from saliency_ros.errors import FrameError
from saliency_ros.ros import message_types
from saliency_ros.ros.decoding.errors import MessageError
from saliency_ros.ros.decoding.video import CAMERA_TYPES
from saliency_ros.ros.find_service import FindService
from saliency_ros.ros.input.frame_queue import EVERY_FRAME_QUEUE_SIZE, PendingFrame
from saliency_ros.ros.message_types import CAMERA_INFO_TYPES
from saliency_ros.ros.node import diagnostic_status
from saliency_ros.ros.node.diagnostic_status import DROPPED_OVER_RATE, StreamHealth, get_pose_status
from saliency_ros.ros.node.rclpy_messages import make_message
from saliency_ros.ros.node.subscription import AdaptiveSubscription
from saliency_ros.ros.node.tf_listener import TfListener
from saliency_ros.ros.output.topics import OUTPUTS_3D, OUTPUTS_USING_DEPTH
from saliency_ros.ros.processor import Output, Processor
from saliency_ros.ros.topic_names import get_camera_info_topic

LOG = logging.getLogger("saliency_ros")
INPUT_QUEUE_SIZE = 12
"""Large enough to count dropped frames at up to ten times the model's frame rate."""
BURST_BUDGET_S = 0.1
"""The time that older frames may delay the latest one, when slow TF releases several at once."""
LOG_THROTTLE_S = 5.0


class CameraStream:
    """Subscribes `node` to a camera, and publishes the outputs of `processor`.

    `publishers` maps output names to publishers; the node keeps it up to date.
    """

    def __init__(self, node: Node, processor: Processor, publishers: dict[str, Any]) -> None:
        self.processor = processor
        self._node, self._publishers = node, publishers
        every_frame = processor.settings.every_frame
        queue_size = EVERY_FRAME_QUEUE_SIZE if every_frame else INPUT_QUEUE_SIZE
        subscribe = partial(AdaptiveSubscription, node, queue_size=queue_size)
        self._image = subscribe("image", CAMERA_TYPES, self._on_images, one_at_a_time=every_frame)
        self._depth = subscribe("depth", message_types.DEPTH_TYPES, self._on_depths)
        subscribe_latched = partial(subscribe, queue_size=1, latched=True)
        self._info = subscribe_latched("camera_info", CAMERA_INFO_TYPES, self._on_camera_infos)
        info_topic = self._resolve_depth_info_topic()
        self._depth_info = subscribe_latched(info_topic, CAMERA_INFO_TYPES, self._on_depth_infos)
        self._tf = TfListener(node, [self._image.state.topic], self._process_ready)
        assembler = processor.assembler
        assembler.tf_buffer, assembler.image_topic = self._tf.buffer, self._image.state.topic
        assembler.depth_aligner.topic = self._depth.state.topic
        self._is_processing = False
        self._find_service: FindService | None = None
        self._recent_depths: deque[message_types.Message] = deque(maxlen=3)
        self._health = StreamHealth(self._image.state, self._depth.state, self._info.state)
        self._next_frame_time = self._frame_duration = 0.0
        self._last_log_times: dict[str, float] = {}
        self.update_subscriptions()

    def update_subscriptions(self) -> None:
        """Adapt the subscriptions to their publishers, and process frames that have timed out."""
        settings, queue = self.processor.settings, self.processor.assembler.queue
        for source in (self._image, self._depth, self._info, self._depth_info):
            source.match_publishers(settings.reliability)
        self._tf.update_subscriptions()
        queue.set_depth_source(available=self._depth.state.publisher_count > 0)
        self.processor.requires_depth |= queue.has_depth_source() or self._depth.state.remapped
        # The queue times out by image stamps, so flush it if the images have stopped too.
        states = self._image.state, self._depth.state
        last_received = max(state.last_received_time for state in states)
        self._process_ready(flush=last_received + settings.stale_after < monotonic())

    def close(self) -> None:
        """Unsubscribe."""
        for source in (self._image, self._depth, self._info, self._depth_info, self._tf):
            source.close()

    def get_statuses(self) -> dict[str, diagnostic_status.Status]:
        """Return the entries for /diagnostics."""
        requested, health = self._get_requested(), self._health
        needed = not requested.isdisjoint(OUTPUTS_3D)
        depth = health.get_depth_status(self.processor, needed=needed, used=self._uses_depth())
        return {
            "frames": health.get_frame_status(self.processor, idle=not requested),
            "calibration": health.get_calibration_status(self.processor, needed=needed),
            "depth": depth,
            "sight": diagnostic_status.get_sensor_status(self.processor),
            "pose": get_pose_status(self.processor, self._tf.topics),
        }

    def find_regions(self, image: message_types.Message) -> message_types.Message:
        """Return the SalientRegionArray of `image`, or raise FrameError.

        An empty `image` selects the camera's latest frame.
        """
        if self._find_service is None or self._find_service.processor is not self.processor:
            self._find_service = FindService(self.processor, make_message)
        if image.width or image.height or len(image.data):
            return self._find_service.find_in_image(image)
        if cause := self._image.state.describe_timeout(self.processor.settings.stale_after):
            raise FrameError(str(cause))
        return self._find_service.find_in_latest(list(self._recent_depths))

    def _get_requested(self) -> set[str]:
        return {name for name, pub in self._publishers.items() if pub.get_subscription_count()}

    def _uses_depth(self) -> bool:
        requested = self._get_requested()
        uses_depth = self.processor.pipeline.uses_depth
        return bool(requested if uses_depth else requested & set(OUTPUTS_USING_DEPTH))

    def _on_camera_infos(self, messages: list[message_types.Message]) -> None:
        self.processor.add_camera_info(messages[-1])

    def _resolve_depth_info_topic(self) -> str:
        """Return "depth_camera_info" or, if only depth is remapped, depth's sibling camera_info."""
        name, resolve = "depth_camera_info", self._node.resolve_topic_name
        sibling = get_camera_info_topic(self._depth.state.topic)
        is_explicit = resolve(name) != resolve(name, only_expand=True)
        is_separate = self._depth.state.remapped and sibling != self._info.state.topic
        return sibling if is_separate and not is_explicit else name

    def _on_depth_infos(self, messages: list[message_types.Message]) -> None:
        self.processor.assembler.depth_aligner.camera_info = messages[-1]

    def _on_depths(self, messages: list[message_types.Message]) -> None:
        self._recent_depths.extend(messages)
        if self._uses_depth():
            for message in messages:
                with self._drop_on_error():
                    self._publish(self.processor.add_depth(message))
            self._process_ready()

    def _on_images(self, messages: list[message_types.Message]) -> None:
        queue = self.processor.assembler.queue
        if self.processor.pipeline.uses_depth and not queue.has_depth_source():
            # `update_subscriptions` may not have discovered a new depth publisher yet.
            publisher_count = self._node.count_publishers(self._depth.state.topic)
            queue.set_depth_source(available=publisher_count > 0)
        is_idle = not self._get_requested()
        for message in messages:
            with self._drop_on_error():
                self.processor.assembler.add_image(message, monotonic_ns(), skip=is_idle)
        if is_idle:
            self.processor.last_result = None
        else:
            self._process_ready()

    def _process_ready(self, *, flush: bool = False) -> None:
        assembler = self.processor.assembler
        # Polling an input re-enters this method.
        if self._is_processing or not len(assembler.queue):
            return
        self._is_processing = True
        try:
            self._poll_inputs()
            frames = assembler.pop_ready(flush=flush, uses_pose=self._uses_depth())
            stale_count = assembler.queue.pop_stale_count()
            if frames and not self._is_due():
                self._skip_frames(frames, DROPPED_OVER_RATE, stale_count)
                return
            skip_count = self._count_excess(frames)
            self._skip_frames(frames[:skip_count], diagnostic_status.DROPPED_STALE, stale_count)
            for pending in frames[skip_count:]:
                with self._drop_on_error():
                    self._process_frame(pending)
        finally:
            self._is_processing = False

    def _count_excess(self, frames: list[PendingFrame]) -> int:
        """Return how many of the oldest `frames` exceed `max_rate` or BURST_BUDGET_S."""
        settings = self.processor.settings
        if settings.every_frame:
            return 0
        budget = 0 if settings.max_rate else BURST_BUDGET_S
        return max(len(frames) - 1 - int(budget / max(self._frame_duration, 1e-3)), 0)

    def _skip_frames(self, frames: list[PendingFrame], cause: str, stale_count: int) -> None:
        self._health.record_skip(cause, stale_count + len(frames))
        for pending in frames:
            pending.release_image()

    def _process_frame(self, pending: PendingFrame) -> None:
        start_time = monotonic()
        frame_result = self.processor.detect(pending, self._get_requested())
        if not self.processor.pipeline.uses_depth:
            self._poll_inputs()  # Depth usually follows its image, and has arrived by now.
        self._publish(self.processor.iter_outputs(pending, frame_result))
        stamp = message_types.get_stamp(pending)
        age = self._node.get_clock().now().nanoseconds * 1e-9 - stamp
        self._frame_duration = monotonic() - start_time
        self._health.record_frame(self._frame_duration, age if stamp else None)

    def _poll_inputs(self) -> None:
        for source in (self._info, self._depth_info, self._tf, self._depth):
            source.poll()

    def _is_due(self) -> bool:
        settings, now = self.processor.settings, monotonic()
        if not settings.max_rate or settings.every_frame:
            return True
        period = 1 / settings.max_rate
        if now < self._next_frame_time <= now + period:
            return False
        # Counting from when the frame was due keeps the mean rate at the limit, despite jitter.
        self._next_frame_time = min(max(self._next_frame_time, now - period / 2), now) + period
        return True

    def _publish(self, outputs: Iterable[Output]) -> None:
        for name, message in outputs:
            self._publishers[name].publish(message)

    @contextmanager
    def _drop_on_error(self) -> Iterator[None]:
        try:
            yield
        except FrameError as error:
            cause = error.cause if isinstance(error, MessageError) else "unusable"
            self._drop_frame(cause, str(error))
        except Exception as error:
            # The next frame may succeed; the diagnostics report a persistent failure.
            self._drop_frame("internal error", repr(error), with_traceback=True)

    def _drop_frame(self, cause: str, detail: str, *, with_traceback: bool = False) -> None:
        message = f"{self._image.state.topic}: {detail}"
        self._health.record_failure(cause, message)
        if monotonic() - self._last_log_times.get(cause, -LOG_THROTTLE_S) >= LOG_THROTTLE_S:
            self._last_log_times[cause] = monotonic()
            LOG.warning("dropped a frame on %s", message, exc_info=with_traceback)
