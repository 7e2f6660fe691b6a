import numpy as np
import pytest

from saliency_ros import Pipeline
from saliency_ros.compute.weights import MODELS_DIRECTORY, read_weights
from saliency_ros.core.models import MULTILEVEL_MODELS
from saliency_ros.fusion.multilevel import handcrafted_features


@pytest.fixture(scope="module", params=MULTILEVEL_MODELS)
def pipeline(request):
    return Pipeline(model=request.param, device="cpu")


@pytest.mark.parametrize("orientation", [0, 3, 6, 9])
def test_gabor_features_peak_at_stripe_orientation(orientation, make_scene):
    y, x = np.indices((112, 112))
    angle = np.pi * orientation / 12
    stripes = 128 + 60 * np.cos(np.pi / 2 * (x * np.cos(angle) + y * np.sin(angle)))
    scene = make_scene(np.dstack([stripes] * 3).astype(np.uint8), (112, 112))
    features = handcrafted_features.compute_handcrafted_features(scene)
    assert features.shape == (196, 73)
    assert features[:, handcrafted_features.GABOR].mean(0).argmax() == orientation


def test_lbp_and_spectral_residual_peak_on_textured_patch(make_scene):
    frame = np.full((112, 112, 3), 90, np.uint8)
    frame[48:56, 48:56] = np.random.default_rng(0).integers(120, 180, (8, 8, 1))
    scene = make_scene(frame, (112, 112))
    features = handcrafted_features.compute_handcrafted_features(scene)
    patch_label = scene.superpixels.labels[52, 52]
    assert features[:, handcrafted_features.LBP].argmax() == patch_label
    assert features[:, handcrafted_features.RESIDUAL].argmax() == patch_label


@pytest.mark.parametrize("quarter_turns", range(4))
@pytest.mark.parametrize("mirror", [1, -1])
def test_multilevel_detects_five_floor_objects_in_any_orientation(
    pipeline, floor_scene, quarter_turns, mirror
):
    rgb, object_centres = (np.rot90(image, quarter_turns)[:, ::mirror] for image in floor_scene)
    result = pipeline(rgb)
    for label in range(1, 6):
        assert np.mean(result.mask[object_centres == label] > 0) > 0.5, label
    assert len(result.regions) >= 5
    assert np.mean(result.mask > 0) < 0.2


@pytest.mark.parametrize("centre", [(10, 120), (310, 120), (160, 10), (160, 230), (15, 15)])
def test_multilevel_detects_object_truncated_by_image_border(
    pipeline, centre, draw_disc, compute_iou
):
    frame, ground_truth = draw_disc(centre, radius=60)
    assert compute_iou(pipeline(frame).mask, ground_truth) > 0.9


def test_multilevel_mask_on_greyscale_matches_colour(pipeline, real_images, compute_iou):
    image = real_images[3]
    mask = pipeline(image).mask
    assert 0.15 < np.mean(mask > 0) < 0.5
    assert compute_iou(pipeline(np.dstack([image[..., 1]] * 3)).mask, mask) > 0.85


def test_multilevel_map_on_uniform_frame_stays_low(pipeline):
    assert pipeline(np.full((240, 320, 3), 140, np.uint8)).saliency.max() < 64


def test_multilevel_output_changes_when_superpixel_descriptors_change(
    pipeline, real_images, monkeypatch
):
    from saliency_ros.fusion.multilevel import model

    before, describe = pipeline(real_images[3]).saliency, model.describe_superpixels
    monkeypatch.setattr(
        model, "describe_superpixels", lambda *arguments: describe(*arguments)[::-1].copy()
    )
    assert np.abs(pipeline(real_images[3]).saliency.astype(int) - before).max() > 50


@pytest.mark.parametrize("name", MULTILEVEL_MODELS)
def test_multilevel_masks_from_float_graph_match_int8_graph(
    name, compute_masks, compute_iou, tmp_path
):
    weights = read_weights(MODELS_DIRECTORY / f"{name}.npz")
    del weights.graphs["coarse.int8"], weights.inputs["coarse.int8"]
    weights.write(tmp_path / "float.npz")
    quantised = Pipeline(model=name, device="cpu")
    unquantised = Pipeline(model=name, weights=tmp_path / "float.npz", device="cpu")
    assert compute_iou(compute_masks(unquantised), compute_masks(quantised)) >= 0.99
