"""Tracking metrics: the consistency of ids and descriptors on the landmarks of a sequence."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Any

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.core.camera import Camera
from saliency_ros.core.region import Region
from saliency_ros.core.result import Result
from saliency_ros.errors import FrameError, InputError
from saliency_ros.offline.datasets.sequence_dataset import PosedFrame
from saliency_ros.pipeline import Pipeline

VIEW_HALF_EXTENT = (250 / 640, 180 / 480)
"""A landmark is in view within these fractions of the image's width and height from its centre."""
MUG_LIMITS_M, DEFAULT_LIMITS_M = (0.11, 0.25), (0.16, 0.5)
"""The maximum distance of a region from its landmark, and the region's maximum size."""
REVISIT_GAP_S = 1.0
"""A landmark that was out of view for longer than this starts a new visit."""


@dataclass
class _Landmark:
    position: Array
    limits: tuple[float, float]
    view_count: int = 0
    last_viewed: float = inf
    ids: Counter[int] = field(default_factory=Counter)
    reference: Array | None = None
    """Its object's descriptor at the end of the first visit in which it had one."""
    is_revisited: bool = False
    queries: list[Array] = field(default_factory=list)
    """The descriptors of its regions on later visits."""


class TrackingMetrics:
    """Accumulates a stream's results. `landmarks` are world positions in metres, by name."""

    def __init__(self, landmarks: Mapping[str, Array]) -> None:
        self._landmarks = {
            name: _Landmark(position, MUG_LIMITS_M if "mug" in name.split() else DEFAULT_LIMITS_M)
            for name, position in landmarks.items()
        }
        self._frame_count = self._blind_count = self._final_count = 0
        self._region_ids: set[int] = set()
        self._object_ids: set[int] = set()

    def add(self, result: Result, stamp: float, camera: Camera, pose: Array) -> None:
        """Add the next `result`; `stamp` is in seconds, and `pose` is 4×4, optical to world."""
        self._frame_count += 1
        self._blind_count += bool(result.blind)
        objects = {track.id: track for track in result.objects}
        self._region_ids.update(region.id for region in result.regions)
        self._object_ids.update(objects)
        self._final_count = len(objects)
        medians = [(np.median(r.points, 0), r) for r in result.regions if r.points is not None]
        for landmark in self._landmarks.values():
            position = (landmark.position - pose[:3, 3]) @ pose[:3, :3]
            normalised = np.divide(camera.project(position), (camera.width, camera.height))
            if not (abs(normalised - 0.5) <= VIEW_HALF_EXTENT).all():
                continue
            has_returned = stamp - landmark.last_viewed > REVISIT_GAP_S
            landmark.is_revisited |= has_returned and landmark.reference is not None
            landmark.view_count, landmark.last_viewed = landmark.view_count + 1, stamp
            if region := _find_region(position, medians, *landmark.limits):
                landmark.ids[region.id] += 1
                if landmark.is_revisited:
                    landmark.queries.append(region.descriptor)
                elif region.id in objects:
                    landmark.reference = objects[region.id].descriptor

    def summarise(self) -> dict[str, Any]:
        """Return the metrics by JSON key, with those of each landmark under "landmarks"."""
        items = self._landmarks.items()
        gallery = {name: state.reference for name, state in items if state.reference is not None}
        rows = {}
        for name, state in items:
            modal_id, modal_count = state.ids.most_common(1)[0] if state.ids else (None, 0)
            matches = [list(gallery)[np.argmax([*gallery.values()] @ q)] for q in state.queries]
            rows[name] = {
                "id": modal_id,
                "in_view": state.view_count,
                "sightings": state.ids.total(),
                "under_its_id": modal_count,
                "later_sightings": len(matches),
                "recognised": matches.count(name),
            }

        def compute_ratio(numerator: str, denominator: str) -> float | None:
            total = sum(row[denominator] or 0 for row in rows.values())
            return sum(row[numerator] or 0 for row in rows.values()) / total if total else None

        return {
            "frames": self._frame_count,
            "blind_frames": self._blind_count,
            "region_ids": len(self._region_ids),
            "objects_confirmed": len(self._object_ids),
            "objects_at_the_end": self._final_count,
            "landmark_ids": len({row["id"] for row in rows.values()} - {None}),
            "sighted_share": compute_ratio("sightings", "in_view"),
            "under_its_id_share": compute_ratio("under_its_id", "sightings"),
            "recognised_share": compute_ratio("recognised", "later_sightings"),
            "landmarks": rows,
        }


def score_sequence(
    pipeline: Pipeline, frames: Iterable[PosedFrame], landmarks: Mapping[str, Array], *, depth: bool
) -> dict[str, Any]:
    """Reset `pipeline`, run `frames` as one stream, and return the metrics on `landmarks`.

    The frames' depth is used only if `depth` is true.
    """
    metrics = TrackingMetrics(landmarks)
    pipeline.reset()
    for frame in frames:
        rgb, camera = frame.files.read_rgb(), frame.files.read_camera()
        assert camera is not None
        depth_mm = frame.files.read_depth() if depth else None
        try:
            result = pipeline(rgb, frame.stamp, depth=depth_mm, camera=camera, pose=frame.pose)
        except FrameError as error:
            raise InputError(f"{frame.files.image_path}: {error}") from error
        metrics.add(result, frame.stamp, camera, frame.pose)
    return metrics.summarise()


def make_sequence_tables(summaries: Mapping[str, dict[str, Any]]) -> list[list[list[str]]]:
    """Return `summaries` as tables with headings: by method and, if any, by landmark."""
    totals, details = [], []
    for method, summary in summaries.items():
        totals.append({"method": method} | {k: v for k, v in summary.items() if k != "landmarks"})
        landmarks = summary["landmarks"].items()
        details += [{"method": method, "landmark": name} | row for name, row in landmarks]
    return [
        [[key.removesuffix("_share").replace("_", " ") for key in rows[0]]]
        + [list(map(_format_value, row.values())) for row in rows]
        for rows in (totals, details)
        if rows
    ]


def _format_value(value: object) -> str:
    return "-" if value is None else f"{value:.0%}" if isinstance(value, float) else str(value)


def _find_region(
    position: Array, medians: list[tuple[Array, Region]], max_distance: float, max_size: float
) -> Region | None:
    if not medians:
        return None
    median, region = min(medians, key=lambda item: float(np.linalg.norm(item[0] - position)))
    assert region.optical_box
    is_near = np.linalg.norm(median - position) <= max_distance
    return region if is_near and region.optical_box.size.max() < max_size else None
