from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from saliency_ros.core.camera import Camera
from saliency_ros.core.frame import Frame
from saliency_ros.core.region import Box
from saliency_ros.core.result import Result
from saliency_ros.segmentation.regions import extract_regions
from saliency_ros.visualisation.overlay import draw_overlay, draw_result, get_id_colour


def test_draw_overlay_boxes_region_and_dims_background():
    rgb, mask = np.full((120, 160, 3), 200, np.uint8), np.zeros((120, 160), np.uint8)
    mask[40:90, 50:120] = 255
    rgb.flags.writeable = False
    region = SimpleNamespace(id=3, x=50, y=40, width=70, height=50, score=0.9)
    overlay = draw_overlay(rgb, mask, [region])
    assert (overlay[45:85, 55:115] == 200).all()
    assert (overlay[100:] < 120).all()
    assert tuple(overlay[89, 80]) == tuple(overlay[60, 119]) == get_id_colour(3)


def test_draw_result_draws_contours_and_projects_fixed_frame_boxes():
    saliency = np.zeros((120, 160), np.uint8)
    saliency[50:70, 70:90] = 255
    mask, (region,) = extract_regions(saliency, threshold=128, min_area=0)
    pose = np.eye(4)
    pose[:3, 3] = 5, 0, 0
    frame = Frame(
        np.zeros((120, 160, 3), np.uint8), camera=Camera(160, 120, 100, 100, 80, 60), pose=pose
    )

    def draw_box_at(depth):
        boxed = replace(region, box=Box(np.array([5, 0, depth]), np.ones(3)))
        return draw_result(frame, Result(saliency, mask, [boxed], {}, {}))

    ahead, behind = draw_box_at(1.5), draw_box_at(-3)
    assert tuple(ahead[69, 80]) == tuple(behind[69, 80]) == get_id_colour(1)
    assert ahead[110, 80].any()
    assert ahead[60, 30].any()
    assert not behind[75:].any()
