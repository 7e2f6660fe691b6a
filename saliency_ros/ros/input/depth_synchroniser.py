"""Non-blocking approximate-time matching of frames and depth messages, in either arrival order."""

from collections import deque
from math import inf
from typing import Generic, NamedTuple, TypeVar

from saliency_ros.ros.message_types import Message, get_stamp

Item = TypeVar("Item")
STAMP_EPSILON_S = 1e-6
"""Covers rounding: a float64 resolves current Unix time to about 0.25 microseconds."""


class _DepthEntry(NamedTuple):
    stamp: float
    message: Message
    frame_count: int


class DepthSynchroniser(Generic[Item]):
    """Matches stamps that differ by at most `tolerance` seconds.

    Buffers up to `capacity` depth messages, and up to `max_pending` frames that have no depth yet.
    """

    def __init__(self, tolerance: float, capacity: int, max_pending: int) -> None:
        self.tolerance = tolerance
        self._depths: deque[_DepthEntry] = deque(maxlen=capacity)
        self._pending: deque[tuple[float, Item]] = deque(maxlen=max_pending)
        self._frame_count = 0
        self._frame_stamp = -inf
        self.offset: float | None = None
        """Seconds from the last frame's stamp to the nearest depth's; None without any depth."""

    @property
    def _padded_tolerance(self) -> float:
        return self.tolerance + STAMP_EPSILON_S

    def match_depth(self, stamp: float) -> Message | None:
        """Return the depth message nearest to a new frame's `stamp`; None if out of tolerance."""
        if stamp <= self._frame_stamp:
            # The stamps are not increasing, so only the arrival order identifies a pair.
            self._pending.clear()
            while self._depths and self._depths[0].frame_count < self._frame_count:
                self._depths.popleft()
        self._frame_count += 1
        self._frame_stamp = stamp
        while len(self._depths) > 1 and self._depths[1].stamp <= stamp:
            self._depths.popleft()
        nearest = min(self._depths, key=lambda depth: abs(depth.stamp - stamp), default=None)
        self.offset = nearest.stamp - stamp if nearest else None
        if nearest is None or abs(nearest.stamp - stamp) > self._padded_tolerance:
            return None
        # Earlier frames are abandoned, so that clouds are published in stamp order.
        self._pending.clear()
        return nearest.message

    def add_pending(self, stamp: float, frame: Item) -> None:
        """Buffer a `frame` that `match_depth(stamp)` did not match, in case its depth is late."""
        self._pending.append((stamp, frame))

    def is_pending(self, frame: Item) -> bool:
        """Return whether `frame` can still be matched with a depth message."""
        return any(frame is pending for _, pending in reversed(self._pending))

    def add_depth(self, message: Message) -> list[Item]:
        """Buffer a depth `message`, and return the pending frames that match it."""
        stamp = get_stamp(message)
        if self._depths and stamp <= self._depths[-1].stamp:
            self._depths.clear()
        self._depths.append(_DepthEntry(stamp, message, self._frame_count))
        matched = []
        while self._pending and self._pending[0][0] <= stamp + self._padded_tolerance:
            frame_stamp, frame = self._pending.popleft()
            if frame_stamp >= stamp - self._padded_tolerance:
                matched.append(frame)
        return matched
