"""Detects lost VP9 packets. VP9 has no frame number, and FFmpeg reports no missing reference."""

from collections import deque
from itertools import pairwise
from statistics import median_low

_MAX_INTERVAL = 1.5
"""In periods. A longer interval between two packets suggests that one is missing."""


class PacketLossDetector:
    """Finds gaps in the timestamps of a stream's packets, which may have any unit."""

    def __init__(self) -> None:
        self._last_time: float | None = None
        self._intervals: deque[float] = deque(maxlen=15)
        self._inter_frame_count = 0
        self._has_loss = False

    def is_suspect(self, time: float, *, is_key_frame: bool) -> bool:
        """Add a packet's `time`; return whether one may be missing since the last key frame.

        A long interval beside a short one is jitter, which makes only its own packet suspect.
        """
        if self._last_time is not None:
            self._intervals.append(abs(time - self._last_time))
        self._last_time = time
        self._inter_frame_count = 0 if is_key_frame else self._inter_frame_count + 1
        self._has_loss &= not is_key_frame
        if is_key_frame or not self._intervals or not (period := median_low(self._intervals)):
            return self._has_loss
        # Earlier intervals are tested again, because the period is unknown at the stream's start.
        intervals = [1.0, *(interval / period for interval in self._intervals)]
        sums = [first + second for first, second in pairwise(intervals)]
        is_gap = [
            interval > _MAX_INTERVAL and min(sums[index : index + 2]) > _MAX_INTERVAL + 1
            for index, interval in enumerate(intervals[1:])
        ][-self._inter_frame_count :]
        self._has_loss |= any(is_gap[:-1])
        return self._has_loss or is_gap[-1]
