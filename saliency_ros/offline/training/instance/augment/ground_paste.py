"""Pastes objects, markings and shadows on the ground of real frames."""

import cv2
import numpy as np
from numpy.random import Generator

from saliency_ros.core.arrays import Array
from saliency_ros.io.masks import VOID
from saliency_ros.offline.synthetic import textures
from saliency_ros.offline.synthetic.sampling import sample_item, sample_log_uniform
from saliency_ros.offline.training.instance.scene_cache import Example, SceneCache


def paste_on_ground(rng: Generator, frame: Example, scenes: SceneCache) -> None:
    """Paste objects from `scenes` on the free ground of `frame`, in place; none in 20% of calls."""
    assert frame.ground is not None
    anchors = np.argwhere((frame.ground[::4, ::4] > 0) & (frame.objects[::4, ::4] == 0)) * 4
    if len(anchors) < 60:
        return
    exposure = min(0.45 + cv2.mean(frame.rgb)[1] / 200, 1.1)
    if rng.random() < 0.3:
        cells = sample_log_uniform(rng, 3, 30)
        noise = textures.make_value_noise(rng, frame.ground.shape, 2 * cells, cells)
        shade = noise * sample_log_uniform(rng, 1, 8) - 1
        gain = (1 - rng.uniform(0.2, 0.6) * shade.clip(0, 1) * (frame.ground > 0))[..., None]
        frame.rgb[:] = frame.rgb * gain
    for _ in range(sample_item(rng, [0, 0, 0, 1, 3])):
        width = sample_log_uniform(rng, 25, 200)
        marking = textures.make_marking(rng, frame.rgb)
        decal_size = (int(width), int(width * rng.uniform(0.1, 0.5)))
        decal = cv2.resize(marking, decal_size, interpolation=cv2.INTER_AREA)
        alpha = decal[..., 3] / 255 * rng.uniform(0.4, 1)
        _blend(frame, decal[..., :3] * exposure, alpha, rng.choice(anchors))
    if rng.random() < 0.2:
        return
    assets, source = scenes.assets, scenes.read_example(int(rng.integers(scenes.count)))
    sprites = []
    for _ in range(rng.integers(2, 10)):
        anchor, choice = rng.choice(anchors), rng.random()
        base_size = sample_log_uniform(rng, 7, 40)
        size = base_size * (1 + 2 * rng.random() * (anchor[0] - anchors[0, 0]) / len(frame.rgb))
        if choice < 0.08 and assets.people:
            size = sample_log_uniform(rng, 50, 260)
            steps = rng.uniform((-0.06, 0.1), (0.06, 0.33), (rng.integers(2, 5), 2))
            for step in np.cumsum(steps, 0):
                position = anchor + (step * size).astype(int)
                person = sample_item(rng, assets.people)()
                sprites.append((position, person, size * rng.uniform(0.85, 1.1)))
        elif choice < 0.5 and assets.cutouts:
            sprites.append((anchor, sample_item(rng, assets.cutouts)(), size))
        elif (sprite := extract_sprite(rng, source)) is not None:
            sprites.append((anchor, sprite, size))
    by_row = sorted(sprites, key=lambda item: item[0][0])
    for label, (anchor, sprite, size) in zip(frame.list_free_labels(), by_row, strict=False):
        _paste_sprite(rng, frame, sprite, size, anchor, exposure, label)


def draw_shapes(rng: Generator, frame: Example) -> None:
    """Draw solid ellipses and rectangles as objects into `frame`, as in a simple simulator."""
    size = np.array(frame.objects.shape[::-1])
    for label in range(1, rng.integers(2, 4)):
        center = rng.uniform(0, size)
        long_side = sample_log_uniform(rng, 10, size.max())
        sides = long_side * np.array([1, sample_item(rng, [1, rng.uniform(0.4, 1)])])
        rect = (tuple(center), tuple(sides), sample_item(rng, [0, 90, rng.uniform(0, 180)]))
        background = frame.rgb[int(center[1]), int(center[0])]
        faint = background + sample_item(rng, [-1, 1]) * rng.uniform(10, 35)
        colours = [textures.sample_colour(rng) for _ in range(2)]
        colour = sample_item(rng, [*colours, tuple(faint.clip(0, 255))])
        if abs(np.subtract(colour, background, dtype=float)).max() < 10:
            continue
        is_round = rng.random() < 0.5
        for image, value in ((frame.rgb, colour), (frame.objects, (label,))):
            if is_round:
                cv2.ellipse(image, rect, value, cv2.FILLED)
            else:
                cv2.fillPoly(image, [cv2.boxPoints(rect).astype(np.int32)], value)


