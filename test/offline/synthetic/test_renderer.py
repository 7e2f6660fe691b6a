import numpy as np
import pytest

from saliency_ros.offline.synthetic.assets import Assets
from saliency_ros.offline.synthetic.meshes import Part, make_box, make_quad
from saliency_ros.offline.synthetic.renderer import Light, SceneSpec, look_at, render_scene
from saliency_ros.offline.synthetic.scene_generators import (
    make_floor_scene,
    make_random_scene,
    make_street_scene,
    make_table_scene,
)
from saliency_ros.offline.synthetic.textures import make_solid
from saliency_ros.scene.depth_features import MIN_NOISE, estimate_depth_noise


@pytest.fixture(scope="module")
def box_on_floor():
    parts = [
        Part(
            make_quad((-9, -9, 0), (18, 0, 0), (0, 18, 0)), make_solid((200, 200, 200)), ground=True
        ),
        Part(make_box((0.4, 0.2, 0.3), (0, 2, 0)), make_solid((200, 30, 30)), label=1),
    ]
    pose, sun = look_at((0, 0, 1), (0, 2, 0)), Light(np.array([0.6, 0, 0.8]), 0.6)
    return pose, render_scene(
        SceneSpec(parts, pose, 60, [sun], 0.4, np.array([0, 2, 0]), 1), (120, 160)
    )


def test_render_scene_depth_and_labels_match_geometry(box_on_floor):
    pose, view = box_on_floor
    rays = view.camera.make_ray_grid(view.depth.shape)[2]
    points = (rays * view.depth).transpose(1, 2, 0) @ pose[:3, :3].T + pose[:3, 3]
    assert points[view.ground][:, 2] == pytest.approx(0, abs=1e-3)
    box = points[view.objects == 1]
    assert box.min(0) == pytest.approx((-0.2, 1.9, 0), abs=0.03)
    assert box.max(0) == pytest.approx((0.2, 2.1, 0.3), abs=0.03)


def test_render_scene_with_side_light_casts_shadow_opposite(box_on_floor):
    rgb = box_on_floor[1].rgb
    assert rgb[60, 61, 1] < 0.8 * rgb[60, 98, 1]


@pytest.mark.parametrize("sigma", [0, 0.002, 0.01])
def test_estimate_depth_noise_with_slopes_and_edges_recovers_sigma(box_on_floor, sigma):
    depth = box_on_floor[1].depth[30:]
    noisy = 1 / (1 / depth + np.random.default_rng(0).normal(0, sigma, depth.shape))
    noisy[20:40, :50] = 0
    assert estimate_depth_noise(noisy) == pytest.approx(sigma + MIN_NOISE, rel=0.15)


@pytest.mark.parametrize("make_scene", [make_table_scene, make_floor_scene, make_street_scene])
def test_scene_generator_adds_objects_unless_empty(make_scene):
    for empty in (False, True):
        labels = {
            part.label for part in make_scene(np.random.default_rng(1), Assets(), empty=empty).parts
        }
        assert bool(labels - {0, 255}) != empty


def test_make_random_scene_with_same_seed_renders_same_image():
    first, second = (
        render_scene(make_random_scene(np.random.default_rng(5), Assets()), (48, 64)) for _ in "ab"
    )
    assert np.array_equal(first.rgb, second.rgb)
    assert first.rgb.std() > 5
