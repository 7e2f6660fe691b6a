"""Reading of ground-truth masks and instance id images, in their common encodings."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from saliency_ros.core.arrays import Array, compute_border_mean
from saliency_ros.errors import InputError
from saliency_ros.io.mask_palettes import WHITE, MaskValues, has_flat_areas, read_mask_values

VOID = 255
"""The id of the pixels that scoring and training ignore."""
MAX_SAMPLED_MASKS = 48
"""The maximum number of masks read to infer the meaning of white in a data set."""
_ID_LIMIT = 16
"""Consecutive ids start below this; grey values scaled to the 8-bit range do not."""
_MAX_RINGING = 12
_MIXED_CAUSE = "its 255 is void, but most masks of the data set use 255 for the object"


def read_mask(path: Path) -> Array:
    """Return the mask at `path`, which has no void, as H×W uint8 of 0 and 255.

    The foreground is the grey values from 128, or all non-zero values if none reaches 128; every
    colour but the background's; or the opaque part of a cut-out.
    """
    mask = read_mask_values(path)
    is_grey = not mask.is_indexed and _is_bright(mask.values)
    return ((_to_uint8(mask.values) >= 128) if is_grey else (mask.values > 0)) * np.uint8(255)


def read_instance_ids(path: Path) -> Array:
    """Return the id image at `path` as H×W uint8: 0 for background, `VOID`, or an object id."""
    mask = read_mask_values(path)
    values = mask.values
    intermediate = _mask_intermediate(values)
    distinct = np.unique(values[intermediate])
    is_extreme = (distinct < _MAX_RINGING) | (distinct > WHITE - _MAX_RINGING)
    is_blurred = mask.is_soft or (_has_ringing(values) and is_extreme.all())
    if is_blurred or (len(distinct) >= _ID_LIMIT and not has_flat_areas(values, intermediate)):
        raise InputError(
            f"{path} is blurred by JPEG or by resizing, so its values are not object ids; "
            "save it as PNG, and resize it with nearest-neighbour interpolation"
        )
    return _to_ids(path, values)


class MaskReader:
    """Reads the ground-truth masks of one data set, whose files are `paths`.

    White is the object in most data sets, but void in one with object ids, and the background in
    one with colours on white. A sample of `paths` determines which.
    """

    def __init__(self, paths: Sequence[Path]) -> None:
        self._sample = paths[:: -(-len(paths) // MAX_SAMPLED_MASKS)]

    def read(self, path: Path) -> Array:
        """Return the mask at `path` as H×W uint8: 0 for background, `VOID`, or an object id."""
        ids, category = _classify_mask(path)
        if category == "void" and self._white_meaning != "void":
            raise _make_error(path, _MIXED_CAUSE)
        if category in ("void", "ids", "on white", "empty") or self._white_meaning == "void":
            return ids
        return ids // VOID * np.uint8(category != "all white" or self._white_meaning == "object")

    @cached_property
    def _white_meaning(self) -> str:
        counts: Counter[str] = Counter()
        examples = {}
        for path in self._sample:
            with suppress(InputError):  # `read` raises it for this path.
                category = _classify_mask(path)[1]
                counts[category] += 1
                examples[category] = path
        # A few such masks are only annotation noise, as in DUTS-TR.
        if 4 * counts["blurred ids"] > counts.total():
            cause = "its edges are soft, so its darker areas could be objects or background"
            raise _make_error(examples["blurred ids"], cause)
        if counts["void"]:
            if counts["white"] + counts["inverted"] > counts["void"] + counts["ids"]:
                raise _make_error(examples["void"], _MIXED_CAUSE)
            return "void"
        if counts["inverted"] > counts["white"]:
            raise InputError(
                f"{examples['inverted']} and most other masks have a white border, so "
                "their objects seem to be black; save them as white on black"
            )
        return "background" if counts["on white"] else "object"


def _classify_mask(path: Path) -> tuple[Array, str]:
    """Return the H×W uint8 ids of the mask at `path`, with 255 for white, and its category."""
    mask = read_mask_values(path)
    if mask.ambiguity:
        raise _make_error(path, mask.ambiguity)
    values = mask.values
    if mask.is_indexed:
        ids = _to_ids(path, values)
    elif _is_soft(mask):
        grey = _to_uint8(values)
        ids = (grey >= 128) * np.uint8(WHITE)
        if _has_dark_area(grey, min_contrast=_ID_LIMIT if mask.is_soft else 1):
            return ids, "blurred ids"
    elif mask.is_soft and values.max() > _ID_LIMIT:  # JPEG ringing around a dark grey.
        ids = (values > values.max() // 2).astype(np.uint8)
    else:
        ids = _decode_flat_greys(path, _to_ids(path, values))
    if mask.has_white_background:
        return np.minimum(ids, 1), "on white"
    white = ids == WHITE
    if not white.any():
        return ids, "ids" if ids.any() else "empty"
    if ids[~white].any():
        return ids, "void"
    if white.all():
        return ids, "all white"
    return ids, "inverted" if compute_border_mean(white) > 0.75 else "white"


def _is_soft(mask: MaskValues) -> bool:
    values = mask.values
    if values.dtype.kind == "f" and (np.nan_to_num(values) % 1).any():
        return True
    if not _is_bright(values):
        return False
    is_jpeg = mask.is_soft or _has_ringing(values)
    return is_jpeg or not has_flat_areas(values, _mask_intermediate(values))


def _has_ringing(values: Array) -> bool:
    """Return whether `values` has intensities just below white, as JPEG compression leaves."""
    return values.max() == WHITE and bool((values[values < WHITE] > WHITE - _MAX_RINGING).any())


def _has_dark_area(grey: Array, *, min_contrast: int) -> bool:
    """Return whether a uniform area below 128 is at least `min_contrast` above the background."""
    kernel = np.ones((9, 9), np.uint8)
    is_uniform = (cv2.erode(grey, kernel) == cv2.dilate(grey, kernel)) & (grey < 128)
    histogram = cv2.calcHist([grey], [0], is_uniform.view(np.uint8), [256], [0, 256])
    intensities = np.flatnonzero(histogram > 0.002 * grey.size)
    return len(intensities) > 1 and bool(intensities[-1] - intensities[0] >= min_contrast)


def _decode_flat_greys(path: Path, ids: Array) -> Array:
    greys = np.flatnonzero(np.bincount(ids.ravel())).tolist()
    summary = ", ".join(map(str, greys if len(greys) < 7 else [*greys[:4], "...", greys[-1]]))
    if len(greys) == 2 and _ID_LIMIT <= greys[0] < 128 <= greys[1]:
        return (ids >= 128) * np.uint8(WHITE)
    if len(greys) > 1 and greys[0]:
        raise _make_error(path, f"it has no 0, so any of {summary} could be the background")
    if greys[2:] and greys[-1] == WHITE and greys[1] >= _ID_LIMIT and greys[-2] >= 4 * _ID_LIMIT:
        raise _make_error(path, f"of its values {summary}, the grey or the white could be void")
    return ids


def _make_error(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path} is ambiguous: {cause}. Save masks as 0 and 255, or as ids from 1 with 255 for "
        "void in a directory named objects/"
    )


def _to_ids(path: Path, values: Array) -> Array:
    """Return `values` of any dtype as uint8 ids, renumbered only if they do not fit."""
    if values.dtype == np.uint8:
        return values
    if values.dtype == np.uint16 and not (values % 257).any():
        return (values // 257).astype(np.uint8)
    void = ~(values >= 0) | (values == 65535)
    values = np.where(void, 0, values)
    if values.max() > VOID or (values % 1).any():
        distinct = np.union1d([0], values)
        if len(distinct) > VOID:
            raise InputError(f"{path} has more than the limit of {VOID - 1} objects")
        # 255 is an object id only if 254 is one too.
        void |= (values == VOID) & (VOID - 1 not in distinct)
        values = np.searchsorted(distinct, values)
    return np.where(void, VOID, values).astype(np.uint8)


def _mask_intermediate(values: Array) -> Array:
    return (values > np.nanmin(values)) & (values < np.nanmax(values))


def _is_bright(values: Array) -> bool:
    maximum = np.nanmax(values)
    return bool(maximum >= 128 or (values.dtype.kind == "f" and 0 < maximum <= 1))


def _to_uint8(values: Array) -> Array:
    if values.dtype == np.uint8:
        return values
    return np.rint(np.nan_to_num(values / np.nanmax(values)).clip(0) * WHITE).astype(np.uint8)
