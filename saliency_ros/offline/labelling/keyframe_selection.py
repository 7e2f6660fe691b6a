"""Selects sharp, mutually different keyframes in one pass, with bounded memory."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from saliency_ros.core.arrays import Array

THUMBNAIL_SIZE = (40, 30)
CHANGE_THRESHOLD = 12
"""The intensity by which a changed cell lies outside its 3×3 neighbourhood in the other frame."""
MIN_DIFFERENCE = 0.008
"""Frames with a smaller fraction of changed cells belong to the same view."""
MIN_CONTRAST = 2.0
_KERNEL = np.ones((3, 3), np.uint8)


class FrameSignature:
    """The sharpness and the zero-mean thumbnail of `rgb`, an H×W×3 uint8 frame."""

    def __init__(self, rgb: Array) -> None:
        small = cv2.resize(rgb, (320, 240), interpolation=cv2.INTER_AREA)
        self.sharpness = _compute_sharpness(small)
        cells = cv2.resize(small, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)
        # Subtracting the mean makes the signature invariant to an exposure offset.
        self.cells = (cells - cells.mean((0, 1))).astype(np.int16)
        self.is_blank = bool(self.cells.std() < MIN_CONTRAST)

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """The lower and upper intensity bounds of each cell under a shift of one cell."""
        low, high = cv2.erode(self.cells, _KERNEL), cv2.dilate(self.cells, _KERNEL)
        return low - CHANGE_THRESHOLD, high + CHANGE_THRESHOLD

    def compute_difference(self, other: "FrameSignature") -> float:
        """Return the fraction of thumbnail cells that differ from `other`, in [0, 1]."""
        unchanged = cv2.inRange(self.cells, *other.bounds) & cv2.inRange(other.cells, *self.bounds)
        return 1 - cv2.countNonZero(unchanged) / unchanged.size


@dataclass
class _View:
    reference: FrameSignature
    """The view's first frame. It is never updated, or it would drift with a slow camera."""
    name: str
    sharpness: float


class KeyframeSelector:
    """Keeps the sharpest frame of each of at most `max_views` distinct views."""

    def __init__(self, max_views: int) -> None:
        self._max_views = max_views
        self._views: list[_View] = []
        self._differences = np.empty((0, 0), np.float32)

    @property
    def selected(self) -> dict[str, float]:
        """The sharpness of each selected frame, by name."""
        return {view.name: view.sharpness for view in self._views}

    def add_candidate(self, name: str, signature: FrameSignature) -> str | None:
        """Add the frame `name`; return the name of the dropped frame, which may be it, or None."""
        if signature.is_blank:
            return name
        differences = np.array([signature.compute_difference(v.reference) for v in self._views])
        if len(differences) and differences.min() < MIN_DIFFERENCE:
            view = self._views[differences.argmin()]
            if signature.sharpness > view.sharpness:
                name, view.name, view.sharpness = view.name, name, signature.sharpness
            return name
        self._views.append(_View(signature, name, signature.sharpness))
        self._differences = np.pad(self._differences, (0, 1), constant_values=np.inf)
        self._differences[-1, :-1] = self._differences[:-1, -1] = differences
        if len(self._views) <= self._max_views:
            return None
        closest = divmod(int(self._differences.argmin()), len(self._views))
        index = min(closest, key=lambda index: self._views[index].sharpness)
        self._differences = np.delete(np.delete(self._differences, index, 0), index, 1)
        return self._views.pop(index).name


def _compute_sharpness(rgb: Array) -> float:
    """Return the minimum over both axes, from 0 for ramps to 3 for step edges, at any contrast."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    ratios = [
        16 * np.square(rows[1:] - rows[:-1]).mean() / (np.square(rows[4:] - rows[:-4]).mean() + 1)
        for rows in (grey, grey.T)
    ]
    return max(float(min(ratios)) - 1, 0)
