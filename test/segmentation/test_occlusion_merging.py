import numpy as np
import pytest

from saliency_ros.segmentation.occlusion_merging import merge_across_occlusions


def make_occluded_plane(depth_step, noise):
    """Return labels and depth of a slanted plane (1 and 3) behind an occluder (2).

    Segment 3 is `depth_step` metres farther. `noise` is the standard deviation of inverse depth.
    """
    labels = np.zeros((40, 90), np.uint16)
    labels[10:30, 10:35], labels[5:35, 35:50], labels[10:30, 50:80] = 1, 2, 3
    plane = 1 / np.linspace(1.1, 0.9, 90) + depth_step * (labels == 3)
    depth = np.choose(labels, [2, plane, 0.7, plane])
    depth = 1 / (1 / depth + np.random.default_rng(0).normal(0, noise, depth.shape))
    depth[10:30, 32:35] = 0  # The occlusion shadow has no valid depth.
    return labels, np.float32(depth)


@pytest.mark.parametrize("quarter_turns", [0, 1, 2])
@pytest.mark.parametrize(
    ("depth_step", "noise", "expected_count"),
    [(0, 0, 2), (0, 0.002, 2), (0.04, 0.002, 3), (0, 0.05, 3)],
)
def test_merge_across_occlusions_merges_only_measurably_coplanar_segments(
    quarter_turns, depth_step, noise, expected_count
):
    labels, depth = (
        np.rot90(image, quarter_turns).copy() for image in make_occluded_plane(depth_step, noise)
    )
    merged = merge_across_occlusions(labels, depth, noise)
    assert len(np.unique(merged)) == 1 + expected_count
    assert np.array_equal(merged == merged[labels == 2][0], labels == 2)


def test_merge_across_occlusions_keeps_labels_when_middle_segment_is_farther():
    labels, depth = make_occluded_plane(0, 0)
    depth[labels == 2] = 1.5
    assert np.array_equal(merge_across_occlusions(labels, depth, 0.0), labels)
