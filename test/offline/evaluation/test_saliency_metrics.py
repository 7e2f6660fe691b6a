import cv2
import numpy as np
import py_sod_metrics as sod
import pytest
from sklearn.metrics import roc_auc_score

from saliency_ros.offline.evaluation.saliency_metrics import HEADINGS, SaliencyMetrics


def make_map_and_truth(seed):
    rng = np.random.default_rng(seed)
    truth = cv2.circle(np.zeros((40, 50), np.uint8), (20 + seed, 18), 8 + seed, 255, cv2.FILLED)
    return (truth * 0.25 + rng.uniform(20, 140, truth.shape)).astype(np.uint8), truth


@pytest.mark.filterwarnings("ignore:This class will be removed")
def test_compute_scores_matches_pysodmetrics_standard_usage():
    metrics, references = SaliencyMetrics(), (sod.Fmeasure(), sod.MAE(), sod.Smeasure())
    for saliency, truth in map(make_map_and_truth, range(5)):
        metrics.add(saliency, truth, truth)
        for reference in references:
            reference.step(saliency, truth)
    results = {
        key: value for reference in references for key, value in reference.get_results().items()
    }
    p, r, curve = results["pr"]["p"], results["pr"]["r"], results["fm"]["curve"]
    expected = {
        "max_f": curve.max(),
        "mean_f": curve.mean(),
        "adaptive_f": results["fm"]["adp"],
        "max_f_pooled": (1.3 * p * r / (0.3 * p + r)).max(),
        "mae": results["mae"],
        "s_measure": results["sm"],
    }
    scores = metrics.compute_scores()
    assert list(scores) == list(HEADINGS)
    assert {key: scores[key] for key in expected} == pytest.approx(expected)


def test_compute_scores_unscaled_auc_matches_scikit_learn():
    saliency, truth = make_map_and_truth(0)
    metrics = SaliencyMetrics(scale=False)
    metrics.add(saliency, truth, truth)
    assert metrics.compute_scores()["auc"] == pytest.approx(
        roc_auc_score(truth.ravel(), saliency.ravel())
    )


def test_compute_scores_with_different_mask_and_map_scores_them_separately():
    truth, mask = np.zeros((2, 10, 10), np.uint8)
    truth[:4], mask[3:5] = 255, 255
    metrics = SaliencyMetrics()
    assert metrics.add(truth, mask, truth) == pytest.approx(1.3 * 0.5 * 0.25 / (0.3 * 0.5 + 0.25))
    scores = metrics.compute_scores()
    assert [scores[key] for key in ("mask_precision", "mask_recall")] == [0.5, 0.25]
    assert [scores[key] for key in ("precision", "recall")] == [1, 1]


@pytest.mark.parametrize("region", [np.s_[-1], np.s_[:, -1], np.s_[:]])
def test_compute_scores_with_object_on_border_or_whole_frame_is_finite(region):
    truth = np.zeros((10, 10), np.uint8)
    truth[region] = 255
    metrics = SaliencyMetrics()
    metrics.add(truth, truth, truth)
    assert np.isfinite(list(metrics.compute_scores().values())).all()
    assert metrics.compute_scores()["s_measure"] == pytest.approx(1)


def test_compute_scores_with_void_padding_equals_unpadded():
    saliency, truth = make_map_and_truth(0)
    mask = (saliency > 120) * np.uint8(255)
    unpadded, padded = SaliencyMetrics(), SaliencyMetrics()
    unpadded.add(saliency, mask, truth)
    padding = ((7, 0), (3, 20))
    bright = [np.pad(image, padding, constant_values=255) for image in (saliency, mask)]
    void = np.pad(np.zeros(truth.shape, bool), padding, constant_values=True)
    padded.add(*bright, np.pad(truth, padding), void)
    assert padded.compute_scores() == pytest.approx(unpadded.compute_scores())
