"""Selects the images to process, and when. It uses stamps only, so replay is deterministic."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile
from math import inf
from typing import Any

from saliency_ros.ros.input.depth_synchroniser import STAMP_EPSILON_S, DepthSynchroniser
from saliency_ros.ros.message_types import Message, get_stamp
from saliency_ros.ros.parameters.settings import NodeSettings

EVERY_FRAME_QUEUE_SIZE = 300
"""Maximum number of queued messages per input when `every_frame` is set."""
DEPTH_QUEUE_SIZE = 40
"""Covers images that lag their depth by one second, as compressed images may."""
MAX_QUEUED_BYTES = 128 << 20
MAX_DEPTH_LAG_S = 10.0
"""Depth stamped further behind the images is assumed to use a different clock."""
MIN_TIMEOUT_S = 0.5
"""Minimum wait for missing depth, measured by the image stamps."""
DEFAULT_PERIOD_S = 1 / 30


@dataclass(eq=False)
class PendingFrame:
    """An image message, and its depth message once that is matched."""

    image: Message
    """None after it has been decoded or dropped."""
    header: Message
    time: int
    """Arrival or recording time in nanoseconds; 0 if unknown."""
    depth: Message = None
    frame_result: Any = None
    """The FrameResult of a processed image whose 3D outputs wait for late depth."""
    stream_time: float = 0.0
    """The queue's time in seconds when the image was added."""
    has_waited_for_tf: bool = False

    def release_image(self) -> None:
        """Free the image message. The queue may keep this frame much longer, for late depth."""
        self.image = None


TfProgress = Callable[[PendingFrame], list[float | None]]
"""Returns the stamp up to which each transform of a frame is known; None if a link is missing."""


