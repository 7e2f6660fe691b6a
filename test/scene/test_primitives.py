"""The shared primitives, compared with reference implementations."""

import cv2
import numpy as np
import pytest
from scipy import ndimage
from scipy.sparse.csgraph import csgraph_from_dense, shortest_path
from skimage import color, data, filters, morphology
from sklearn.linear_model import Lasso

from saliency_ros.compute.cpu import CpuBackend
from saliency_ros.imaging import path_propagation
from saliency_ros.imaging.colour_spaces import rgb_to_lab
from saliency_ros.imaging.resampling import resample_map
from saliency_ros.scene.bayesian_refinement import compute_posterior
from saliency_ros.scene.convex_hull_prior import compute_hull_mask
from saliency_ros.scene.geodesics import compute_geodesics
from saliency_ros.scene.graph_segmentation import merge_superpixels
from saliency_ros.scene.levels import compute_otsu_threshold, min_max_scale, normalised
from saliency_ros.scene.manifold_ranking import ALPHA, rank_superpixels
from saliency_ros.scene.sparse_coding import (
    L1_PENALTY,
    cluster_kmeans,
    compute_sparse_codes,
    normalise_rows,
)
from saliency_ros.scene.superpixel_pooling import compute_colour_histograms, pool_features


@pytest.mark.parametrize("seed", range(8))
def test_resampling_at_random_sizes_matches_opencv(seed, make_scene):
    rng = np.random.default_rng(seed)
    small, large = (tuple(rng.integers(*sides, 2).tolist()) for sides in [(2, 40), (40, 300)])
    frame = rng.integers(0, 256, (*large, 3), np.uint8)
    downsampled = cv2.resize(frame.astype(np.float32), small[::-1], interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(
        make_scene(frame, small).rgb, downsampled.transpose(2, 0, 1), atol=0.1
    )
    values = rng.random(small, np.float32)
    upsampled = resample_map(CpuBackend(), values, large)
    np.testing.assert_allclose(upsampled, cv2.resize(values, large[::-1]), atol=1e-4)


@pytest.mark.parametrize("doubled", [False, True])
@pytest.mark.parametrize("factor", [2, 4, 8, 16])
def test_downsampling_by_power_of_two_matches_opencv(factor, doubled, make_scene):
    frame = np.random.default_rng(factor).integers(0, 256, (77, 24 * factor, 3), np.uint8)
    downsampled = cv2.resize(frame.astype(np.float32), (24, 16), interpolation=cv2.INTER_AREA)
    planes = make_scene(frame, (16, 24), *[(32, 48)] * doubled).rgb
    np.testing.assert_allclose(planes, downsampled.transpose(2, 0, 1), atol=0.1)


def test_rgb_to_lab_on_random_colours_matches_scikit_image():
    rgb = np.random.default_rng(0).integers(0, 256, (3, 200, 200)).astype(np.float32)
    rgb[:, 0] = np.linspace(0, 255, 200)
    expected = color.rgb2lab(rgb / 255, channel_axis=0)
    np.testing.assert_allclose(rgb_to_lab(CpuBackend(), rgb), expected, atol=0.3)


def test_superpixels_on_disc_follow_boundary_and_have_correct_statistics(make_scene, draw_disc):
    scene = make_scene(draw_disc()[0])
    segments, labels = scene.superpixels, scene.superpixels.labels
    indices = np.arange(segments.count)
    assert np.array_equal(np.bincount(labels.ravel()), segments.areas)
    assert np.allclose(
        ndimage.mean(scene.lab[1], labels, indices), segments.colours[:, 1], atol=0.07
    )
    centres = np.array(ndimage.center_of_mass(np.ones(labels.shape), labels, indices))
    assert np.allclose((centres[:, ::-1] + 0.5) / (160, 120), segments.positions, atol=1e-5)
    red = scene.lab[1] > 30
    assert np.mean((segments.colours[:, 1] > 30)[labels] == red) > 0.995
    assert np.array_equal(segments.border_pixels[2], np.bincount(labels[:, 0], minlength=300))
    assert len(np.unique(merge_superpixels(segments, scale=0.05, min_area=0.02))) == 2


def test_pooled_features_and_histograms_equal_superpixel_means(make_scene):
    scene = make_scene(data.coffee(), (64, 64))
    labels, features = scene.superpixels.labels, np.random.default_rng(0).random((16, 16, 2), "f")
    expected = ndimage.mean(np.kron(features[..., 1], np.ones((4, 4))), labels, range(64))
    np.testing.assert_allclose(pool_features(scene, features)[:, 1], expected, atol=1e-5)
    histograms = compute_colour_histograms(scene, lightness_bins=2, chroma_bins=4)
    assert np.allclose(
        histograms[:, 16:].sum(1), ndimage.mean(scene.lab[0] >= 50, labels, range(64))
    )


def test_opening_by_reconstruction_converges_to_scikit_image():
    rng = np.random.default_rng(0)
    image = np.clip(cv2.resize(rng.random((6, 8)), (80, 60)) * 255, 0, 255).astype(np.uint8)
    eroded = ndimage.minimum_filter(image, 9)
    assert np.array_equal(path_propagation.erode_planes(CpuBackend(), image[None], 4)[0], eroded)
    exact = morphology.reconstruction(eroded, image, footprint=morphology.diamond(1))
    opened = path_propagation.open_by_reconstruction(CpuBackend(), image[None], 4)[0]
    assert ((eroded <= opened) & (opened <= exact)).all()
    converged = path_propagation.propagate_paths(
        CpuBackend(),
        path_propagation._dilate_geodesic,
        opened[None],
        (image[None], image.T.copy()[None]),
        21,
    )
    assert np.array_equal(converged[0], exact)


def test_otsu_threshold_and_min_max_scaling_match_reference_libraries():
    image = data.coins()
    assert (
        256 * compute_otsu_threshold(np.bincount(image.ravel(), minlength=256))
        == filters.threshold_otsu(image) + 1
    )
    values = image.astype(np.float32) - 300
    assert np.allclose(
        normalised(CpuBackend(), values), cv2.normalize(values, None, 0, 1, 32), atol=1e-6
    )
    assert not normalised(CpuBackend(), np.ones_like(values)).any()


def test_geodesic_lengths_match_scipy_shortest_paths(make_scene):
    scene = make_scene(data.coffee())
    segments, graph = scene.superpixels, compute_geodesics(scene)
    noise = np.where(graph.links, segments.colour_distances, np.inf).min(1).mean()
    edges = segments.adjacency | np.outer(segments.on_border, segments.on_border)
    costs = np.where(edges, np.maximum(segments.colour_distances - noise, 0), np.inf)
    expected = shortest_path(csgraph_from_dense(costs, null_value=np.inf))
    np.testing.assert_allclose(graph.lengths, expected, atol=0.4)


def test_rank_superpixels_matches_paper_equations(make_scene):
    segments = make_scene(data.coffee()).superpixels
    sides, adjacency = segments.border_pixels > 0, segments.adjacency.astype(float)
    links = (adjacency + adjacency @ adjacency > 0) | np.outer(sides.any(0), sides.any(0))
    np.fill_diagonal(links, False)
    weights = np.zeros(links.shape)
    weights[links] = np.exp(-min_max_scale(segments.colour_distances[links]) / 0.1)
    relevance = np.linalg.inv(np.diag(weights.sum(1)) - ALPHA * weights)
    np.fill_diagonal(relevance, 0)
    first_stage = np.prod([1 - min_max_scale(relevance @ side) for side in sides], axis=0)
    expected = min_max_scale(relevance @ (first_stage > first_stage.mean()))
    actual = rank_superpixels(segments, segments.colours, delta_squared=0.1)
    np.testing.assert_allclose(actual, expected, atol=2e-3)


def test_sparse_codes_converge_to_lasso_optimum():
    rng = np.random.default_rng(0)
    signals, atoms = (
        normalise_rows(rng.random((5, 8), "f")),
        normalise_rows(rng.random((30, 8), "f")),
    )
    lasso = Lasso(L1_PENALTY / 8, fit_intercept=False, tol=1e-6, max_iter=10**5)
    optimum = lasso.fit(atoms.T.astype(float), signals.T).coef_

    def compute_cost(codes):
        return np.square(signals - codes @ atoms).sum(1) / 2 + L1_PENALTY * np.abs(codes).sum(1)

    np.testing.assert_allclose(
        compute_cost(compute_sparse_codes(signals, atoms, iterations=300)),
        compute_cost(optimum),
        rtol=0.02,
    )
    assert not compute_sparse_codes(atoms, atoms, iterations=5).diagonal().any()


def test_cluster_kmeans_recovers_well_separated_clusters():
    ground_truth = np.repeat([0, 1, 2], 20)
    points = np.array([[0, 0], [5, 0], [9, 9]])[ground_truth] + np.random.default_rng(0).random(
        (60, 2)
    )
    labels = cluster_kmeans(points, 3)
    assert len(set(zip(ground_truth, labels, strict=True))) == 3 == labels.max() + 1


def test_posterior_of_oversized_estimate_matches_object(make_scene, draw_disc, compute_iou):
    frame, ground_truth = draw_disc()
    scene = make_scene(frame)
    estimate = draw_disc(radius=60)[1][::2, ::2].astype(np.float32)
    posterior = compute_posterior(
        scene.backend, 0.3 + 0.1 * estimate, scene.lab_uint8, estimate=estimate, threshold=0.5
    )
    assert (
        compute_iou(posterior > 0.5, ground_truth[::2, ::2])
        > 0.85
        > compute_iou(estimate, ground_truth[::2, ::2])
    )


def test_hull_mask_overlaps_off_centre_rectangle(make_scene, compute_iou):
    frame = np.full((240, 320, 3), 100, np.uint8)
    frame[40:120, 48:144] = (30, 200, 60)
    assert compute_iou(compute_hull_mask(make_scene(frame)), frame[4::8, 4::8, 1] == 200) > 0.65
