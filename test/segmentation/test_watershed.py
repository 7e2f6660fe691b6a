import cv2
import numpy as np
import pytest

from saliency_ros.segmentation.region_merging import MergeThresholds
from saliency_ros.segmentation.watershed import split_instances


def run_split(objectness, edges, box_offsets=None):
    thresholds = MergeThresholds(
        boundary_threshold=0.5, small_segment_area=12, box_weight=0.5, neutral_iou=0.5
    )
    labels = split_instances(
        np.float32(objectness),
        np.float32(edges),
        0.5,
        merge_thresholds=thresholds,
        peak_threshold=0.8,
        box_offsets=box_offsets,
    )
    return labels * (objectness >= 0.5)


def make_box_offsets(left, right):
    """Return offsets to boxes from x = `left` to `right` per cell column, and from y = 10 to 50."""
    y, x = np.mgrid[2:60:4, 2:80:4]
    return np.float32([x - left, y - 10, right - x, 50 - y])


@pytest.fixture
def rectangle():
    objectness = np.zeros((60, 80))
    objectness[10:50, 10:70] = 1
    return objectness


def test_split_instances_separates_objects_despite_gap_in_edge(rectangle):
    edges = np.zeros_like(rectangle)
    edges[:, 39:41], edges[28:33] = 0.9, 0
    labels = run_split(rectangle, edges)
    assert labels.max() == 2
    assert (labels[10:50, 10:39] == labels[30, 20]).all()
    assert (labels[10:50, 41:70] == 3 - labels[30, 20]).all()


@pytest.mark.parametrize(
    ("window", "strength"), [(np.s_[:, 39:41], 0.35), (np.s_[:22, 39:41], 0.9)]
)
def test_split_instances_ignores_weak_or_short_edge(rectangle, window, strength):
    edges = np.zeros_like(rectangle)
    edges[window] = strength
    assert np.array_equal(run_split(rectangle, edges), rectangle)


def test_split_instances_merges_segments_with_equal_boxes_across_edge(rectangle):
    edges = np.zeros_like(rectangle)
    edges[:, 39:41] = 0.65
    assert run_split(rectangle, edges).max() == 2
    assert run_split(rectangle, edges, make_box_offsets(10, 70)).max() == 1


def test_split_instances_separates_segments_with_disjoint_boxes_at_weak_edge(rectangle):
    edges, is_left = np.zeros_like(rectangle), np.arange(20) < 10
    edges[:, 39:41] = 0.35
    box_offsets = make_box_offsets(np.where(is_left, 10, 40), np.where(is_left, 40, 70))
    assert run_split(rectangle, edges, box_offsets).max() == 2


def test_split_instances_merges_small_adjacent_segment_and_keeps_isolated_one(rectangle):
    edges = np.zeros_like(rectangle)
    edges[13, 10:14] = edges[10:14, 13] = 0.7
    rectangle[55:57, 5:7] = 1
    labels = run_split(rectangle, edges)
    assert (labels[11, 11], labels[30, 30], labels[55, 5]) == (1, 1, 2)


def test_split_instances_keeps_one_pixel_wide_contour_connected():
    contour = cv2.circle(np.zeros((60, 80)), (40, 30), 25, 1)
    assert np.array_equal(run_split(contour, np.zeros_like(contour)), contour)


def test_split_instances_drops_segment_below_peak_threshold(rectangle):
    rectangle *= 0.55
    assert not run_split(rectangle, 0 * rectangle).any()
    rectangle[20:40, 20:40] = 0.9
    assert np.array_equal(run_split(rectangle, 0 * rectangle), rectangle > 0)


def test_split_instances_relaxes_peak_threshold_for_large_segment(rectangle):
    rectangle[55:57, 5:7] = 1
    labels = run_split(0.7 * rectangle, 0 * rectangle)
    assert (labels[30, 30], labels[55, 5]) == (1, 0)


@pytest.mark.parametrize("seed", range(20))
def test_split_instances_on_random_maps_covers_mask_with_connected_labels(seed):
    rng = np.random.default_rng(seed)
    objectness, edges = cv2.blur(rng.random((*rng.integers(1, 70, 2), 2)), (3, 3)).T
    objectness = (objectness > 0.45) * 1.0
    box_offsets = (
        30 * rng.random((4, *np.add(objectness.shape, 3) // 4), np.float32) if seed % 2 else None
    )
    labels = run_split(objectness, ((edges - 0.35) * 3).clip(0, 1), box_offsets)
    assert np.array_equal(labels > 0, objectness > 0)
    for label in range(1, int(labels.max()) + 1):
        assert cv2.connectedComponents(np.ascontiguousarray(labels == label).view("u1"))[0] == 2
