"""Sparse coding and k-means clustering of superpixel features."""

import numpy as np
from scipy.cluster.vq import vq

from saliency_ros.core.arrays import Array

L1_PENALTY = 0.01


def normalise_rows(features: Array) -> Array:
    """Return K×D `features` with each row scaled to unit L2 norm."""
    return features / (np.linalg.norm(features, axis=1, keepdims=True) + 1e-6)


def compute_sparse_codes(signals: Array, atoms: Array, *, iterations: int) -> Array:
    """Return K×M codes that minimise ½‖signal − code·atoms‖² + 0.01‖code‖₁.

    `signals` is K×D and `atoms` is M×D. ADMM runs for `iterations` steps. If `signals` is `atoms`,
    the diagonal is constrained to zero, so that no signal represents itself.
    """
    rho = 0.3
    # With few features, the M×M system reduces to a D×D one.
    solver = np.linalg.solve(atoms.T @ atoms + rho * np.eye(atoms.shape[1]), atoms.T)
    solver = solver.astype(np.float32)
    codes = np.zeros((len(signals), len(atoms)), np.float32)
    duals = np.zeros_like(codes)
    for _ in range(iterations):
        codes += (signals - (codes - duals) @ atoms) @ solver
        np.clip(codes, -L1_PENALTY / rho, L1_PENALTY / rho, out=duals)
        if signals is atoms:
            np.fill_diagonal(duals, codes.diagonal())
        codes -= duals
    return codes


def cluster_kmeans(features: Array, cluster_count: int) -> Array:
    """Return K labels from 0, for K×D `features` in at most `cluster_count` clusters.

    The initialisation is farthest-point sampling, so the result is deterministic.
    """
    features = np.ascontiguousarray(features, np.float32)
    centres, min_distances = [features.mean(0)], np.full(len(features), np.inf)
    for _ in range(cluster_count - 1):
        min_distances = np.minimum(min_distances, np.square(features - centres[-1]).sum(1))
        centres.append(features[min_distances.argmax()])
    labels = vq(features, np.array(centres), check_finite=False)[0]
    for _ in range(5):
        members = (labels == np.unique(labels)[:, None]).astype(np.float32)
        means = members @ features / members.sum(1, keepdims=True)
        labels = vq(features, means, check_finite=False)[0]
    return np.unique(labels, return_inverse=True)[1]
