"""Triangle meshes. A mesh is T×3×8 float32: each vertex's position in metres, normal and UV."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from saliency_ros.core.arrays import Array

_QUAD = [0, 1, 2, 0, 2, 3]


@dataclass(frozen=True)
class Part:
    """A mesh with its material and labels."""

    mesh: Array
    texture: Array
    """RGB or RGBA uint8, mirrored outside UV [0, 1]. Alpha below 128 is transparent."""
    gloss: float = 0.0
    emission: float = 0.0
    glass: bool = False
    label: int = 0
    """0 for background, 255 for void, otherwise the object's id."""
    ground: bool = False
    casts_shadow: bool = True


Parts = list[Part]


def make_rotation(axes: str, degrees: ArrayLike) -> Array:
    """Return the 3×3 rotation by `degrees` about the fixed `axes`, such as "xz"."""
    return Rotation.from_euler(axes, degrees, degrees=True).as_matrix()


def transform_mesh(
    mesh: Array, translation: ArrayLike = 0.0, rotation: Array | None = None, scale: float = 1
) -> Array:
    """Return `mesh` multiplied by `scale`, then the 3×3 `rotation`, plus `translation`."""
    rotation = np.eye(3) if rotation is None else rotation
    matrix = np.eye(8, dtype=np.float32)
    matrix[:3, :3], matrix[3:6, 3:6] = scale * rotation.T, rotation.T
    result = mesh.reshape(-1, 8) @ matrix
    result[:, :3] += np.asarray(translation, np.float32)
    return result.reshape(mesh.shape)


def transform_parts(
    parts: Parts, translation: ArrayLike = 0.0, rotation: Array | None = None, scale: float = 1
) -> Parts:
    """Return `parts` with `transform_mesh` applied to each mesh."""
    return [replace(p, mesh=transform_mesh(p.mesh, translation, rotation, scale)) for p in parts]


def get_vertices(parts: Parts) -> Array:
    """Return the vertex positions of all triangles of `parts`, as T×3×3."""
    return np.concatenate([part.mesh[..., :3] for part in parts])


def make_quad(origin: ArrayLike, u_edge: ArrayLike, v_edge: ArrayLike, period: float = 0) -> Array:
    """Return the parallelogram spanned by `u_edge` and `v_edge` from `origin`.

    The texture repeats every `period` metres; with 0, it covers the quad once.
    """
    edges = np.array([u_edge, v_edge], np.float32)
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    normal = np.cross(edges[1], edges[0])
    points = np.empty((4, 8), np.float32)
    points[:, :3] = square @ edges + np.asarray(origin)
    points[:, 3:6] = normal / (np.linalg.norm(normal) + 1e-20)
    points[:, 6:] = square * (np.linalg.norm(edges, axis=1) / period if period else 1)
    return points[_QUAD].reshape(2, 3, 8)


_CUBE = np.stack(
    [
        make_quad((-0.5, -0.5, 1), (1, 0, 0), (0, 0, -1)),
        make_quad((0.5, 0.5, 1), (-1, 0, 0), (0, 0, -1)),
        make_quad((0.5, -0.5, 1), (0, 1, 0), (0, 0, -1)),
        make_quad((-0.5, 0.5, 1), (0, -1, 0), (0, 0, -1)),
        make_quad((-0.5, 0.5, 1), (1, 0, 0), (0, -1, 0)),
        make_quad((-0.5, -0.5, 0), (1, 0, 0), (0, 1, 0)),
    ]
).reshape(12, 3, 8)


def make_box(size: ArrayLike, base: ArrayLike = 0.0) -> Array:
    """Return a box of `size` (x, y, z) whose bottom face is centred at `base`.

    Triangles 0-3 are its y faces, 4-7 its x faces and 8-11 its z faces.
    """
    mesh = _CUBE.copy()
    mesh[..., :3] = mesh[..., :3] * np.asarray(size) + np.asarray(base)
    return mesh


def make_grid_mesh(points: Array, uv: Array | None = None) -> Array:
    """Return the smooth surface through the n×m×3 `points`, with the optional n×m×2 `uv`."""
    rows, columns = points.shape[:2]
    if uv is None:
        uv = np.stack(np.meshgrid(np.linspace(0, 1, columns), np.linspace(0, 1, rows)), -1)
    normals = np.cross(np.gradient(points, axis=0), np.gradient(points, axis=1))
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True) + 1e-20
    grid = np.concatenate([points, normals, uv], -1, dtype=np.float32)
    quads = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], 2)
    return quads[:, :, _QUAD].reshape(-1, 3, 8)


def revolve_profile(profile: ArrayLike, *, sharp: bool = True, sides: int = 22) -> Array:
    """Return the surface of revolution of `profile`, a list of (radius, z), about the z axis.

    It has `sides` segments. With `sharp`, normals are not smoothed across the profile's corners.
    """
    line = np.asarray(profile, float)
    if sharp:  # Extra points next to each corner keep the faces' normals separate.
        steps = np.arange(len(line))
        knots = np.sort(np.concatenate([steps[1:] - 0.03, steps[:-1] + 0.03, steps[[0, -1]]]))
        line = np.column_stack([np.interp(knots, steps, values) for values in line.T])
    radius, height = np.maximum(line[:, :1], 1e-4), line[:, 1:]
    angle = np.linspace(0, 2 * np.pi, sides + 1)
    coordinates = np.broadcast_arrays(radius * np.cos(angle), radius * np.sin(angle), height)
    points = np.stack(coordinates, -1)
    arc = np.append(0, np.cumsum(np.linalg.norm(np.diff(line, axis=0), axis=1)))
    return make_grid_mesh(points, np.stack(np.meshgrid(angle / np.pi, 1 - arc / arc[-1]), -1))


def make_tube(path: Array, radius: float, sides: int = 7) -> Array:
    """Return a tube of `radius` with `sides` segments along the n×3 `path`."""
    tangents = np.gradient(path, axis=0)
    normals = np.cross(tangents, (0.05, 0.9, 0.43))
    frame = np.stack([normals, np.cross(tangents, normals)], 1)
    frame /= np.linalg.norm(frame, axis=-1, keepdims=True) + 1e-20
    angle = np.linspace(0, 2 * np.pi, sides + 1)
    vertices = path[:, None] + radius * np.column_stack([np.cos(angle), np.sin(angle)]) @ frame
    return make_grid_mesh(vertices)


def align_to_ground(parts: Parts) -> Parts:
    """Return `parts`, translated to put the bottom centre of their bounding box at the origin."""
    points = get_vertices(parts).reshape(-1, 3).T.copy()
    low, high = points.min(1), points.max(1)
    return transform_parts(parts, [*-(low + high)[:2] / 2, -low[2]])
