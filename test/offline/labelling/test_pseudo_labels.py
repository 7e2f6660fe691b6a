"""Pseudo-labels from synthetic maps, independent of the networks' weights."""

import numpy as np
import pytest

from saliency_ros import Camera
from saliency_ros.core.frame import Depth, Frame
from saliency_ros.core.result import Result
from saliency_ros.offline.labelling.pseudo_labels import (
    Evidence,
    TrackVotes,
    finalise_labels,
    make_provisional_labels,
)
from saliency_ros.segmentation.regions import extract_regions

SHAPE, PATCH, PATCH_CENTRE = (288, 384), np.s_[100:160, 200:260], (130, 230)


def make_observation(*, in_rgb, in_depth, depth_m):
    """Return (frame, result, evidence) of a wall whose right part, with a patch, is at `depth_m`.

    `in_rgb` and `in_depth` set the patch in the RGB and the depth objectness map.
    """
    blank = np.zeros(SHAPE, np.uint8)
    saliency, height = blank.copy(), blank.copy()
    saliency[PATCH], height[PATCH] = 250 * in_rgb, 250 * in_depth
    depth = None if depth_m is None else np.full(SHAPE, 1, np.float32)
    if depth is not None:
        depth[:, 180:] = depth_m
    camera = Camera(384, 288, 300, 300, 192, 144)
    frame = Frame(np.dstack([blank] * 3), None, camera, None if depth is None else Depth(depth))
    maps = {"height": height, "things": saliency, "ground": blank + 255}
    result = Result(saliency, *extract_regions(saliency, threshold=128, min_area=0), maps, {})
    return frame, result, Evidence.from_result(frame, result)


def compute_labels(observation, others=()):
    votes = TrackVotes()
    for _, result, evidence in (observation, *others):
        votes.add(result, evidence)
    return finalise_labels(
        make_provisional_labels(*observation, np.zeros_like(observation[2].depth_objectness)), votes
    )


@pytest.mark.parametrize(
    ("in_rgb", "in_depth", "depth_m", "expected_patch", "expected_wall"),
    [
        (True, True, 1, 1, 0),
        (False, True, 1, 1, 0),  # A false negative of the RGB network.
        (True, False, 1, 0, 0),  # A poster.
        (True, False, 20, 255, 255),  # Depth is too noisy at 20 m to exclude an object.
        (True, False, 0, 255, 255),
        (False, False, 0, 255, 255),
        (True, False, None, 255, 0),
    ],
)
def test_labels_of_single_frame_follow_precise_depth_or_are_void(
    in_rgb, in_depth, depth_m, expected_patch, expected_wall
):
    objects = compute_labels(make_observation(in_rgb=in_rgb, in_depth=in_depth, depth_m=depth_m))
    assert objects[PATCH_CENTRE] == expected_patch
    assert (objects[250, 330], objects[50, 50]) == (expected_wall, 0)


def test_region_without_depth_takes_label_from_measured_votes_of_its_track():
    far = make_observation(in_rgb=True, in_depth=False, depth_m=0)
    box, poster = (
        make_observation(in_rgb=True, in_depth=in_depth, depth_m=1) for in_depth in (True, False)
    )
    assert compute_labels(far, [far] * 8 + [box] * 3)[PATCH_CENTRE] == 1
    assert compute_labels(far, [far] * 8 + [poster] * 3)[PATCH_CENTRE] == 0
    assert compute_labels(far, [box, poster] * 3)[PATCH_CENTRE] == 255


def test_region_without_any_depth_is_object_only_if_track_is_stable():
    frame = make_observation(in_rgb=True, in_depth=False, depth_m=None)
    assert [compute_labels(frame, [frame] * count)[PATCH_CENTRE] for count in (2, 6)] == [255, 1]
