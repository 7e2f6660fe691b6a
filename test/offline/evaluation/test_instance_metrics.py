from itertools import permutations

import numpy as np
import pytest

from saliency_ros.offline.evaluation.instance_metrics import InstanceMetrics, score_objects


def draw_boxes(*boxes, dtype=np.uint8):
    """Return a 200×200 label image: objects are scored from 10 pixels, medium from 200."""
    image = np.zeros((200, 200), dtype)
    for value, x, y, width, height in boxes:
        image[y : y + height, x : x + width] = value
    return image


@pytest.mark.parametrize(
    ("width", "covered", "expected"),
    [(20, 10, "found"), (20, 9, "missed"), (16, 4, "found"), (16, 3, "missed")],
)
def test_score_objects_with_small_object_halves_iou_threshold(width, covered, expected):
    score = score_objects(draw_boxes((1, 0, 0, covered, 10)), draw_boxes((7, 0, 0, width, 10)))
    assert score.objects == {7: (expected, "medium" if width == 20 else "small")}
    assert len(score.extra) == (expected == "missed")


def test_score_objects_with_one_region_on_two_objects_matches_one():
    score = score_objects(
        draw_boxes((1, 0, 0, 11, 5)), draw_boxes((1, 0, 0, 5, 5), (2, 5, 0, 6, 5))
    )
    assert score.matches == {1: 2}
    assert score.objects[1] == ("merged", "small")


def test_score_objects_with_region_on_void_counts_no_extra_and_no_match():
    truth = draw_boxes((255, 0, 0, 200, 100), (1, 0, 90, 20, 10), (2, 100, 150, 3, 3))
    half_on_void, mostly_scored, on_tiny = (
        (1, 50, 90, 9, 20),
        (2, 70, 91, 9, 20),
        (3, 100, 150, 3, 3),
    )
    score = score_objects(
        draw_boxes(half_on_void, mostly_scored, on_tiny, (4, 0, 0, 20, 100)), truth
    )
    assert score.objects == {1: ("missed", "medium")}
    assert score.extra == {2: "small"}


def test_instance_metrics_over_several_frames_sums_outcomes_by_size():
    truth = draw_boxes(
        (1, 0, 0, 60, 60), (2, 100, 0, 20, 20), (3, 130, 0, 20, 20), (4, 0, 100, 9, 9)
    )
    thirds = [(1000 * n, 20 * n - 20, 0, 20, 60) for n in (1, 2, 3)]
    metrics = InstanceMetrics()
    metrics.add(draw_boxes(*thirds, (9, 100, 0, 50, 20), dtype=np.uint16), truth)
    metrics.add(truth, truth)
    metrics.add(draw_boxes(), draw_boxes())
    summary = metrics.summarise()
    assert summary.pop("by_size") == {
        "small": {"objects": 2, "found": 1, "missed": 1, "merged": 0, "split": 0, "extra": 0},
        "medium": {"objects": 4, "found": 2, "missed": 0, "merged": 2, "split": 0, "extra": 4},
        "large": {"objects": 2, "found": 1, "missed": 0, "merged": 0, "split": 1, "extra": 0},
    }
    first_f = 2 * (1200 + 400) / (3600 + 1000 + 3600 + 800 + 81)
    assert summary["overlap_f"] == pytest.approx((first_f + 1) / 2)
    assert summary["found_share"] == 0.5
    assert (summary["extra_per_frame"], summary["no_region_share"]) == (4 / 3, 1 / 3)


def test_score_objects_on_random_boxes_matches_brute_force_count():
    rng = np.random.default_rng(0)
    for _ in range(60):
        labels, truth = (
            draw_boxes(*[(n, *rng.integers(0, 8, 2), *rng.integers(5, 18, 2)) for n in (1, 2, 3)])
            for _ in range(2)
        )
        can_match = np.zeros((3, 3), bool)
        for row, column in np.ndindex(3, 3):
            region, instance = labels == row + 1, truth == column + 1
            min_overlap = (0.25 if instance.sum() < 200 else 0.5) * (region | instance).sum()
            can_match[row, column] = (
                instance.sum() >= 10 and (region & instance).sum() >= min_overlap
            )
        expected = max(can_match[range(3), order].sum() for order in permutations(range(3)))
        assert score_objects(labels, truth).found_count == expected
