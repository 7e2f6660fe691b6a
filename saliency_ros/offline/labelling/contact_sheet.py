"""Draws the contact sheet: a thumbnail of every frame of a data set, with its labels."""

from collections.abc import Sequence

import cv2
import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.io.masks import VOID
from saliency_ros.visualisation.overlay import COLOURS, draw_caption

TILE_WIDTH, TILE_HEIGHT, COLUMN_COUNT = 320, 240, 6
LEGEND = "Model-labelled. Colours: objects. Stripes: not scored. The rest: no object."
_PALETTE = np.resize(np.array(COLOURS, np.uint8), (256, 3))


def draw_tile(name: str, rgb: Array, objects: Array) -> Array:
    """Return a uint8 RGB thumbnail of H×W×3 uint8 `rgb` with H×W ids `objects`, titled `name`."""
    scale = min((TILE_WIDTH - 2) / rgb.shape[1], TILE_HEIGHT / rgb.shape[0])
    width, height = size = [max(round(length * scale), 1) for length in objects.shape[::-1]]
    image = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
    ids = cv2.resize(objects, size, interpolation=cv2.INTER_NEAREST_EXACT)
    void, stripes = ids == VOID, np.indices(ids.shape).sum(0) % 6 < 2
    image[void & stripes] = 128
    ids[void] = 0
    interior = cv2.morphologyEx(ids, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0
    tinted = cv2.addWeighted(image, 0.6, _PALETTE[ids], 0.4, 0)
    image[ids > 0] = np.where(interior[..., None], tinted, _PALETTE[ids])[ids > 0]
    tile = np.full((TILE_HEIGHT, TILE_WIDTH, 3), 255, np.uint8)
    tile[:height, :width] = image
    return np.vstack([draw_caption(name[-36:], TILE_WIDTH, small=True), tile])


def draw_contact_sheet(tiles: Sequence[Array]) -> Array:
    """Return the `tiles` from `draw_tile` as one uint8 RGB grid, under a legend."""
    padded = [*tiles, *[np.full_like(tiles[0], 255)] * (-len(tiles) % COLUMN_COUNT)]
    rows = [np.hstack(padded[i : i + COLUMN_COUNT]) for i in range(0, len(padded), COLUMN_COUNT)]
    return np.vstack([draw_caption(LEGEND, COLUMN_COUNT * TILE_WIDTH, small=True), *rows])
