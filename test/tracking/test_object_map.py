"""The object map, through the pipeline: confirmation, re-identification and removal."""

from dataclasses import replace
from itertools import count

import cv2
import numpy as np
import pytest

from saliency_ros.tracking import object_map


@pytest.fixture
def run_frames(exact_pipeline, room):
    """Return a function that renders and processes `frames` at 10 Hz, and gives the last result."""
    stamps = count(100)

    def run_frames(blocks, frames=1, pose=None, **kwargs):
        return [
            room.run_pipeline(exact_pipeline, blocks, pose, next(stamps) / 10, **kwargs)
            for _ in range(frames)
        ][-1]

    return run_frames


def get_ids(objects):
    return [obj.id for obj in sorted(objects, key=lambda obj: -obj.box.center[1])]


def offset_pose(pose, x=0.0, y=0.0, yaw=0.0):
    cos, sin = np.cos(np.radians(yaw)), np.sin(np.radians(yaw))
    return np.array([[cos, -sin, 0, x], [sin, cos, 0, y], [0, 0, 1, 0], [0, 0, 0, 1]]) @ pose


@pytest.mark.parametrize("depth", [True, False])
def test_object_is_confirmed_retained_out_of_view_and_removed_when_absent(run_frames, room, depth):
    blocks = [room.make_block(1.5, 0.3), room.make_block(1.6, -0.3, colour=1)]
    assert run_frames(blocks, 2, depth=depth).objects == []
    first = run_frames(blocks, 1, depth=depth)
    assert get_ids(first.objects) == get_ids(first.regions)
    away = run_frames(blocks, 15, room.make_pose(yaw=170), depth=depth)
    assert (away.regions, get_ids(away.objects)) == ([], get_ids(first.objects))
    for obj in away.objects:
        assert (obj.in_view, obj.last_seen, obj.age) == (False, 10.2, pytest.approx(1.7))
        assert np.linalg.norm(obj.descriptor) == pytest.approx(1)
    back = run_frames(blocks, 1, room.make_pose(x=0.4, y=0.3, yaw=-12), depth=depth)
    assert get_ids(back.regions) == get_ids(back.objects) == get_ids(first.objects)
    assert all(obj.in_view and not obj.is_cut for obj in back.objects)
    assert np.linalg.norm([obj.velocity for obj in back.objects]) < 0.05
    assert get_ids(run_frames(blocks[1:], 3, depth=depth).objects) == get_ids(first.objects)[1:]
    replaced = run_frames([replace(blocks[0], colour=2), blocks[1]], 3, depth=depth)
    assert get_ids(replaced.objects)[0] not in get_ids(first.objects)


def test_object_is_retained_when_occluded_or_undetected(run_frames, room):
    block = room.make_block(2.0)
    (before,) = get_ids(run_frames([block], 3).objects)
    for scene in (
        [block, room.make_block(1.2, 0, (0.1, 0.8, 0.8), colour=-1)],
        [replace(block, colour=-1)],
    ):
        result = run_frames(scene, 10)
        assert get_ids(result.objects) == [before] == list(set(result.point_ids))
    assert get_ids(run_frames([block]).regions) == [before]


def test_object_truncated_by_image_border_is_cut_and_keeps_its_box(run_frames, room):
    block = room.make_block(1.5, size=(0.3, 0.3, 0.2))
    for yaw in range(0, 34, 3):
        (obj,) = run_frames([block], 3 if yaw == 0 else 1, room.make_pose(yaw=yaw)).objects
    assert (obj.in_view, obj.is_cut) == (True, True)
    assert obj.box.size == pytest.approx(block.size, abs=0.04)


def test_object_occluded_by_self_mask_keeps_its_box(exact_pipeline, run_frames, room, tmp_path):
    cv2.imwrite(str(tmp_path / "body.png"), np.uint8(255 * (np.indices((24, 32))[0] > 15)))
    exact_pipeline.configure(ignore_mask=tmp_path / "body.png")
    block = room.make_block(1.5, size=(0.3, 0.3, 0.1))
    for x in np.arange(0, 1.1, 0.04):
        result = run_frames([block], 1, room.make_pose(x))
    (obj,) = result.objects
    assert (obj.in_view, set(result.point_ids)) == (False, {obj.id})
    assert obj.box.size == pytest.approx(block.size, abs=0.04)


