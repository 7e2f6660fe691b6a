"""Each detector's defining property, and the robustness of all of them to edge-case frames."""

import cv2
import numpy as np
import pytest
from skimage import data

from saliency_ros.detectors import DETECTORS, get_detector
from saliency_ros.detectors.hs import CONSISTENCY, _infer_hierarchy
from saliency_ros.detectors.mbs import compute_barrier_distance
from saliency_ros.detectors.mdc import compute_directional_contrast

COLOUR_DETECTORS = [name for name in DETECTORS if not get_detector(name).needs]
BACKGROUND, RED, GREEN = (120, 120, 120), (200, 40, 30), (40, 170, 60)
EDGE_CASE_FRAMES = {
    "black": np.zeros((48, 64, 3), np.uint8),
    "white": np.full((480, 640, 3), 255, np.uint8),
    "one pixel": np.uint8([[RED]]),
    "two pixels": np.uint8([[RED, GREEN]]),
    "one row": data.coffee()[200:201],
    "one column": data.coffee()[:, 300:301],
    "grey": np.dstack([data.camera()] * 3),
    "noise": np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8),
    "checkerboard": np.dstack([np.indices((120, 160)).sum(0) % 2 * 255] * 3).astype(np.uint8),
}


@pytest.fixture
def measure_patches(make_scene):
    """Return a function that draws (box, colour) patches and returns the map's mean in each box."""

    def measure(name, *patches, noise=1.0):
        frame = np.full((120, 160, 3), BACKGROUND, float)
        for box, colour in patches:
            frame[box] = colour
        frame += np.random.default_rng(0).normal(0, noise, frame.shape)
        saliency = get_detector(name)(make_scene(frame.clip(0, 255).astype(np.uint8)))
        return [saliency[box].mean() for box, _ in patches]

    return measure


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", COLOUR_DETECTORS)
def test_detector_on_edge_case_frames_returns_map_in_unit_range(name, make_scene):
    for case, frame in EDGE_CASE_FRAMES.items():
        scene = make_scene(frame)
        saliency = get_detector(name)(scene)
        assert (saliency.shape, saliency.dtype) == (scene.shape, np.float32), case
        assert ((saliency >= 0) & (saliency <= 1.0001)).all(), case


@pytest.mark.parametrize("name", COLOUR_DETECTORS)
def test_detector_scores_disc_above_uniform_background(name, make_scene, draw_disc):
    frame, ground_truth = draw_disc(radius=40)
    saliency, inside = get_detector(name)(make_scene(frame)), ground_truth[::2, ::2]
    assert saliency[inside].mean() > 2.5 * saliency[~inside].mean()


def test_barrier_distance_is_nonzero_only_inside_closed_contour(make_scene):
    frame = np.full((120, 160, 3), 50, np.uint8)
    cv2.rectangle(frame, (20, 20), (70, 90), (200,) * 3, 4)
    cv2.rectangle(frame, (90, 20), (140, 90), (200,) * 3, 4)
    frame[10:30, 110:120] = 50  # Cut a gap in the second contour.
    scene = make_scene(frame)
    barrier, expected = compute_barrier_distance(scene), np.ptp(scene.lab_uint8[0])
    assert (barrier[55, 45], barrier[55, 100], barrier[5, 5]) == (expected, 0, 0)


def test_directional_contrast_equals_minimum_over_quadrants(make_scene):
    scene = make_scene(data.coffee())
    contrast, lab = compute_directional_contrast(scene), scene.lab.astype(float)
    for y, x in np.random.default_rng(0).integers(5, 105, (20, 2)):
        squares = np.square(lab - lab[:, y, x, None, None]).sum(0)
        halves = np.split(squares, [y + 1])
        minimum = min(
            quadrant.sum() for half in halves for quadrant in np.split(half, [x + 1], axis=1)
        )
        assert contrast[y, x] == pytest.approx(np.sqrt(minimum), rel=0.01, abs=2)


def test_ft_equals_scaled_squared_distance_from_mean_colour(make_scene):
    scene = make_scene(data.coffee())
    squares = np.square(scene.lab - scene.lab.mean((1, 2), keepdims=True)).sum(0)
    np.testing.assert_allclose(
        get_detector("ft")(scene), (squares - squares.min()) / np.ptp(squares), atol=1e-3
    )


