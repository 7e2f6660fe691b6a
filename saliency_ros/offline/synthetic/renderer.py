"""Renders a camera's view of a list of parts, with shadows, reflections and glass."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from saliency_ros.core.arrays import Array
from saliency_ros.core.camera import Camera
from saliency_ros.offline.synthetic import rasteriser
from saliency_ros.offline.synthetic.meshes import Part, make_rotation, transform_mesh

SHADOW_MAP_SIZE = 512
LIGHT_DISTANCE = 8
"""In multiples of `SceneSpec.shadow_radius`."""
VOID_LABEL = 255


@dataclass(frozen=True)
class Light:
    """A directional light."""

    direction: Array
    """The unit vector towards the light, in the world frame."""
    strength: float
    softness: float = 1.5
    """The radius of the shadows' penumbra, in pixels of the shadow map."""
    shadow_mask: Array | None = None
    """A bool image of the shadow map's size: where an occluder out of view casts a shadow."""


@dataclass(frozen=True)
class SceneSpec:
    """A world in metres with z up, and a camera in it."""

    parts: Sequence[Part]
    pose: Array
    """4×4, from the optical frame to the world."""
    field_of_view: float
    """Horizontal, in degrees."""
    lights: Sequence[Light]
    ambient: float
    focus: Array
    shadow_radius: float
    """Shadows are rendered within this distance of the point `focus`."""
    reflectivity: float = 0.0
    """The reflectance of the ground at z = 0, in [0, 1]."""
    reflection_blur: float = 2.0
    """The vertical sigma of the reflection's blur, in pixels."""


@dataclass(frozen=True)
class RenderedView:
    """H×W×3 uint8 `rgb` with its ground truth; `pose` is 4×4, optical frame to world."""

    rgb: Array
    objects: Array
    """H×W uint8: each pixel's `Part.label`."""
    ground: Array
    """H×W bool."""
    depth: Array
    """Exact H×W float32 metres; 0 where no surface is hit."""
    camera: Camera
    pose: Array


def look_at(eye: ArrayLike, target: ArrayLike, roll: float = 0.0) -> Array:
    """Return the 4×4 optical-to-world pose at `eye` that faces `target`; `roll` is in degrees."""
    forward = np.subtract(target, eye, dtype=float)
    right = np.cross(forward, (0, 1e-6, 1))
    axes = np.column_stack([right, np.cross(forward, right), forward])
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = axes / np.linalg.norm(axes, axis=0) @ make_rotation("z", roll), eye
    return pose


