"""Indoor background geometry: floors, walls, doors, lamps, signs, cabinets and tables."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from saliency_ros.core.arrays import Array
from saliency_ros.offline.synthetic import meshes, textures
from saliency_ros.offline.synthetic.assets import Assets
from saliency_ros.offline.synthetic.meshes import Part, Parts, make_box, make_quad, revolve_profile
from saliency_ros.offline.synthetic.renderer import VOID_LABEL
from saliency_ros.offline.synthetic.sampling import sample_item, sample_log_uniform
from saliency_ros.offline.synthetic.textures import make_solid, sample_colour


def make_room(rng: Generator, assets: Assets, low: Array, high: Array) -> tuple[Parts, list[Array]]:
    """Return a room whose floor spans the (x, y) corners `low` and `high`, in metres.

    Also return the centre of each cabinet's top, at which objects can be placed.
    """
    (width, length), height = high - low, rng.uniform(2.3, 3.3)
    flooring = textures.sample_surface(rng, assets)
    flooring = textures.make_tiles(rng, flooring) if rng.random() < 0.45 else flooring
    floor = make_quad([*low, 0], (width, 0, 0), (0, length, 0), sample_log_uniform(rng, 0.5, 3))
    solid = make_solid(sample_colour(rng, 0))
    ceiling = sample_item(rng, [solid, textures.make_tiles(rng, make_solid((215, 215, 210)))])
    parts = [
        Part(floor, flooring, sample_item(rng, [0, 0.3]), ground=True),
        Part(make_quad([*low, height], (width, 0, 0), (0, length, 0), 3), ceiling),
        *make_markings(rng, flooring, low, high, sample_item(rng, [0, 0, 0, 2, 6])),
    ]
    if rng.random() < 0.25:  # A stripe or a carpet along the floor.
        origin = [low[0] + width * rng.uniform(0, 0.6), low[1], 0.001]
        x_edge = (width * sample_log_uniform(rng, 0.02, 0.4), 0, 0)
        band = make_quad(origin, x_edge, (0, length, 0), 1)
        parts.append(Part(band, textures.sample_surface(rng, assets), ground=True))
    size = [sample_log_uniform(rng, 0.15, 1.2), sample_log_uniform(rng, 0.15, 1.2), 0.05]
    dome = revolve_profile([(0, -0.1), (0.15, -0.05), (0.2, 0.05)])
    lamp = sample_item(rng, [make_box(size), make_box(size), dome])
    x, light = low[0] + width * rng.uniform(0.3, 0.7), make_solid((255, 252, 240))
    for y in np.arange(low[1] + rng.uniform(0, 2), high[1], rng.uniform(1.8, 4)):
        lamp_mesh = meshes.transform_mesh(lamp, (x, y, height - 0.05))
        parts.append(Part(lamp_mesh, light, emission=rng.uniform(1, 5)))
    parts = [replace(part, casts_shadow=False) for part in parts]
    texture = _sample_wall_texture(rng, assets)
    trim, anchors = textures.sample_material(rng, assets), []
    for start, span, yaw in (((low[0], high[1]), width, 0), (low, length, 90), (high, length, -90)):
        texture = _sample_wall_texture(rng, assets) if rng.random() < 0.25 else texture
        wall, tops = _make_wall(rng, assets, span, height, texture, trim)
        parts += meshes.transform_parts(wall, [*start, 0], meshes.make_rotation("z", yaw))
        anchors += [meshes.make_rotation("z", yaw) @ top + [*start, 0] for top in tops]
    return parts, anchors


def make_markings(rng: Generator, surface: Array, low: Array, high: Array, count: int) -> Parts:
    """Return `count` decals (paint, stains, covers) at z = 0, between `low` and `high` (x, y)."""
    parts = []
    for index in range(count):
        size = sample_log_uniform(rng, 0.3, 2.5)
        long_edge = (0, size * sample_item(rng, [1, 1, 2.5]), 0)
        mesh = make_quad((-size / 2, 0, 0), (size, 0, 0), long_edge)
        base = [*rng.uniform(low, high), 0.0015 + index * 1e-4]
        rotation = meshes.make_rotation("z", sample_item(rng, [0, rng.uniform(0, 360)]))
        mesh = meshes.transform_mesh(mesh, base, rotation)
        parts.append(
            Part(mesh, textures.make_marking(rng, surface), ground=True, casts_shadow=False)
        )
    return parts


def make_table(rng: Generator, assets: Assets, height: float) -> Parts:
    """Return a table of `height` metres with its top centred at the origin. Its legs are void."""
    width = sample_log_uniform(rng, 0.9, 2.2)
    length = sample_log_uniform(rng, 0.8, 2)
    thickness = sample_log_uniform(rng, 0.02, 0.08)
    top = make_box([width, length, thickness], [0, 0, -thickness])
    if rng.random() < 0.15:
        top = revolve_profile([(width / 2, -thickness), (width / 2, 0), (0, 0)], sides=36)
    rotated = top[..., :2] @ meshes.make_rotation("z", sample_item(rng, [0, 90, 30]))[:2, :2]
    top[..., 6:] = rotated / sample_log_uniform(rng, 0.25, 1.5)
    texture = textures.sample_surface(rng, assets)
    texture = textures.make_tiles(rng, texture) if rng.random() < 0.15 else texture
    if rng.random() < 0.25:
        texture = textures.make_grain(rng, sample_colour(rng, 0.15), 64)
    leg, spread = sample_log_uniform(rng, 0.03, 0.1), rng.uniform(0.33, 0.44)
    legs = [
        make_box([leg, leg, height - thickness], [x * width, y * length, -height])
        for x in (-spread, spread)
        for y in (-spread, spread)
    ]
    apron = make_box([2 * spread * width, 2 * spread * length, 0.08], [0, 0, -thickness - 0.08])
    top_part = Part(top, texture, sample_item(rng, [0, 0.1, 0.4]), ground=True)
    legs_part = Part(np.concatenate(legs), textures.sample_material(rng, assets), label=VOID_LABEL)
    return [Part(apron, texture), top_part, legs_part]


def _sample_wall_texture(rng: Generator, assets: Assets) -> Array:
    choice = rng.random()
    if choice < 0.6:
        return make_solid(tuple(min(value // 2 + 115, 255) for value in sample_colour(rng, 0.25)))
    if choice < 0.72:
        return textures.make_tiles(rng, textures.make_grain(rng, sample_colour(rng, 0.3)))
    return textures.sample_surface(rng, assets)


def _make_wall(
    rng: Generator, assets: Assets, length: float, height: float, texture: Array, trim: Array
) -> tuple[Parts, list[Array]]:
    """Return a wall along x from the origin, facing -y, and the centres of its cabinets' tops."""
    tile_size = sample_log_uniform(rng, 0.8, 3)
    parts = [Part(make_quad((0, 0, height), (length, 0, 0), (0, 0, -height), tile_size), texture)]
    strips = ((0, sample_log_uniform(rng, 0.06, 0.2), 0.7), (0.85, 0.08, 0.15), (0, 1.1, 0.15))
    for z, size_z, probability in strips:
        if rng.random() < probability:
            parts.append(Part(make_box([length, 0.02, size_z], [length / 2, 0, z]), trim))
    door, tops, x = textures.sample_material(rng, assets), [], rng.uniform(0, 1.5)
    p_cabinet = sample_item(rng, [0, 0.1, 0.6])
    while x < length - 0.9:
        width, choice = min(rng.uniform(0.75, 1.3), length - x), rng.random()
        if rng.random() < p_cabinet:
            width = min(width * rng.integers(1, 4), length - x)
            fixture, top = _make_cabinet(rng, assets, width)
            tops.append(top + np.array([x + width / 2, 0, 0]))
        elif choice < 0.45:
            door_texture = sample_item(rng, [door, door, door, make_solid(sample_colour(rng))])
            fixture = _make_door(rng, width, door_texture, trim)
        else:
            fixture = _make_fixture(rng, assets, width, height, texture)
        parts += meshes.transform_parts(fixture, (x + width / 2, 0, 0))
        x += width + sample_log_uniform(rng, 0.05, 2.5)
    return [replace(part, casts_shadow=False) for part in parts], tops


