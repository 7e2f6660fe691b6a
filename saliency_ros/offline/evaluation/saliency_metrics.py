"""The standard salient object detection metrics, accumulated over a dataset by PySODMetrics."""

from dataclasses import dataclass

import numpy as np
import py_sod_metrics as sod
from py_sod_metrics.utils import prepare_data
from scipy.integrate import trapezoid

from saliency_ros.core.arrays import Array

BETA_SQUARED = 0.3

HEADINGS = {
    "max_f": "max F",
    "max_f_pooled": "pooled F",
    "mean_f": "mean F",
    "adaptive_f": "adaptive F",
    "precision": "precision",
    "recall": "recall",
    "mae": "MAE",
    "auc": "AUC",
    "s_measure": "S",
    "mask_f": "mask F",
    "mask_precision": "mask P",
    "mask_recall": "mask R",
}
"""Every score's key, and its heading in a table."""


@dataclass(frozen=True)
class Curves:
    """Means over the images, with one value for each threshold from 0 to 255."""

    precision: Array
    recall: Array
    false_positive_rate: Array
    f: Array


class SaliencyMetrics:
    """Accumulates the metrics of one method's maps and masks.

    With `scale`, each map is min-max scaled first, as in PySODMetrics and published tables.
    """

    def __init__(self, *, scale: bool = True) -> None:
        self._scale = scale
        self._f = sod.FmeasureHandler(True, True, beta=BETA_SQUARED)
        self._precision = sod.PrecisionHandler(True, True)
        self._recall = sod.RecallHandler(True, True)
        handlers = {"f": self._f, "precision": self._precision, "recall": self._recall}
        handlers["false_positive_rate"] = sod.FPRHandler(True, False)
        self._counts = sod.FmeasureV2(handlers)
        self._mae = sod.MAE()
        self._s_measure = _MaskedSmeasure()
        self._mask_scores: list[list[float]] = []

    def __len__(self) -> int:
        return len(self._mask_scores)

    def add(self, saliency: Array, mask: Array, truth: Array, void: Array | None = None) -> float:
        """Score H×W uint8 `saliency` and `mask` against `truth`; return the mask's F-measure.

        Pixels where the H×W bool `void` is true are excluded from every metric.
        """
        self._s_measure.valid = valid = ~void if void is not None and void.any() else None
        if valid is not None:
            saliency, mask, truth = (image[valid][None] for image in (saliency, mask, truth))
        pred, gt = prepare_data(saliency, truth) if self._scale else (saliency / 255, truth > 0)
        for metric in (self._counts, self._mae, self._s_measure):
            metric.step(pred, gt, normalize=False)
        area = np.count_nonzero(gt)
        counts = self._counts.get_statistics(mask > 0, gt, area, gt.size - area)
        handlers = self._f, self._precision, self._recall
        self._mask_scores.append([float(handler(**counts)) for handler in handlers])
        return self._mask_scores[-1][0]

    def compute_curves(self) -> Curves:
        """Return the curves of the images added so far."""
        results = self._counts.get_results()
        return Curves(**{name: result["dynamic"][::-1] for name, result in results.items()})

    def compute_scores(self) -> dict[str, float]:
        """Return the metrics of the images added so far, by the keys of `HEADINGS`."""
        curves, results = self.compute_curves(), self._counts.get_results()
        precision, recall = curves.precision, curves.recall
        numerator = (1 + BETA_SQUARED) * precision * recall
        pooled = self._f.divide(numerator, BETA_SQUARED * precision + recall)
        mask_f, mask_precision, mask_recall = np.mean(self._mask_scores, axis=0)
        scores = {
            "max_f": curves.f.max(),
            "max_f_pooled": pooled.max(),
            "mean_f": curves.f.mean(),
            "adaptive_f": results["f"]["adaptive"],
            "precision": results["precision"]["adaptive"],
            "recall": results["recall"]["adaptive"],
            "mae": self._mae.get_results()["mae"],
            "auc": trapezoid([0, *recall[::-1]], [0, *curves.false_positive_rate[::-1]]),
            "s_measure": self._s_measure.get_results()["sm"],
            "mask_f": mask_f,
            "mask_precision": mask_precision,
            "mask_recall": mask_recall,
        }
        return {key: float(value) for key, value in scores.items()}


class _MaskedSmeasure(sod.Smeasure):
    valid: Array | None = None
    """The H×W mask of non-void pixels, if the inputs are those pixels flattened to one row."""

    def region(self, pred: Array, gt: Array) -> float:
        if self.valid is None:
            return super().region(pred, gt)
        rows, columns = (indices[None] for indices in np.nonzero(self.valid))
        quadrants = 2 * (rows > rows[gt].mean().round()) + (columns > columns[gt].mean().round())
        masks = [quadrants == quadrant for quadrant in range(4)]
        return sum(self.ssim(pred[mask][None], gt[mask][None]) * mask.mean() for mask in masks)

    def ssim(self, pred: Array, gt: Array) -> float:
        # An object centred on the last row or column leaves a quadrant of no pixels and no weight,
        # whose NaN would propagate to the dataset's mean.
        return super().ssim(pred, gt) if pred.size else 0.0
