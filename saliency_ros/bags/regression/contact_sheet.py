"""Draws the frames that changed most in one image."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from saliency_ros.bags.reader import open_bag
from saliency_ros.bags.regression.summary import FrameChange
from saliency_ros.bags.replay.task import ReplayManifest
from saliency_ros.core.arrays import Array
from saliency_ros.core.region import Region
from saliency_ros.errors import SaliencyError
from saliency_ros.imaging.bit_depth import IntensityScaler
from saliency_ros.io.images import read_image
from saliency_ros.ros.decoding.errors import MessageError
from saliency_ros.ros.decoding.image import decode_image
from saliency_ros.ros.decoding.video import VideoDecoder
from saliency_ros.ros.message_types import Message
from saliency_ros.ros.typestore import make_message
from saliency_ros.visualisation.overlay import COLOURS, draw_caption, draw_overlay

PANEL_WIDTH = 480
LOST_COLOUR, GAINED_COLOUR = COLOURS[0], COLOURS[1]
TITLES = ("old", "new", "orange: lost, blue: gained")
_GREY = 200


def draw_contact_sheet(changes: Sequence[FrameChange]) -> Array:
    """Return H×W×3 uint8 RGB with a row for each of `changes`: old, new and difference."""
    rows = [_draw_titles()]
    images = {
        path: _read_camera_images(path, {c.masks[1].time for c in changes if c.replay == path})
        for path in {change.replay for change in changes}
    }
    for change in changes:
        rows.append(draw_caption(change.describe(), len(TITLES) * PANEL_WIDTH))
        rows.append(_draw_row(change, images[change.replay].get(change.masks[1].time)))
    if not changes:
        rows.append(draw_caption("No matched frame differs.", len(TITLES) * PANEL_WIDTH))
    return np.vstack(rows)


def is_contact_sheet(file: Path) -> bool:
    """Return whether `file` has a contact sheet's titles, which vary with OpenCV's version."""
    titles = _draw_titles() < _GREY
    with suppress(SaliencyError):
        top = read_image(file)[: len(titles)] < _GREY
        return top.shape == titles.shape and bool((top ^ titles).sum() < titles.sum() / 2)
    return False


def _draw_titles() -> Array:
    return np.hstack([draw_caption(title, PANEL_WIDTH) for title in TITLES])


def _read_camera_images(replay: Path, times: set[int]) -> dict[int, Array]:
    """Return the RGB images at the record `times` from the source bag of `replay`, if it exists."""
    frames = {}
    if manifest := ReplayManifest.load(replay):
        with suppress(SaliencyError, OSError), open_bag(Path(manifest.source)) as source:
            scaler = IntensityScaler(manifest.recipe["white_level"])
            decoder = VideoDecoder(make_message)
            for record in source.iter_records([manifest.topics["image"]]):
                with suppress(MessageError):
                    message = source.deserialise(record)
                    for image in decoder.extract_images(message):
                        if record.time in times:
                            frames[record.time] = decode_image(image, scaler)
                if len(frames) == len(times):
                    break
    return frames


def _draw_row(change: FrameChange, rgb: Array | None) -> Array:
    height, width = change.masks[1].shape
    size = (PANEL_WIDTH, min(max(round(PANEL_WIDTH * height / width), 1), 2 * PANEL_WIDTH))
    panels, masks = [], []
    for packed, regions in zip(change.masks, change.regions, strict=True):
        mask = packed.unpack().view(np.uint8) * np.uint8(255)
        blank = np.full((*mask.shape, 3), _GREY, np.uint8)
        image = rgb if rgb is not None and rgb.shape[:2] == mask.shape else blank
        overlay = draw_overlay(image, mask, [_to_region(region) for region in regions])
        panels.append(cv2.resize(overlay, size, interpolation=cv2.INTER_AREA))
        masks.append(cv2.resize(mask, size, interpolation=cv2.INTER_AREA) >= 128)
    colours = np.array([(0, 0, 0), LOST_COLOUR, GAINED_COLOUR, (_GREY,) * 3], np.uint8)
    return np.hstack([*panels, colours[masks[0] + 2 * masks[1]]])


def _to_region(message: Message) -> Region:
    roi, centroid = message.roi, (message.centroid.x, message.centroid.y)
    box = roi.x_offset, roi.y_offset, roi.width, roi.height
    return Region(message.id, *box, message.area, message.score, centroid, np.empty((0, 3), int))