def _make_door(rng: Generator, width: float, texture: Array, trim: Array) -> Parts:
    frame = [make_box([0.08, 0.12, 2.05], [side * width / 2, 0, 0]) for side in (-1, 1)]
    frame.append(make_box([width + 0.08, 0.12, 0.08], [0, 0, 2.05]))
    emission = sample_item(rng, [0, 0, 0, 0, 0, 0.05, 1.5])  # An open door is dark or bright.
    leaf = Part(make_box([width, 0.05, 2.05]), texture, 0.3, emission)
    parts = [Part(np.concatenate(frame), trim), leaf]
    metal = make_solid(sample_colour(rng, 0.1))
    handle_size = [0.13, 0.05, sample_log_uniform(rng, 0.025, 0.25)]
    parts.append(Part(make_box(handle_size, [0.35 * width, -0.06, 1]), metal))
    for z, size_z in ((0.02, 0.25), (1.25, 0.6), (1.5, 0.15)):
        if rng.random() < 0.25:
            plate = make_box([width * rng.uniform(0.2, 0.9), 0.06, size_z], [0, 0, z])
            plate_texture = make_solid(sample_colour(rng, 0.2))
            parts.append(Part(plate, plate_texture, emission=sample_item(rng, [0, 0, 1.5])))
    return parts


