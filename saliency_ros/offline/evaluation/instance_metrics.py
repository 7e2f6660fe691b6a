"""Instance metrics: which ground-truth objects were found, missed, merged or split."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from saliency_ros.core.arrays import Array
from saliency_ros.io.masks import VOID

MIN_AREA_FRACTION = 0.00025
"""An object smaller than this fraction of the frame is not scored."""
SMALL_FRACTION, LARGE_FRACTION = 0.005, 0.05
"""The fractions of the frame below which an object is small, and from which it is large."""
SIZES = ("small", "medium", "large")
MIN_IOU, MIN_IOU_SMALL = 0.5, 0.25
MATCH_OUTCOMES = ("found", "missed", "merged", "split")
"""Each scored object has exactly one of these."""


@dataclass(frozen=True)
class FrameScore:
    """The comparison of one frame's regions with its ground-truth objects."""

    objects: dict[int, tuple[str, str]]
    """The match outcome and the size class of each scored object, by its id."""
    matches: dict[int, int]
    """The id of the matched object, by region label."""
    extra: dict[int, str]
    """The size class of each false-positive region, by its label."""
    region_count: int
    overlap_f: float | None
    """The pixel F1 of objects and regions assigned one to one; None without objects."""

    @property
    def found_count(self) -> int:
        """The number of objects that have a matching region."""
        return len(self.matches)

    @property
    def error_count(self) -> int:
        """The number of unmatched objects plus the number of extra regions."""
        return len(self.objects) - self.found_count + len(self.extra)


def score_objects(labels: Array, truth: Array) -> FrameScore:
    """Score H×W integer `labels` (0 for no region) against the H×W uint8 ids in `truth`.

    In `truth`, 0 is background, 255 is void and every other value is one object.
    """
    region_ids, overlaps = _count_overlaps(labels, truth)
    areas, region_areas = overlaps.sum(axis=0), overlaps[1:].sum(axis=1)
    ids = np.flatnonzero(areas[1:VOID] >= MIN_AREA_FRACTION * truth.size) + 1
    areas, background, overlaps = areas[ids], overlaps[1:, 0], overlaps[1:, ids]
    scored_areas = background + overlaps.sum(axis=1)

    # The union includes a region's void pixels, so one that extends far into void matches nothing.
    iou = overlaps / (region_areas[:, None] + areas - overlaps)
    can_match = iou >= np.where(areas < SMALL_FRACTION * truth.size, MIN_IOU_SMALL, MIN_IOU)
    # Maximise the number of matches first, and then their total IoU.
    rows, columns = linear_sum_assignment(can_match * (len(ids) + iou), maximize=True)
    rows, columns = (side[can_match[rows, columns]] for side in (rows, columns))
    outcomes = _classify_unmatched(overlaps, scored_areas, areas)
    outcomes[columns] = "found"
    is_extra = 2 * scored_areas > region_areas
    is_extra[rows] = False
    scored_objects = zip(ids, outcomes, areas / truth.size, strict=True)
    extra_regions = zip(region_ids[is_extra], region_areas[is_extra] / truth.size, strict=True)
    return FrameScore(
        objects={int(i): (outcome, _classify_size(area)) for i, outcome, area in scored_objects},
        matches=dict(zip(region_ids[rows].tolist(), ids[columns].tolist(), strict=True)),
        extra={int(label): _classify_size(area) for label, area in extra_regions},
        region_count=len(region_ids),
        overlap_f=_compute_overlap_f(overlaps, scored_areas, areas) if len(ids) else None,
    )


@dataclass
class InstanceMetrics:
    """Accumulates the scores of frames."""

    frames: list[FrameScore] = field(default_factory=list)

    def add(self, labels: Array, truth: Array) -> FrameScore:
        """Append and return `score_objects(labels, truth)`."""
        self.frames.append(score_objects(labels, truth))
        return self.frames[-1]

    def summarise(self) -> dict[str, Any]:
        """Return all metrics by JSON key; a metric without data is None."""
        counts = Counter(key for frame in self.frames for key in frame.objects.values())
        counts.update(("extra", size) for frame in self.frames for size in frame.extra.values())
        total = _sum_counts(counts, SIZES)
        f_scores = [frame.overlap_f for frame in self.frames if frame.overlap_f is not None]
        count = len(self.frames)
        return {
            "frames": count,
            **total,
            "found_share": _divide(total["found"], total["objects"]),
            "extra_per_frame": _divide(total["extra"], count),
            "overlap_f": _divide(sum(f_scores), len(f_scores)),
            "no_region_share": _divide(sum(not f.region_count for f in self.frames), count),
            "by_size": {size: _sum_counts(counts, (size,)) for size in SIZES},
        }


def _count_overlaps(labels: Array, truth: Array) -> tuple[Array, Array]:
    """Return the N labels in use, and (1 + N)×256 pixel counts by label and ground-truth id."""
    if labels.shape != truth.shape:
        raise ValueError(f"labels has shape {labels.shape}, but truth has shape {truth.shape}")
    # Counting runs of equal pixels is several times faster than counting each pixel.
    labels, truth = labels.ravel(), truth.ravel()
    changes = (labels[1:] != labels[:-1]) | (truth[1:] != truth[:-1])
    starts = np.append(0, np.flatnonzero(changes) + 1)
    region_ids = np.union1d([0], labels[starts])
    cells = 256 * np.searchsorted(region_ids, labels[starts]) + truth[starts]
    counts = np.bincount(cells, np.diff(starts, append=truth.size), 256 * len(region_ids))
    return region_ids[1:], counts.reshape(-1, 256)


def _classify_unmatched(overlaps: Array, scored_areas: Array, areas: Array) -> Array:
    """Return for each object its outcome if it has no match: missed, split or merged."""
    covers = 2 * overlaps > areas
    is_part = 2 * overlaps > scored_areas[:, None]
    outcomes = np.full(len(areas), "missed", object)
    outcomes[(is_part.sum(axis=0) > 1) & (2 * (overlaps * is_part).sum(axis=0) > areas)] = "split"
    outcomes[covers[covers.sum(axis=1) > 1].any(axis=0)] = "merged"
    return outcomes


def _compute_overlap_f(overlaps: Array, scored_areas: Array, areas: Array) -> float:
    assignment = linear_sum_assignment(overlaps / (scored_areas[:, None] + areas), maximize=True)
    return float(2 * overlaps[assignment].sum() / (scored_areas.sum() + areas.sum()))


def _classify_size(area_fraction: float) -> str:
    return SIZES[int(area_fraction >= SMALL_FRACTION) + int(area_fraction >= LARGE_FRACTION)]


def _sum_counts(counts: Counter[tuple[str, str]], sizes: tuple[str, ...]) -> dict[str, int]:
    sums = {key: sum(counts[key, size] for size in sizes) for key in (*MATCH_OUTCOMES, "extra")}
    return {"objects": sum(sums[outcome] for outcome in MATCH_OUTCOMES), **sums}


def _divide(numerator: float, denominator: int) -> float | None:
    return numerator / denominator if denominator else None
