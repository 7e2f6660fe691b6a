import cv2
import numpy as np
import pytest

from saliency_ros.core.result import Result
from saliency_ros.segmentation.regions import MAX_REGIONS, extract_regions


@pytest.mark.parametrize("seed", range(12))
def test_extract_regions_without_labels_matches_opencv_components(seed):
    rng = np.random.default_rng(seed)
    saliency = rng.integers(0, 256, rng.integers(1, 50, 2), np.uint8)
    threshold, min_pixels = int(rng.integers(100, 220)), int(rng.integers(1, 5))
    mask, regions = extract_regions(
        saliency, threshold=threshold, min_area=(min_pixels - 0.5) / saliency.size
    )
    _, labels, stats, centroids = cv2.connectedComponentsWithStats(
        (saliency >= threshold).view("u1")
    )
    expected_labels = [label for label in range(1, len(stats)) if stats[label, 4] >= min_pixels]
    assert np.array_equal(mask, np.isin(labels, expected_labels) * 255)
    assert [region.id for region in regions] == list(range(1, len(expected_labels) + 1))
    assert [r.score for r in regions] == sorted((r.score for r in regions), reverse=True)
    for region in regions:
        box = np.s_[region.y : region.y + region.height, region.x : region.x + region.width]
        label = labels[box][region.mask > 0][0]
        assert np.array_equal(region.mask, (labels[box] == label) * 255)
        assert [region.x, region.y, region.width, region.height, region.area] == list(stats[label])
        assert region.centroid == pytest.approx(centroids[label])
        assert region.score == pytest.approx(saliency[labels == label].mean() / 255)


def test_extract_regions_above_limit_keeps_most_salient():
    saliency = np.zeros((100, 100), np.uint8)
    saliency[::2, ::2], saliency[98, 98] = 200, 255
    mask, regions = extract_regions(saliency, threshold=128, min_area=0)
    assert len(regions) == np.count_nonzero(mask) == MAX_REGIONS
    assert (regions[0].x, regions[0].y) == (98, 98)


@pytest.mark.parametrize("seed", range(12))
def test_extract_regions_with_labels_returns_one_region_per_label(seed):
    rng = np.random.default_rng(seed)
    saliency = rng.integers(0, 256, rng.integers(1, 50, 2), np.uint8)
    labels = rng.choice(np.uint16([0, 1, 2, 300, 65535]), saliency.shape)
    mask, regions = extract_regions(saliency, threshold=60, min_area=0, labels=labels)
    expected, actual = labels * (saliency >= 60), Result(saliency, mask, regions, {}, {}).labels
    assert np.array_equal(mask > 0, expected > 0)
    assert np.array_equal(actual > 0, expected > 0)
    assert len(regions) == len(np.unique(expected[expected > 0]))
    for index, region in enumerate(regions):
        region_mask = actual == index + 1
        assert np.array_equal(region_mask, expected == expected[region_mask][0])
        assert (region.x, region.y, region.width, region.height) == cv2.boundingRect(
            region_mask.view("u1")
        )
        assert region.score == pytest.approx(saliency[region_mask].mean() / 255)


@pytest.mark.parametrize("seed", range(12))
def test_extract_regions_resizes_labels_by_nearest_neighbour(seed):
    rng = np.random.default_rng(seed)
    saliency = rng.integers(50, 256, rng.integers(1, 50, 2), np.uint8)
    labels = rng.integers(0, 3, rng.integers(1, 30, 2), np.uint16)
    # On a common subdivision of both grids, each pixel's centre is the start of an element.
    height, width = saliency.shape
    fine = labels.repeat(2 * height, 0).repeat(2 * width, 1)
    resized = fine[len(labels) :: 2 * len(labels), labels.shape[1] :: 2 * labels.shape[1]]
    small, large = (
        extract_regions(saliency, threshold=60, min_area=0, labels=label_image)
        for label_image in (labels, resized)
    )
    assert np.array_equal(small[0], large[0])
    assert small[1] == large[1]
