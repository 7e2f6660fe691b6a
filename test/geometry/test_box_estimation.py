import cv2
import numpy as np
import pytest
from skimage import data

from saliency_ros.core.camera import Camera
from saliency_ros.core.frame import Depth, Frame
from saliency_ros.core.settings import Settings
from saliency_ros.geometry.frame_geometry import FrameGeometry
from saliency_ros.geometry.stage import localise_regions
from saliency_ros.obstacles.clearing import compute_clearing_points
from saliency_ros.obstacles.marking import downsample_points
from saliency_ros.scene.scene import make_stream_cache
from saliency_ros.segmentation.regions import extract_regions

K = np.array([[520.0, 0, 319.5], [0, 520, 239.5], [0, 0, 1]])
CENTER, SIZE = np.array([0.7, -0.45, 2.0]), np.array([0.4, 0.3, 0.0])


def make_geometry(depth, camera):
    rgb = np.zeros((camera.height, camera.width, 3), np.uint8)
    return FrameGeometry(
        Frame(rgb, camera=camera, depth=Depth(depth)), make_stream_cache(), None, 0.0
    )


def localise_mask(mask, depth, camera):
    saliency, labels = 255 * mask.astype(np.uint8), mask.astype(np.uint16)
    _, regions = extract_regions(saliency, threshold=1, min_area=0, labels=labels)
    return localise_regions(regions, make_geometry(depth, camera), None, Settings()).regions[0]


def dilate_mask(mask, pixels):
    return cv2.dilate(mask.astype(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)) > 0


def project_board(distortion):
    """Return the camera, and the mask of a board that OpenCV projects into it."""
    u, v = np.meshgrid(*[np.linspace(-0.497, 0.497, 200)] * 2)
    points = CENTER + np.dstack([u, v, 0 * v]).reshape(-1, 3) * SIZE
    pixels, _ = cv2.projectPoints(points, np.zeros(3), np.zeros(3), K, np.array(distortion, float))
    mask = np.zeros((480, 640), bool)
    mask[tuple(np.rint(pixels[:, 0, ::-1]).astype(int).T)] = True
    return Camera(640, 480, 520, 520, 319.5, 239.5, distortion), mask


@pytest.mark.parametrize("distortion", [(0, 0, 0, 0), (-0.3, 0.1, 0.001, -0.002)])
@pytest.mark.parametrize("wall", [2.3, 8.0])
@pytest.mark.parametrize(("bleed", "hole_fraction"), [(0, 0.0), (10, 0.0), (10, 0.6), (20, 0.3)])
def test_localise_regions_is_robust_to_mask_bleed_and_depth_holes(
    distortion, wall, bleed, hole_fraction
):
    random = np.random.default_rng(0)
    camera, mask = project_board(distortion)
    depth = (np.where(mask, 2.0, wall) + random.normal(0, 0.005, mask.shape)).astype(np.float32)
    depth[random.random(mask.shape) < hole_fraction] = np.nan
    region = localise_mask(dilate_mask(mask, bleed), depth, camera)
    assert np.linalg.norm(region.box.center - CENTER) < 0.02
    # The board is flat, but its depth noise spans three standard deviations to each side.
    np.testing.assert_allclose(region.box.size, np.maximum(SIZE, 6 * 0.005), atol=0.02)
    assert region.points[:, 2].max() < 2.1


def test_localise_regions_includes_occluder_in_points_but_not_in_box():
    camera, mask = project_board((0, 0, 0, 0))
    depth = np.where(mask, 2, 5).astype(np.float32)
    depth[:, 500:504] = 1
    region = localise_mask(mask, depth, camera)
    assert np.linalg.norm(region.box.center - CENTER) < 0.02
    assert region.points[:, 2].min() == 1


def test_localise_regions_gives_no_box_without_valid_depth():
    camera, mask = project_board((0, 0, 0, 0))
    assert localise_mask(mask, np.where(mask, np.nan, 3), camera).box is None


def test_localise_regions_samples_coarse_depth_for_corner_pixel():
    camera, pixel_mask = project_board((0, 0, 0, 0))[0], np.zeros((480, 640), bool)
    pixel_mask[479, 639] = True
    assert localise_mask(pixel_mask, np.ones((24, 32), np.float32), camera).box.center[2] == 1


@pytest.mark.parametrize("distortion", [(0, 0, 0, 0), (-0.3, 0.1, 0.001, -0.002)])
def test_project_inverts_make_ray_grid(distortion):
    camera = project_board(distortion)[0]
    columns, rows, rays = camera.make_ray_grid((480, 640), 40)
    actual = camera.project(2 * np.moveaxis(rays, 0, 2))
    np.testing.assert_allclose(actual, np.meshgrid(columns, rows), atol=0.05)
    assert np.isnan(camera.project(np.array([0.1, 0, -1]))).all()


def test_localise_regions_matches_ground_truth_box_of_stereo_motorcycle():
    # The calibration that scikit-image gives for this stereo pair.
    focal, cx, cy, dx, baseline = 994.978, 311.193, 254.877, 31.086, 0.193001
    _, _, disparity = data.stereo_motorcycle()
    depth = (focal * baseline / (np.where(np.isfinite(disparity), disparity, np.nan) + dx)).astype(
        np.float32
    )
    polygon = [(115, 215), (250, 160), (400, 150), (520, 110), (560, 220), (685, 300), (680, 420)]
    polygon += [(590, 450), (490, 375), (270, 385), (190, 410), (120, 340)]
    mask = cv2.fillPoly(np.zeros(depth.shape, np.uint8), [np.array(polygon)], 1) > 0
    rows, columns = np.indices(depth.shape)
    points = (
        np.dstack([(columns - cx) / focal, (rows - cy) / focal, np.ones_like(depth)])
        * depth[..., None]
    )
    # The polygon includes shelves, which lie beyond 2.75 m, and floor, which fills the last rows.
    floor = points[470:][np.isfinite(depth[470:])]
    normal = np.linalg.lstsq(floor, np.ones(len(floor)), rcond=None)[0]
    object_mask = mask & (depth < 2.75) & ((1 - points @ normal) / np.linalg.norm(normal) > 0.02)
    # Erosion removes the flying pixels at depth edges.
    true_points = points[cv2.erode(object_mask.astype(np.uint8), None) > 0]
    assert 0.1 < 1 - len(true_points) / mask.sum() < 0.4
    low, high = true_points.min(0), true_points.max(0)
    camera = Camera(*depth.shape[::-1], focal, focal, cx, cy)
    region = localise_mask(mask, depth, camera)
    assert np.linalg.norm(region.box.center - (low + high) / 2) < 0.05
    np.testing.assert_allclose(region.box.size, high - low, atol=0.1)


@pytest.mark.parametrize("limit", [100, 10000, 40000])
def test_compute_clearing_points_covers_image_within_limit(limit):
    camera, mask = project_board((0, 0, 0, 0))
    geometry = make_geometry(np.where(mask, np.nan, 4), camera)
    points = compute_clearing_points(geometry, limit, mask, None)
    assert limit / 2 < len(points) <= limit
    assert (points[:, 2] == 4).all()
    assert np.ptp(points[:, 0]) > 0.85 * 4 * 640 / 520


def test_downsample_points_keeps_all_points_of_small_regions():
    sizes = np.repeat([5000, 20, 900], [5000, 20, 900])
    points, ids = downsample_points(np.column_stack([sizes] * 3), sizes, 1000)
    assert np.unique(ids, return_counts=True)[1].tolist() == [20, 490, 490]
    assert (points[:, 0] == ids).all()
