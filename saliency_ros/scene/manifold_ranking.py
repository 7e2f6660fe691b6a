"""Two-stage manifold ranking of superpixels (Yang et al., CVPR 2013)."""

import numpy as np
from numpy import float32
from scipy.linalg import blas, lapack

from saliency_ros.compute.cpu import host_function
from saliency_ros.core.arrays import Array
from saliency_ros.scene.levels import EPSILON
from saliency_ros.scene.superpixels import Superpixels

ALPHA = 0.99


def rank_superpixels(segments: Superpixels, features: Array, *, delta_squared: float) -> Array:
    """Return K saliency values in [0, 1] for `segments`, from K×D float32 `features`.

    `delta_squared` is the bandwidth of the edge weights, on min-max scaled feature distances. The
    first stage ranks against each image border. Superpixels with low relevance to all four are the
    second stage's queries.
    """
    system = _build_system(find_two_hop_links(segments), features, delta_squared)
    factor, _ = lapack.spotrf(system.T, lower=True, overwrite_a=True)
    return _rank_two_stage(_invert_cholesky(factor).T, segments.border_pixels)


def find_two_hop_links(segments: Superpixels) -> Array:
    """Return K×K bool, true for `segments` within two hops, and between those on the border."""
    return _link_two_hops(segments.adjacency, segments.on_border)


def _invert_cholesky(factor: Array) -> Array:
    # OpenBLAS solves twice as fast as it inverts, and the later columns have leading zeros.
    inverse, half = np.eye(len(factor), dtype=float32).T, len(factor) // 2
    inverse[:, :half] = blas.strsm(1, factor, inverse[:, :half], lower=True, overwrite_b=True)
    inverse[half:, half:] = blas.strsm(1, factor[half:, half:], inverse[half:, half:], lower=True)
    return inverse


@host_function
def _link_two_hops(adjacency: Array, on_border: Array) -> Array:
    count, links = len(adjacency), adjacency.copy()
    for node in range(count):
        for neighbour in range(count):
            if adjacency[node, neighbour]:
                for second_hop in range(count):
                    links[node, second_hop] |= adjacency[neighbour, second_hop]
        if on_border[node]:
            for column in range(count):
                links[node, column] |= on_border[column]
        links[node, node] = False
    return links


@host_function
def _build_system(links: Array, features: Array, delta_squared: float) -> Array:
    # Returns the upper triangle of D - αW.
    count, pair_count = len(links), 0
    endpoints, distances = np.empty((links.size, 2), np.uint16), np.empty(links.size, float32)
    for node in range(count):
        for column in range(node):
            endpoints[pair_count, 0], endpoints[pair_count, 1] = column, node
            pair_count += links[node, column]
    minimum, maximum = float32(np.inf), float32(0)
    for pair in range(pair_count):
        first, second, squared_sum = endpoints[pair, 0], endpoints[pair, 1], float32(0)
        for feature in range(features.shape[1]):
            difference = features[first, feature] - features[second, feature]
            squared_sum += difference * difference
        distances[pair] = np.sqrt(squared_sum)
        minimum, maximum = min(minimum, distances[pair]), max(maximum, distances[pair])
    rate = float32(1 / (delta_squared * (maximum - minimum)) if maximum - minimum > EPSILON else 0)
    system = np.zeros((count, count), float32)
    for node in range(count):
        system[node, node] = 1e-7  # An empty superpixel has no links, so its row would be zero.
    for pair in range(pair_count):
        first, second = endpoints[pair, 0], endpoints[pair, 1]
        weight = np.exp(rate * (minimum - distances[pair]))
        system[first, second] = -ALPHA * weight
        system[first, first] += weight
        system[second, second] += weight
    return system


@host_function
def _rank_two_stage(factor: Array, border_pixels: Array) -> Array:
    foreground = np.ones(len(factor), float32)
    for side in border_pixels:
        foreground *= 1 - _compute_relevance(factor, side > 0)
    return _compute_relevance(factor, foreground > foreground.mean())


@host_function
def _compute_relevance(factor: Array, queries: Array) -> Array:
    # The system's inverse is factor @ factor.T, and factor is upper triangular.
    count = len(factor)
    projected, relevance = np.zeros(count, float32), np.empty(count, float32)
    for node in range(count):
        if queries[node]:
            for column in range(count):
                projected[column] += factor[node, column]
    for node in range(count):
        # Exclude a query's relevance to itself, or the queries would always rank highest.
        self_weight, total = float32(queries[node]), float32(0)
        for column in range(count):
            total += factor[node, column] * (projected[column] - self_weight * factor[node, column])
        relevance[node] = total
    minimum, span = relevance.min(), relevance.max() - relevance.min()
    for node in range(count):
        relevance[node] = (relevance[node] - minimum) / span if span > EPSILON else 0
    return relevance