class FrameQueue:
    """Pairs images with depth, and holds each until its depth and TF have arrived or timed out."""

    def __init__(self, settings: NodeSettings) -> None:
        self._settings = settings
        self._has_depth_source = False
        self._stale_count = 0
        capacity = EVERY_FRAME_QUEUE_SIZE if settings.every_frame else DEPTH_QUEUE_SIZE
        self._synchroniser: DepthSynchroniser[PendingFrame] = DepthSynchroniser(
            settings.depth_tolerance, capacity, max_pending=round(MAX_DEPTH_LAG_S * 60)
        )
        self._frames: list[PendingFrame] = []
        self._image_stamp = self._previous_stamp = self._depth_stamp = -inf
        self._depth_period = inf
        # Seconds; advances with every image, even if the stamps do not increase.
        self._stream_time = 0.0
        self._depth_wait_start: float | None = None
        self._last_match_time = -inf

    def __len__(self) -> int:
        return len(self._frames)

    def configure(self, settings: NodeSettings) -> None:
        """Apply `settings`, and keep the queued messages."""
        self._settings = settings
        self._synchroniser.tolerance = settings.depth_tolerance

    def set_depth_source(self, *, available: bool) -> None:
        """Declare whether depth has a source, so that images wait even for its first message."""
        self._has_depth_source = available

    def has_depth_source(self) -> bool:
        """Return whether a depth source was declared, or depth has arrived since."""
        return self._has_depth_source

    def get_depth_offset(self) -> float | None:
        """Return the nearest depth stamp minus the last image's, in seconds; None if no depth."""
        return self._synchroniser.offset

    def get_tf_delay(self) -> float:
        """Return the seconds of stream time for which the oldest queued frame has waited for TF."""
        waiting = (frame.stream_time for frame in self._frames if frame.has_waited_for_tf)
        return self._stream_time - next(waiting, self._stream_time)

    def pop_stale_count(self) -> int:
        """Return the number of images dropped as stale since the last call."""
        count, self._stale_count = self._stale_count, 0
        return count

    def add_image(self, message: Message, time: int = 0) -> None:
        """Queue an image `message`; `time` is its arrival or recording time in nanoseconds."""
        pending, stamp = PendingFrame(message, message.header, time), get_stamp(message)
        self._previous_stamp, self._image_stamp = self._image_stamp, stamp
        interval = stamp - self._previous_stamp
        self._stream_time += interval if 0 < interval < inf else DEFAULT_PERIOD_S
        pending.stream_time = self._stream_time
        if self._depth_wait_start is None:
            self._depth_wait_start = self._stream_time
        pending.depth = self._synchroniser.match_depth(stamp)
        if pending.depth is None:
            self._synchroniser.add_pending(stamp, pending)
        self._frames.append(pending)

    def add_depth(self, message: Message) -> list[PendingFrame]:
        """Queue a depth `message`, and return the frames without depth that it matches."""
        stamp = get_stamp(message)
        interval, self._depth_stamp = stamp - self._depth_stamp, stamp
        self._depth_period = interval if interval > 0 else DEFAULT_PERIOD_S
        self._depth_wait_start, self._has_depth_source = None, True
        for frame in self._frames:
            offset = abs(stamp - get_stamp(frame))
            if frame.depth is not None and offset < abs(get_stamp(frame.depth) - get_stamp(frame)):
                frame.depth = message
        matched = self._synchroniser.add_depth(message)
        for frame in matched:
            frame.depth = message
        return matched

    def pop_ready(
        self, list_tf_stamps: TfProgress, *, wait_for_depth: bool = True
    ) -> list[PendingFrame]:
        """Remove and return the frames to process now, oldest first.

        A frame waits for up to `tf_timeout` until `list_tf_stamps(frame)` reach its stamp, unless
        they already lag by that much. It also waits for its depth, if `wait_for_depth` is set.
        Without `every_frame`, frames before the latest usable one are dropped as stale, unless
        that one waited for TF, which may have a lower rate than the camera.
        """
        wait_for_depth = wait_for_depth and self._is_depth_active()
        if self._settings.every_frame:
            count = self._count_complete(list_tf_stamps, wait_for_depth)
            ready, self._frames = self._frames[:count], self._frames[count:]
            return ready
        return self._pop_latest(list_tf_stamps, wait_for_depth)

    def _is_tf_pending(self, frame: PendingFrame, list_tf_stamps: TfProgress) -> bool:
        timeout = self._settings.tf_timeout
        if self._stream_time - frame.stream_time >= timeout:
            return False
        for stamp in list_tf_stamps(frame):
            if stamp is None:
                # A missing link is awaited only at the stream's start.
                is_pending = self._stream_time < timeout
            else:
                # The lag excludes the last period, which may be longer than the timeout. TF that is
                # ahead of the images is from before a backward time jump.
                lag = max(self._previous_stamp - stamp, stamp - self._image_stamp)
                is_pending = stamp + STAMP_EPSILON_S < get_stamp(frame) and lag < timeout
            if is_pending:
                return True
        return False

    def _count_complete(self, list_tf_stamps: TfProgress, wait_for_depth: bool) -> int:
        """Count the leading frames that no later message can change, in any arrival order."""
        for index, frame in enumerate(self._frames):
            stamp = get_stamp(frame)
            if frame.depth is None:
                must_wait = self._synchroniser.is_pending(frame) and self._depth_stamp <= stamp
            else:  # A nearer depth may follow one that is stamped before the image.
                must_wait = get_stamp(frame.depth) == self._depth_stamp < stamp - STAMP_EPSILON_S
            must_wait = (wait_for_depth and must_wait) or self._is_tf_pending(frame, list_tf_stamps)
            if must_wait and len(self._frames) - index <= EVERY_FRAME_QUEUE_SIZE:
                return index
        return len(self._frames)

    def _pop_latest(self, list_tf_stamps: TfProgress, wait_for_depth: bool) -> list[PendingFrame]:
        frames = self._frames
        if not wait_for_depth:
            usable = frames
        elif usable := [frame for frame in frames if frame.depth is not None]:
            self._last_match_time = self._stream_time
        elif self._stream_time - self._last_match_time > self._get_depth_timeout():
            # Depth arrives but matches no image, so release the frames that have missed theirs.
            usable = [frame for frame in frames if self._has_missed_depth(frame)]
        ready = list(
            takewhile(lambda frame: not self._is_tf_pending(frame, list_tf_stamps), usable)
        )
        for frame in usable[len(ready) :]:
            frame.has_waited_for_tf = True
        if ready and not ready[-1].has_waited_for_tf:
            ready = ready[-1:]
        count = frames.index(ready[-1]) + 1 if ready else 0
        self._frames = frames[count:]
        dropped = [frame for frame in frames[:count] if frame not in ready]
        sizes = [len(getattr(pending.image, "data", ())) for pending in self._frames]
        is_full = len(sizes) > EVERY_FRAME_QUEUE_SIZE or sum(sizes) > MAX_QUEUED_BYTES
        if is_full and len(sizes) > 2:
            # Decimating, unlike dropping the oldest, keeps candidates for any depth lag.
            self._frames, dropped = self._frames[::2], dropped + self._frames[1::2]
        for pending in dropped:
            pending.release_image()
        self._stale_count += len(dropped)
        return ready

    def _has_missed_depth(self, frame: PendingFrame) -> bool:
        return self._depth_stamp > get_stamp(frame) or not self._synchroniser.is_pending(frame)

    def _get_depth_timeout(self) -> float:
        return min(max(3 * self._depth_period, MIN_TIMEOUT_S), self._settings.stale_after)

    def _is_depth_active(self) -> bool:
        start = self._depth_wait_start
        is_timed_out = start is not None and self._stream_time - start > self._get_depth_timeout()
        has_other_clock = MAX_DEPTH_LAG_S < self._image_stamp - self._depth_stamp < inf
        return self._has_depth_source and not is_timed_out and not has_other_clock
