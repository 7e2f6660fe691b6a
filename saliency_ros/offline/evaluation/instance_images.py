"""Images of a frame's ground-truth objects and predicted regions, coloured by instance."""

import cv2
import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.io.masks import VOID
from saliency_ros.offline.evaluation.instance_metrics import FrameScore
from saliency_ros.visualisation.overlay import COLOURS, FONT

IMAGE_SIZE = 560
_HATCH_PERIOD, _WHITE = 9, (255, 255, 255)


def draw_objects(rgb: Array, truth: Array, labels: Array, score: FrameScore) -> dict[str, Array]:
    """Return RGB images of the H×W `truth` and `labels` over H×W×3 `rgb`, by title.

    A region has the colour of the object that it matches in `score`. Errors have captions.
    """
    ids = np.setdiff1d(truth, [0, VOID]).tolist()
    unmatched = np.setdiff1d(labels, [0, *score.matches]).tolist()
    true_colours = {object_id: index for index, object_id in enumerate(ids)}
    colours = {label: true_colours[object_id] for label, object_id in score.matches.items()}
    colours |= {label: index for index, label in enumerate(unmatched, len(ids))}

    scale = IMAGE_SIZE / max(truth.shape)
    size = [max(round(side * scale), 1) for side in truth.shape[::-1]]
    grey = cv2.cvtColor(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY)
    background = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    hatch = np.add.outer(*map(np.arange, grey.shape)) % _HATCH_PERIOD < 2
    background[_downsample_mask(truth == VOID, size) & hatch] //= 2
    errors = {key: outcome for key, (outcome, _) in score.objects.items() if outcome != "found"}
    predicted = _draw_instances(background, labels, colours, dict.fromkeys(score.extra, "extra"))
    expected = _draw_instances(background, truth, true_colours, errors)
    return {"ground truth": expected, "regions": predicted}


def _downsample_mask(mask: Array, size: list[int]) -> Array:
    # Any coverage of a pixel counts, so that thin objects remain visible.
    return cv2.resize(mask * np.uint8(255), size, interpolation=cv2.INTER_AREA) > 0


def _draw_instances(
    background: Array, ids: Array, colour_indices: dict[int, int], captions: dict[int, str]
) -> Array:
    image, size = background.copy(), list(background.shape[1::-1])
    masks = {label: _downsample_mask(ids == label, size) for label in colour_indices}
    for label, mask in masks.items():
        colour = COLOURS[colour_indices[label] % len(COLOURS)]
        image[mask] = 0.4 * background[mask] + 0.6 * np.array(colour)
        contours = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        cv2.drawContours(image, contours, -1, _WHITE)
    occupied = np.zeros(image.shape[:2], bool)
    for label in sorted(captions, key=lambda label: -masks[label].sum()):
        _draw_caption(image, captions[label], masks[label], occupied)
    return image


def _draw_caption(image: Array, text: str, mask: Array, occupied: Array) -> None:
    """Draw `text` inside `mask`, or above it if it is small, unless that area is `occupied`."""
    distances = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)
    _, radius, _, (x, y) = cv2.minMaxLoc(distances)
    (width, height), _ = cv2.getTextSize(text, FONT, 0.45, 1)
    y += height // 2 if radius > height else -int(radius) - 8
    x, y = max(min(x - width // 2, image.shape[1] - width - 2), 2), max(y, height + 2)
    box = np.s_[y - height - 2 : y + 5, x - 2 : x + width + 2]
    if not occupied[box].any():
        image[box], occupied[box] = 0, True
        occupied |= mask & (radius <= height)
        cv2.putText(image, text, (x, y), FONT, 0.45, _WHITE, 1, cv2.LINE_AA)
