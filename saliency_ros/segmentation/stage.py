"""The segmentation stage: from a Scene to full-resolution maps and regions, for any model."""

import math
from collections.abc import Collection
from time import perf_counter
from typing import NamedTuple

from saliency_ros.compute.kernel import Buffer
from saliency_ros.core.arrays import Array
from saliency_ros.core.region import Region
from saliency_ros.core.settings import Settings
from saliency_ros.fusion.model import Model
from saliency_ros.imaging.self_mask import SelfMask
from saliency_ros.scene.scene import Scene
from saliency_ros.segmentation.regions import extract_regions
from saliency_ros.segmentation.temporal_filter import TemporalFilter


class Prediction(NamedTuple):
    """The model's output for `scene`: h×w float32 maps in 0-1, on the back end."""

    scene: Scene
    self_mask: SelfMask | None
    """The pixels to zero in every output."""
    is_empty: bool
    """Whether the model's empty-scene test skipped inference. The maps are then zero."""
    saliency: Buffer
    maps: dict[str, Buffer]


class Segmentation(NamedTuple):
    """The stage's output, on the host. `Result` and `LocalisationContext` describe the fields."""

    saliency: Array
    mask: Array
    regions: list[Region]
    maps: dict[str, Array]
    ground: Array | None


class SegmentationStage:
    """Runs `model` for one stream, and holds that stream's temporal filter."""

    def __init__(self, model: Model) -> None:
        self._model, self._filter = model, TemporalFilter(0.0)
        self.end_times: dict[str, float] = {}
        """The `perf_counter` time at which each step of the last frame ended, in order."""

    def predict(
        self, scene: Scene, self_mask: SelfMask | None, names: Collection[str]
    ) -> Prediction:
        """Return the model's final map and the base maps in `names`, or raise FrameError."""
        model, is_empty = self._model, self._model.is_empty(scene)
        self.end_times["emptiness"] = perf_counter()
        values = scene.backend.zeros(scene.shape) if is_empty else model(scene)
        self.end_times["model"] = perf_counter()
        maps = dict.fromkeys(names, values) if is_empty else model.base_maps(scene, names)
        return Prediction(scene, self_mask, is_empty, values, {name: maps[name] for name in names})

    def segment(
        self, prediction: Prediction, motion: tuple[float, float] | None, settings: Settings
    ) -> Segmentation:
        """Smooth, upsample and threshold `prediction`, and extract its regions.

        `motion` is the image's translation since the last frame, as (x, y) fractions of its size.
        None restarts the temporal filter. An unstamped frame bypasses the filter.
        """
        (scene, self_mask, is_empty, values, base_maps), model = prediction, self._model
        if scene.frame.stamp is not None:
            self._filter.strength = settings.smoothing
            values = self._filter(scene, values, motion)
        saliency = self._upsample(scene, self_mask, values)
        maps = {name: self._upsample(scene, self_mask, base) for name, base in base_maps.items()}
        self.end_times["upsampling"] = perf_counter()
        threshold = math.ceil(255 * model.threshold(settings.threshold))
        min_area = model.min_area if settings.min_area < 0 else settings.min_area
        labels = None if is_empty else model.separate(scene, saliency, threshold)
        buffer = scene.backend.image_pool.acquire(scene.frame.shape)
        mask, regions = extract_regions(
            saliency, threshold=threshold, min_area=min_area, labels=labels, mask=buffer
        )
        ground = None if is_empty or scene.frame.depth is not None else model.ground(scene)
        if ground is not None:
            ground = scene.backend.download(ground)[::2, ::2].copy()
        return Segmentation(saliency, mask, regions, maps, ground)

    def _upsample(self, scene: Scene, self_mask: SelfMask | None, values: Buffer) -> Array:
        upsampled = self._model.enlarge(scene, values)
        if self_mask:
            self_mask.clear_map(scene.backend, upsampled)
        image = scene.backend.download(upsampled)
        return image if scene.frame.visible is None else image * scene.frame.visible
