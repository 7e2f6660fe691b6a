"""Random empty scenes for training: walls, floors, and black or saturated frames."""

import cv2
import numpy as np
from numpy.random import Generator

from saliency_ros.core.arrays import Array


def make_background(rng: Generator, size: int, patch: Array | None = None) -> Array:
    """Return a `size`×`size`×3 uint8 surface, textured with the RGB `patch` if that is given."""
    if patch is not None:
        surface = _tile_mirrored(patch, 2 * size)
    else:
        make_texture = (_make_gradient, _make_grain, _make_grain, _make_tiles)[rng.integers(4)]
        surface = make_texture(rng, 2 * size)
    view = _warp_perspective(rng, surface, size) * _make_lighting(rng, size)
    noise = rng.standard_normal((size, size, rng.choice([1, 3])), dtype=np.float32)
    return np.clip(view + noise * rng.uniform(0, 2.5) ** 2, 0, 255).astype(np.uint8)


def _sample_colour(rng: Generator) -> Array:
    brightness = rng.choice([rng.uniform(0, 25), rng.uniform(235, 270), *rng.uniform(40, 220, 6)])
    return (brightness * (1 + rng.normal(0, rng.choice([0.02, 0.08, 0.3]), 3))).astype(np.float32)


def _make_noise(rng: Generator, size: int, rows: int, columns: int) -> Array:
    cells = rng.standard_normal((max(rows, 2), max(columns, 2)), dtype=np.float32)
    return cv2.resize(cells, (size, size), interpolation=cv2.INTER_CUBIC)[..., None]


def _make_gradient(rng: Generator, size: int) -> Array:
    ramp = np.linspace(0, rng.choice([0, 1]), size, dtype=np.float32)[:, None, None]
    return np.repeat(_sample_colour(rng) * (1 - ramp) + _sample_colour(rng) * ramp, size, axis=1)


def _make_grain(rng: Generator, size: int) -> Array:
    cells, stretch = int(size / 2 ** rng.uniform(0.5, 4.2)), rng.choice([1, 1, 4, 16])
    grain = sum(
        _make_noise(rng, size, cells >> octave, (cells >> octave) // stretch) * 0.5**octave
        for octave in range(3)
    )
    if rng.random() < 0.4:
        grain = 2 * np.sqrt(np.abs(grain)) - 1.5  # Dark creases, as between pebbles.
    return (_sample_colour(rng) * (1 + rng.uniform(0.03, 0.4) * grain)).astype(np.float32)


def _make_tiles(rng: Generator, size: int) -> Array:
    height = int(rng.uniform(size / 50, size / 8))
    width = int(height * rng.choice([1, 2, 3, 8]))
    y, x = np.ogrid[:size, :size]
    x = x + (y // height) * rng.choice([0, width // 2])
    shades = 1 + rng.normal(0, rng.uniform(0, 0.12), (64, 64, 1)).astype(np.float32)
    tiles = shades[y // height % 64, x // width % 64] * _sample_colour(rng)
    joint = max(1, int(height * rng.uniform(0.03, 0.2)))
    tiles[(y % height < joint) | (x % width < joint)] = _sample_colour(rng).mean()
    return tiles * (1 + rng.uniform(0, 0.1) * _make_noise(rng, size, size // 3, size // 3))


def _tile_mirrored(patch: Array, size: int) -> Array:
    patch = patch[:size, :size]
    below, right = size - patch.shape[0], size - patch.shape[1]
    return cv2.copyMakeBorder(patch, 0, below, 0, right, cv2.BORDER_REFLECT).astype(np.float32)


def _warp_perspective(rng: Generator, surface: Array, size: int) -> Array:
    angle = rng.choice([0, 90, rng.uniform(0, 360)])
    view = np.eye(3)
    view[:2] = cv2.getRotationMatrix2D((size, size), angle, rng.uniform(0.7, 1.4))
    view[:2, 2] -= size / 2
    tilt = np.eye(3)
    tilt[2, :2] = rng.uniform(-0.3, 0.3, 2) / size
    return cv2.warpPerspective(surface, tilt @ view, (size, size), borderMode=cv2.BORDER_REFLECT)


def _make_lighting(rng: Generator, size: int) -> Array:
    axis = np.linspace(-1, 1, size, dtype=np.float32)
    x, y = axis[None] - rng.normal(0, 0.2), axis[:, None] - rng.normal(0, 0.2)
    vignette = 1 / (1 + rng.choice([0, rng.uniform(0, 0.6)]) * (x * x + y * y)) ** 2
    slope = 1 + rng.normal(0, 0.12) * x + rng.normal(0, 0.12) * y
    return (vignette * slope)[..., None].astype(np.float32)
