"""Random scenes of tables, floors and streets. With `empty`, a generator adds no objects."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from saliency_ros.core.arrays import Array
from saliency_ros.offline.synthetic import furniture, meshes, small_objects, textures
from saliency_ros.offline.synthetic.assets import Assets
from saliency_ros.offline.synthetic.meshes import Part, align_to_ground, transform_parts
from saliency_ros.offline.synthetic.piles import assign_labels, make_pile
from saliency_ros.offline.synthetic.renderer import SHADOW_MAP_SIZE, Light, SceneSpec, look_at
from saliency_ros.offline.synthetic.rooms import make_markings, make_room, make_table
from saliency_ros.offline.synthetic.sampling import sample_item, sample_log_uniform


def make_random_scene(rng: Generator, assets: Assets) -> SceneSpec:
    """Return a scene of any type; about one in eleven has no objects."""
    generators = [make_table_scene] * 11 + [make_floor_scene] * 4 + [make_street_scene] * 5
    make = sample_item(rng, generators)
    return make(rng, assets, empty=rng.random() < (0.3 if make is make_floor_scene else 0.04))


def make_table_scene(rng: Generator, assets: Assets, *, empty: bool = False) -> SceneSpec:
    """Return a close view of a pile on a table or a floor."""
    height = sample_item(rng, [0, 0.5, 0.75, 0.75, 0.75])
    high = np.array([sample_log_uniform(rng, 1.3, 4), sample_log_uniform(rng, 0.7, 4)])
    walls, anchors = make_room(rng, assets, np.array([-sample_log_uniform(rng, 1.3, 4), -3]), high)
    rotation = meshes.make_rotation("z", rng.uniform(-40, 40))
    count = sample_item(rng, [2, 3, 4, 6, 8, 10, 12, 14, 17, 21])
    table = transform_parts(make_table(rng, assets, height) * bool(height), rotation=rotation)
    parts = transform_parts(walls, (0, 0, -height), rotation) + table
    if assets.backdrops and rng.random() < 0.2:  # Outdoors, with a cluttered background.
        origin = (-3, min(high[1] - 0.1, 1.5), 2)
        quad = meshes.make_quad(origin, (6, 0, 0), (0, 0, -3), sample_log_uniform(rng, 1, 4))
        backdrop = meshes.transform_mesh(quad, rotation=rotation)
        parts.append(Part(backdrop, _sample_backdrop(rng, assets), casts_shadow=False))
    objects = []
    if not empty:
        objects = make_pile(rng, assets, count, rng.uniform(0.15, 0.42))
        extras = _fill_cabinets(rng, assets, anchors)
        objects += [transform_parts(item, (0, 0, -height), rotation) for item in extras]
        for angle in rng.uniform(-140, 140, sample_item(rng, [0, 1, 2, 3]) * bool(height)):
            chair, offset = furniture.make_chair(rng, assets), (0, rng.uniform(0.55, 1.2), -height)
            seat = transform_parts(chair, offset, meshes.make_rotation("z", rng.normal(0, 25)))
            objects.append(transform_parts(seat, rotation=meshes.make_rotation("z", angle)))
    elevations = [*rng.uniform(8, 35, 2), *rng.uniform(25, 60, 3), rng.uniform(50, 88)]
    elevation = np.radians(sample_item(rng, elevations))
    fov = rng.uniform(48, 75)
    distance = sample_log_uniform(rng, 0.42, 1.15) * (1 + count / 50) * 60 / fov
    target = rng.normal(0, (0.08, 0.08, 0.02)) + np.array([0, 0, 0.05])
    if height and rng.random() < 0.2:  # The whole table is in view, and is still background.
        distance, target = rng.uniform(1.2, 2.2), rng.normal(0, (0.4, 0.3, 0.05))
        elevation = np.radians(rng.uniform(15, 50))
    eye = target + distance * np.array([0, -np.cos(elevation), np.sin(elevation)])
    pose = look_at(eye, target, rng.normal(0, 4))
    reflectivity = sample_item(rng, [0, 0, 0, sample_log_uniform(rng, 0.03, 0.25)])
    labelled = parts + assign_labels(objects)
    lighting, blur = _sample_lights(rng), sample_log_uniform(rng, 1, 6)
    return SceneSpec(labelled, pose, fov, *lighting, target, 0.9, reflectivity, blur)


def make_floor_scene(rng: Generator, assets: Assets, *, empty: bool = False) -> SceneSpec:
    """Return a mobile robot's view of a room or a corridor."""
    width = sample_item(rng, [rng.uniform(1.5, 3), rng.uniform(3, 8)])
    low = np.array([-width * rng.uniform(0.3, 0.7), -2])
    high = np.array([low[0] + width, sample_log_uniform(rng, 2.5, 22)])
    parts, anchors = make_room(rng, assets, low, high)
    height, heading = sample_log_uniform(rng, 0.2, 1.7), rng.normal(0, sample_item(rng, [8, 30]))
    pitch = sample_item(rng, [rng.normal(2, 4), rng.uniform(5, 20), rng.uniform(10, 40)])
    target = meshes.make_rotation("xz", [-pitch, heading])[:, 1] + (0, 0, height)
    pose = look_at((0, 0, height), target, rng.normal(0, 2))
    nearest = max(height / np.tan(np.radians(max(pitch, 0) + 24)), 0.4)
    objects = [] if empty else _fill_cabinets(rng, assets, anchors)
    for _ in range(0 if empty else rng.integers(1, 7)):
        direction = meshes.make_rotation("z", heading + rng.uniform(-28, 28))[:, 1]
        position = direction * sample_log_uniform(rng, nearest, nearest + 6)
        position[:2] = position[:2].clip(low + 0.3, high - 0.3)
        obstacles = _make_obstacles(rng, assets, sample_log_uniform(rng, 0.8, 2.6))
        objects += [transform_parts(item, position) for item in obstacles]
    if rng.random() < 0.2 and width > 3 and not empty:
        position = np.array([rng.uniform(-1, 1), rng.uniform(1.5, 4), 0.75])
        table = transform_parts(make_table(rng, assets, 0.75), position)
        parts += [replace(part, ground=False) for part in table]
        objects += [transform_parts(item, position) for item in make_pile(rng, assets, 4, 0.3)]
    focus = meshes.make_rotation("z", heading)[:, 1] * (nearest + 2)
    reflectivity = sample_item(rng, [0, sample_log_uniform(rng, 0.05, 0.5)])
    labelled = parts + assign_labels(objects)
    fov, lighting, blur = rng.uniform(50, 90), _sample_lights(rng), sample_log_uniform(rng, 1, 7)
    return SceneSpec(labelled, pose, fov, *lighting, focus, 4, reflectivity, blur)


