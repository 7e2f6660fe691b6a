"""Random uint8 RGB textures: solid colours, prints, floors and road markings."""

import colorsys
import string

import cv2
import numpy as np
from numpy.random import Generator

from saliency_ros.core.arrays import Array
from saliency_ros.offline.synthetic.assets import Assets
from saliency_ros.offline.synthetic.sampling import sample_item, sample_log_uniform

Colour = tuple[int, ...]
_LETTERS = list(string.ascii_letters + "aeinorst    0123")


def sample_colour(rng: Generator, vivid_probability: float = 0.6) -> Colour:
    """Return a saturated RGB colour with `vivid_probability`, otherwise a near-neutral one."""
    if rng.random() < vivid_probability:
        hue, saturation, value = rng.random(), rng.uniform(0.25, 0.95), rng.uniform(0.3, 1)
    else:
        hue = sample_item(rng, [rng.uniform(0.05, 0.16), rng.random()])
        saturation = 0.3 * rng.random() ** 2
        values = [rng.uniform(0.08, 0.3), rng.uniform(0.3, 0.8), *rng.uniform(0.75, 1, 2)]
        value = sample_item(rng, values)
    return tuple(int(255 * channel) for channel in colorsys.hsv_to_rgb(hue, saturation, value))


def make_solid(colour: Colour, size: int = 2) -> Array:
    """Return a `size`×`size` image of `colour`."""
    square = np.empty((size, size, len(colour)), np.uint8)
    return cv2.rectangle(square, (0, 0, size, size), colour, cv2.FILLED)


