"""The methods to evaluate: a pipeline with its base maps, or a directory of precomputed maps."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.core.result import Result
from saliency_ros.core.settings import Settings
from saliency_ros.errors import FrameError, InputError
from saliency_ros.fusion.model import Model
from saliency_ros.io.images import read_map
from saliency_ros.offline.datasets.directories import find_matching_files
from saliency_ros.offline.datasets.mask_dataset import MaskSample
from saliency_ros.pipeline import Pipeline
from saliency_ros.segmentation.regions import extract_regions

LOG = logging.getLogger("saliency_ros")


@dataclass(frozen=True)
class Prediction:
    """An H×W uint8 map, its H×W uint8 mask (0 or 255), and whether it has any region."""

    saliency: Array
    mask: Array
    has_regions: bool
    labels: Callable[[], Array]
    """Returns the regions as an H×W uint16 label image, with 0 for background."""
    used_depth: bool = False

    @classmethod
    def from_map(cls, saliency: Array, settings: Settings, *, used_depth: bool) -> "Prediction":
        """Threshold H×W uint8 `saliency` by `settings`, and extract regions as a pipeline does."""
        threshold = math.ceil(255 * settings.threshold)
        min_area = Model.min_area if settings.min_area < 0 else settings.min_area

        def compute_labels() -> Array:
            extracted = extract_regions(saliency, threshold=threshold, min_area=min_area)
            return Result(saliency, *extracted, maps={}, timings={}).labels

        mask = np.where(saliency >= threshold, np.uint8(255), np.uint8(0))
        return cls(saliency, mask, bool(mask.any()), compute_labels, used_depth)


class Method(Protocol):
    """A source of one or more named predictions for each image."""

    withholds_depth: bool

    def predict(self, rgb: Array, sample: MaskSample | None) -> dict[str, Prediction]:
        """Return predictions for H×W×3 uint8 `rgb` by name; `sample` is None if it is generated."""


class PipelineMethod:
    """Predicts with `pipeline`, and with `base_maps` also with each of the maps that it fuses.

    With `withhold`, the pipeline does not receive the dataset's depth.
    """

    def __init__(
        self, name: str, pipeline: Pipeline, *, base_maps: bool = False, withhold: bool = False
    ) -> None:
        self._name, self._pipeline, self.withholds_depth = name, pipeline, withhold
        fused = [name for name in pipeline.map_names if name != pipeline.settings.model]
        self._maps = fused if base_maps else []
        self._needs_depth = needs_depth(pipeline)

    def predict(self, rgb: Array, sample: MaskSample | None) -> dict[str, Prediction]:
        if sample is None and self._needs_depth:
            return {}
        geometry = self._read_geometry(sample)
        try:
            result = self._pipeline(rgb, maps=self._maps, **geometry)
        except FrameError as error:
            source = sample.image_path if sample else "an empty scene"
            raise InputError(f"{source}: {error}") from error
        outputs = result.saliency, result.mask, bool(result.regions)
        predictions = {self._name: Prediction(*outputs, lambda: result.labels, bool(geometry))}
        for name in self._maps:
            predictions[f"{self._name}/{name}"] = Prediction.from_map(
                result.maps[name], self._pipeline.settings, used_depth=bool(geometry)
            )
        return predictions

    def _read_geometry(self, sample: MaskSample | None) -> dict[str, Any]:
        frame = sample.frame if sample else None
        if not (frame and frame.depth_path and self._pipeline.uses_depth) or self.withholds_depth:
            return {}
        if not frame.camera_path:
            hint = "add that file, or pass --depth withhold"
            raise InputError(f"{frame.depth_path} requires the dataset's camera.json; {hint}")
        return {"depth": frame.read_depth(), "camera": frame.read_camera()}


class DirectoryMethod:
    """Precomputed maps in `directory`, named like the images of `samples`."""

    withholds_depth = False

    def __init__(
        self, name: str, directory: Path, samples: list[MaskSample], settings: Settings
    ) -> None:
        self._name, self._settings = name, settings
        self._maps = find_matching_files([sample.name for sample in samples], directory, "map")
        self._has_resized = False

    def predict(self, rgb: Array, sample: MaskSample | None) -> dict[str, Prediction]:
        if sample is None:
            return {}
        path = self._maps[sample.name]
        saliency = read_map(path)
        if saliency.shape != rgb.shape[:2]:
            if not self._has_resized:
                LOG.warning("%s differs in size from its image; such maps are resized", path)
            self._has_resized = True
            saliency = cv2.resize(saliency, rgb.shape[1::-1], interpolation=cv2.INTER_LINEAR)
        return {self._name: Prediction.from_map(saliency, self._settings, used_depth=False)}


def needs_depth(pipeline: Pipeline) -> bool:
    """Return whether the model of `pipeline` rejects frames without depth."""
    try:
        if pipeline.uses_depth:
            pipeline(np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8))
    except FrameError:
        return True
    return False