def make_street_scene(rng: Generator, assets: Assets, *, empty: bool = False) -> SceneSpec:
    """Return a road with markings, shadows and small obstacles."""
    half, grey = sample_log_uniform(rng, 1.5, 8), int(rng.uniform(70, 175))
    road = textures.make_grain(rng, tuple(grey + rng.integers(-8, 9, 3)))
    paving = textures.make_tiles(rng, road)
    road = sample_item(rng, [road, road, road, paving, textures.sample_surface(rng, assets)])
    low, high = np.array([-half, 3]), np.array([half, 35])
    tile_size = sample_log_uniform(rng, 1.5, 8)
    surface = meshes.make_quad((-half, -2, 0), (2 * half, 0, 0), (0, 130, 0), tile_size)
    parts = [Part(surface, road, ground=True)]
    parts += make_markings(rng, road, low, high, sample_item(rng, [0, 2, 6, 14]))
    white = textures.make_solid(sample_item(rng, [(230, 230, 225)] * 3 + [(220, 190, 70)]))
    for x in rng.uniform(-half, half, rng.integers(4)):
        dash = sample_item(rng, [1, 3, 100])
        starts = range(1, 60, 2 * dash)
        dashes = [meshes.make_quad((x, y, 0.003), (0.14, 0, 0), (0, dash, 0)) for y in starts]
        parts.append(Part(np.concatenate(dashes), white, ground=True))
    verge, kerb = textures.sample_surface(rng, assets), sample_item(rng, [0.0, 0.12])
    for side in (-1, 1):
        verge_mesh = meshes.make_quad((side * half, -2, kerb), (side * 80, 0, 0), (0, 130, 0), 3)
        parts.append(Part(verge_mesh, verge))
        kerb_mesh = meshes.make_box([0.15, 130, kerb + 0.01], [side * half, 63, 0])
        parts.append(Part(kerb_mesh, textures.make_solid((grey + 30,) * 3)))
        facade_height = sample_log_uniform(rng, 2, 14)
        origin = (side * (half + sample_log_uniform(rng, 0.5, 15)), -2, facade_height)
        facade = meshes.make_quad(origin, (0, 130, 0), (0, 0, -facade_height), 1.2 * facade_height)
        parts.append(Part(facade, _sample_backdrop(rng, assets), emission=rng.uniform(0.3, 1)))
    horizon = meshes.make_quad((-60, rng.uniform(45, 120), 40), (120, 0, 0), (0, 0, -40), 40)
    parts.append(Part(horizon, _sample_backdrop(rng, assets), emission=1))
    sky = meshes.make_quad((-900, 200, 500), (1800, 0, 0), (0, 0, -900))
    parts.append(Part(sky, textures.make_solid((215, 228, 245)), emission=1))
    height, fov = sample_log_uniform(rng, 0.6, 1.8), rng.uniform(40, 75)
    target = (rng.normal(0, 1), 10, height - rng.uniform(0, 2.5))
    pose = look_at((0, 0, height), target, rng.normal(0, 1.5))
    objects = []
    for _ in range(0 if empty else rng.integers(2, 9)):
        distance = sample_log_uniform(rng, 3 * height, 30)
        position = (rng.uniform(-1, 1) * min(half - 0.3, 0.4 * distance), distance, 0)
        obstacles = _make_obstacles(rng, assets, sample_log_uniform(rng, 1.2, 3.5) + distance / 20)
        objects += [transform_parts(item, position) for item in obstacles]
    (sun, *_), ambient = _sample_lights(rng)
    cells = sample_log_uniform(rng, 6, 90)
    foliage = sum(
        textures.make_value_noise(rng, (SHADOW_MAP_SIZE,) * 2, cells * n, cells * n) / n
        for n in (1, 3)
    )
    shadows = np.asarray(foliage) > sample_item(rng, [0, 0.8, 9, 9])
    sun = replace(sun, softness=1, shadow_mask=shadows)
    parts = [replace(part, casts_shadow=False) for part in parts]
    labelled = parts + assign_labels(objects)
    reflectivity = sample_item(rng, [0] * 5 + [0.2])
    return SceneSpec(labelled, pose, fov, [sun], ambient, np.array([0, 14, 0]), 14, reflectivity)