def make_value_noise(rng: Generator, shape: tuple[int, ...], rows: float, columns: float) -> Array:
    """Return float32 noise of `shape[:2]` with σ near 1, from a `rows`×`columns` lattice."""
    cells = rng.standard_normal((max(int(rows), 2), max(int(columns), 2)), dtype=np.float32)
    return cv2.resize(cells, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def make_grain(rng: Generator, colour: Colour, size: int = 256, stretch: float = 1) -> Array:
    """Return a `size`×`size` image of `colour` with fractal noise, `stretch` times longer in x."""
    cells, gain = size / sample_log_uniform(rng, 1, 6), rng.uniform(0.4, 1.1)
    grain = sum(
        make_value_noise(rng, (size, size), cells / 3**octave, cells / 3**octave / stretch)
        * gain**octave
        for octave in range(3)
    )
    shade = 1 + sample_log_uniform(rng, 0.01, 0.13) * np.asarray(grain)
    return cv2.merge([cv2.convertScaleAbs(shade, alpha=channel) for channel in colour])


def make_wood(rng: Generator) -> Array:
    """Return a 256×256 wood texture."""
    hsv = rng.uniform(0.04, 0.11), rng.uniform(0.15, 0.7), rng.uniform(0.3, 0.95)
    colour = tuple(int(255 * channel) for channel in colorsys.hsv_to_rgb(*hsv))
    return make_grain(rng, colour, stretch=sample_log_uniform(rng, 8, 60))


def make_tiles(rng: Generator, texture: Array) -> Array:
    """Return `texture` at 256×256, divided into tiles, planks or bricks of random brightness."""
    rows = sample_item(rng, [2, 4, 8, 16])
    columns = max(rows // sample_item(rng, [1, 1, 1, 2, 8]), 1)
    spread = sample_log_uniform(rng, 0.01, 0.15)
    shades = 1 + spread * rng.standard_normal((rows, columns, 1), dtype=np.float32)
    if rng.random() < 0.2:
        pattern = np.indices((rows, columns)).sum(0) % sample_item(rng, [2, 2, 3, 5]) == 0
        shades[pattern] *= rng.uniform(0.2, 0.8)
    tile_shades = shades.repeat(256 // rows, 0).repeat(256 // columns, 1)
    result = cv2.resize(texture, (256, 256)) * tile_shades
    joint, shade = int(rng.integers(1, 4)), sample_item(rng, [0.4, 0.6, 0.8, 1.3])
    result[np.arange(256) % (256 // rows) < joint] *= shade
    result[:, np.arange(256) % (256 // columns) < joint] *= shade
    for row in range(0, 256 * int(rng.random() < 0.4), 512 // rows):
        band = result[row : row + 256 // rows]
        band[:] = np.roll(band, 128 // columns, 1)
    return cv2.convertScaleAbs(result)


def sample_surface(rng: Generator, assets: Assets) -> Array:
    """Return a texture for a floor, a table or a wall."""
    choice = rng.random()
    if assets.surfaces and choice < 0.45:
        return sample_item(rng, assets.surfaces)()
    return make_wood(rng) if choice < 0.7 else make_grain(rng, sample_colour(rng, 0.25))


def sample_material(rng: Generator, assets: Assets) -> Array:
    """Return a texture for an object without a print."""
    choice = rng.random()
    if choice < 0.55:
        return make_solid(sample_colour(rng))
    return make_grain(rng, sample_colour(rng), 64) if choice < 0.8 else sample_surface(rng, assets)


def sample_palette(rng: Generator) -> list[Colour]:
    """Return four colours for one print."""
    return [sample_colour(rng) for _ in range(4)]


def sample_texture(rng: Generator, assets: Assets, print_probability: float) -> Array:
    """Return a print with the probability `print_probability`, otherwise a material."""
    if rng.random() < print_probability:
        return make_print(rng, assets, sample_palette(rng))
    return sample_material(rng, assets)


def draw_title(rng: Generator, image: Array, palette: list[Colour]) -> Array:
    """Return `image` at 256×48 with one line of text, as on a book's spine."""
    strip = cv2.resize(image, (256, 48))
    text = "".join(rng.choice(_LETTERS, 10))
    colour = sample_item(rng, [palette[1], (245, 245, 245)])
    origin = (int(rng.integers(60)), 34)
    scale, thickness = rng.uniform(0.5, 1.1), int(rng.integers(1, 4))
    return cv2.putText(strip, text, origin, 0, scale, colour, thickness)


def make_key_cap(rng: Generator, colour: Colour) -> Array:
    """Return a 32×32 key cap of `colour`, with one letter."""
    letter = (40, 40, 40) if sum(colour) > 380 else (220, 220, 220)
    return cv2.putText(make_solid(colour, 32), sample_item(rng, _LETTERS), (8, 22), 0, 0.6, letter)


def make_print(rng: Generator, assets: Assets, palette: list[Colour], size: int = 256) -> Array:
    """Return a `size`×`size` package design: `palette[0]` with shapes, images and text."""
    image = make_solid(palette[0], size)
    if assets.images and rng.random() < 0.25:
        image = cv2.resize(sample_item(rng, assets.images)(), (size, size))
    for _ in range(rng.integers(4)):
        bounds = np.sort(rng.integers(-size // 3, size + size // 3, (2, 2))).tolist()
        (left, right), (top, bottom) = bounds
        choice, colour = rng.integers(4), sample_item(rng, palette)
        if choice == 0:
            ellipse = (((left + right) / 2, (top + bottom) / 2), (right - left, bottom - top), 0)
            cv2.ellipse(image, ellipse, colour, -1)
        elif choice == 1:
            polygons = [rng.integers(-size // 2, 3 * size // 2, (4, 2), dtype=np.int32)]
            cv2.fillPoly(image, polygons, colour)
        else:
            corner = (right if choice == 2 else size, bottom)
            cv2.rectangle(image, (left * int(choice == 2), top), corner, colour, -1)
    if assets.images and rng.random() < 0.6:
        height, width = rng.integers(size // 4, size, 2)
        top, left = rng.integers(size - height + 1), rng.integers(size - width + 1)
        sources = sample_item(rng, [assets.images, assets.cutouts or assets.images])
        inset = cv2.resize(sample_item(rng, sources)(), (width, height))
        alpha = inset[..., 3].copy() if inset.shape[2] == 4 else None
        cv2.copyTo(inset[..., :3].copy(), alpha, image[top : top + height, left : left + width])
    for _ in range(rng.integers(5)):
        _draw_text(rng, image, sample_item(rng, [*palette[1:], (15, 15, 15), (245, 245, 245)]))
    return image


def _draw_text(rng: Generator, image: Array, colour: Colour) -> None:
    size = len(image)
    scale, font = sample_log_uniform(rng, 0.25, 2.2) * size / 256, int(rng.integers(8))
    left = int(rng.integers(size // 3))
    top = int(rng.integers(size))
    length = rng.integers(4, 8 + int(14 / scale))
    stroke = max(1, int(scale * rng.uniform(1, 3.5)))
    for line in range(rng.integers(1, 2 + int(2.5 / scale))):
        origin = (left, top + int(32 * scale * line))
        text = "".join(rng.choice(_LETTERS, length))
        cv2.putText(image, text, origin, font, scale, colour, stroke)


def make_key_grid(rng: Generator, colour: Colour) -> Array:
    """Return a 128×128 grid of keys, slats or vents on a background of `colour`."""
    image, key_colour = make_solid(colour, 128), sample_colour(rng, 0.1)
    step_y, step_x = (int(sample_item(rng, [8, 12, 20, 32, 120])) for _ in range(2))
    for top in range(4, 126 - step_y, step_y):
        for left in range(4, 126 - step_x, step_x):
            cv2.rectangle(image, (left, top, step_x - 2, step_y - 2), key_colour, cv2.FILLED)
    return image


def make_marking(rng: Generator, ground: Array) -> Array:
    """Return a 128×128 RGBA decal (paint, stain, crack or cover) to suit the texture `ground`."""
    alpha, choice = np.zeros((128, 128), np.uint8), rng.integers(7)
    colours = [(235, 235, 230)] * 4 + [(230, 200, 60), sample_colour(rng)]
    colour = np.array(sample_item(rng, colours))
    if choice == 0:
        alpha[:, np.arange(128) // sample_item(rng, [8, 16, 128]) % 2 == 0] = 255
    elif choice == 1:
        text = "".join(rng.choice(_LETTERS, 3))
        cv2.putText(alpha, text, (4, 100), 0, 2.2, 255, int(rng.integers(3, 12)))
    elif choice == 2:
        cv2.arrowedLine(alpha, (64, 120), (int(rng.integers(30, 98)), 10), 255, 12, tipLength=0.35)
    elif choice == 3:
        stroke = np.cumsum(rng.normal(0, 12, (20, 2)), 0).astype(np.int32) + 64
        cv2.polylines(alpha, [stroke], False, 255, int(rng.integers(1, 5)))
    elif choice == 4:
        cv2.circle(alpha, (64, 64), int(sample_item(rng, [60, 100])), 255, cv2.FILLED)
    else:
        cells = sample_log_uniform(rng, 4, 50)
        fade = cv2.circle(alpha.copy(), (64, 64), 45, 255, cv2.FILLED)
        noise = make_value_noise(rng, alpha.shape, cells, cells) + cv2.blur(fade, (35, 35)) / 80
        alpha[noise > rng.uniform(2, 4.5)] = 255
    if choice >= 3 + rng.integers(2):
        colour = np.multiply(cv2.mean(ground)[:3], rng.uniform(0.5, 1.3)).clip(0, 255)
    image = make_grain(rng, tuple(colour), 128)
    if choice == 4:
        image = cv2.addWeighted(image, 0.85, make_key_grid(rng, (60, 60, 60)), 0.15, 0)
    return np.dstack([cv2.addWeighted(image, 0.8, cv2.resize(ground, (128, 128)), 0.2, 0), alpha])
