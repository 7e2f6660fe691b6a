"""The comparison of two models' scores on the validation split of a training run."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from tqdm import tqdm

from saliency_ros.core.arrays import Array
from saliency_ros.io.masks import VOID
from saliency_ros.offline.datasets.mask_dataset import MaskSample
from saliency_ros.offline.evaluation.instance_metrics import InstanceMetrics
from saliency_ros.pipeline import Pipeline

MIN_CHANGE = 0.02
"""A smaller change of the mean mask IoU counts as no change."""


@dataclass
class ValidationScores:
    """One model's scores on the validation split, without depth."""

    instances: InstanceMetrics = field(default_factory=InstanceMetrics)
    ious: list[float] = field(default_factory=list)
    """The IoU of the mask, in each frame that has objects."""

    def add(self, labels: Array, truth: Array) -> None:
        """Score a frame's H×W `labels` against the H×W uint8 ground-truth ids in `truth`."""
        self.instances.add(labels, truth)
        mask, true_mask = labels[truth != VOID] > 0, truth[truth != VOID] > 0
        if true_mask.any():
            self.ious.append(float((mask & true_mask).sum() / (mask | true_mask).sum()))

    @property
    def error_count(self) -> int:
        """The number of unmatched objects plus the number of extra regions."""
        return sum(frame.error_count for frame in self.instances.frames)

    @property
    def mean_iou(self) -> float:
        """The mean of `ious`, or 0."""
        return sum(self.ious) / max(len(self.ious), 1)

    def format_rows(self) -> dict[str, str]:
        """Return the available metrics as text, by heading."""
        summary, rows = self.instances.summarise(), {}
        if summary["objects"]:
            rows[f"objects found, of {summary['objects']}"] = str(summary["found"])
        rows["extra regions"] = str(summary["extra"])
        if self.ious:
            rows["mask IoU"] = f"{self.mean_iou:.3f}"
        if empty := [frame for frame in self.instances.frames if not frame.objects]:
            clear_count = sum(not frame.extra for frame in empty)
            rows[f"empty frames left clear, of {len(empty)}"] = str(clear_count)
        return rows


def score_pipeline(pipeline: Pipeline, samples: Sequence[MaskSample]) -> ValidationScores:
    """Score `pipeline` on `samples`. Each connected component of a binary mask is one object."""
    scores = ValidationScores()
    for sample in tqdm(samples, desc="scoring", unit="image", disable=None, leave=False):
        rgb, truth = sample.load_objects()
        scores.add(pipeline(rgb).labels, truth)
    return scores


def compare_scores(before: ValidationScores, after: ValidationScores) -> str:
    """Return "better", "worse", "mixed" or "the same", for `after` relative to `before`."""
    gain = after.mean_iou - before.mean_iou
    changes = np.sign([before.error_count - after.error_count, gain * (abs(gain) >= MIN_CHANGE)])
    return ("the same", "better", "worse", "mixed")[(1 in changes) + 2 * (-1 in changes)]
