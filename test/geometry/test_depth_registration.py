import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from saliency_ros import Camera
from saliency_ros.core.frame import Depth
from saliency_ros.geometry.depth_registration import register_depth

COLOUR = Camera(320, 240, 300, 300, 162, 118)
BALL, RADIUS, WALL = np.array([0.2, 0.05, 1.0]), 0.15, 3.0


def render_depth(camera, pose):
    """Return the depth in metres of a ball in front of a wall, for `camera` at 4×4 `pose`."""
    rays = (
        np.moveaxis(camera.make_ray_grid((camera.height, camera.width))[2], 0, 2) @ pose[:3, :3].T
    )
    offset, squared_norm = BALL - pose[:3, 3], (rays**2).sum(2)
    discriminant = (rays @ offset) ** 2 - squared_norm * (offset @ offset - RADIUS**2)
    ball = (rays @ offset - np.sqrt(np.maximum(discriminant, 0))) / squared_norm
    return np.where(discriminant > 0, ball, (WALL - pose[2, 3]) / rays[..., 2])


def make_pose(translation, degrees=(0, 0, 0)):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(np.radians(degrees)).as_matrix(), translation
    return pose


@pytest.mark.parametrize(
    "pose", [make_pose((0.06, 0, 0), (1, -1, 2)), make_pose((-0.05, 0.03, -0.1))]
)
@pytest.mark.parametrize(
    ("source", "target"),
    [
        (Camera(424, 240, 190, 190, 212, 120), COLOUR),
        (Camera(800, 600, 600, 600, 400, 300), COLOUR),
        (Camera(320, 288, 200, 200, 160, 144, (-0.2, 0.05)), COLOUR),
        (Camera(424, 320, 250, 250, 212, 160), Camera(320, 240, 300, 300, 160, 120, (-0.3, 0.1))),
        (Camera(424, 320, 250, 250, 212, 160), Camera(320, 240, 300, 300, 160, 120, (), True)),
    ],
)
def test_register_depth_matches_depth_rendered_for_target_camera(source, target, pose):
    millimetres = np.rint(1000 * render_depth(source, pose)).astype(np.uint16)
    actual = register_depth(Depth(millimetres, 0.001), source, target, pose).to_metres()
    expected = render_depth(target.resize(*actual.shape[::-1]), np.eye(4))
    ball = (expected < 2).astype(np.uint8)
    # Wall samples also project onto the ball, and the z-buffer must reject them.
    inner = cv2.erode(ball, np.ones((5, 5), np.uint8)) > 0
    assert np.abs(actual - expected)[inner].max() < 0.02
    assert np.count_nonzero((actual < 2) != ball) < 0.08 * ball.sum()
    assert np.nanmedian(actual[ball == 0]) == pytest.approx(WALL, abs=0.002)
    # Only the ball's occlusion shadow is invalid.
    assert np.isnan(actual).sum() < 0.3 * ball.sum()


def test_register_depth_preserves_invalid_and_infinite_samples():
    samples = np.repeat(np.float32([[0, np.nan, -np.inf, np.inf, 2]]), 64, 1).repeat(240, 0)
    actual = register_depth(Depth(samples), COLOUR, COLOUR, make_pose((0.005, 0, 0))).samples
    np.testing.assert_allclose(actual[120, 32::64], [np.nan, np.nan, -np.inf, np.inf, 2])


def test_register_depth_stays_in_bounds_for_random_samples_and_poses():
    random = np.random.default_rng(0)
    small = COLOUR.resize(32, 24)
    for _ in range(200):
        samples = np.frombuffer(random.bytes(4 * 32 * 24), np.float32).reshape(24, 32)
        pose = make_pose(random.normal(0, 2, 3), random.normal(0, 90, 3))
        actual = register_depth(Depth(samples), small, small, pose).samples
        assert actual.shape == (24, 32)
        assert not (actual[np.isfinite(actual)] <= 0).any()


def test_register_depth_returns_nan_for_camera_facing_away():
    actual = register_depth(
        Depth(np.ones((240, 320))), COLOUR, COLOUR, make_pose((0, 0, 0), (0, 180, 0))
    )
    assert np.isnan(actual.samples).all()