@pytest.mark.parametrize("speed", [0.3, 1.5])
def test_moving_object_has_velocity_and_is_removed_after_leaving(run_frames, room, speed):
    observed_ids = set()
    for y in np.arange(-0.7, 3.5, speed / 10):
        result = run_frames([room.make_block(2.0, y)])
        observed_ids |= {obj.id for obj in result.objects}
        if 0 < y < 0.8:
            (obj,) = result.objects
            assert obj.velocity == pytest.approx([0, speed, 0], abs=0.15 * speed + 0.03)
            points = room.to_world(result.points, room.make_pose())
            assert room.make_block(2.0, y).contains(points, 0.03).all()
        if y > 1.6:
            break
    result = run_frames([], 11)
    assert (len(observed_ids), result.objects, len(result.points)) == (1, [], 0)


@pytest.mark.parametrize("block_count", [1, 3])
@pytest.mark.parametrize("in_view", [True, False])
def test_map_after_pose_jump_is_transformed_without_duplicates(
    run_frames, room, block_count, in_view
):
    blocks = [room.make_block(1.5 + 0.3 * i, 0.5 * i - 0.5, colour=i) for i in range(block_count)]
    blocks.append(room.make_block(-2.0, colour=4))
    ahead, behind = room.make_pose(), room.make_pose(yaw=180)
    aside = room.make_pose(yaw=90, pitch=40)
    run_frames(blocks, 3, behind)
    before = run_frames(blocks, 3, ahead).objects
    if not in_view:
        run_frames(blocks, 2, aside)
        run_frames(blocks, 2, aside, reported_pose=offset_pose(aside, 1.0, -0.7, 20))
    for pose in (ahead, behind):
        after = run_frames(blocks, 4, pose, reported_pose=offset_pose(pose, 1.0, -0.7, 20)).objects
        assert [obj.id for obj in after] == [obj.id for obj in before]
    for old, new in zip(before, after, strict=True):
        expected = offset_pose(np.append(old.box.center, 1), 1.0, -0.7, 20)[:3]
        assert new.box.center == pytest.approx(expected, abs=0.03)
        assert np.linalg.norm(new.velocity) < 0.05


@pytest.mark.parametrize(("block_count", "drift"), [(1, 0.25), (3, 0.7)])
def test_map_after_odometry_drift_keeps_ids_without_duplicates(
    run_frames, room, block_count, drift
):
    blocks = [
        room.make_block(1.5, 0.45 * i - 0.45, (0.12,) * 3, colour=i) for i in range(block_count)
    ]
    before = get_ids(run_frames(blocks, 3).objects)
    for yaw in range(0, 361, 15):
        pose = room.make_pose(yaw=yaw)
        reported_pose = offset_pose(pose, y=drift * np.clip((yaw - 60) / 240, 0, 1))
        run_frames(blocks, 1, pose, reported_pose=reported_pose)
    assert get_ids(run_frames(blocks, 3, pose, reported_pose=reported_pose).objects) == before


def test_map_prunes_objects_beyond_capacity_and_forget_after(
    exact_pipeline, run_frames, room, monkeypatch
):
    monkeypatch.setattr(object_map, "CAPACITY", 4)
    for step in range(7):
        pose = room.make_pose(y=10 * step)
        result = run_frames(
            [room.make_block(1.5 + 0.6 * (step % 3), 10 * step, colour=step % 5)], 3, pose
        )
    assert [obj.id for obj in result.objects] == [4, 5, 6, 7]
    exact_pipeline.configure(forget_after=0.2)
    result = run_frames([], 4, room.make_pose(y=60, yaw=180))
    assert [obj.id for obj in result.objects] == [7]  # It is within NEAR_RANGE_M.


def test_frame_without_pose_uses_optical_frame_and_keeps_fixed_map(run_frames, room):
    block = room.make_block(1.5)
    (unposed,) = run_frames([block], 3, reported_pose=False).objects
    assert room.to_world(unposed.box.center, room.make_pose()) == pytest.approx(
        block.center, abs=0.05
    )
    (posed,) = run_frames([block], 3).objects
    assert run_frames([block], 1, reported_pose=False).blind.startswith("no pose")
    assert get_ids(run_frames([block]).objects) == [posed.id] == [unposed.id]
