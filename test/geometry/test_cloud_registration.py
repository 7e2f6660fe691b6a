"""Clouds of a floor, a wall and a raised block, rendered as the depth of a camera."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from saliency_ros.geometry.cloud_registration import register_points


@pytest.fixture(scope="module")
def scan(room):
    """Return a function that gives the 240×320×3 world points that a camera at `pose` sees."""
    rays = np.moveaxis(room.camera.make_ray_grid((240, 320))[2], 0, 2)

    def scan(pose, depth_mode="valid"):
        block = room.make_block(1.5, -0.3, size=(0.3, 0.3, 0.3), z=0.2, depth_mode=depth_mode)
        depth_m = room.render([block], pose)[1]
        return room.to_world(rays * np.where(depth_m, depth_m, np.nan)[..., None], pose)

    return scan


def register_world_points(points, camera, pose):
    points = np.ascontiguousarray(points.reshape(-1, 3), np.float32)
    return register_points(points, camera, np.linalg.inv(pose)).resize((240, 320)).to_metres()


def filter_voxels(points):
    points = points.reshape(-1, 3)
    return points[np.unique(np.floor(points / 0.03 + 0.5), axis=0, return_index=True)[1]]


SAMPLINGS = {
    "dense": lambda points: points,
    "decimated": lambda points: points[::4, ::4],
    "random": lambda points: np.random.default_rng(0).permutation(points.reshape(-1, 3))[:8000],
    "rings": lambda points: points[::9],
    "voxels": filter_voxels,
}


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("sensor_height", [0.5, 0.7])
def test_register_points_matches_rendered_depth(room, scan, sampling, sensor_height):
    pose = room.make_pose(roll=0.05)
    points = SAMPLINGS[sampling](scan(room.make_pose(height=sensor_height, pitch=20)))
    actual = register_world_points(points, room.camera, pose)
    surface = scan(pose)
    expected = (surface - pose[:3, 3]) @ pose[:3, 2]
    is_block = np.uint8((expected < 2) & (surface[..., 2] > 0.1))
    kernel = np.ones((13, 13), np.uint8)
    block_errors = abs(actual - expected)[cv2.erode(is_block, kernel) > 0]
    assert np.mean(block_errors < 0.02) > 0.97
    is_floor = (expected < 2.5) & (cv2.dilate(is_block, kernel, iterations=2) == 0)
    heights = abs(actual / expected - 1)[is_floor] * pose[2, 3]
    assert np.isfinite(heights).mean() > 0.75
    assert np.nanpercentile(heights, 99) < 0.015


@pytest.mark.parametrize("sampling", ["dense", "decimated"])
def test_register_points_leaves_hole_invalid(room, scan, sampling):
    pose = room.make_pose()
    points = scan(pose, "missing")
    actual = register_world_points(SAMPLINGS[sampling](points), room.camera, pose)
    is_hole = np.isnan(points[..., 0])
    assert np.isnan(actual[is_hole]).mean() > 0.9
    assert np.isfinite(actual[~is_hole]).mean() > 0.95


def test_register_points_applies_distortion(room, scan):
    pose, camera = room.make_pose(), replace(room.camera, fx=400, fy=400, distortion=(-0.3, 0.1))
    actual = register_world_points(scan(pose), camera, pose)
    heights = pose[2, 3] + actual * np.tensordot(
        pose[2, :3], camera.make_ray_grid((240, 320))[2], 1
    )
    assert abs(heights[200:]).max() < 0.005


@pytest.mark.parametrize("count", [0, 1, 1000])
def test_register_points_stays_in_bounds_for_random_bits(room, count):
    points = np.random.default_rng(0).integers(2**32, size=(count, 3), dtype="u4").view("f4")
    with np.errstate(all="ignore"):
        assert not (register_points(points, room.camera, np.eye(4)).samples < 0).any()
