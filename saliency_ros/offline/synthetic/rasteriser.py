"""A software rasteriser: depth test, texture sampling, shadow mapping and ambient occlusion."""

import math

import numpy as np
from numba import njit

from saliency_ros.core.arrays import Array

_compiled = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
_inlined = njit(inline="always", fastmath=True, error_model="numpy")
NEAR_PLANE_M = 0.02
FAR_PLANE_M = 1e4
MIP_LEVELS = 10
"""The maximum number of mipmap levels of a square texture."""


@_inlined
def _cross(mesh: Array, triangle: int, a: int, b: int) -> tuple[float, float, float]:
    ax, ay, az = np.float64(mesh[triangle, a, 0]), mesh[triangle, a, 1], mesh[triangle, a, 2]
    bx, by, bz = mesh[triangle, b, 0], np.float64(mesh[triangle, b, 1]), mesh[triangle, b, 2]
    x, y = ay * np.float64(bz) - az * by, az * np.float64(bx) - ax * bz
    return x, y, ax * by - ay * np.float64(bx)


@_inlined
def _lerp(mesh: Array, triangle: int, a: float, b: float, channel: int) -> float:
    first = a * mesh[triangle, 0, channel] + b * mesh[triangle, 1, channel]
    return first + (1 - a - b) * mesh[triangle, 2, channel]


@_inlined
def _to_texel(uv: float, size: int) -> float:
    wrapped = uv * 0.5 - math.floor(uv * 0.5)
    return (1 - abs(2 * wrapped - 1)) * (size - 1) * 0.99999


@_compiled
def rasterise(
    mesh: Array, part_ids: Array, atlas: Array, layouts: Array, focal: float, hits: Array
) -> None:
    """Update H×W×4 `hits` with each pixel's nearest depth, triangle and two barycentric weights.

    `mesh` is in the optical frame, and `focal` in pixels. `part_ids` gives each triangle's row of
    `layouts`, which holds a texture's size, whether it has alpha, and the offset of each mipmap
    level in `atlas`.
    """
    height, width = hits.shape[:2]
    for triangle in range(len(mesh)):
        left, right, top, bottom, behind = 1e9, -1e9, 1e9, -1e9, 0
        for vertex in range(3):
            behind += mesh[triangle, vertex, 2] < NEAR_PLANE_M
            scale = focal / max(mesh[triangle, vertex, 2], NEAR_PLANE_M)
            x = mesh[triangle, vertex, 0] * scale + (width - 1) / 2
            y = mesh[triangle, vertex, 1] * scale + (height - 1) / 2
            left, right, top, bottom = min(left, x), max(right, x), min(top, y), max(bottom, y)
        if behind == 3:
            continue
        if behind:  # Rays are intersected with the triangle itself, so it needs no clipping.
            left, right, top, bottom = 0, width, 0, height
        ax, ay, az = _cross(mesh, triangle, 1, 2)
        bx, by, bz = _cross(mesh, triangle, 2, 0)
        cx, cy, cz = _cross(mesh, triangle, 0, 1)
        volume = ax * mesh[triangle, 0, 0] + ay * mesh[triangle, 0, 1] + az * mesh[triangle, 0, 2]
        size, has_alpha, start = layouts[part_ids[triangle], :3]
        for row in range(max(math.ceil(top), 0), min(math.floor(bottom) + 1, height)):
            y = (row - (height - 1) / 2) / focal
            for col in range(max(math.ceil(left), 0), min(math.floor(right) + 1, width)):
                x = (col - (width - 1) / 2) / focal
                a, b, c = ax * x + ay * y + az, bx * x + by * y + bz, cx * x + cy * y + cz
                if min(a * volume, b * volume, c * volume) < 0 or a + b + c == 0:
                    continue
                inverse = 1 / (a + b + c)
                if not NEAR_PLANE_M < volume * inverse < hits[row, col, 0]:
                    continue
                a, b = a * inverse, b * inverse
                if has_alpha:
                    u = int(_to_texel(_lerp(mesh, triangle, a, b, 6), size) + 0.5)
                    v = int(_to_texel(_lerp(mesh, triangle, a, b, 7), size) + 0.5)
                    if atlas[start + v * size + u, 3] < 128:
                        continue
                hits[row, col, 0], hits[row, col, 1] = volume * inverse, triangle
                hits[row, col, 2], hits[row, col, 3] = a, b


