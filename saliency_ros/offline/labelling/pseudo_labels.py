"""Computes pseudo-labels: provisional ones from a frame's depth, and final ones from tracks."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.core.frame import Frame
from saliency_ros.core.result import Result
from saliency_ros.io.masks import VOID
from saliency_ros.scene.depth_features import estimate_depth_noise
from saliency_ros.scene.networks import get_map_shape

EVIDENCE_MAPS = ("things", "height", "ground")
MAX_NOISE_M = 0.015
"""Noisier depth is evidence for an object, but not for the absence of one."""
FLAT_MAX, EMPTY_MAX, RGB_MIN, DEPTH_MIN, DEPTH_ONLY_MIN = 40, 64, 100, 150, 225
"""Thresholds on the uint8 maps: two upper bounds for background, three lower ones for objects."""
MIN_STABLE_FRAMES, MIN_STABLE_SCORE = 5, 0.8
OBJECT, BACKGROUND, UNCERTAIN, UNMEASURED = "object", "background", "uncertain", "unmeasured"


@dataclass(frozen=True)
class Evidence:
    """The label evidence of one frame, as h×w images at the networks' map size."""

    depth_objectness: Array
    rgb_objectness: Array
    """Both are uint8: the objectness from depth only, and from colour only."""
    has_depth: Array
    """bool: where the depth is valid."""
    is_precise: Array
    """bool: where the depth noise is below MAX_NOISE_M, so that a low object is detectable."""

    @classmethod
    def from_result(cls, frame: Frame, result: Result) -> "Evidence":
        """Return the evidence of `frame`, whose `result` must include `EVIDENCE_MAPS`."""
        shape = get_map_shape(frame.shape)
        depth_m = np.zeros(shape, np.float32)
        if frame.depth and frame.camera:
            depth_m = np.nan_to_num(frame.depth.resize(shape).to_metres())
        is_precise = (depth_m > 0) & (estimate_depth_noise(depth_m) * depth_m**2 < MAX_NOISE_M)
        depth_map, rgb_map = (_resize(result.maps[name], shape) for name in ("height", "things"))
        return cls(depth_map, rgb_map, depth_m > 0, _apply_morphology(is_precise, cv2.MORPH_CLOSE))

    def classify(self, mask: Array) -> str:
        """Return OBJECT, BACKGROUND, UNCERTAIN or UNMEASURED for the h×w bool `mask`."""
        values, area = self.depth_objectness[mask & self.has_depth], np.count_nonzero(mask)
        if 2 * len(values) <= area:
            return UNMEASURED
        mean, is_precise = values.mean(), np.count_nonzero(mask & self.is_precise) >= 0.8 * area
        # Leaves and stereo artefacts also have depth objectness, but less.
        is_certain = is_precise and mean >= DEPTH_ONLY_MIN
        if mean >= DEPTH_MIN and (is_certain or self.rgb_objectness[mask].mean() >= RGB_MIN):
            return OBJECT
        if not is_precise:
            return UNMEASURED
        return BACKGROUND if mean <= FLAT_MAX else UNCERTAIN


class TrackVotes:
    """Accumulates the per-frame decisions of each track id over a sequence."""

    def __init__(self) -> None:
        self._votes: dict[int, Counter[str]] = {}
        self._confident_counts: Counter[int] = Counter()

    def add(self, result: Result, evidence: Evidence) -> None:
        """Add one vote for each region of `result`, decided by the same frame's `evidence`."""
        labels = _resize(result.labels, evidence.depth_objectness.shape)
        for label, region in enumerate(result.regions, 1):
            self._votes.setdefault(region.id, Counter())[evidence.classify(labels == label)] += 1
            self._confident_counts[region.id] += region.score >= MIN_STABLE_SCORE

    def classify(self, track_id: int) -> str:
        """Return OBJECT, BACKGROUND or UNCERTAIN for `track_id`, by its measured votes.

        A track with no measured vote is an OBJECT if its score is consistently high.
        """
        counts = self._votes.get(track_id, Counter())
        if measured := counts.total() - counts[UNMEASURED]:
            quorum = max(0.8 * measured, 2)
            return next((key for key in (OBJECT, BACKGROUND) if counts[key] >= quorum), UNCERTAIN)
        is_stable = self._confident_counts[track_id] >= max(MIN_STABLE_FRAMES, counts.total() / 2)
        return OBJECT if is_stable else UNCERTAIN


