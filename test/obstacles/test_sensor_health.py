"""An empty cloud must mean free space. Any other frame has points or a sensor fault."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from saliency_ros import Pipeline
from saliency_ros.core.faults import SensorFault


def process_frame(pipeline, room, rgb, depth, stamp=None, pose=None):
    return pipeline(rgb, stamp, depth=depth, camera=room.camera, pose=pose)


def make_noisy_image(level, sigma=2):
    noise = np.random.default_rng(0).normal(0, sigma, (240, 320, 3))
    return (level + noise).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("model", ["ds", "multilevel", "objects"])
def test_unusable_image_or_depth_is_blind_with_any_model(room, model):
    pipeline, (rgb, depth) = Pipeline(model=model, device="cpu"), room.render([], room.make_pose())
    hot_pixels = make_noisy_image(3)
    hot_pixels[::50, ::50] = 255
    for image, depth_m, cause in [
        (rgb, np.zeros_like(depth), "no depth readings"),
        (rgb, np.zeros(depth.shape, np.uint16), "no depth readings"),
        (rgb, depth * np.nan, "no depth readings"),
        (rgb, depth * (np.arange(240) < 60)[:, None], "no depth readings"),
        (hot_pixels, depth, "black frame"),
        (make_noisy_image(np.linspace((110, 20, 15), (50, 10, 5), 320)), depth, "covered lens"),
        (make_noisy_image(254), depth, "white-out"),
    ]:
        result = process_frame(pipeline, room, image, depth_m)
        assert result.points is None
        assert result.blind.startswith(cause)


@pytest.mark.parametrize("fault", SensorFault)
def test_sensor_fault_name_is_documented_and_starts_its_message(fault):
    page = Path(__file__).parents[2] / "docs" / "troubleshooting.md"
    assert f"`{fault.value}`" in page.read_text("utf-8")
    assert str(fault.report("detail: 1")) == f"{fault.value}: detail: 1"


def test_ignore_mask_over_whole_image_is_blind(exact_pipeline, room, tmp_path):
    cv2.imwrite(str(tmp_path / "body.png"), np.full((24, 32), 255, np.uint8))
    exact_pipeline.configure(ignore_mask=tmp_path / "body.png")
    result = room.run_pipeline(exact_pipeline, [room.make_block(1.5)])
    assert (result.points, result.blind[:11]) == (None, "all ignored")


@pytest.mark.parametrize("posed", [False, True])
def test_sky_window_and_sparse_depth_holes_give_no_fault_or_points(exact_pipeline, room, posed):
    pose = room.make_pose(pitch=0 if not posed else 10)
    reported_pose = pose if posed else None
    rgb, depth = room.render([], pose)
    with_holes = depth * (np.random.default_rng(0).random(depth.shape) > 0.5)
    for depth_m in (
        depth,
        with_holes,
        np.where(depth > 3.5, 0, depth),
        np.where(depth > 2, np.inf, depth),
    ):
        result = process_frame(exact_pipeline, room, rgb, depth_m, pose=reported_pose)
        assert (result.blind, len(result.points)) == ("", 0)
    for wall, sill in ((3.0, 0.7), (6.0, 0.3)):
        window = room.make_block(wall, 0, (0.02, 1.0, 1.0), z=sill, depth_mode="missing")
        result = process_frame(
            exact_pipeline, room, *room.render([window], pose, wall), pose=reported_pose
        )
        assert (len(result.regions), result.blind, len(result.points)) == (1, "", 0)


@pytest.mark.parametrize("depth_mode", ["missing", "transparent"])
@pytest.mark.parametrize(
    ("reported_pose", "roll"), [(False, 0), (None, 0), (None, 90), (None, 180)]
)
def test_object_without_depth_is_marked_at_its_ground_contact(
    exact_pipeline, room, depth_mode, reported_pose, roll
):
    pose = room.make_pose(roll=roll)
    block = room.make_block(1.5, 0.1, (0.2, 0.2, 0.4), depth_mode=depth_mode)
    result = room.run_pipeline(exact_pipeline, [block], pose, reported_pose=reported_pose)
    points = room.to_world(result.points, pose)
    assert len(points) > 100
    assert block.contains(points, 0.12 if reported_pose is False else 0.05).all()


def test_object_with_only_background_samples_is_not_marked_at_wall(exact_pipeline, room):
    pose = room.make_pose(pitch=0)
    block = room.make_block(1.5, 0, (0.1, 0.4, 0.8), depth_mode="missing")
    (rgb, depth), (_, background) = room.render([block], pose), room.render([], pose)
    boundary = np.s_[80:130:10, np.flatnonzero(depth[100] == 0)[1]]
    depth[boundary] = background[boundary]
    assert process_frame(exact_pipeline, room, rgb, depth).points[:, 2] == pytest.approx(
        1.45, abs=0.05
    )
    # With only the wall around it, there is no support from which to infer its distance.
    result = process_frame(exact_pipeline, room, rgb, np.where(depth > 0, 3.0, 0))
    assert (result.points, result.regions[0].box) == (None, None)
    assert result.blind.startswith("object without a distance")


@pytest.mark.parametrize(("reported_pose", "roll"), [(False, 0), (None, 0), (None, 180)])
def test_object_below_depth_view_is_marked_on_extrapolated_surface(
    exact_pipeline, room, reported_pose, roll
):
    table = room.make_block(1.0, size=(1.6, 2.0, 0.4), colour=-1)
    mug = room.make_block(0.6, size=(0.06, 0.08, 0.05), z=0.4)
    pose = room.make_pose(height=0.9, roll=roll)
    rgb, depth = room.render([table, mug], pose)
    reported_pose, margin = (
        pose if reported_pose is None else None,
        np.s_[:24] if roll else np.s_[-24:],
    )
    assert (rgb[..., 0] > 200).sum() == (rgb[margin][..., 0] > 200).sum() > 200
    if reported_pose is None:  # Valid depth beside it implies that it is black or too close.
        hole = np.where(rgb[..., 0] > 200, 0, depth)
        assert process_frame(exact_pipeline, room, rgb, hole).blind.startswith(
            "object without a distance"
        )
    depth[margin] = 0
    points = room.to_world(
        process_frame(exact_pipeline, room, rgb, depth, pose=reported_pose).points, pose
    )
    assert len(points) > 100
    assert mug.contains(points, 0.05).all()


def test_object_on_black_worktop_is_marked_at_most_at_true_range(exact_pipeline, room):
    cupboard = room.make_block(1.8, size=(0.6, 3.0, 0.5), colour=-1)
    worktop = room.make_block(1.8, size=(0.6, 3.0, 0.02), z=0.5, colour=-1, depth_mode="missing")
    tap = room.make_block(1.95, size=(0.05, 0.1, 0.15), z=0.52, depth_mode="missing")
    pose = room.make_pose(height=1.2)
    result = room.run_pipeline(exact_pipeline, [cupboard, worktop, tap], pose, wall=2.1)
    x = room.to_world(result.points, pose)[:, 0]
    assert len(x) > 100
    assert 1.4 < x.min() < x.max() < 1.98


@pytest.mark.parametrize("colour", [0, -1])
def test_too_close_depth_is_marked_near_with_or_without_region(exact_pipeline, room, colour):
    rgb, depth = room.render(
        [room.make_block(1.0, colour=colour, depth_mode="missing")], room.make_pose()
    )
    points = process_frame(exact_pipeline, room, rgb, np.where(depth == 0, -np.inf, depth)).points
    assert len(points) > 50
    assert points[:, 2].max() < 0.2


@pytest.mark.parametrize("distance", [0.4, 1.5])
def test_textureless_box_filling_image_is_marked_or_blind_without_depth(
    exact_pipeline, room, distance
):
    depth = np.full((240, 320), 4.0)
    depth[1:-1, 2:-2] = distance
    for pose in (None, room.make_pose(pitch=0)):
        points = process_frame(exact_pipeline, room, make_noisy_image(120), depth, pose=pose).points
        assert len(points) > 1000
        assert points[:, 2] == pytest.approx(distance)
    result = process_frame(exact_pipeline, room, make_noisy_image(120), None, pose=room.make_pose())
    assert (result.points, result.blind[:11]) == (None, "blank frame")


@pytest.mark.parametrize(("pitch", "reported_pose"), [(45, False), (45, None), (89, None)])
def test_floor_filling_image_is_not_marked(exact_pipeline, room, pitch, reported_pose):
    result = room.run_pipeline(
        exact_pipeline, [], room.make_pose(pitch=pitch), reported_pose=reported_pose
    )
    assert len(result.points) == 0


@pytest.mark.parametrize("far_depth_mode", ["valid", "missing"])
def test_two_objects_merged_in_one_region_are_both_marked(exact_pipeline, room, far_depth_mode):
    blocks = [room.make_block(1.1, 0.1), room.make_block(1.4, -0.09, depth_mode=far_depth_mode)]
    result = room.run_pipeline(exact_pipeline, blocks)
    points = room.to_world(result.points, room.make_pose())
    assert len(result.regions) == 1
    assert all(block.contains(points, 0.03).sum() > 300 for block in blocks)
    assert (blocks[0].contains(points, 0.08) | blocks[1].contains(points, 0.08)).all()


@pytest.mark.parametrize("changing", ["nothing", "pose", "depth"])
def test_repeated_image_warns_and_is_blind_only_if_pose_or_depth_changes(
    exact_pipeline, room, changing
):
    rgb, depth = room.render([room.make_block(1.5)], room.make_pose())
    for step in range(15):
        pose = room.make_pose(x=0.03 * step * (changing == "pose"))
        depth_m = depth * (1 + 0.2 * (step % 2) * (changing == "depth"))
        result = process_frame(exact_pipeline, room, rgb, depth_m, step / 10, pose)
    assert result.warnings[0].startswith("repeated pixels")
    assert (result.points is None) == (changing != "nothing") == result.blind.startswith("frozen")
    recovered = room.run_pipeline(exact_pipeline, [room.make_block(1.5)], pose, 1.51)
    assert (recovered.blind, recovered.warnings) == ("", ())
