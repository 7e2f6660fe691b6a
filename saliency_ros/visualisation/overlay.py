"""Overlays of results on their images, and caption strips."""

from collections.abc import Sequence

import cv2
import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.core.frame import Frame
from saliency_ros.core.region import Region
from saliency_ros.core.result import Result

# The Okabe-Ito palette, which is colour-blind safe.
COLOURS = (
    (230, 159, 0),
    (86, 180, 233),
    (0, 158, 115),
    (240, 228, 66),
    (204, 121, 167),
    (213, 94, 0),
    (0, 114, 178),
)
BACKGROUND_BRIGHTNESS = 0.45
FONT = cv2.FONT_HERSHEY_SIMPLEX
_CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T - 0.5
_EDGES = np.array([(i, i | bit) for i in range(8) for bit in (1, 2, 4) if not i & bit])


def get_id_colour(region_id: int) -> tuple[int, int, int]:
    """Return the RGB colour, in 0-255, of `region_id`."""
    return COLOURS[region_id % len(COLOURS)]


def draw_overlay(
    rgb: Array, mask: Array, regions: Sequence[Region], frame: Frame | None = None
) -> Array:
    """Return a copy of `rgb` (H×W×3 uint8), dimmed outside H×W `mask`, with labelled `regions`.

    Each gets its 2D box or, given its `frame`, its contour and projected 3D box.
    """
    overlay = cv2.convertScaleAbs(rgb, alpha=BACKGROUND_BRIGHTNESS)
    cv2.copyTo(rgb, mask, overlay)
    scale = max(1.0, max(mask.shape) / 640)
    for region in reversed(regions):  # The most salient region is drawn last, on top.
        if frame is None:
            box = (region.x, region.y, region.width, region.height)
            cv2.rectangle(overlay, box, get_id_colour(region.id), round(2 * scale))
        else:
            _draw_object(frame, overlay, region, scale)
        _draw_label(overlay, region, scale)
    return overlay


def draw_result(frame: Frame, result: Result) -> Array:
    """Return the H×W×3 uint8 overlay of `result` on `frame`, with contours and 3D boxes."""
    return draw_overlay(frame.rgb, result.mask, result.regions, frame)


def draw_caption(text: str, width: int, *, small: bool = False) -> Array:
    """Return `text` on a white uint8 RGB strip of `width` columns and 28 rows, or 20 if `small`."""
    height, origin, scale = (20, (3, 15), 0.45) if small else (28, (6, 19), 0.55)
    strip = np.full((height, width, 3), 255, np.uint8)
    # OpenCV's font has only ASCII glyphs.
    cv2.putText(strip, ascii(text)[1:-1], origin, FONT, scale, (0, 0, 0), 1, cv2.LINE_AA)
    return strip


def _draw_object(frame: Frame, overlay: Array, region: Region, scale: float) -> None:
    colour, mask, offset = get_id_colour(region.id), region.mask, (region.x, region.y)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=offset)
    cv2.drawContours(overlay, contours, -1, colour, round(2 * scale))
    if region.box and frame.camera:
        box = region.box if frame.pose is None else region.box.transform(np.linalg.inv(frame.pose))
        pixels = frame.camera.project(_CORNERS * box.size @ box.rotation.T + box.center)
        edges = np.stack(pixels, -1)[_EDGES]
        is_drawable = (abs(edges) < 10 * max(overlay.shape)).all((1, 2))
        segments = edges[is_drawable].round().astype(np.int32)
        cv2.polylines(overlay, segments, False, colour, round(scale), cv2.LINE_AA)


def _draw_label(overlay: Array, region: Region, scale: float) -> None:
    colour, label = get_id_colour(region.id), f"#{region.id} {region.score:.2f}"
    size, stroke, pad = 0.45 * scale, round(scale), round(3 * scale)
    (width, height), _ = cv2.getTextSize(label, FONT, size, stroke)
    width, height = width + 2 * pad, height + 2 * pad
    left = max(0, min(region.x, overlay.shape[1] - width))
    top = max(0, region.y - height)
    cv2.rectangle(overlay, (left, top, width, height), colour, cv2.FILLED)
    origin = (left + pad, top + height - pad)
    cv2.putText(overlay, label, origin, FONT, size, (0, 0, 0), stroke, cv2.LINE_AA)
