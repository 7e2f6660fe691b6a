from pathlib import Path
from runpy import run_path

import cv2
import numpy as np

from saliency_ros import Camera

TOOL = run_path(str(Path(__file__).parents[3] / "tools" / "remove_planes.py"))


def test_compute_object_mask_keeps_points_above_plane_and_splits_at_depth_steps():
    camera = Camera(160, 120, 150, 150, 80, 60)
    table = 1 / (1 + 0.5 * camera.make_ray_grid((120, 160))[2][1].astype(float))
    heights = np.zeros((120, 160))
    for left, height in ((10, 0.10), (35, 0.20), (70, 0.10), (95, 0.105), (130, 0.004)):
        heights[40:80, left : left + 25] = height
    heights[95:110, 20:60] = -0.1
    depth = table - heights + np.random.default_rng(0).normal(0, 0.001, table.shape)
    depth[:10] = 0
    labels = cv2.connectedComponents(np.uint8(TOOL["compute_object_mask"](depth, camera)))[1]
    assert labels[60, [20, 45, 80, 105, 140]].tolist() == [1, 2, 3, 3, 0]
    assert not labels[heights < 0.01].any()
    assert not TOOL["compute_object_mask"](0 * depth, camera).any()
