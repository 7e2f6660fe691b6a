"""A test pattern, and the warm-up that reaches every kernel with it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np

from saliency_ros.core.camera import Camera
from saliency_ros.core.frame import Depth, Frame
from saliency_ros.core.result import Result
from saliency_ros.errors import FrameError
from saliency_ros.fusion.model import Model
from saliency_ros.geometry.cloud_registration import register_points
from saliency_ros.geometry.depth_registration import register_depth
from saliency_ros.segmentation.occlusion_merging import merge_across_occlusions
from saliency_ros.segmentation.regions import extract_regions
from saliency_ros.tracking.descriptors import add_descriptors


def warm_up_stages(
    model: Model, detect: Callable[..., Result], locate: Callable[..., Result]
) -> None:
    """Load or compile the kernels of `model` through a spare stream's `detect` and `locate`."""
    # Kernels differ for power-of-two multiples of the working width, other widths and black.
    height, width = model.shapes(make_test_pattern(480, 640))[0]
    for factor in (4, 3):
        frame = make_test_pattern(factor * height, factor * width)
        for stamp in (1.0, 2.0):
            detect(replace(frame, stamp=stamp), model.map_names)
    # The model may find no region in the pattern, so threshold it directly.
    _, regions = extract_regions(frame.rgb[..., 0].copy(), threshold=200, min_area=0)
    frame = replace(frame, stamp=3.0)
    locate(frame, replace(detect(frame), regions=add_descriptors(regions, frame.rgb)))
    detect(replace(frame, rgb=np.zeros_like(frame.rgb), stamp=None))
    small = make_test_pattern()  # A large frame's registration tables would raise peak memory.
    if small.depth and small.camera:
        register_depth(small.depth, small.camera, small.camera, np.eye(4))
        register_points(np.ones((1, 3), np.float32), small.camera, np.eye(4))
    if model.uses:
        labels = np.arange(4, dtype=np.uint16)[None]
        merge_across_occlusions(labels, np.ones((1, 4), np.float32), 0.0)
        with suppress(FrameError):  # A model may require depth.
            detect(Frame(frame.rgb), model.map_names)


def make_test_pattern(height: int = 240, width: int = 320) -> Frame:
    """Return a `height`×`width` RGB-D frame of a red disc, 20 cm high, viewed from 1 m above."""
    rgb = np.random.default_rng(0).integers(90, 130, (height, width, 3), np.uint8)
    depth = np.ones((height, width), np.float32)
    center, radius = (width * 15 // 32, height * 25 // 48), height * 11 // 48
    cv2.circle(rgb, center, radius, (220, 40, 30), cv2.FILLED)
    cv2.circle(depth, center, radius, (0.8,), cv2.FILLED)
    camera = Camera(width, height, width, width, (width - 1) / 2, (height - 1) / 2)
    pose = np.array([[1, 0, 0, 0], [0, -1, 0, 0], [0, 0, -1, 1], [0, 0, 0, 1]])
    return Frame(rgb, camera=camera, depth=Depth(depth), pose=pose)
