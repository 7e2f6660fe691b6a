"""Piles of objects that stand next to, lean against and lie on top of each other."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from saliency_ros.core.arrays import Array
from saliency_ros.offline.synthetic import meshes
from saliency_ros.offline.synthetic.assets import Assets
from saliency_ros.offline.synthetic.sampling import sample_item
from saliency_ros.offline.synthetic.small_objects import make_books, make_small_object

CELL_SIZE_M, GRID_SIZE = 0.012, 160
_STEPS = np.linspace(1, 0, 40)


def make_pile(rng: Generator, assets: Assets, count: int, radius: float) -> list[meshes.Parts]:
    """Return up to `count` objects on z = 0, within about `radius` metres of the origin."""
    heights, objects = np.zeros((GRID_SIZE, GRID_SIZE)), []
    p_box = sample_item(rng, [0.15, 0.35, 0.5, 0.9])
    p_stack = sample_item(rng, [0, 0.2, 0.45, 0.7])
    p_touch, yaw = sample_item(rng, [0, 0.5, 0.9]), rng.uniform(0, 360)
    if count > 2 and rng.random() < 0.3:
        offset = [*radius * rng.uniform(-0.6, 0.6, 2), 0]
        rotation = meshes.make_rotation("z", rng.normal(0, 40))
        books = make_books(rng, assets)
        objects = [meshes.transform_parts(book, offset, rotation) for book in books]
        for points in (_sample_surface(rng, parts) for parts in objects):
            np.maximum.at(heights, _to_cells(points[:, :2]), points[:, 2])
    previous, p_repeat = make_small_object(rng, assets, p_box), sample_item(rng, [0, 0, 0.2, 0.6])
    for _ in range(count - len(objects)):
        # Identical objects often stand together, separated only by their contours.
        is_repeat = rng.random() < p_repeat
        parts = previous = previous if is_repeat else make_small_object(rng, assets, p_box)
        is_cutout = parts[0].texture.shape[2] == 4
        stacked = bool(objects) and rng.random() < p_stack
        tilt = rng.uniform(-40, 40) if stacked and rng.random() < 0.3 else 0
        heading = sample_item(rng, [rng.uniform(0, 360), yaw + rng.normal(0, 10)])
        angles = [rng.uniform(-30, 0), rng.normal(0, 15)] if is_cutout else [tilt, heading]
        rotation = meshes.make_rotation("xz", angles)
        parts = meshes.align_to_ground(meshes.transform_parts(parts, rotation=rotation))
        points, xy = _sample_surface(rng, parts), radius * rng.uniform(-1, 1, 2)
        if stacked:
            center = meshes.get_vertices(sample_item(rng, objects))[..., :2].mean((0, 1))
            xy = center + rng.normal(0, 0.03 + abs(tilt) / 500, 2)
        else:
            xy = _find_position(heights, points, xy, touching=rng.random() < p_touch)
        cells = _to_cells(points[:, :2] + xy)
        lift = max(float((heights[cells] - points[:, 2]).max()), 0.0)
        if lift < (0.3 if stacked else 0.02):
            np.maximum.at(heights, cells, points[:, 2] + lift)
            objects.append(meshes.transform_parts(parts, [*xy, lift]))
    return objects


def assign_labels(objects: list[meshes.Parts]) -> meshes.Parts:
    """Return the parts of all `objects`, with one label per object, starting at 1."""
    return [replace(part, label=i) for i, parts in enumerate(objects, 1) for part in parts]


def _sample_surface(rng: Generator, parts: meshes.Parts, count: int = 1500) -> Array:
    triangles = meshes.get_vertices(parts)
    triangles = triangles[:: len(triangles) // 2000 + 1].astype(float)
    edges = triangles[:, 1:] - triangles[:, :1]
    areas = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1)
    selected = triangles[rng.choice(len(areas), count, p=areas / areas.sum())]
    return np.einsum("nc,ncd->nd", rng.dirichlet((1, 1, 1), count), selected)


def _to_cells(xy: Array) -> tuple[Array, Array]:
    cells = (xy / CELL_SIZE_M + GRID_SIZE / 2).astype(int).clip(0, GRID_SIZE - 1)
    return cells[..., 0], cells[..., 1]


def _find_position(heights: Array, points: Array, target: Array, *, touching: bool) -> Array:
    # Slide the object in from outside, until it reaches `target` or collides with another.
    outside = 0.7 * target / np.linalg.norm(target)
    path = _STEPS[:, None] * outside + (1 - _STEPS[:, None]) * target * (not touching)
    free = (heights[_to_cells(points[::4, :2] + path[:, None])] <= points[::4, 2]).all(1)
    return path[len(path) - 1 - np.argmax(np.flip(free))]
