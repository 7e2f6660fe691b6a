"""Upright boxes, ground contact, and the range, height and size limits."""

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from saliency_ros.core.frame import Depth, Frame
from saliency_ros.errors import SettingError
from saliency_ros.geometry.box_estimation import estimate_boxes
from saliency_ros.geometry.frame_geometry import FrameGeometry
from saliency_ros.offline.datasets.instance_dataset import find_frames
from saliency_ros.scene.scene import make_stream_cache
from saliency_ros.segmentation.regions import extract_regions


def test_box_with_depth_and_pose_is_upright_oriented_and_on_its_support(exact_pipeline, room):
    """With -s, this prints the figures of docs/objects.md."""
    random, errors = np.random.default_rng(0), []
    for yaw in range(0, 180, 5):
        size, table = tuple(random.uniform(0.1, 0.35, 3)), random.choice([0, 0.3])
        block = room.make_block(
            random.uniform(1.2, 1.8), random.uniform(-0.3, 0.3), size, yaw, z=table
        )
        pose = room.make_pose(
            pitch=random.uniform(20, 30), height=0.7 + table, roll=random.uniform(-9, 9)
        )
        rgb, depth = room.render([block, room.make_block(1.5, 0, (1.6, 2, table), colour=-1)], pose)
        rgb[cv2.dilate(np.uint8(rgb[..., 0] > 200), np.ones((5, 5))) > 0] = 220, 30, 30  # Bleed.
        depth += random.normal(0, 0.001, depth.shape) * depth**2
        box = exact_pipeline(rgb, depth=depth, camera=room.camera, pose=pose).regions[0].box
        assert box.rotation[:, 2] == pytest.approx([0, 0, 1])
        assert box.center[2] - box.size[2] / 2 == pytest.approx(table, abs=0.01)
        relative = abs(block.rotation.T @ box.rotation)
        size_error = abs(relative.round() @ box.size - size).max()
        yaw_error = np.degrees(np.arccos(min(relative[0].max(), 1)))
        errors.append((np.linalg.norm(box.center - block.center), size_error, yaw_error))
    print("the worst centre, side and yaw:", np.max(errors, 0).round(3))
    assert (np.max(errors, 0) < (0.03, 0.04, 8)).all()


@pytest.mark.parametrize("yaw", [0, 30])
def test_box_without_depth_stands_on_plane_at_ground_height(exact_pipeline, room, yaw):
    block = room.make_block(1.5, 0.2, yaw=yaw)
    box = room.run_pipeline(exact_pipeline, [block], depth=False).regions[0].box
    assert np.linalg.norm(box.center - block.center) < 0.08
    assert box.size == pytest.approx(block.size, abs=0.08)
    lowered_pose = room.make_pose()
    lowered_pose[2, 3] -= 0.6
    result = room.run_pipeline(exact_pipeline, [block], depth=False, reported_pose=lowered_pose)
    assert result.blind.startswith("no ground")
    exact_pipeline.configure(ground_height=-0.6)
    result = room.run_pipeline(exact_pipeline, [block], depth=False, reported_pose=lowered_pose)
    assert result.regions[0].box.center == pytest.approx(box.center - (0, 0, 0.6), abs=1e-3)


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ({}, {0, 1}),
        ({"max_range": 2.0}, {0}),
        ({"min_height": 0.2}, {1}),
        ({"max_height": 0.2}, {0}),
        ({"min_size": 0.3}, {1}),
        ({"max_size": 0.3}, {0}),
    ],
)
def test_limits_exclude_objects_and_points_outside_them(exact_pipeline, room, limit, expected):
    blocks = [
        room.make_block(1.2, 0.3, (0.1,) * 3),
        room.make_block(3, -0.3, (0.4,) * 3, colour=1, z=0.3),
    ]
    exact_pipeline.configure(**limit)
    for stamp in (0.0, 0.1, 0.2):
        result = room.run_pipeline(exact_pipeline, blocks, stamp=stamp)
    ids = [region.id for region in sorted(result.regions, key=lambda region: region.x)]
    assert set(result.point_ids) == {obj.id for obj in result.objects} == {ids[i] for i in expected}
    with pytest.raises(SettingError, match=r"min_size \(2.0\) must be less than max_size \(1.0\)"):
        exact_pipeline.configure(min_size=2.0, max_size=1.0)


def estimate_table_pose(points):
    """Return the pose in which the plane that most of N×3 points lie on is z = 0."""
    for _ in range(4):
        plane = np.linalg.lstsq(points, np.ones(len(points)), rcond=None)[0]
        residuals = abs(points @ plane - 1)
        points = points[residuals <= np.quantile(residuals, 0.8)]
    pose, height = np.eye(4), 1 / np.linalg.norm(plane)
    alignment = Rotation.align_vectors(
        [(0, 0, 1), (1, 0, 0)], [-plane * height, (0, 0, 1)], [1e6, 1]
    )
    pose[:3, :3], pose[2, 3] = alignment[0].as_matrix(), height
    return pose


@pytest.mark.parametrize("name", ["osd-test", "cots"])
def test_estimate_boxes_without_depth_finds_contacts_on_real_tables(data_dir, name):
    """Uses the labelled masks. Measured depth gives the ground-truth contact points."""
    errors, cache = [], make_stream_cache()
    for sample in find_frames(data_dir / "robot-view" / name):
        objects, camera = sample.read_objects(), sample.read_camera()
        depth = Depth.from_array(sample.read_depth()).resize(objects.shape).to_metres()
        cloud = np.moveaxis(
            cache(type(camera).make_ray_grid, camera, objects.shape)[2] * depth, 0, 2
        )
        pose = estimate_table_pose(cloud[::4, ::4][((objects == 0) & (depth > 0))[::4, ::4]])
        saliency = np.where((objects > 0) & (objects < 255), np.uint8(255), np.uint8(0))
        _, regions = extract_regions(
            saliency, threshold=1, min_area=0.00025, labels=objects.astype(np.uint16)
        )
        frame = Frame(np.zeros((*objects.shape, 3), np.uint8), camera=camera, pose=pose)
        geometry = FrameGeometry(frame, cache, None, 0.0)
        for region, points in zip(regions, estimate_boxes(regions, geometry).points, strict=True):
            rows, columns = np.nonzero(region.mask)
            is_bottom = rows >= rows.max() - max(3, region.height // 20)
            contact = cloud[rows[is_bottom] + region.y, columns[is_bottom] + region.x]
            contact = contact[np.isfinite(contact[:, 2])]
            if len(contact) <= 5:
                continue
            contact = np.median(contact, 0)
            if contact @ pose[2, :3] + pose[2, 3] < 0.03:
                distance = np.linalg.norm(points - contact, axis=1).min(initial=np.inf)
                errors.append(distance / np.linalg.norm(contact))
    fraction = np.mean(np.array(errors) < 0.1)
    print(f"{name}: {fraction:.1%} of {len(errors)} contacts; median error {np.median(errors):.1%}")
    assert len(errors) > 30
    assert fraction >= 0.9
