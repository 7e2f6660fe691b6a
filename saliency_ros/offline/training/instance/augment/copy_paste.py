"""Copy-paste augmentation (Ghiasi et al. 2021) with a dataset's own objects.

Users' frames rarely show many touching objects, and their labels are least reliable where they do.
A pasted object's contour is exact.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from saliency_ros.core.arrays import Array
from saliency_ros.io.masks import VOID
from saliency_ros.offline.synthetic.sampling import sample_item, sample_log_uniform
from saliency_ros.offline.training.instance.scene_cache import Example

MIN_AREA = 80
MAX_AREA_FRACTION = 0.3
MIN_SOLIDITY = 0.8
"""An object that fills less of its convex hull is probably occluded."""


def extract_cutouts(frame: Example) -> Iterator[Array]:
    """Yield each untruncated, unoccluded object of `frame` as h×w×4 uint8 RGBA."""
    rows, columns = frame.objects.shape
    areas = np.bincount(frame.objects.ravel(), minlength=VOID)[1:VOID]
    in_range = (areas >= MIN_AREA) & (areas < MAX_AREA_FRACTION * rows * columns)
    for label in np.flatnonzero(in_range) + 1:
        mask = cv2.compare(frame.objects, int(label), cv2.CMP_EQ)
        left, top, width, height = cv2.boundingRect(mask)
        hull = cv2.contourArea(cv2.convexHull(cv2.findNonZero(mask)))
        is_inside = min(left, top, columns - left - width, rows - top - height) > 0
        if is_inside and areas[label - 1] >= MIN_SOLIDITY * hull:
            window = np.s_[top : top + height, left : left + width]
            yield np.dstack([frame.rgb[window], mask[window]])


def paste_pile(rng: Generator, frame: Example, cutouts: Sequence[Array], scale: float) -> None:
    """Paste a cluster of `cutouts` into `frame` in place, magnified by about `scale`."""
    valid = np.argwhere(frame.objects[::8, ::8] != VOID) * 8
    if not len(valid):
        return
    selected = [sample_item(rng, cutouts) for _ in range(rng.integers(1, 8))]
    spread = scale * rng.uniform(0.4, 0.9) * np.mean([max(rgba.shape[:2]) for rgba in selected])
    center = (rng.choice(valid) + np.divide(frame.objects.shape, 2)) / 2
    positions = center + rng.normal(0, spread, (len(selected), 2))
    by_row = positions[positions[:, 0].argsort()]
    for cutout, position, label in zip(selected, by_row, frame.list_free_labels(), strict=False):
        angle = sample_item(rng, [*rng.normal(0, 8, 3), rng.uniform(0, 360)])
        zoom = scale * sample_log_uniform(rng, 0.65, 1.15)
        paste_cutout(rng, frame, cutout, position, zoom, angle, label)


def paste_cutout(
    rng: Generator,
    frame: Example,
    cutout: Array,
    position: Array,
    scale: float,
    angle: float,
    label: int,
) -> None:
    """Paste the RGBA `cutout` into `frame` in place, as object `label`.

    Its centre is at `position`, (row, column). It is magnified by `scale` and rotated by `angle`
    degrees.
    """
    radius = scale * np.hypot(*cutout.shape[:2]) / 2 + 12
    low = np.maximum(position - radius, 0).astype(int)
    high = np.minimum(position + radius, frame.objects.shape).astype(int)
    if (high - low < 2).any():
        return
    center = np.divide(cutout.shape[1::-1], 2)
    warp = cv2.getRotationMatrix2D(tuple(center), angle, scale)
    warp[:, 2] += (position - low)[::-1] - center
    mirrored = np.ascontiguousarray(cutout[:, :: sample_item(rng, [1, -1])])
    warped = cv2.warpAffine(mirrored, warp, (high - low)[::-1].tolist())
    # Erosion removes the fringe of old background, which would reveal a pasted object.
    alpha = cv2.erode(warped[..., 3], np.ones((3, 3), np.uint8))
    alpha = cv2.GaussianBlur(alpha / np.float32(255), (3, 3), rng.uniform(0.4, 1))
    channels = rng.permutation(3) if rng.random() < 0.2 else np.arange(3)
    colours = cv2.convertScaleAbs(warped.take(channels, 2), alpha=rng.uniform(0.75, 1.15))
    shadow = cv2.blur(np.roll(alpha, rng.integers((0, -4), 5), (0, 1)), (9, 9))
    window = tuple(map(slice, low, high))
    shaded = (frame.rgb[window] * (1 - rng.uniform(0, 0.5) * shadow)[..., None]).astype(np.uint8)
    frame.rgb[window] = cv2.blendLinear(colours, shaded, alpha, 1 - alpha)
    frame.objects[window][alpha > 0.5] = label
