"""Converts a grey, coloured or transparent mask file to one value per pixel."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from saliency_ros.core.arrays import Array, compute_border_mean
from saliency_ros.errors import InputError
from saliency_ros.io.images import IMREAD_UPRIGHT, JPEG_SUFFIXES, decode_image_file

WHITE = 255
_TOLERANCE = 32
"""The bound on the colour error from editors and JPEG, in 8-bit intensity."""
# BGR: the colour of 0 in matplotlib's default colour map, and of 255 in PASCAL and DAVIS.
_VIRIDIS_ZERO, _PALETTE_VOID = (84, 1, 68), (192, 224, 224)


@dataclass(frozen=True)
class MaskValues:
    """A mask as a single channel."""

    values: Array
    """H×W, of any numeric dtype."""
    is_soft: bool = False
    """Whether `values` is known to be blurred. If False, its content may still indicate blur."""
    is_indexed: bool = False
    """Whether flat colours were mapped to ids from 1, with 255 for the void colour."""
    has_white_background: bool = False
    ambiguity: str = ""
    """Why the mask is ambiguous unless 255 is known to be void; empty if it is not."""


def read_mask_values(path: Path) -> MaskValues:
    """Return the mask at `path`: grey values unchanged, or colours mapped with background 0."""
    is_lossy = Path(path).suffix.lower() in JPEG_SUFFIXES
    image = decode_image_file(path, IMREAD_UPRIGHT if is_lossy else cv2.IMREAD_UNCHANGED)
    if image.dtype == np.float32 and 0 < np.nanmax(image) < np.finfo(np.float32).tiny:
        image = image.view(np.int32)  # OpenCV 4.5 reads an int32 TIFF as float32.
    if image.ndim == 2:
        return MaskValues(image, is_soft=is_lossy)
    if image.dtype != np.uint8 and np.ptp(image[..., :3], axis=2).any():
        image = cv2.convertScaleAbs(image, alpha=WHITE / max(float(np.nanmax(image)), 1))
    blue, green, red, *alpha = cv2.split(image)
    high, low = cv2.max(cv2.max(blue, green), red), cv2.min(cv2.min(blue, green), red)
    chroma = (high - low).max()
    # Very dark colours are ids, such as 1 in the red channel.
    is_coloured = chroma >= _TOLERANCE or (chroma > 0 and high.max() < _TOLERANCE and not is_lossy)
    colours, grey = image[..., :3], np.where(high < _TOLERANCE, low, high)
    if alpha and (transparent := alpha[0] <= alpha[0].max() / 2).any():
        visible = np.where(transparent, 0, grey).astype(grey.dtype)
        if not is_coloured:
            return MaskValues(visible if visible.max() > _TOLERANCE else alpha[0])
        packed = _pack_colours(colours)
        if not has_flat_areas(packed, ~transparent) or len(np.unique(packed[~transparent])) < 2:
            return MaskValues(alpha[0])  # A cut-out of the image, or a single colour.
        colours = np.where(transparent[..., None], 0, colours).astype(np.uint8)
    return _decode_colours(path, colours, is_lossy) if is_coloured else MaskValues(grey, is_lossy)


def has_flat_areas(values: Array, mask: Array) -> bool:
    """Return whether most distinct H×W `values` under the bool `mask` form uniform areas.

    That is true of labels, and false of blurred edges.
    """
    labels, counts = np.unique(values[mask], return_counts=True)
    corner = values[:-1, :-1]
    uniform = (corner == values[1:, :-1]) & (corner == values[:-1, 1:]) & (corner == values[1:, 1:])
    indices = np.searchsorted(labels, corner[uniform & mask[:-1, :-1]])
    is_flat = 4 * np.bincount(indices, minlength=len(labels)) >= counts
    return 2 * int(is_flat.sum()) >= len(labels)


def _decode_colours(path: Path, colours: Array, is_lossy: bool) -> MaskValues:
    packed, purple = _pack_colours(colours), _match_colour(colours, _VIRIDIS_ZERO, _TOLERANCE // 3)
    black, white = _match_colour(colours, (0, 0, 0)), _match_colour(colours, (WHITE,) * 3)
    has_white_border = compute_border_mean(white) >= 0.5
    is_soft = is_lossy or not has_flat_areas(packed, np.ones(packed.shape, bool))
    is_black, is_purple = (mask.mean() > (0.01 if is_soft else 0) for mask in (black, purple))
    if not (is_black or is_purple or has_white_border):
        raise InputError(f"{path}: cannot determine which colour is the background; use black")
    background_mask = black if is_black else purple if is_purple else white
    is_on_white, ambiguity = background_mask is white, ""
    if is_soft:
        distance = np.abs(colours - np.median(colours[background_mask], axis=0)).max(axis=2)
        values = cv2.convertScaleAbs(distance, alpha=WHITE / max(distance.max(), 2 * _TOLERANCE))
        if is_black and has_white_border:
            ambiguity = "both black and white could be its background"
        return MaskValues(values, is_soft, has_white_background=is_on_white, ambiguity=ambiguity)

    background = packed[background_mask].max() if is_on_white else packed[background_mask].min()
    ids = np.unique(packed, return_inverse=True)[1].reshape(packed.shape) + 1
    ids[ids >= WHITE] += 1
    ids[packed == background] = 0
    ids[_match_colour(colours, _PALETTE_VOID, 1)] = WHITE
    with Image.open(path) as image:
        indices = np.asarray(image) if image.mode == "P" else None
    if indices is not None and (void := (indices == WHITE) & (packed != background)).any():
        ids[void] = WHITE
    elif is_black and white.any():
        ids[white] = WHITE
        ambiguity = "with black and colours, its white could be an object, void or the background"
    elif background_mask is purple and (packed[purple] != background).any():
        raise InputError(
            f"{path} is a colour map of widely spaced ids, so its yellow could be an "
            "object or void; save the ids without a colour map"
        )
    return MaskValues(ids, is_indexed=True, has_white_background=is_on_white, ambiguity=ambiguity)


def _pack_colours(colours: Array) -> Array:
    return colours @ np.array([1 << 16, 1 << 8, 1], np.int32)


def _match_colour(colours: Array, colour: tuple[int, ...], tolerance: int = _TOLERANCE) -> Array:
    low, high = (tuple(value + sign * (tolerance - 1) for value in colour) for sign in (-1, 1))
    return cv2.inRange(colours, low, high) > 0
