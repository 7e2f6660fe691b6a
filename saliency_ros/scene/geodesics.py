"""Geodesic distances between superpixels, as in Zhu et al. (CVPR 2014)."""

from dataclasses import dataclass

import numpy as np

from saliency_ros.compute.cpu import host_function
from saliency_ros.core.arrays import Array
from saliency_ros.scene.manifold_ranking import find_two_hop_links
from saliency_ros.scene.scene import Scene
from saliency_ros.scene.superpixels import list_edges

_UNREACHABLE = 2**15 - 1
_COST_SCALE = 16


@dataclass(frozen=True)
class Geodesics:
    """Shortest paths in the superpixel adjacency graph, with all border superpixels connected."""

    lengths: Array
    """K×K path lengths. An edge's cost is its Lab distance minus the image's noise level."""
    links: Array
    """K×K bool, true within two hops and between border superpixels."""
    typical_edge_cost: float
    """The mean Lab distance from a superpixel to its most similar neighbour."""
    top_edge_cost: float
    """The mean of the largest 1% of Lab distances between neighbours."""


def compute_geodesics(scene: Scene) -> Geodesics:
    """Return all-pairs shortest paths for `scene.superpixels`. Call it through `scene.shared`."""
    segments = scene.superpixels
    distances, on_border = segments.colour_distances, segments.on_border
    links = find_two_hop_links(segments)
    sorted_costs = np.sort(distances[segments.adjacency])
    edges = list_edges(segments.adjacency | np.outer(on_border, on_border))
    costs = np.maximum(distances[edges] - np.float32(_average_min_distance(distances, links)), 0)
    lengths = _run_floyd_warshall(*edges, costs, segments.count) * np.float32(1 / _COST_SCALE)
    typical_cost = _average_min_distance(distances, segments.adjacency)
    top_costs = sorted_costs[-(len(sorted_costs) // 100) - 1 :]
    return Geodesics(lengths, links, typical_cost, float(top_costs.mean()))


@host_function
def _average_min_distance(distances: Array, links: Array) -> float:
    total = 0.0
    for node in range(len(links)):
        minimum = np.inf
        for neighbour in range(len(links)):
            if links[node, neighbour]:
                minimum = min(minimum, distances[node, neighbour])
        total += minimum if minimum < np.inf else 0.0
    return total / len(links)


@host_function
def _run_floyd_warshall(sources: Array, targets: Array, costs: Array, count: int) -> Array:
    # Lengths are uint16 fixed point, in rows that are padded to whole SIMD vectors.
    lengths = np.full((count, -(-count // 64) * 64), _UNREACHABLE, np.uint16)
    for edge in range(len(costs)):
        lengths[sources[edge], targets[edge]] = round(costs[edge] * _COST_SCALE)
    for via in range(count):
        from_via = lengths[via].copy()
        for node in range(count):
            to_via = lengths[node, via]
            if to_via < _UNREACHABLE:
                for target in range(len(from_via)):
                    length = np.uint16(to_via + from_via[target])
                    lengths[node, target] = min(lengths[node, target], length)
    for node in range(count):
        lengths[node, node] = 0
    return lengths[:, :count]
