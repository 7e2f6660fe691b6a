"""Accumulates the differences between replays, and checks them against a tolerance."""

import heapq
import zlib
from array import array
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from saliency_ros.bags.regression.metrics import UNMATCHED
from saliency_ros.bags.tolerance import Tolerance
from saliency_ros.core.arrays import Array
from saliency_ros.ros.message_types import Message

MAX_WORST_FRAMES = 6


class PackedMask(NamedTuple):
    """A bit-packed, compressed mask, buffered until the other replay's frame is read."""

    shape: tuple[int, ...]
    bits: bytes
    time: int
    """The record time in nanoseconds."""

    def unpack(self) -> Array:
        """Return the mask as H×W bool."""
        bits = np.frombuffer(zlib.decompress(self.bits), np.uint8)
        return np.unpackbits(bits, count=np.prod(self.shape)).reshape(self.shape).view(bool)

    def compute_iou(self, other: "PackedMask") -> float:
        """Return the IoU with `other`: 1 if both masks are empty, and 0 if the shapes differ."""
        if self.shape != other.shape:
            return 0.0
        if self.bits == other.bits:
            return 1.0
        mask, other_mask = self.unpack(), other.unpack()
        return float(np.count_nonzero(mask & other_mask) / np.count_nonzero(mask | other_mask))


@dataclass(frozen=True)
class FrameChange:
    """One matched frame. `stamp` is in nanoseconds; `masks` and `regions` are (old, new)."""

    replay: Path
    stamp: int
    iou: float
    gained: int
    lost: int
    masks: tuple[PackedMask, PackedMask]
    regions: tuple[list[Message], list[Message]]

    def describe(self) -> str:
        """Return a one-line summary."""
        frame = describe_frame(self.replay, self.stamp)
        return f"{frame}: IoU {self.iou:.3f}, regions gained {self.gained}, lost {self.lost}"


@dataclass
class DistanceStats:
    """The non-zero distances of one output and metric, in metres."""

    distances_m: "array[float]" = field(default_factory=lambda: array("d"))
    max_m: float = 0.0
    max_frame: str = ""
    """The description of the frame with the distance `max_m`."""


@dataclass
class Comparison:
    """The accumulated differences between replays. Frames are matched by stamp."""

    frames: int = 0
    """The number of matched frames."""
    baseline_only: int = 0
    candidate_only: int = 0
    gained: int = 0
    lost: int = 0
    id_changes: int = 0
    first_id_change: str = ""
    min_iou: float = 1.0
    min_label_iou: float = 1.0
    iou_sum: float = 0.0
    worst: list[FrameChange] = field(default_factory=list)
    """The frames that changed most, by ascending IoU."""
    errors: list[str] = field(default_factory=list)
    """One line for each replay that is corrupt or has no counterpart."""
    corrupt_sources: list[str] = field(default_factory=list)
    """One line for each replay of a corrupt bag."""
    bad_frames: dict[Path, tuple[int, int]] = field(default_factory=dict)
    """The skipped and the total frame count, by replay path."""
    distances: dict[str, DistanceStats] = field(default_factory=dict)
    """Keyed by output and metric, such as "points cloud"."""
    notes: list[str] = field(default_factory=list)
    """One line for each replay with outputs that could not be compared."""

    def add_frame(self, change: FrameChange) -> None:
        """Add `change`, the difference of one matched frame."""
        self.frames += 1
        self.gained += change.gained
        self.lost += change.lost
        self.iou_sum += change.iou
        self.min_iou = min(self.min_iou, change.iou)
        if change.iou < 1 or change.gained or change.lost:
            self.worst = heapq.nsmallest(
                MAX_WORST_FRAMES, [*self.worst, change], key=lambda c: (c.iou, -c.gained - c.lost)
            )

    def add_distance(self, name: str, distance: float, location: str) -> None:
        """Add a `distance` in metres, or UNMATCHED, to the metric `name` for frame `location`."""
        if distance:
            stats = self.distances.setdefault(name, DistanceStats())
            stats.distances_m.append(distance)
            if distance > stats.max_m:
                stats.max_m, stats.max_frame = distance, location

    def summarise(self) -> dict[str, Any]:
        """Return the summary statistics, with the keys of `saliency compare --json`."""
        distances = [value for stats in self.distances.values() for value in stats.distances_m]
        return {
            "frames": self.frames,
            "frames_only_in_old": self.baseline_only,
            "frames_only_in_new": self.candidate_only,
            "mean_iou": self.iou_sum / self.frames if self.frames else None,
            "lowest_iou": self.min_iou if self.frames else None,
            "regions_gained": self.gained,
            "regions_lost": self.lost,
            "id_changes": self.id_changes,
            "lost_or_gained_in_3d": distances.count(UNMATCHED),
            "largest_shift": max((value for value in distances if value != UNMATCHED), default=0.0),
            "bad_frames": sum(count for count, _ in self.bad_frames.values()),
        }

    def failures(self, tolerance: Tolerance | None = None) -> list[str]:
        """Return one line for each exceeded limit of `tolerance`, by default `Tolerance()`."""
        limits = tolerance or Tolerance()
        lines = self.errors + ([] if limits.allow_damaged else self.corrupt_sources)
        lines += [
            f"{replay}: bad frames: {bad} of {total}, a fraction over {limits.max_bad_share}"
            for replay, (bad, total) in self.bad_frames.items()
            if bad / total > limits.max_bad_share
        ]
        if not self.frames:
            lines.append("the replays have no frame in common")
        if self.min_iou < limits.min_iou:
            lines.append(f"a frame's mask IoU is {self.min_iou:.4f}, under {limits.min_iou}")
        elif self.min_label_iou < limits.min_iou:
            lines.append(
                f"a frame's labels' IoU is {self.min_label_iou:.4f}, under {limits.min_iou}"
            )
        if (changed := self.gained + self.lost) > limits.max_region_changes:
            lines.append(f"regions gained or lost: {changed}, over {limits.max_region_changes}")
        if (missing := self.baseline_only + self.candidate_only) > limits.max_missing:
            lines.append(f"frames in only one replay: {missing}, over {limits.max_missing}")
        if self.id_changes > limits.max_id_changes:
            lines.append(
                f"ids that changed: {self.id_changes}, over {limits.max_id_changes}; "
                f"the first in {self.first_id_change}"
            )
        return lines + self._list_3d_failures(limits)

    def _list_3d_failures(self, limits: Tolerance) -> list[str]:
        lines, total = [], 0
        for name, stats in self.distances.items():
            if count := sum(distance > limits.max_shift for distance in stats.distances_m):
                total, unmatched = total + count, stats.distances_m.count(UNMATCHED)
                worst = "the first" if unmatched else f"the furthest by {stats.max_m:.3f} m"
                lines.append(
                    f"{name}: lost or gained {unmatched}, moved by over {limits.max_shift} m "
                    f"{count - unmatched}; {worst} in {stats.max_frame}"
                )
        if total > limits.max_3d_changes:
            return [f"changes in 3D: {total}, over {limits.max_3d_changes}", *lines]
        return []


def describe_frame(replay: Path, stamp: int) -> str:
    """Return "<name> at <seconds>" for the frame of `replay` with `stamp` in nanoseconds."""
    seconds, nanoseconds = divmod(stamp, 10**9)
    return f"{replay.name} at {seconds}.{nanoseconds:09d}"
