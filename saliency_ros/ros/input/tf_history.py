"""The transforms of one TF link over time."""

from bisect import bisect_left, bisect_right

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.geometry import rotations

HISTORY_S = 60.0
"""Length of a history; queued frames can be far behind the latest transform."""
MAX_SAMPLES = 30000
MAX_REORDER_S = 1.0
"""A sample that is further behind the latest one is late, or follows a backward time jump."""

Sample = tuple[float, ...]
"""A translation x, y, z and a quaternion x, y, z, w."""


class Timeline:
    """Samples in stamp order, interpolated as tf2 does: linear translation, slerp for rotation."""

    def __init__(self) -> None:
        self.stamps: list[float] = []
        self.samples: list[Sample] = []

    def insert(self, stamp: float, sample: Sample) -> None:
        """Store `sample` at `stamp` in seconds, and delete expired samples."""
        stamps = self.stamps
        start, stop = bisect_left(stamps, stamp), bisect_right(stamps, stamp)
        stamps[start:stop], self.samples[start:stop] = [stamp], [sample]
        expired = max(bisect_left(stamps, stamp - HISTORY_S) - 1, len(stamps) - MAX_SAMPLES, 0)
        del stamps[:expired], self.samples[:expired]

    def get_gap(self, stamp: float) -> float:
        """Return the seconds by which `stamp` is outside the samples; 0 if it is between them."""
        return max(self.stamps[0] - stamp, stamp - self.stamps[-1], 0)

    def interpolate(self, stamp: float) -> Array:
        """Return the 4×4 transform at `stamp`, extrapolated if that is after the last sample."""
        stamps = self.stamps
        after = min(bisect_left(stamps, stamp), len(stamps) - 1)
        # To extrapolate, measure the velocity over an interval at least as long as the gap.
        before = max(bisect_left(stamps, stamps[after] - self.get_gap(stamp)) - 1, 0)
        interval = stamps[after] - stamps[before]
        fraction = min((stamp - stamps[before]) / interval, 2) if interval else 0
        return interpolate_pose(self.samples[before], self.samples[after], fraction)


class TfHistory:
    """A timeline that keeps its samples when one is late, and restarts when time jumps back.

    tf2 distinguishes the two by the node's clock, which replay lacks. Here, late samples form a
    second timeline. That is merged if the first one continues, and otherwise replaces it.
    """

    def __init__(self) -> None:
        self._current, self._late = Timeline(), Timeline()

    def add(self, stamp: float, sample: Sample) -> None:
        """Store `sample` at `stamp` in seconds."""
        current, late = self._current, self._late
        if current.stamps and stamp < current.stamps[-1] - MAX_REORDER_S:
            late.insert(stamp, sample)
            if len(late.stamps) > 2 and late.stamps[-1] - late.stamps[0] > MAX_REORDER_S:
                self._current, self._late = late, Timeline()
            return
        while late.stamps:
            current.insert(late.stamps.pop(), late.samples.pop())
        current.insert(stamp, sample)

    def select_timeline(self, stamp: float) -> Timeline:
        """Return the non-empty timeline for `stamp`: the one whose last sample is nearer."""
        current, late = self._current, self._late
        is_late = late.stamps and 2 * stamp < late.stamps[-1] + current.stamps[-1]
        return late if is_late else current


def interpolate_pose(first: Sample, second: Sample, fraction: float) -> Array:
    """Return the 4×4 transform at `fraction` of the way from `first` to `second`."""
    pose = np.eye(4)
    pose[:3, :3] = rotations.quaternion_to_matrix(rotations.slerp(first[3:], second[3:], fraction))
    pose[:3, 3] = [a + fraction * (b - a) for a, b in zip(first[:3], second, strict=False)]
    return pose