def make_provisional_labels(
    frame: Frame, result: Result, evidence: Evidence, recent_mask: Array
) -> dict[str, Array]:
    """Return the H×W uint8 `objects`, H×W bool `ground` and N×2 undecided `tracks` of `frame`.

    `result` and `evidence` belong to `frame`. Each row of `tracks` is a label in `objects` and its
    track id. `recent_mask` is h×w uint8, and high where the preceding frames had a region.
    """
    shape, depth_map = evidence.depth_objectness.shape, evidence.depth_objectness
    objectness = np.maximum(_resize(result.saliency, shape), depth_map)
    regions = _resize(result.labels, shape)
    flat = evidence.is_precise & ~_apply_morphology(depth_map > EMPTY_MAX, cv2.MORPH_DILATE)
    background = np.maximum(objectness, recent_mask) < EMPTY_MAX
    if evidence.has_depth.any():
        # Beyond the depth range, low RGB objectness may be a false negative, so it stays void.
        background = flat | (evidence.is_precise & (objectness < 128))
    objects = _resize(np.where(background, np.uint8(0), np.uint8(VOID)), frame.shape)
    non_flat, pending = _resize((~flat).view(np.uint8), frame.shape) > 0, []
    for label, region in enumerate(result.regions[: VOID - 1], 1):
        decision, mask = evidence.classify(regions == label), result.labels == label
        if decision == UNMEASURED:
            objects[mask] = label
            pending.append((label, region.id))
        else:
            # A shadow or a print that is merged with an object is ambiguous, so it stays void.
            objects[mask] = 0 if decision == BACKGROUND else VOID
            if decision == OBJECT:
                objects[mask & non_flat] = label
    free_ids = range(len(result.regions) + 1, VOID)
    for label, mask in zip(free_ids, _iter_missed_objects(evidence, regions > 0), strict=False):
        objects[_resize(mask.view(np.uint8), frame.shape) > 0] = label
    ground = (result.maps["ground"] >= 128) & (objects == 0)
    return {"objects": objects, "ground": ground, "tracks": np.reshape(pending, (-1, 2))}


def finalise_labels(provisional: Mapping[str, Array], votes: TrackVotes) -> Array:
    """Return the H×W uint8 `objects` of `provisional`, with its `tracks` decided by `votes`."""
    table = np.arange(256, dtype=np.uint8)
    for label, track_id in provisional["tracks"]:
        table[label] = {OBJECT: label, BACKGROUND: 0}.get(votes.classify(track_id), VOID)
    return table[provisional["objects"]]


def _iter_missed_objects(evidence: Evidence, detected: Array) -> Iterator[Array]:
    """Yield the h×w bool mask of each object that only depth detects, outside `detected`."""
    foreground = evidence.depth_objectness >= DEPTH_MIN
    count, labels = cv2.connectedComponents(foreground.view(np.uint8))
    opened = np.bincount(labels[_apply_morphology(foreground, cv2.MORPH_OPEN)], minlength=count)
    for label in np.flatnonzero(opened[1:] >= 0.8 * np.bincount(labels.ravel())[1:]) + 1:
        mask = labels == label
        if not detected[mask].any() and evidence.classify(mask) == OBJECT:
            yield mask


def _resize(image: Array, shape: tuple[int, ...]) -> Array:
    return cv2.resize(image, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _apply_morphology(mask: Array, operation: int) -> Array:
    return cv2.morphologyEx(mask.view(np.uint8), operation, np.ones((5, 5), np.uint8)) > 0