@_compiled
def compute_g_buffer(
    mesh: Array, part_ids: Array, atlas: Array, layouts: Array, focal: float, hits: Array
) -> Array:
    """Return H×W×9 float32: each pixel's point, camera-facing normal and linear RGB.

    The arguments are those of `rasterise`, and the geometry is in the optical frame.
    """
    height, width = hits.shape[:2]
    g_buffer = np.zeros((height, width, 9), np.float32)
    density = np.empty(len(mesh), np.float32)
    for triangle in range(len(mesh)):
        xyz_sq = uv_sq = 1e-12
        for col in (0, 1, 2, 6, 7):
            edge1 = mesh[triangle, 1, col] - mesh[triangle, 0, col]
            edge2 = mesh[triangle, 2, col] - mesh[triangle, 0, col]
            xyz_sq += (edge1 * edge1 + edge2 * edge2) * (col < 3)
            uv_sq += (edge1 * edge1 + edge2 * edge2) * (col > 3)
        density[triangle] = math.sqrt(uv_sq / xyz_sq) * layouts[part_ids[triangle], 0] / focal
    for row in range(height):
        for col in range(width):
            z, a, b = hits[row, col, 0], hits[row, col, 2], hits[row, col, 3]
            triangle = int(hits[row, col, 1])
            x, y = (col - (width - 1) / 2) / focal, (row - (height - 1) / 2) / focal
            g_buffer[row, col, 0], g_buffer[row, col, 1], g_buffer[row, col, 2] = x * z, y * z, z
            if triangle < 0:
                continue
            nx, ny = _lerp(mesh, triangle, a, b, 3), _lerp(mesh, triangle, a, b, 4)
            nz = _lerp(mesh, triangle, a, b, 5)
            cosine = nx * x + ny * y + nz
            scale = math.copysign(1 / math.sqrt(nx * nx + ny * ny + nz * nz + 1e-12), -cosine)
            g_buffer[row, col, 3], g_buffer[row, col, 4] = nx * scale, ny * scale
            g_buffer[row, col, 5] = nz * scale
            size, level = layouts[part_ids[triangle], 0], 0
            texels = density[triangle] * z / math.sqrt(abs(cosine) + 0.03)
            while texels > 1.7 and size > 2:
                texels, size, level = texels * 0.5, size >> 1, level + 1
            u = _to_texel(_lerp(mesh, triangle, a, b, 6), size)
            v = _to_texel(_lerp(mesh, triangle, a, b, 7), size)
            i = layouts[part_ids[triangle], 2 + level] + int(v) * size + int(u)
            u, v = u - int(u), v - int(v)
            for channel in range(3):
                upper = (1 - u) * atlas[i, channel] + u * atlas[i + 1, channel]
                lower = (1 - u) * atlas[i + size, channel] + u * atlas[i + size + 1, channel]
                g_buffer[row, col, 6 + channel] = (((1 - v) * upper + v * lower) / 255) ** 2
    return g_buffer


@_inlined
def _dot(matrix: Array, row: int, x: float, y: float, z: float) -> float:
    return matrix[row, 0] * x + matrix[row, 1] * y + matrix[row, 2] * z


@_compiled
def compute_direct_light(
    g_buffer: Array, to_light: Array, focal: float, shadows: Array, taps: Array
) -> Array:
    """Return H×W×2 float32: the diffuse and specular terms of one light for `g_buffer`.

    `to_light` transforms the optical frame to the light's. `shadows` is the light's square depth
    map, with the focal length `focal`, and is sampled at `taps`: N×3 (x, y, radius) in pixels.
    """
    light, size = np.zeros((*g_buffer.shape[:2], 2), np.float32), len(shadows)
    lx, ly, lz = -to_light[2, 0], -to_light[2, 1], -to_light[2, 2]
    for row in range(g_buffer.shape[0]):
        for col in range(g_buffer.shape[1]):
            x, y, z = g_buffer[row, col, 0], g_buffer[row, col, 1], g_buffer[row, col, 2]
            nx, ny, nz = g_buffer[row, col, 3], g_buffer[row, col, 4], g_buffer[row, col, 5]
            cosine = nx * lx + ny * ly + nz * lz
            if cosine <= 0:
                continue
            depth = _dot(to_light, 2, x, y, z) + to_light[2, 3]
            scale = focal / max(depth, NEAR_PLANE_M)
            u = (_dot(to_light, 0, x, y, z) + to_light[0, 3]) * scale + size / 2
            v = (_dot(to_light, 1, x, y, z) + to_light[1, 3]) * scale + size / 2
            bias, lit = math.sqrt(1.05 - cosine * cosine) / (cosine + 0.05) / scale, 0
            for tap in range(len(taps)):
                tap_u, tap_v = u + taps[tap, 0], v + taps[tap, 1]
                inside = 0 <= tap_u < size and 0 <= tap_v < size
                nearest = shadows[int(tap_v), int(tap_u)] if inside else FAR_PLANE_M
                lit += depth - bias * (taps[tap, 2] + 1.5) < nearest
            reflection = (2 * cosine * (nx * x + ny * y + nz * z) - lx * x - ly * y - lz * z) / z
            specular = max(-reflection, 0.0) ** 2 * z * z / (x * x + y * y + z * z)
            light[row, col, 0] = cosine * lit / len(taps)
            light[row, col, 1] = specular**12 * lit / len(taps)
    return light


@_compiled
def compute_ambient_occlusion(g_buffer: Array, taps: Array, focal: float) -> Array:
    """Return H×W in [0.1, 1]: the fraction of ambient light that reaches each pixel.

    Occluders are sampled from `g_buffer` at `taps`: N×3 (row, column, radius) in pixels.
    """
    height, width = g_buffer.shape[:2]
    result = np.empty((height, width), np.float32)
    for row in range(height):
        for col in range(width):
            occlusion = 0.0
            for tap in range(len(taps)):
                y = min(max(row + int(taps[tap, 0]), 0), height - 1)
                x = min(max(col + int(taps[tap, 1]), 0), width - 1)
                along = squared = 1e-12
                for axis in range(3):
                    step = g_buffer[y, x, axis] - g_buffer[row, col, axis]
                    along += step * g_buffer[row, col, 3 + axis]
                    squared += step * step
                radius = 4 * taps[tap, 2] * g_buffer[row, col, 2] / focal
                occlusion += max(along / math.sqrt(squared) - 0.1, 0) / (1 + squared / radius**2)
            result[row, col] = max(1 - 2.5 * occlusion / len(taps), 0.1)
    return result
