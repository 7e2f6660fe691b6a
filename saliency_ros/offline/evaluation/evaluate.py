"""Scores several methods in one pass over a dataset and the generated empty scenes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tqdm import tqdm

from saliency_ros.core.arrays import Array
from saliency_ros.io.masks import VOID
from saliency_ros.offline.datasets.mask_dataset import MaskSample
from saliency_ros.offline.evaluation import instance_metrics
from saliency_ros.offline.evaluation.empty_scenes import generate_empty_scenes
from saliency_ros.offline.evaluation.instance_metrics import InstanceMetrics, score_objects
from saliency_ros.offline.evaluation.methods import Method, Prediction
from saliency_ros.offline.evaluation.saliency_metrics import HEADINGS, SaliencyMetrics

DATASET_SCENE_TYPE = "data set"
"""The scene type under which a dataset image with an empty ground-truth mask is counted."""


@dataclass
class MethodResult:
    """The accumulated metrics of one named prediction of `method`: one row of the table."""

    name: str
    method: Method
    metrics: SaliencyMetrics
    image_scores: list[tuple[float, MaskSample]] = field(default_factory=list)
    """The F-measure of each image's mask."""
    empty_counts: Counter[str] = field(default_factory=Counter)
    """The number of empty scenes, by scene type."""
    false_positives: Counter[str] = field(default_factory=Counter)
    """The number of empty scenes with a region, by scene type."""
    frame_scores: list[tuple[instance_metrics.FrameScore, MaskSample]] = field(default_factory=list)
    """The score of each frame that has labelled objects."""
    frames_with_depth: int = 0

    def add_image(
        self, sample: MaskSample, prediction: Prediction, truth: Array, void: Array
    ) -> None:
        """Score `prediction` against the H×W `truth` and `void` of `sample.load_with_void()`."""
        if truth.any():
            f_measure = self.metrics.add(prediction.saliency, prediction.mask, truth, void)
            self.image_scores.append((f_measure, sample))
        elif not void.any():
            self.add_empty(DATASET_SCENE_TYPE, prediction.has_regions)
        elif not void.all():
            extra = score_objects(prediction.labels(), void * np.uint8(VOID)).extra
            self.add_empty(DATASET_SCENE_TYPE, bool(extra))

    def add_objects(self, sample: MaskSample, prediction: Prediction, objects: Array) -> None:
        """Score the regions of `prediction` against `objects`, the H×W uint8 ground-truth ids."""
        self.frame_scores.append((score_objects(prediction.labels(), objects), sample))
        self.frames_with_depth += prediction.used_depth

    def add_empty(self, scene_type: str, has_regions: bool) -> None:
        """Count an empty scene of `scene_type`, as a false positive if `has_regions`."""
        self.empty_counts[scene_type] += 1
        self.false_positives[scene_type] += has_regions

    def summarise(self) -> dict[str, Any]:
        """Return all metrics by JSON key; a metric without data is None."""
        scene_count = self.empty_counts.total()
        scores = self.metrics.compute_scores() if self.image_scores else dict.fromkeys(HEADINGS)
        return {
            "name": self.name,
            "photos": len(self.metrics),
            **scores,
            "false_region_share": self.false_positives.total() / scene_count
            if scene_count
            else None,
            "empty_scenes": {
                scene_type: {"scenes": count, "with_region": self.false_positives[scene_type]}
                for scene_type, count in self.empty_counts.items()
            },
            **({"objects": self.summarise_objects()} if self.frame_scores else {}),
        }

    def summarise_objects(self) -> dict[str, Any]:
        """Return the instance metrics by JSON key; empty for a dataset of binary masks."""
        if not self.frame_scores:
            return {}
        unused = "withheld" if self.method.withholds_depth else "not used"
        depth = "used" if self.frames_with_depth else unused
        metrics = InstanceMetrics([score for score, _ in self.frame_scores]).summarise()
        return {"depth": depth, "frames_with_depth": self.frames_with_depth, **metrics}


def evaluate_methods(
    samples: Sequence[MaskSample],
    methods: Sequence[Method],
    *,
    scale: bool = True,
    empty_scene_count: int = 0,
) -> list[MethodResult]:
    """Score `methods` on `samples` and on `empty_scene_count` generated empty scenes.

    With `scale`, each map is min-max scaled first. The F-measure is undefined for an empty
    ground-truth mask, so such an image counts as an empty scene.
    """
    results: dict[str, MethodResult] = {}
    for sample in tqdm(samples, desc="images", unit="image", disable=None, leave=False):
        rgb, truth, void = sample.load_with_void()
        objects = sample.frame.load()[1] if sample.frame else None
        for method in methods:
            for name, prediction in method.predict(rgb, sample).items():
                if name not in results:
                    results[name] = MethodResult(name, method, SaliencyMetrics(scale=scale))
                results[name].add_image(sample, prediction, truth, void)
                if objects is not None:
                    results[name].add_objects(sample, prediction, objects)
    frames, total = generate_empty_scenes(empty_scene_count), empty_scene_count
    progress = tqdm(frames, "empty scenes", total, unit="scene", disable=None, leave=False)
    for scene_type, rgb in progress:
        for method in methods:
            for name, prediction in method.predict(rgb, None).items():
                results[name].add_empty(scene_type, prediction.has_regions)
    return list(results.values())
