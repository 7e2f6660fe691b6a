import cv2
import numpy as np
import pytest

from saliency_ros.core.camera import Camera

K = np.array([[420.0, 0, 325], [0, 410, 236], [0, 0, 1]])


def make_camera(distortion=(), *, fisheye=False):
    return Camera(640, 480, K[0, 0], K[1, 1], K[0, 2], K[1, 2], distortion, fisheye)


@pytest.mark.parametrize(
    ("distortion", "fisheye"),
    [
        ((0, 0, 0, 0), False),
        ((-0.35, 0.16, 0.002, -0.003, -0.025), False),
        ((0.2, -0.1, 0.01, 0.01, 0.05), False),
        ((0.6, -2.7, 0.0005, -0.0003, 1.6, 0.48, -2.5, 1.5), False),
        ((-0.2, 0.05, 0.002, 0, 0, 0, 0, 0, 0.01, -0.004, -0.008, 0.003), False),
        ((-0.2, 0.05, 0, 0.002, 0, 0, 0, 0, 0.01, 0, 0, 0, 0.05, -0.08), False),
        ((0, 0, 0, 0), True),
        ((-0.01, 0.04, -0.04, 0.007), True),
    ],
)
def test_unproject_inverts_opencv_projection(distortion, fisheye):
    columns, rows = (
        grid.ravel() for grid in np.meshgrid(np.linspace(0, 639, 21), np.linspace(0, 479, 15))
    )
    rays = make_camera(distortion, fisheye=fisheye).unproject(columns, rows)
    project = cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
    pixels, _ = project(rays[None], np.zeros(3), np.zeros(3), K, np.array(distortion, float))
    np.testing.assert_allclose(np.linalg.norm(rays, axis=1), 1)
    np.testing.assert_allclose(pixels.reshape(-1, 2), np.column_stack([columns, rows]), atol=0.05)
    projected = make_camera(distortion, fisheye=fisheye).project(rays)
    np.testing.assert_allclose(projected, [columns, rows], atol=0.05)


def test_unproject_fisheye_returns_rays_beyond_90_degrees():
    angle = np.radians(100)
    ray = make_camera(fisheye=True).unproject(np.array(325 + 420 * angle), np.array(236))
    np.testing.assert_allclose(ray, [np.sin(angle), 0, np.cos(angle)], atol=1e-6)


def test_unproject_returns_nan_where_distortion_is_not_invertible():
    rays = make_camera((-0.5,)).unproject(np.array([325, 0]), np.array([236, 0]))
    assert rays[0].tolist() == [0, 0, 1]
    assert np.isnan(rays[1]).all()
