"""Graph-based segmentation of superpixels (Felzenszwalb and Huttenlocher 2004)."""

import numpy as np

from saliency_ros.compute.cpu import host_function
from saliency_ros.core.arrays import Array
from saliency_ros.imaging.union_find import find_root, label_sets
from saliency_ros.scene.superpixels import Superpixels, list_edges


def merge_superpixels(segments: Superpixels, *, scale: float, min_area: float) -> Array:
    """Return K region labels, from 0, for the superpixels `segments`.

    A larger `scale` gives larger regions. `min_area` is the minimum region area, as a fraction of
    the image.
    """
    return merge_graph(segments.edges, segments.colour_distances, segments.areas, scale, min_area)


def merge_graph(
    edges: tuple[Array, Array], distances: Array, areas: Array, scale: float, min_area: float
) -> Array:
    """Return N region labels, from 0, for the nodes of any graph.

    `edges` holds the two node indices of each edge, `distances` the N×N edge costs and `areas` the
    N node areas. `scale` and `min_area` are as in `merge_superpixels`.
    """
    first, second = edges
    first, second = first[first < second], second[first < second]
    costs = distances[first, second].astype(np.float32)
    order, fractions = np.argsort(costs), (areas / areas.sum()).astype(np.float32)
    return _merge_components(first[order], second[order], costs[order], fractions, scale, min_area)


@host_function
def _merge_components(
    first: Array, second: Array, costs: Array, sizes: Array, scale: float, min_area: float
) -> Array:
    parents = np.arange(len(sizes))
    thresholds = scale / sizes
    for is_min_area_pass in (False, True):
        for edge in range(len(costs)):
            a, b = find_root(parents, first[edge]), find_root(parents, second[edge])
            if is_min_area_pass:
                should_merge = min(sizes[a], sizes[b]) < min_area
            else:
                should_merge = costs[edge] <= min(thresholds[a], thresholds[b])
            if should_merge and a != b:
                parents[max(a, b)] = min(a, b)
                sizes[min(a, b)] = sizes[a] + sizes[b]
                thresholds[min(a, b)] = costs[edge] + scale / sizes[min(a, b)]
    label_sets(parents)
    return parents


def make_mean_matrix(regions: Array, areas: Array) -> Array:
    """Return the R×K matrix that maps superpixel values to area-weighted region means.

    `regions` holds the K superpixels' region labels, and `areas` their pixel counts.
    """
    weights = np.zeros((regions.max() + 1, len(regions)), np.float32)
    weights[regions, np.arange(len(regions))] = areas / np.bincount(regions, areas)[regions]
    return weights


def find_region_edges(segments: Superpixels, regions: Array) -> tuple[Array, Array]:
    """Return the two labels of each pair of adjacent regions, in both orders.

    `regions` holds the region label of each superpixel in `segments`.
    """
    adjacency = np.zeros((regions.max() + 1,) * 2, bool)
    adjacency[tuple(regions[nodes] for nodes in segments.edges)] = True
    np.fill_diagonal(adjacency, False)
    return list_edges(adjacency)