def render_scene(spec: SceneSpec, shape: tuple[int, int]) -> RenderedView:
    """Render `spec` to images of `shape` (height, width)."""
    height, width = shape
    focal = width / 2 / float(np.tan(np.radians(spec.field_of_view / 2)))
    scene = _SceneMesh(spec)
    glass, ground = scene.get_by_triangle("glass"), scene.get_by_part("ground")
    colour, hits, ids = scene.render(~glass, spec.pose, focal, _make_hits(shape), shaded=True)
    if spec.reflectivity:
        above = scene.mesh[..., 2].max(1) > 0.004
        mirrored = np.diag([1, 1, -1, 1]) @ spec.pose
        half_hits = _make_hits((height // 2, width // 2))
        reflected = above & (scene.mesh[..., 2].min(1) > -0.004)
        image = scene.render(reflected, mirrored, focal / 2, half_hits)
        sigma = spec.reflection_blur
        blurred = cv2.GaussianBlur(image[0], (0, 0), sigma / 2, sigmaY=sigma)
        on_plane = np.abs(_compute_heights(spec.pose, focal, hits[..., 0])) < 0.004
        weight = (spec.reflectivity * (ground[ids] & on_plane))[..., None]
        colour += np.float32(weight) * (cv2.resize(blurred, (width, height)) - colour / 2)
    if glass.any():
        hits[..., 1] = -1
        tint, hits, glass_ids = scene.render(glass, spec.pose, focal, hits)
        mask, slope = glass_ids >= 0, np.abs(cv2.Laplacian(hits[..., 0], -1)) / hits[..., 0] * focal
        alpha = np.float32(0.7) / (1 + slope[mask, None])
        transmitted = alpha * colour[mask] * (0.35 + np.sqrt(tint[mask]))
        colour[mask] = transmitted + (1 - alpha) * tint[mask]
        ids = np.where(mask, glass_ids, ids)
    rgb = cv2.convertScaleAbs(cv2.sqrt(cv2.GaussianBlur(colour, (3, 3), 0.6)), alpha=255)
    camera = Camera(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)
    depth = np.where(ids >= 0, hits[..., 0], np.float32(0))
    objects = scene.get_by_part("label").astype(np.uint8)[ids]
    return RenderedView(rgb, objects, ground[ids], depth, camera, spec.pose)


class _SceneMesh:
    def __init__(self, spec: SceneSpec) -> None:
        self._spec, parts = spec, spec.parts
        self.mesh = np.concatenate([part.mesh for part in parts])
        self._part_ids = np.repeat(np.arange(len(parts)), [len(part.mesh) for part in parts])
        self._textures = _build_atlas([part.texture for part in parts])

    def get_by_part(self, name: str) -> Array:
        """Return each part's attribute `name`, and a final zero for pixels with no part (-1)."""
        values = np.array([getattr(part, name) for part in self._spec.parts])
        return np.append(values, values.dtype.type(0))

    def get_by_triangle(self, name: str) -> Array:
        return self.get_by_part(name)[self._part_ids]

    def _rasterise(
        self, subset: Array, pose: Array, focal: float, hits: Array
    ) -> tuple[Array, Array]:
        view = np.linalg.inv(pose)
        mesh = transform_mesh(self.mesh[subset], view[:3, 3], view[:3, :3])
        ids = self._part_ids[subset]
        rasteriser.rasterise(mesh, ids, *self._textures, focal, hits)
        return mesh, ids

    def render(
        self, subset: Array, pose: Array, focal: float, hits: Array, *, shaded: bool = False
    ) -> tuple[Array, Array, Array]:
        mesh, ids = self._rasterise(subset, pose, focal, hits)
        g_buffer = rasteriser.compute_g_buffer(mesh, ids, *self._textures, focal, hits)
        ids = np.append(ids, -1)[hits[..., 1].astype(np.int32)]
        diffuse = self._spec.ambient * (0.8 + 0.2 * (g_buffer[..., 3:6] @ np.float32(pose[2, :3])))
        if shaded:
            half_size = np.ascontiguousarray(g_buffer[::2, ::2])
            ambient = rasteriser.compute_ambient_occlusion(half_size, _make_taps(12, 12), focal / 2)
            diffuse *= cv2.resize(cv2.blur(ambient, (3, 3)), ids.shape[::-1])
        specular = np.zeros_like(diffuse)
        for light in self._spec.lights:
            lit = light.strength * self._shade(g_buffer, pose, light, shaded)
            diffuse, specular = diffuse + lit[..., 0], specular + lit[..., 1]
        emission = self.get_by_part("emission").astype(np.float32)[ids]
        gloss = self.get_by_part("gloss").astype(np.float32)[ids]
        diffuse = np.where(emission > 0, emission, diffuse)
        return g_buffer[..., 6:] * diffuse[..., None] + (specular * gloss)[..., None], hits, ids

    def _shade(self, g_buffer: Array, pose: Array, light: Light, shaded: bool) -> Array:
        spec, focal = self._spec, SHADOW_MAP_SIZE * LIGHT_DISTANCE / 2
        eye = spec.focus + LIGHT_DISTANCE * spec.shadow_radius * light.direction
        light_pose = look_at(eye, spec.focus)
        shadows = _make_hits((SHADOW_MAP_SIZE,) * 2 if shaded else (1, 1))
        if shaded:
            self._rasterise(self.get_by_triangle("casts_shadow"), light_pose, focal, shadows)
            if light.shadow_mask is not None:
                shadows[light.shadow_mask, 0] = 0
        taps = _make_taps(10 if light.softness > 2 else 4, light.softness)
        depths = np.ascontiguousarray(shadows[..., 0])
        to_light = np.linalg.inv(light_pose) @ pose
        return rasteriser.compute_direct_light(g_buffer, to_light, focal, depths, taps)


def _make_hits(shape: tuple[int, ...]) -> Array:
    hits = np.empty((*shape, 4), np.float32)
    hits[..., 0], hits[..., 1] = rasteriser.FAR_PLANE_M, -1
    return hits


def _compute_heights(pose: Array, focal: float, depth: Array) -> Array:
    y, x = ((np.arange(side, dtype=np.float32) - (side - 1) / 2) / focal for side in depth.shape)
    return pose[2, 3] + depth * (pose[2, 0] * x + pose[2, 1] * y[:, None] + pose[2, 2])


def _make_taps(count: int, radius: float) -> Array:
    """Return `count` rows of (x, y, distance), on a golden-angle spiral within `radius`."""
    distance, angle = radius * (np.arange(count) + 1) / count, 2.4 * np.arange(count)
    return np.column_stack([distance * np.cos(angle), distance * np.sin(angle), distance])


def _build_atlas(textures: list[Array]) -> tuple[Array, Array]:
    texels, rows, end = [], {}, 0
    for key, texture in {id(texture): texture for texture in textures}.items():
        size = min(max(1 << (max(texture.shape[:2]) - 1).bit_length(), 2), 512)
        has_alpha = texture.shape[2] == 4
        rgba = texture if has_alpha else cv2.cvtColor(texture, cv2.COLOR_RGB2RGBA)
        level = cv2.resize(rgba, (size, size))
        rows[key] = [size, has_alpha] + [0] * rasteriser.MIP_LEVELS
        for index in range(size.bit_length() - 1):
            rows[key][2 + index], end = end, end + len(level) ** 2
            texels.append(level.reshape(-1, 4))
            level = cv2.resize(level, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.concatenate(texels), np.array([rows[id(texture)] for texture in textures], np.int64)
