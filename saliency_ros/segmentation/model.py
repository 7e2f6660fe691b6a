"""The `objects` model: what colour and depth say of objects and their edges, fused and split."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from saliency_ros.compute.backend import Backend, Shape
from saliency_ros.compute.kernel import Buffer
from saliency_ros.compute.onnx_network import open_networks
from saliency_ros.compute.weights import resolve_weights_path
from saliency_ros.core.arrays import Array, resize_nearest
from saliency_ros.core.frame import Frame
from saliency_ros.core.settings import Settings
from saliency_ros.detectors import height, things
from saliency_ros.fusion.loaders import bind_detector_weights, select_single_map
from saliency_ros.fusion.model import FusedModel, Model
from saliency_ros.imaging.upsampling import upsample_bilinear
from saliency_ros.scene import networks
from saliency_ros.scene.scene import Scene
from saliency_ros.segmentation.crop_pass import refine_objectness_with_crop
from saliency_ros.segmentation.evidence_fusion import EvidenceSource, combine_evidence
from saliency_ros.segmentation.occlusion_merging import merge_across_occlusions
from saliency_ros.segmentation.region_merging import MergeThresholds
from saliency_ros.segmentation.watershed import split_instances

# The trust in a yes and in a no. Depth cannot see what is flat or clear, so its no counts less.
COLOUR_THING, DEPTH_THING = (0.85, 0.9), (0.97, 0.8)
COLOUR_EDGE, DEPTH_EDGE = (0.7, 0.3), (0.95, 0.75)
BARS = MergeThresholds(
    boundary_threshold=0.55, small_segment_area=60, box_weight=0.4, neutral_iou=0.3
)
SURE = 0.9
"""An object's belief must somewhere go this share of the way from the threshold to 1."""


def load_objects(settings: Settings, backend: Backend) -> Model:
    """Return the model of the settings' weights, or of the shipped ones."""
    return ObjectsModel(backend, resolve_weights_path(settings.weights, things.WEIGHTS))


def load_detector(settings: Settings, _: Backend) -> Model:
    """Return `things` or `height` alone."""
    return _Alone({settings.model: bind_detector_weights(settings)}, select_single_map)


class _Fine(Model):
    """Works at the networks' own size, whose outlines need no guidance from the frame."""

    min_area = 0.0001

    def shapes(self, frame: Frame) -> tuple[Shape, ...]:
        rows, columns = networks.get_map_shape(frame.shape)
        return (rows, columns), (2 * rows, 2 * columns)

    def enlarge(self, scene: Scene, values: Buffer) -> Buffer:
        return upsample_bilinear(scene.backend, values, scene.frame.shape)


class _Alone(_Fine, FusedModel):
    pass


class ObjectsModel(_Fine):
    """Every object apart, from colour, and better with depth."""

    map_names = ("things", "height", "edges", "ground")
    uses = frozenset(height.NEEDS)
    has_network = True

    def __init__(self, backend: Backend, weights: Path) -> None:
        self._weights = weights
        open_networks(networks.ObjectNetworks, backend, weights)

    def __call__(self, scene: Scene) -> Buffer:
        return scene.shared(self._fused)[0]

    def base_maps(self, scene: Scene, names: Collection[str]) -> dict[str, Buffer]:
        colour, depth = self._colour(scene), scene.shared(self._depth)
        maps = (colour.objectness, depth.objectness, scene.shared(self._fused)[1], colour.ground)
        return dict(zip(self.map_names, maps, strict=True))

    def separate(self, scene: Scene, saliency: Array, threshold: int) -> Array:
        edges = scene.backend.download(scene.shared(self._fused)[1])
        # The map that comes back is smoothed along the stream, and clear of the robot's body.
        belief, sure = resize_nearest(saliency, edges.shape), threshold + SURE * (255 - threshold)
        colour = self._colour(scene)
        unseen = colour.box_offsets is None or colour.weight < 1
        reach = None if unseen else scene.backend.download(colour.box_offsets)
        labels = split_instances(
            belief, edges, threshold, merge_thresholds=BARS, peak_threshold=sure, box_offsets=reach
        )
        if not scene.frame.has_fields(height.NEEDS):
            return labels
        depth = scene.backend.download(scene.depth)
        return merge_across_occlusions(labels, depth, scene.shared(self._depth).noise)

    def ground(self, scene: Scene) -> Buffer:
        return self._colour(scene).ground

    def _colour(self, scene: Scene) -> networks.RgbPrediction:
        return scene.shared(networks.predict_rgb, self._weights)

    def _depth(self, scene: Scene) -> networks.DepthPrediction:
        if scene.frame.has_fields(height.NEEDS):
            return scene.shared(networks.predict_depth, self._weights)
        zeros = [scene.backend.get_constant(np.zeros, scene.shape, np.float32)] * 3
        return networks.DepthPrediction(*zeros)

    def _fused(self, scene: Scene) -> tuple[Buffer, Buffer]:
        backend, colour, depth = scene.backend, self._colour(scene), scene.shared(self._depth)
        exposure = things.detect(scene, self._weights).weight
        known = depth.weight if scene.frame.has_fields(height.NEEDS) else None
        refined = refine_objectness_with_crop(scene, colour, self._weights, known)
        rgb_objects = EvidenceSource(refined, exposure, COLOUR_THING)
        depth_objects = EvidenceSource(depth.objectness, depth.weight, DEPTH_THING)
        rgb_edges = EvidenceSource(colour.edge, exposure, COLOUR_EDGE)
        depth_edges = EvidenceSource(depth.edge, depth.weight, DEPTH_EDGE)
        objectness = combine_evidence(backend, rgb_objects, depth_objects)
        return objectness, combine_evidence(backend, rgb_edges, depth_edges)