def extract_sprite(rng: Generator, source: Example) -> Array | None:
    """Return the visible pixels of a random large object of `source` as RGBA, or None."""
    is_large = np.bincount(source.objects[::4, ::4].ravel(), minlength=VOID)[1:VOID] > 25
    large = np.flatnonzero(is_large)
    if not len(large):
        return None
    mask = cv2.compare(source.objects, int(rng.choice(large)) + 1, cv2.CMP_EQ)
    left, top, width, height = cv2.boundingRect(mask)
    window = np.s_[top : top + height, left : left + width]
    return np.dstack([source.rgb[window], mask[window]])


def _paste_sprite(
    rng: Generator,
    frame: Example,
    sprite: Array,
    size: float,
    anchor: Array,
    exposure: float,
    label: int,
) -> None:
    height, width = (max(round(n * size / max(sprite.shape[:2])), 3) for n in sprite.shape[:2])
    if size < 50 and rng.random() < 0.2:  # Long and low, like a plank.
        height, width = max(height // 3, 3), int(width * rng.uniform(1.3, 3))
    flipped = sprite[:, :: sample_item(rng, [1, -1])]
    sprite = cv2.resize(flipped, (width, height), interpolation=cv2.INTER_AREA)
    alpha = sprite[..., 3] / np.float32(255)
    shadow_size = (int(width * rng.uniform(1, 1.5)), max(int(height * rng.uniform(0.1, 0.4)), 2))
    squashed = cv2.resize(alpha, shadow_size)
    shadow = cv2.blur(np.pad(squashed, 3), (int(rng.integers(1, 6)),) * 2) * rng.uniform(0, 0.7)
    offset = (3 + len(squashed) // 4, int(width * rng.normal(0, 0.15)))
    _blend(frame, 0.0, shadow, np.add(anchor, offset))
    if rng.random() < 0.15:  # A reflective floor.
        fading = np.linspace(rng.uniform(0.1, 0.4), 0, height)[:, None]
        reflection = cv2.blur(alpha[::-1] * fading, (3, 5))
        _blend(frame, sprite[::-1, :, :3] * exposure, reflection, np.add(anchor, (height - 1, 0)))
    colours = sprite[..., :3] * (exposure * rng.uniform(0.6, 1.2))
    background = frame.rgb[tuple(np.clip(anchor, 0, np.subtract(frame.objects.shape, 1)))]
    if rng.random() < 0.3:  # Close to the ground's colour, so that only shape reveals it.
        shading = colours.mean(2, keepdims=True) - colours.mean()
        gain = sample_item(rng, [0.7, 0.85, 1.15, 1.4])
        colours = background * gain + rng.uniform(0.3, 0.8) * shading
    elif rng.random() < 0.45:  # Haze, or a mesh through which the ground is visible.
        colours = colours + rng.uniform(0.2, 0.6) * (background - colours)
    if rng.random() < 0.6:  # Otherwise sharpness would reveal a pasted object.
        sigma, anchor = rng.uniform(0.5, 1), np.add(anchor, (1, 0))
        padded = np.pad(colours, ((1, 1), (1, 1), (0, 0)), "edge")
        colours = cv2.GaussianBlur(padded, (3, 3), sigma)
        alpha = cv2.GaussianBlur(np.pad(alpha, 1), (3, 3), sigma)
    _blend(frame, colours, alpha, anchor, label)


def _blend(
    frame: Example, colour: Array | float, alpha: Array, anchor: Array, label: int = 0
) -> None:
    """Blend a patch whose bottom centre is `anchor`. Without `label`, only ground pixels change."""
    assert frame.ground is not None
    corner = anchor - (len(alpha), alpha.shape[1] // 2)
    low, high = np.maximum(corner, 0), np.minimum(corner + alpha.shape, frame.objects.shape)
    if (high <= low).any():
        return
    window, patch = (tuple(map(slice, low - origin, high - origin)) for origin in (0, corner))
    weight = alpha[patch] if label else alpha[patch] * (frame.ground[window] > 0)
    colour = np.broadcast_to(colour, (*alpha.shape, 3))[patch]
    blended = (frame.rgb[window] + weight[..., None] * (colour - frame.rgb[window])).clip(0, 255)
    frame.rgb[window] = blended
    if label:
        frame.objects[window][weight > 0.5], frame.ground[window][weight > 0.5] = label, 0