def test_hc_scores_rare_colour_higher_regardless_of_position(measure_patches):
    patches = (np.s_[:24, :24], RED), (np.s_[48:72, 64:88], RED), (np.s_[80:, :], GREEN)
    corner, centre, common = measure_patches("hc", *patches)
    assert corner == pytest.approx(centre, abs=0.02)
    assert centre > common + 0.3


def test_rc_favours_central_region_and_suppresses_border_region(measure_patches):
    boxes = np.s_[48:72, 64:96], np.s_[16:40, 16:48], np.s_[80:, 120:]
    centre, off_centre, border = measure_patches("rc", *((box, RED) for box in boxes))
    assert centre >= off_centre > 0.3
    assert border < 0.05


def test_sf_scores_compact_colour_above_scattered_colour(measure_patches):
    corners = [np.s_[y : y + 16, x : x + 16] for y in (8, 96) for x in (8, 136)]
    compact, *scattered = measure_patches(
        "sf", (np.s_[48:80, 64:96], GREEN), *((c, RED) for c in corners)
    )
    assert compact > 0.9 > max(scattered) + 0.3


@pytest.mark.parametrize("name", ["mr", "gs", "wctr", "dsr", "ms"])
def test_border_prior_detector_suppresses_region_along_border(name, measure_patches):
    on_border, enclosed = measure_patches(name, (np.s_[88:, :], GREEN), (np.s_[32:64, 64:96], RED))
    assert enclosed > 0.7
    assert on_border < 0.25


def test_gs_scores_nested_region_above_enclosing_region(measure_patches):
    ring, core = np.s_[24:96, 40:120], np.s_[48:72, 64:96]
    outer, inner = measure_patches("gs", (ring, RED), (core, BACKGROUND))
    assert inner > outer + 0.3


def test_wctr_keeps_object_with_small_border_contact(measure_patches):
    object_mean, _ = measure_patches("wctr", (np.s_[32:88, 56:104], RED), (np.s_[88:, 72:80], RED))
    assert object_mean > 0.8


def test_dsr_suppresses_colour_present_on_border(measure_patches):
    patches = (np.s_[:16, :], GREEN), (np.s_[48:72, 48:72], GREEN), (np.s_[48:72, 88:112], RED)
    _, border_colour, new_colour = measure_patches("dsr", *patches)
    assert new_colour > border_colour + 0.5


def test_hs_scores_finely_textured_object_uniformly_high(make_scene):
    frame = np.full((120, 160, 3), BACKGROUND, np.uint8)
    frame[32:88, 48:112] = RED
    frame[34:88:8, 50:112:8] = frame[35:88:8, 50:112:8] = BACKGROUND
    assert get_detector("hs")(make_scene(frame))[42:78, 58:102].min() > 0.8


def test_hs_hierarchy_inference_matches_linear_solve():
    cues = [np.array([0.9, 0.1, 0.5]), np.array([0.2, 0.8]), np.array([0.6])]
    system = np.eye(6)
    for child, parent in [(0, 3), (1, 3), (2, 4), (3, 5), (4, 5)]:
        system[np.ix_([child, parent], [child, parent])] += CONSISTENCY * (2 * np.eye(2) - 1)
    expected = np.linalg.solve(system, np.concatenate(cues))[:3]
    np.testing.assert_allclose(
        _infer_hierarchy(cues, [np.array([0, 0, 1]), np.array([0, 0])]), expected
    )


def test_xl_scores_off_centre_object_above_image_centre(measure_patches):
    off_centre, centre = measure_patches(
        "xl", (np.s_[16:56, 16:56], RED), (np.s_[56:72, 72:96], BACKGROUND)
    )
    assert off_centre > 0.8 > centre + 0.5


def test_sst_scores_corner_high_and_uniform_interior_low(make_scene):
    frame = np.full((128, 128, 3), BACKGROUND, np.uint8)
    frame[24:104, 24:104] = RED
    saliency = get_detector("sst")(make_scene(frame, (128, 128)))
    assert saliency[16:32, 16:32].mean() > 0.3 > 0.02 > saliency[56:72, 56:72].max()


def test_ca_scores_unique_patch_above_repeated_patches(measure_patches):
    repeated = [np.s_[y : y + 8, x : x + 8] for y in range(8, 120, 24) for x in range(8, 160, 24)]
    *common, unique = measure_patches(
        "ca", *((box, GREEN) for box in repeated), (repeated[15], RED)
    )
    assert unique > 1.5 * np.median(common)
