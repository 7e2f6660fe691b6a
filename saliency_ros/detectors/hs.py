"""HS: hierarchical saliency (Yan et al., CVPR 2013)."""

import numpy as np

from saliency_ros.compute.kernel import Buffer
from saliency_ros.core.arrays import Array
from saliency_ros.scene.graph_segmentation import find_region_edges, make_mean_matrix, merge_graph
from saliency_ros.scene.levels import min_max_scale
from saliency_ros.scene.scene import Scene
from saliency_ros.scene.superpixels import Superpixels, compute_squared_distances

LAYERS = ((0.006, 0.4), (0.02, 0.7), (0.06, 1.3))
"""Per layer: the minimum region area as a fraction of the image, and the spatial bandwidth."""
MERGE_SCALE = 0.03
CONSISTENCY = 2.0


def detect(scene: Scene) -> Buffer:
    """Return a map of local region contrast, inferred jointly over three nested segmentations."""
    segments = scene.superpixels
    regions, cues, parents, finest = np.arange(segments.count), [], [], None
    for min_area, bandwidth in LAYERS:
        mean_matrix = make_mean_matrix(regions, segments.areas)
        graph = find_region_edges(segments, regions)
        distances = np.sqrt(compute_squared_distances(mean_matrix @ segments.colours))
        areas = np.bincount(regions, segments.areas)
        parents.append(merge_graph(graph, distances, areas, MERGE_SCALE, min_area))
        regions = parents[-1][regions]
        finest = regions if finest is None else finest
        cues.append(_compute_cue(segments, regions, bandwidth))
    return segments.paint(min_max_scale(_infer_hierarchy(cues, parents[1:]))[finest])


def _compute_cue(segments: Superpixels, regions: Array, bandwidth: float) -> Array:
    mean_matrix = make_mean_matrix(regions, segments.areas)
    proximity = np.exp(compute_squared_distances(mean_matrix @ segments.positions) / -bandwidth)
    differences = np.sqrt(compute_squared_distances(mean_matrix @ segments.colours))
    centre_prior = mean_matrix @ np.exp(-9 * np.square(segments.positions - 0.5).sum(1))
    contrast = (proximity * differences) @ np.bincount(regions, segments.areas) * centre_prior
    return min_max_scale(contrast)


def _infer_hierarchy(cues: list[Array], parents: list[Array]) -> Array:
    # Minimise Σ(s − cue)² + CONSISTENCY Σ(child − parent)² exactly, by two-pass message passing.
    weights, potentials = [np.ones(len(cue)) for cue in cues], [cue.astype(float) for cue in cues]
    for layer, parent in enumerate(parents):
        message_gain = CONSISTENCY / (CONSISTENCY + weights[layer])
        weights[layer + 1] += np.bincount(parent, message_gain * weights[layer])
        potentials[layer + 1] += np.bincount(parent, message_gain * potentials[layer])
    values = potentials[-1] / weights[-1]
    for layer, parent in reversed(list(enumerate(parents))):
        values = (potentials[layer] + CONSISTENCY * values[parent]) / (weights[layer] + CONSISTENCY)
    return values
