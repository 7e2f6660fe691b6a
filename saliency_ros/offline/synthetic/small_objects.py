"""Random small objects, in metres, standing on z = 0 and centred on the z axis."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from saliency_ros.core.arrays import Array
from saliency_ros.offline.synthetic import meshes, textures, vessels
from saliency_ros.offline.synthetic.assets import Assets
from saliency_ros.offline.synthetic.meshes import Part, make_box, make_grid_mesh, transform_parts
from saliency_ros.offline.synthetic.sampling import sample_item, sample_log_uniform
from saliency_ros.offline.synthetic.textures import make_solid, sample_colour, sample_texture


def make_small_object(rng: Generator, assets: Assets, box_rate: float = 0.35) -> meshes.Parts:
    """Return a table-top object, which is a carton with the probability `box_rate`."""
    makers = [vessels.make_can] * 2 + [vessels.make_bottle] * 2 + [vessels.make_mug] * 2
    makers += [vessels.make_bowl] + [vessels.make_vase] * 2 + [_make_blob, _make_toy, _make_toy]
    makers += [_make_tray, _make_paper, _make_book, make_cable]
    makers += [_make_keyboard] * 2 + [_make_mouse]
    makers += [_sample_scan] * 5 * bool(assets.scans) + [_sample_cutout] * 6 * bool(assets.cutouts)
    maker = _make_carton if rng.random() < box_rate else sample_item(rng, makers)
    parts = maker(rng, assets)
    can_tip = (_make_carton, vessels.make_can, vessels.make_bottle, _sample_scan, _make_toy)
    if maker in can_tip and rng.random() < (0.5 if maker is _make_carton else 0.2):
        rotation = meshes.make_rotation(*sample_item(rng, [("x", 90), ("x", -90), ("y", 90)]))
        parts = transform_parts(parts, rotation=rotation)
    gloss = sample_item(rng, [0.0, 0.05, 0.2, 0.8])
    return meshes.align_to_ground([replace(part, gloss=max(part.gloss, gloss)) for part in parts])


def _make_carton(rng: Generator, assets: Assets) -> meshes.Parts:
    width = sample_log_uniform(rng, 0.06, 0.24)
    depth = sample_log_uniform(rng, 0.02, 0.12)
    mesh = make_box([width, depth, sample_log_uniform(rng, 0.08, 0.3)])
    palette, choice = textures.sample_palette(rng), rng.random()
    if choice < 0.12:
        return [Part(mesh, textures.sample_material(rng, assets))]
    if choice < 0.24:
        palette[0] = tuple(int(value * rng.uniform(0.9, 1.1)) for value in (185, 145, 100))
        cardboard = textures.make_print(rng, Assets(), [palette[0]] * 3 + [(150, 115, 75)], 128)
        return [Part(mesh, cardboard)]
    if choice < 0.32:
        front = textures.make_key_grid(rng, palette[0])
    else:
        front = textures.make_print(rng, assets, palette)
    if rng.random() < 0.25:
        palette = palette[::-1]
    libraries = (sample_item(rng, [assets, Assets()]) for _ in range(2))
    side, top = (textures.make_print(rng, library, palette, 128) for library in libraries)
    if choice > 0.78:  # A book's pages.
        top = textures.make_grain(rng, (225, 218, 200), 64, stretch=30)
        side = sample_item(rng, [side, top])
    return [Part(mesh[:4], front), Part(mesh[4:8], side), Part(mesh[8:], top)]


def _make_paper(rng: Generator, assets: Assets) -> meshes.Parts:
    size = [rng.uniform(0.1, 0.22), rng.uniform(0.14, 0.3), sample_log_uniform(rng, 0.002, 0.015)]
    return [Part(make_box(size), textures.make_print(rng, assets, textures.sample_palette(rng)))]


def _make_book(rng: Generator, assets: Assets, size: Array | None = None) -> meshes.Parts:
    """Return an upright book with its cover facing -y and its spine facing -x."""
    width, thickness, height = _sample_book_size(rng) if size is None else size
    palette, overhang = textures.sample_palette(rng), sample_item(rng, [0.0005, 0.004])
    covers = [make_box([width, overhang, height], [0, side * thickness / 2, 0]) for side in (-1, 1)]
    artwork = textures.make_print(rng, sample_item(rng, [assets, Assets()]), palette, 128)
    spine = textures.draw_title(rng, artwork, palette)
    paper = sample_item(rng, [(225, 218, 200), (235, 235, 232), (190, 170, 130)])
    pages = make_box([width - overhang, thickness, height - 2 * overhang], [0, 0, overhang])
    page_edges = textures.make_grain(rng, paper, 64, stretch=30)
    return [
        Part(np.concatenate(covers), textures.make_print(rng, assets, palette)),
        Part(make_box([0.002, thickness, height], [-width / 2, 0, 0]), np.rot90(spine).copy()),
        Part(pages[4:8], np.rot90(page_edges).copy()),
        Part(pages[8:], page_edges),
    ]


def _sample_book_size(rng: Generator) -> Array:
    height = rng.uniform(0.17, 0.28)
    return np.array([height * rng.uniform(0.6, 0.8), sample_log_uniform(rng, 0.015, 0.06), height])


def make_books(rng: Generator, assets: Assets) -> list[meshes.Parts]:
    """Return boxes or books in a stack, or overlapping in a row."""
    objects, base, lying = [], np.zeros(3), rng.random() < 0.6
    size, are_boxes = _sample_book_size(rng), rng.random() < 0.35
    heading = rng.choice([0, 90, 90, 180]) if lying else 0
    for _ in range(rng.integers(2, 5)):
        if are_boxes:
            parts = _make_carton(rng, assets)
        else:
            parts = _make_book(rng, assets, size * rng.uniform(0.9, 1.1, 3))
        angles = [-90 * lying, heading + rng.normal(0, sample_item(rng, [8, 25]))]
        rotation = meshes.make_rotation("xz", angles)
        grounded = meshes.align_to_ground(transform_parts(parts, rotation=rotation))
        objects.append(transform_parts(grounded, base))
        high = meshes.get_vertices(objects[-1]).max((0, 1))
        if lying:
            base = np.array([*rng.normal(0, 0.015, 2), high[2]])
        else:
            base = np.array([base[0] + rng.normal(0, 0.09), high[1] + 0.06, 0])
    return objects


def _make_keyboard(rng: Generator, assets: Assets) -> meshes.Parts:
    """Return a keyboard, a remote control, a calculator or a telephone."""
    columns, rows = sample_item(rng, [(22, 6), (22, 6), (15, 6), (10, 3), (4, 6), (0, 0)])
    pitch, thickness = rng.uniform(0.016, 0.02), sample_log_uniform(rng, 0.005, 0.025)
    size = [pitch * (columns or 8) + 0.012, pitch * (rows or 4) + 0.012, thickness]
    case = sample_colour(rng, 0.08)
    texture = make_solid(case) if columns else sample_texture(rng, assets, 0.4)
    parts = [Part(make_box(size), texture)]
    key_xy, key_z, keys = pitch * rng.uniform(0.72, 0.9), sample_log_uniform(rng, 0.002, 0.009), []
    for row, column in np.ndindex(rows, columns):
        if column not in (14, 18) and (column < 14 or rng.random() < 0.8):
            x = column - (columns - 1) / 2 + 0.3 * (row % 2) * (column < 14 < columns)
            key = make_box([key_xy, key_xy, key_z], [x * pitch, (row - (rows - 1) / 2) * pitch, 0])
            keys.append(key)
    if keys:
        key_colour = sample_item(rng, [case, sample_colour(rng, 0.05), (245, 245, 245)])
        cap = textures.make_key_cap(rng, key_colour)
        parts.append(Part(meshes.transform_mesh(np.concatenate(keys), (0, 0, thickness)), cap))
    return parts


def _make_mouse(rng: Generator, assets: Assets) -> meshes.Parts:
    size, colour = rng.uniform((0.09, 0.05, 0.03), (0.13, 0.08, 0.045)), sample_colour(rng, 0.1)
    wheel = make_box([0.02, 0.007, 0.01], [0.25 * size[0], 0, size[2] / 2 - 0.01])
    shell = Part(make_blob_mesh(rng, size), make_solid(colour), 0.3)
    return [shell, Part(wheel, textures.sample_material(rng, assets))]


def make_blob_mesh(rng: Generator, size: Array) -> Array:
    """Return a randomly deformed superellipsoid of `size` (x, y, z), centred at the origin."""
    angles = np.linspace(0.01, np.pi - 0.01, 14), np.linspace(0, 2 * np.pi, 20)
    theta, phi = np.meshgrid(*angles, indexing="ij")
    coordinates = [np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)]
    sphere = np.stack(coordinates, -1)
    dents = np.sin(sphere @ rng.normal(0, 3, (3, 5)) + rng.uniform(0, 6, 5)).mean(-1, keepdims=True)
    squared = np.sign(sphere) * np.abs(sphere) ** rng.uniform(0.35, 1)
    return make_grid_mesh(squared * (1 + sample_item(rng, [0, 0.2, 0.5]) * dents) * size / 2)


def _make_blob(rng: Generator, assets: Assets) -> meshes.Parts:
    size = sample_log_uniform(rng, 0.06, 0.25) * rng.uniform((0.7, 0.4, 0.2), 1)
    return [Part(make_blob_mesh(rng, size), sample_texture(rng, assets, 0.45))]


def _make_toy(rng: Generator, assets: Assets) -> meshes.Parts:
    size = sample_log_uniform(rng, 0.06, 0.2)
    materials = [textures.sample_material(rng, assets) for _ in range(2)]
    torso = make_blob_mesh(rng, size * rng.uniform((0.7, 0.3, 0.3), (1, 0.6, 0.6)))
    parts = [Part(torso, materials[0])]
    for _ in range(rng.integers(1, 6)):
        limb = size * rng.uniform((0.08, 0.08, 0.3), (0.3, 0.3, 0.8))
        if rng.random() < 0.3:
            mesh = make_box(limb)
        else:
            mesh = meshes.transform_mesh(make_blob_mesh(rng, limb), (0, 0, limb[2] / 2.2))
        rotation = meshes.make_rotation("xy", 90 * rng.integers(4, size=2) + rng.normal(0, 12, 2))
        limb_mesh = meshes.transform_mesh(mesh, (size * rng.uniform(-0.3, 0.3), 0, 0), rotation)
        parts.append(Part(limb_mesh, sample_item(rng, [*materials, materials[0]])))
    return parts


def _make_tray(rng: Generator, assets: Assets) -> meshes.Parts:
    width = sample_log_uniform(rng, 0.1, 0.3)
    length = sample_log_uniform(rng, 0.1, 0.22)
    height = sample_log_uniform(rng, 0.03, 0.15)
    walls = [make_box([width, length, 0.004])]
    for side in (-0.5, 0.5):
        long_wall = make_box([width, 0.005, height], [0, side * length, 0])
        walls += [long_wall, make_box([0.005, length, height], [side * width, 0, 0])]
    materials = [sample_texture(rng, assets, 0.3), textures.make_key_grid(rng, sample_colour(rng))]
    return [Part(np.concatenate(walls), sample_item(rng, materials))]


def make_cable(rng: Generator, assets: Assets) -> meshes.Parts:
    """Return a cable that lies in loops."""
    heading = np.cumsum(textures.make_value_noise(rng, (1, 50), 2, 7)[0] * 0.25)
    unit_path = np.cumsum(np.column_stack([np.cos(heading), np.sin(heading), 0 * heading]), 0)
    path = unit_path * sample_log_uniform(rng, 0.008, 0.02)
    mesh = meshes.make_tube(path, sample_log_uniform(rng, 0.003, 0.008))
    return [Part(mesh, make_solid(sample_colour(rng, 0.3)))]


def _sample_scan(rng: Generator, assets: Assets) -> meshes.Parts:
    part = sample_item(rng, assets.scans)()
    recoloured = replace(part, texture=np.ascontiguousarray(part.texture[..., rng.permutation(3)]))
    return transform_parts([sample_item(rng, [part, recoloured])], scale=rng.uniform(0.9, 1.4))


def _sample_cutout(rng: Generator, assets: Assets) -> meshes.Parts:
    """Return an inflated cut-out from `assets`, facing -y."""
    return inflate_cutout(sample_item(rng, assets.cutouts)(), sample_log_uniform(rng, 0.08, 0.28))


def inflate_cutout(rgba: Array, size: float) -> meshes.Parts:
    """Return h×w×4 `rgba` on a mesh that bulges towards -y; its longer side is `size` metres."""
    height, width = np.multiply(rgba.shape[:2], size / max(rgba.shape[:2]))
    inside = np.pad(cv2.resize(rgba[..., 3], (16, 16)) > 127, 1).astype(np.uint8)
    profile = np.sqrt(cv2.distanceTransform(inside, cv2.DIST_L2, 3)[1:-1, 1:-1] / 8)
    thickness = profile * min(height, width)
    x, z = np.meshgrid(np.linspace(-width / 2, width / 2, 16), np.linspace(height, 0, 16))
    return [Part(make_grid_mesh(np.stack([x, -0.35 * cv2.blur(thickness, (3, 3)), z], -1)), rgba)]
