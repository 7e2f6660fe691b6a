"""Validation splits, and the comparison of validation scores."""

from pathlib import Path

import numpy as np
import pytest

from saliency_ros.offline.datasets.mask_dataset import MaskSample
from saliency_ros.offline.evaluation.validation_comparison import ValidationScores, compare_scores
from saliency_ros.offline.training.splits import split_by_blocks, split_by_stride


def make_samples(length):
    """Return `length` samples in the lexicographic order of a dataset's files: 10 before 2."""
    return [MaskSample(Path(name), Path(name), name) for name in sorted(map(str, range(length)))]


@pytest.mark.parametrize("length", [2, 3, 20, 45, 200, 3000])
def test_split_by_blocks_holds_out_contiguous_blocks(length):
    training, validation = (
        [int(sample.name) for sample in part] for part in split_by_blocks(make_samples(length))
    )
    assert validation
    assert len(training) >= min(0.8 * length, length - 1)
    assert np.count_nonzero(np.diff(validation) != 1) <= 2
    nearest = np.abs(np.subtract.outer(training, validation)).min()
    assert nearest >= 1 + (length >= 200)


def test_splits_train_on_single_frame_and_validate_small_datasets():
    assert split_by_blocks(make_samples(1)) == (make_samples(1), [])
    assert [len(split_by_stride(make_samples(length)).validation) for length in (14, 96)] == [2, 3]


def test_compare_scores_classifies_each_change_of_errors_and_iou():
    truth = np.zeros((40, 40), np.uint8)
    truth[:10, :10], truth[20:, 20:] = 1, 2

    def score_labels(labels):
        scores = ValidationScores()
        scores.add(labels, truth)
        return scores

    perfect, missing = score_labels(truth), score_labels(truth * (truth == 2))
    assert (compare_scores(missing, perfect), compare_scores(perfect, missing)) == (
        "better",
        "worse",
    )
    assert compare_scores(perfect, perfect) == "the same"
    partial = truth.copy()
    partial[20:28] = 0
    assert compare_scores(missing, score_labels(partial)) == "mixed"
    assert missing.format_rows() == {
        "objects found, of 2": "1",
        "extra regions": "0",
        "mask IoU": "0.800",
    }
