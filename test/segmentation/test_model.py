"""The shipped objects model, on rendered scenes and on real frames if they are available."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from saliency_ros import Pipeline
from saliency_ros.compute.cpu import CpuBackend
from saliency_ros.compute.weights import MODELS_DIRECTORY
from saliency_ros.core.frame import Depth, Frame
from saliency_ros.detectors import get_detector
from saliency_ros.errors import WeightsError
from saliency_ros.offline.evaluation.instance_metrics import score_objects
from saliency_ros.offline.synthetic import textures
from saliency_ros.offline.synthetic.assets import Assets
from saliency_ros.offline.synthetic.depth_sensor_model import simulate_depth_sensor
from saliency_ros.offline.synthetic.meshes import Part, make_box, make_quad
from saliency_ros.offline.synthetic.renderer import Light, SceneSpec, look_at, render_scene
from saliency_ros.offline.synthetic.samples import render_demo_views
from saliency_ros.offline.synthetic.scene_generators import make_floor_scene
from saliency_ros.scene.networks import RgbPrediction, get_map_shape
from saliency_ros.scene.scene import Scene
from saliency_ros.segmentation.crop_pass import refine_objectness_with_crop


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline(model="objects", device="cpu")


def render_boxes_on_floor(*boxes, eye=(0.2, 0, 0.6), target=(0, 0.8, 0.05), shape=(480, 640)):
    floor = textures.make_grain(np.random.default_rng(0), (150, 145, 140))
    parts = [Part(make_quad((-30, -5, 0), (60, 0, 0), (0, 60, 0), 1), floor, ground=True)]
    parts += [
        Part(make_box(size, base_centre), textures.make_solid(colour), label=label)
        for label, (size, base_centre, colour) in enumerate(boxes, 1)
    ]
    sun = Light(np.array([0.48, -0.36, 0.8]), 0.6, 4)
    return render_scene(
        SceneSpec(parts, look_at(eye, target), 60, [sun], 0.5, np.array(target), 1), shape
    )


@pytest.fixture(scope="module")
def stacked_boxes():
    """A rendered view of two stacked boxes, and a third that is adjacent to them."""
    return render_boxes_on_floor(
        ((0.3, 0.2, 0.08), (0, 0.8, 0), (200, 60, 50)),
        ((0.12, 0.1, 0.14), (-0.03, 0.82, 0.08), (50, 90, 200)),
        ((0.1, 0.08, 0.12), (0.14, 0.66, 0), (230, 200, 60)),
    )


def make_depth_arguments(view, **overrides):
    return {"depth": view.depth, "camera": view.camera} | overrides


@pytest.mark.parametrize("uses_depth", [False, True])
def test_objects_model_separates_adjacent_objects(pipeline, stacked_boxes, uses_depth):
    result = pipeline(
        stacked_boxes.rgb, **(make_depth_arguments(stacked_boxes) if uses_depth else {})
    )
    score = score_objects(result.labels, stacked_boxes.objects)
    assert (score.found_count, score.region_count) == (3, 3)


@pytest.mark.parametrize("intensity", [2, 255])
def test_objects_model_detects_from_depth_in_black_or_white_frame(
    pipeline, stacked_boxes, intensity
):
    result = pipeline(
        np.full_like(stacked_boxes.rgb, intensity), **make_depth_arguments(stacked_boxes)
    )
    assert score_objects(result.labels, stacked_boxes.objects).found_count == 3


def test_objects_model_with_all_invalid_depth_matches_rgb_only(pipeline, stacked_boxes):
    result = pipeline(
        stacked_boxes.rgb, **make_depth_arguments(stacked_boxes, depth=np.full((480, 640), np.nan))
    )
    assert np.array_equal(result.labels, pipeline(stacked_boxes.rgb).labels)


def test_objects_model_keeps_object_without_valid_depth(pipeline, stacked_boxes):
    with_hole = make_depth_arguments(
        stacked_boxes, depth=stacked_boxes.depth * (stacked_boxes.objects != 2)
    )
    assert (
        score_objects(
            pipeline(stacked_boxes.rgb, **with_hole).labels, stacked_boxes.objects
        ).found_count
        == 3
    )


def test_height_detector_weight_is_low_for_invalid_or_noisy_depth(stacked_boxes):
    def compute_weight(depth):
        frame = Frame(
            stacked_boxes.rgb, camera=stacked_boxes.camera, depth=Depth(np.float32(depth))
        )
        return get_detector("height").compute_belief(Scene(CpuBackend(), frame)).weight.copy()

    with_hole = compute_weight(stacked_boxes.depth * (np.arange(640) > 320))
    assert not with_hole[:, :79].any()
    assert with_hole[:, 82:].min() > 0.95
    noise = np.random.default_rng(0).normal(1, 0.1, (480, 640))
    assert np.median(compute_weight(stacked_boxes.depth * noise)) < 0.2


def test_ds_of_things_and_height_matches_objects_with_or_without_depth(stacked_boxes, compute_iou):
    pipeline = Pipeline(model="ds", detectors=["things", "height"], device="cpu")
    for arguments in ({}, make_depth_arguments(stacked_boxes)):
        assert (
            compute_iou(pipeline(stacked_boxes.rgb, **arguments).mask, stacked_boxes.objects) > 0.85
        )


def test_objects_model_detects_small_obstacle_beside_large_one(pipeline):
    small, large = (
        ((0.07,) * 3, (0.3, 4.6, 0), (40, 40, 45)),
        ((0.6,) * 3, (-0.6, 2, 0), (220, 30, 30)),
    )
    view = render_boxes_on_floor(small, large, eye=(0, 0, 1), target=(0, 3, 0))
    assert 0.00025 < np.mean(view.objects == 1) < 0.0004
    assert score_objects(pipeline(view.rgb).labels, view.objects).found_count == 2


@pytest.mark.parametrize("quarter_turns", range(4))
def test_objects_model_detects_distant_obstacle_in_any_orientation(pipeline, quarter_turns):
    far = ((0.14,) * 3, (0.4, 12, 0), (95, 95, 100))
    view = render_boxes_on_floor(far, eye=(0, 0, 1.2), target=(0, 8, 0), shape=(720, 1280))
    result = pipeline(np.rot90(view.rgb, quarter_turns))
    assert len(result.regions) == 1
    assert result.labels[np.rot90(view.objects, quarter_turns) == 1].mean() > 0.5


def test_crop_pass_refines_uncertain_ground_only_in_large_frame_without_depth():
    far = ((0.14,) * 3, (2.5, 12, 0), (200, 60, 50))
    view = render_boxes_on_floor(far, eye=(0, 0, 1.2), target=(0, 8, 0), shape=(720, 1280))
    rows, columns = get_map_shape(view.objects.shape)
    coverage = cv2.resize(np.float32(view.objects), (columns, rows), interpolation=cv2.INTER_AREA)
    uncertain, ones = 0.2 * coverage, np.ones_like(coverage)

    def refine(rgb=view.rgb, ground=ones, depth_confidence=None):
        prediction = RgbPrediction(uncertain, 0 * ones, ground, 1.0)
        return refine_objectness_with_crop(
            Scene(CpuBackend(), Frame(rgb)),
            prediction,
            MODELS_DIRECTORY / "objects.npz",
            depth_confidence,
        )

    assert refine()[coverage > 0.9].min() > 0.5
    assert refine()[cv2.dilate(coverage, np.ones((5, 5))) == 0].max() < 0.3
    for unchanged in (
        refine(ground=0 * ones),
        refine(depth_confidence=ones),
        refine(view.rgb[::2, ::2]),
    ):
        assert unchanged is uncertain


def test_objects_model_separates_scattered_objects_in_top_down_view(pipeline):
    rng = np.random.default_rng(0)
    positions = np.mgrid[-0.4:0.41:0.2, -0.27:0.28:0.18].reshape(2, -1).T
    boxes = [
        (rng.uniform(0.04, 0.08, 3), (*position, 0), textures.sample_colour(rng, 1))
        for position in positions
    ]
    view = render_boxes_on_floor(*boxes, eye=(0, 0, 1), target=(0, 0.01, 0))
    assert score_objects(pipeline(view.rgb).labels, view.objects).found_count >= 19


def test_objects_model_detects_85_percent_of_demo_objects_with_boxes(pipeline):
    found_count = object_count = 0
    for view in render_demo_views():
        result = pipeline(view.rgb, **make_depth_arguments(view))
        score = score_objects(result.labels, view.objects)
        assert all(result.regions[label - 1].box for label in score.matches)
        found_count, object_count = (
            found_count + score.found_count,
            object_count + len(score.objects),
        )
    assert found_count >= 0.85 * object_count > 15


def test_objects_model_has_no_false_region_in_95_percent_of_noisy_empty_rooms(pipeline):
    false_positive_frames = 0
    for rng in map(np.random.default_rng, range(40)):
        view = render_scene(make_floor_scene(rng, Assets(), empty=True), (384, 512))
        depth = simulate_depth_sensor(
            rng, view.depth[::2, ::2], view.objects[::2, ::2], view.camera.fx / 2
        )
        labels = pipeline(view.rgb, **make_depth_arguments(view, depth=depth)).labels
        false_positive_frames += bool(score_objects(labels, view.objects).extra)
    assert false_positive_frames <= 2


@pytest.mark.parametrize("quarter_turns", range(4))
@pytest.mark.parametrize("mirror", [1, -1])
def test_objects_model_separates_five_floor_objects_in_any_orientation(
    pipeline, floor_scene, quarter_turns, mirror
):
    rgb, object_centres = (np.rot90(image, quarter_turns)[:, ::mirror] for image in floor_scene)
    labels = pipeline(rgb).labels
    predicted_labels = {
        np.bincount(labels[object_centres == label]).argmax() for label in range(1, 6)
    }
    assert len(predicted_labels - {0}) == 5
    assert np.mean(labels > 0) < 0.2


def test_objects_model_detects_all_objects_in_greyscale_with_depth(pipeline, stacked_boxes):
    view = replace(
        stacked_boxes, rgb=np.dstack([cv2.cvtColor(stacked_boxes.rgb, cv2.COLOR_RGB2GRAY)] * 3)
    )
    assert (
        score_objects(
            pipeline(view.rgb, **make_depth_arguments(view)).labels, view.objects
        ).found_count
        == 3
    )


def test_ground_map_is_high_on_floor_and_low_on_objects(pipeline, stacked_boxes):
    ground = pipeline(stacked_boxes.rgb, maps=["ground"]).maps["ground"] > 127
    assert ground[stacked_boxes.ground].mean() > 0.9 > 0.05 > ground[~stacked_boxes.ground].mean()


@pytest.mark.parametrize(("model", "other"), [("objects", "multilevel"), ("multilevel", "objects")])
def test_weights_of_other_model_raise_error_naming_that_model(model, other):
    with pytest.raises(WeightsError, match=f"set model to {other}"):
        Pipeline(model=model, weights=f"shipped:{other}.npz")
