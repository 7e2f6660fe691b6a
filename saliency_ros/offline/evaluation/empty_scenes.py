"""Seeded camera frames without objects, on which any region is a false positive.

These are only for testing. Training generates its empty backgrounds with separate code.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial

import cv2
import numpy as np
from numpy.random import Generator

from saliency_ros.core.arrays import Array

WIDTH, HEIGHT = 640, 480
_X, _Y = np.meshgrid(
    np.linspace(-1, 1, WIDTH, dtype=np.float32), np.linspace(-0.75, 0.75, HEIGHT, dtype=np.float32)
)


def generate_empty_scenes(count: int, seed: int = 0) -> Iterator[tuple[str, Array]]:
    """Yield `count` scene types with 480×640×3 uint8 RGB frames, cycling `SCENE_GENERATORS`."""
    scene_types = list(SCENE_GENERATORS)
    for index in range(count):
        scene_type = scene_types[index % len(scene_types)]
        frame = SCENE_GENERATORS[scene_type](np.random.default_rng([seed, index]))
        yield scene_type, np.rint(frame).clip(0, 255).astype(np.uint8)


def _sample_tint(rng: Generator, strength: float) -> Array:
    return rng.uniform(1 - strength, 1 + strength, 3).astype(np.float32)


def _sample_colour(rng: Generator) -> Array:
    return _sample_tint(rng, 0.2) * float(rng.uniform(60, 210))


def _make_noise(rng: Generator, low: float, high: float) -> Array:
    return rng.standard_normal((HEIGHT, WIDTH, 3), dtype=np.float32) * float(rng.uniform(low, high))


def _make_ramp(rng: Generator) -> Array:
    """Return an H×W×1 linear ramp from 0 to 1 in a random direction."""
    slope_x, slope_y = rng.standard_normal(2, dtype=np.float32)
    ramp = slope_x * _X + slope_y * _Y
    return ((ramp - ramp.min()) / np.ptp(ramp))[..., None]


def _make_vignette(rng: Generator, low: float, high: float) -> Array:
    """Return an H×W×1 cos⁴ gain whose corners lose a fraction in [`low`, `high`]."""
    x, y = rng.uniform(-0.15, 0.15, 2).astype(np.float32)
    tangent_squared = ((1 - float(rng.uniform(low, high))) ** -0.5 - 1) / (1 + 0.75**2)
    return ((1 + tangent_squared * ((_X - x) ** 2 + (_Y - y) ** 2)) ** -2)[..., None]


def _make_gain_noise(rng: Generator, cell_size: int, strength: float) -> Array:
    cells = rng.standard_normal((HEIGHT // cell_size, WIDTH // cell_size), dtype=np.float32)
    smooth = cv2.resize(cells, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    return 1 + float(rng.uniform(0, strength)) * smooth[..., None]


def _make_blank_wall(rng: Generator) -> Array:
    return _sample_colour(rng) + _make_noise(rng, 0, 3)


def _make_vignetted_wall(rng: Generator) -> Array:
    return _sample_colour(rng) * _make_vignette(rng, 0.2, 0.65) + _make_noise(rng, 0, 3)


def _make_gradient(rng: Generator) -> Array:
    start = _sample_tint(rng, 0.25) * float(rng.uniform(0, 120))
    end = _sample_tint(rng, 0.25) * float(rng.uniform(130, 230))
    return start + (end - start) * _make_ramp(rng) + _make_noise(rng, 0, 2)


def _make_covered_lens(rng: Generator) -> Array:
    # At maximum gain, demosaicing correlates neighbouring noise, and each row has an offset.
    grain = cv2.GaussianBlur(_make_noise(rng, 2, 16), (0, 0), rng.uniform(0.3, 1.2))
    row_offsets = rng.normal(0, rng.uniform(0, 1.5), (HEIGHT, 1, 1)).astype(np.float32)
    return _sample_tint(rng, 0.3) * float(rng.uniform(2, 20)) + grain + row_offsets


def _make_white_out(rng: Generator) -> Array:
    light = _sample_tint(rng, 0.02) * float(rng.uniform(248, 275))
    return light * _make_vignette(rng, 0, 0.1) + _make_noise(rng, 0, 2)


def _make_bare_floor(rng: Generator) -> Array:
    surface = _sample_colour(rng) * _make_gain_noise(rng, 2, 0.08)
    surface = surface * _make_gain_noise(rng, 12, 0.03) * _make_gain_noise(rng, 80, 0.02)
    light = (1 - float(rng.uniform(0, 0.35)) * _make_ramp(rng)) * _make_vignette(rng, 0, 0.25)
    return surface * light + _make_noise(rng, 0.5, 3)


@cache
def _load_texture(name: str) -> Array:
    from skimage import data

    return getattr(data, name)().astype(np.float32)


def _make_textured(name: str, colour: tuple[float, float, float], rng: Generator) -> Array:
    texture = _load_texture(name)
    # Half of the textures are axis-aligned, as walls usually are.
    angle = rng.uniform(0, 360) if rng.random() < 0.5 else 90.0 * rng.integers(4)
    centre = rng.uniform(0.4, 0.6, 2) * texture.shape[::-1]
    warp = cv2.getRotationMatrix2D(tuple(centre), angle, 2 ** rng.uniform(-0.5, 1.3))
    warp[:, 2] += (WIDTH / 2, HEIGHT / 2) - centre
    grey = cv2.warpAffine(texture, warp, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)
    tint = 1 + rng.uniform(0, 1) * (np.multiply(colour, _sample_tint(rng, 0.1)) - 1)
    light = float(rng.uniform(0.6, 1.3)) * _make_vignette(rng, 0, 0.25)
    return grey[..., None] * tint.astype(np.float32) * light + _make_noise(rng, 0, 2)


SCENE_GENERATORS: dict[str, Callable[[Generator], Array]] = {
    "blank wall": _make_blank_wall,
    "vignetted wall": _make_vignetted_wall,
    "gradient": _make_gradient,
    "covered lens": _make_covered_lens,
    "white-out": _make_white_out,
    "bare floor": _make_bare_floor,
    "brick": partial(_make_textured, "brick", (1.4, 0.8, 0.6)),
    "grass": partial(_make_textured, "grass", (0.7, 1.15, 0.45)),
    "gravel": partial(_make_textured, "gravel", (1.1, 1.0, 0.8)),
}