def _make_fixture(
    rng: Generator, assets: Assets, width: float, height: float, texture: Array
) -> Parts:
    choice = rng.integers(6)
    if choice == 0:  # A pillar.
        pillar_size = [width * rng.uniform(0.3, 1), sample_log_uniform(rng, 0.1, 0.7), height]
        return [Part(make_box(pillar_size), texture)]
    if choice == 1:  # A window.
        views = assets.backdrops
        view = sample_item(rng, views)() if views else textures.make_key_grid(rng, (250, 250, 255))
        return [Part(make_box([width, 0.04, 1.2], [0, 0, 0.9]), view, emission=rng.uniform(1, 8))]
    if choice == 2:  # A radiator or a vent.
        vent_size = [width, sample_log_uniform(rng, 0.03, 0.2), rng.uniform(0.2, 0.6)]
        mesh = make_box(vent_size, [0, 0, sample_item(rng, [0.12, 1.6])])
        return [Part(mesh, textures.make_key_grid(rng, sample_colour(rng, 0)))]
    parts = []
    for _ in range(rng.integers(1, 4)):  # Posters, signs, switches and wall lamps.
        side = sample_log_uniform(rng, 0.08, width)
        size = [side, sample_log_uniform(rng, 0.03, 0.15), side * rng.uniform(0.5, 1.3)]
        x_offset = rng.uniform(-0.4, 0.4)
        base = [x_offset, 0, rng.uniform(1, 2) if side > 0.15 else rng.uniform(0.3, 2)]
        face = textures.make_print(rng, assets, [sample_colour(rng, 0.4) for _ in range(3)], 128)
        parts.append(Part(make_box(size, base), face, emission=sample_item(rng, [0, 0, 0, 0, 3])))
    return parts


def _make_cabinet(rng: Generator, assets: Assets, width: float) -> tuple[Parts, Array]:
    depth, height = rng.uniform(0.35, 0.6), sample_item(rng, [0.75, 0.9, 0.9, 1.9])
    texture, door_count = textures.sample_material(rng, assets), max(round(width / 0.5), 1)
    centers = (np.arange(door_count) + 0.5) / door_count * width - width / 2
    door_size, handle_z = [width / door_count - 0.01, 0.03, height - 0.13], min(height - 0.15, 1)
    fronts = [make_box(door_size, [x, -depth, 0.1]) for x in centers]
    handles = [make_box([0.14, 0.02, 0.02], [x, -depth - 0.03, handle_z]) for x in centers]
    if rng.random() < 0.3:  # A shelf or a cupboard above.
        fronts.append(make_box([width, 0.3, sample_item(rng, [0.03, 0.6])], [0, -0.15, 1.45]))
    carcass = make_box([width, depth, height], [0, -depth / 2, 0])
    worktop = make_box([width + 0.02, depth + 0.04, 0.035], [0, -depth / 2, height])
    parts = [
        Part(carcass, sample_item(rng, [texture, make_solid((40, 40, 40))])),
        Part(np.concatenate(fronts), texture, 0.3),
        Part(np.concatenate(handles), make_solid(sample_colour(rng, 0))),
        Part(worktop, textures.sample_surface(rng, assets)),
    ]
    return parts, np.array([0, -depth / 2, height + 0.035])