def _sample_backdrop(rng: Generator, assets: Assets) -> Array:
    if assets.backdrops:
        return sample_item(rng, assets.backdrops)()
    return textures.make_grain(rng, textures.sample_colour(rng))


def _make_obstacles(rng: Generator, assets: Assets, scale: float) -> list[meshes.Parts]:
    choice = rng.random()
    if choice < 0.12:
        chair = furniture.make_chair(rng, assets)
        return [transform_parts(chair, rotation=meshes.make_rotation("z", rng.uniform(0, 360)))]
    if choice < 0.24 and assets.people:
        offsets = np.cumsum(rng.uniform((0.15, -0.5, 0), (0.6, 0.5, 0), (rng.integers(1, 5), 3)), 0)
        cutouts = (sample_item(rng, assets.people)() for _ in offsets)
        people = [small_objects.inflate_cutout(rgba, rng.uniform(1.3, 1.9)) for rgba in cutouts]
        return list(map(transform_parts, people, offsets))
    if choice > 0.75:
        timber = furniture.make_timber(rng, assets)
        return [transform_parts(timber, rotation=meshes.make_rotation("z", rng.normal(0, 50)))]
    if choice < 0.29:
        cable = align_to_ground(small_objects.make_cable(rng, assets))
        return [transform_parts(cable, scale=scale)]
    pile = make_pile(rng, assets, sample_item(rng, [1, 1, 1, 2, 3]), 0.1)
    return [transform_parts(item, scale=scale) for item in pile]


def _fill_cabinets(rng: Generator, assets: Assets, anchors: list[Array]) -> list[meshes.Parts]:
    return [
        transform_parts(item, position)
        for position in anchors[:3]
        for item in make_pile(rng, assets, int(rng.integers(4)), 0.12)
    ]


def _sample_lights(rng: Generator) -> tuple[list[Light], float]:
    ambient, lights = rng.uniform(0.3, 0.85), []
    for weight in sample_item(rng, [(1,), (1,), (0.6, 0.4)]):
        direction = meshes.make_rotation("xz", [rng.uniform(5, 65), rng.uniform(0, 360)])[:, 2]
        strength = 1.3 * weight * (1 - ambient)
        lights.append(Light(direction, strength, sample_log_uniform(rng, 1, 12)))
    return lights, ambient
