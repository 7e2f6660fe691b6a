"""2D tracking of regions, by box IoU and appearance."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import linear_sum_assignment

from saliency_ros.compute.backend import Shape
from saliency_ros.compute.cpu import host_function
from saliency_ros.core.arrays import Array
from saliency_ros.core.region import Region
from saliency_ros.geometry.iou import compute_overlap_areas
from saliency_ros.segmentation.regions import MAX_REGIONS
from saliency_ros.tracking.camera_motion import Motion
from saliency_ros.tracking.descriptors import DESCRIPTOR_SIZE

BOX_PADDING = 0.02
"""Boxes are padded by this fraction of the image, so that a small, fast object overlaps itself."""
MIN_IOU = 0.05
MIN_SIMILARITY, MIN_GAP_SIMILARITY = 0.5, 0.8
"""The minimum cosine similarity of a match, and of one after more than `lost_timeout`."""
MAX_FRAME_PERIOD_S = 10.0
"""A longer interval between two frames is a pause, which ends all tracks."""
MAX_ID = 2**31 - 1

_BOXES = [(name, float, 4) for name in ("box", "velocity", "camera_shift")]
_SCALARS = [("id", int), ("time", float), ("match_count", int), ("is_lost", bool)]
_TRACK_DTYPE = np.dtype([*_BOXES, *_SCALARS, ("descriptor", "f4", DESCRIPTOR_SIZE)], align=True)
"""`box` is left, top, right and bottom as fractions of the image. `camera_shift` is the image's
translation since the track's last observation at `time`.
"""


class ImageTracker:
    """Matches each frame's regions to the tracks of earlier frames."""

    def __init__(self) -> None:
        self._last_id, self._tracks = 0, np.zeros(0, _TRACK_DTYPE)

    def reset(self) -> None:
        """Delete all tracks. Their ids are not reused."""
        self._tracks = self._tracks[:0]

    def allocate_id(self) -> int:
        """Return an unused id, from 1 to MAX_ID."""
        self._last_id = self._last_id % MAX_ID + 1
        return self._last_id

    def remap_ids(self, ids: Mapping[int, int]) -> None:
        """Rename tracks by `ids`, from old to new, and delete those that held the new ids."""
        if ids:
            old = self._tracks["id"].tolist()
            reassigned = {ids[i] for i in old if i in ids}
            self._tracks["id"] = [ids.get(i, i) for i in old]
            self._tracks = self._tracks[[i in ids or i not in reassigned for i in old]]

    def update(
        self, regions: list[Region], time: float, shape: Shape, motion: Motion, lost_timeout: float
    ) -> list[Region]:
        """Return the `regions` of an image of `shape` (H, W) with their track ids.

        `time` and `lost_timeout` are in seconds; a lost track can be matched until that expires.
        """
        tracks, active_timeout = self._tracks, max(lost_timeout, MAX_FRAME_PERIOD_S)
        timeouts = np.where(tracks["is_lost"], lost_timeout, active_timeout)
        old = tracks[time - tracks["time"] <= timeouts + 1e-9]
        old["camera_shift"] += motion * 2
        new = np.zeros(len(regions), _TRACK_DTYPE)
        if regions:
            corners = np.array([(r.x, r.y, r.x + r.width, r.y + r.height) for r in regions])
            new["box"] = corners / (shape[::-1] * 2) + BOX_PADDING * np.array([-1, -1, 1, 1])
            new["descriptor"], new["time"] = [region.descriptor for region in regions], time
        new_indices, old_indices = _match_boxes(new, old, time - old["time"], lost_timeout)
        _continue_tracks(new, new_indices, old, old_indices)
        ids = new["id"] = [i or self.allocate_id() for i in new["id"].tolist()]
        old["is_lost"] = True
        self._tracks = concatenate_records(new, np.delete(old, old_indices))[: 2 * MAX_REGIONS]
        return [region.copy_with(id=i) for region, i in zip(regions, ids, strict=True)]


def _match_boxes(new: Array, old: Array, elapsed: Array, timeout: float) -> tuple[Array, Array]:
    # Three motion models: static in the image, static in the world, and constant velocity.
    box = old["box"]
    predicted = np.stack([box, box + old["camera_shift"], box + old["velocity"] * elapsed[:, None]])
    intersection, union = compute_overlap_areas(new["box"][None, :, None], predicted[:, None])
    iou, similarity = (intersection / union).max(0), new["descriptor"] @ old["descriptor"].T
    min_similarity = np.where(elapsed > timeout, MIN_GAP_SIMILARITY, MIN_SIMILARITY)
    # When a split region merges again, the older track keeps its id.
    age_weight = 1 + np.minimum(old["match_count"] + 1, 10) / 10
    is_allowed = (iou >= MIN_IOU) & (similarity >= min_similarity)
    return solve_assignment(is_allowed * iou**2 * age_weight * similarity)


@host_function
def _continue_tracks(new: Array, new_indices: Array, old: Array, old_indices: Array) -> None:
    for pair in range(len(new_indices)):
        track, last = new[new_indices[pair]], old[old_indices[pair]]
        track.id, track.match_count = last.id, last.match_count + 1
        for axis in range(2):
            shift = track.box[axis] - last.box[axis] + track.box[axis + 2] - last.box[axis + 2]
            speed = shift / 2 / max(track.time - last.time, 1e-9)
            speed = (last.velocity[axis] + speed) / 2 if last.match_count else speed
            track.velocity[axis] = track.velocity[axis + 2] = speed


def concatenate_records(first: Array, second: Array) -> Array:
    """Concatenate contiguous arrays of one record dtype as bytes, faster than field by field."""
    return np.concatenate([first.view(np.uint8), second.view(np.uint8)]).view(first.dtype)


def solve_assignment(affinity: Array) -> tuple[Array, Array]:
    """Return the rows and columns of the maximum-weight matching of M×N `affinity`, without 0s."""
    rows, columns = linear_sum_assignment(affinity, maximize=True)
    is_match = affinity[rows, columns] > 0
    return rows[is_match], columns[is_match]
