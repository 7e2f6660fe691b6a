"""Depth, cameras and poses in the library; streams that share a model; process-wide state."""

import subprocess
import sys

import cv2
import numpy as np
import pytest

from saliency_ros import Camera, Pipeline
from saliency_ros.core.settings import Settings
from saliency_ros.errors import FrameError, InputError, SettingError

CAMERA = Camera(width=320, height=240, fx=300, fy=300, cx=160, cy=120)
POSE = np.array([[0, 0, 1, 5], [-1, 0, 0, 0], [0, -1, 0, 0.5], [0, 0, 0, 1]])
"""Half a metre up at x = 5, looking along x."""


@pytest.fixture(scope="module")
def shared_pipeline():
    return Pipeline(model="mdc", device="cpu")


@pytest.fixture
def pipeline(shared_pipeline):
    return shared_pipeline.new_stream()


@pytest.mark.parametrize("unit", [np.float32(1), np.float64(1), np.uint16(1000)])
@pytest.mark.parametrize("camera", [CAMERA, CAMERA.resize(640, 480)])
def test_pipeline_with_depth_and_camera_returns_boxes_and_points(pipeline, draw_disc, unit, camera):
    rgb, true_mask = draw_disc(centre=(190, 120))
    depth = (np.where(true_mask, 2, 4) * unit).astype(unit.dtype)[::2, ::2]
    result = pipeline(rgb, depth=depth, camera=camera)
    (posed,) = pipeline(rgb, depth=depth, camera=camera, pose=POSE).regions
    depth[:] = 0  # A driver reuses its buffer.
    (region,) = result.regions
    assert region.bearing == pytest.approx([0.0995, 0, 0.995], abs=0.005)
    assert region.box.center == pytest.approx([0.2, 0, 2], abs=0.02)
    assert region.box.size == pytest.approx([0.6, 0.6, 0], abs=0.03)
    assert len(result.points) > 1000
    assert result.points[:, 2] == pytest.approx(2)
    assert posed.box.center == pytest.approx([7, -0.2, 0.5], abs=0.02)
    assert abs(posed.box.rotation) @ posed.box.size == pytest.approx([0, 0.6, 0.6], abs=0.03)


def test_pipeline_without_depth_or_pose_returns_no_box_or_points(pipeline, draw_disc):
    result = pipeline(draw_disc()[0], camera=CAMERA)
    assert (result.points, result.regions[0].box) == (None, None)


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"depth": [[1.0]]}, "NumPy array, not list"),
        ({"depth": np.ones((240, 320), np.uint8)}, "uint16 millimetres, not .* uint8"),
        ({"depth": np.ones((180, 320))}, "320×180 is not registered"),
        ({"camera": np.eye(3)}, "must be a Camera"),
        ({"camera": Camera(320, 180, 300, 300, 160, 90)}, "calibration is for 320×180"),
        ({"pose": np.eye(3)}, "4×4"),
        ({"pose": POSE.T}, "rotation and translation"),
        ({"pose": np.diag([1, 1, -1, 1])}, "rotation and translation"),
        ({"pose": POSE * np.nan}, "finite"),
    ],
)
def test_pipeline_raises_frame_error_for_invalid_depth_camera_or_pose(
    pipeline, draw_disc, inputs, cause
):
    with pytest.raises(FrameError, match=cause):
        pipeline(draw_disc()[0], **inputs)


def test_configure_keeps_track_ids_and_ignores_rejected_changes(pipeline, draw_disc):
    pipeline(draw_disc()[0], 2.0)
    (before,) = pipeline(draw_disc()[0], 1.0).regions
    pipeline.configure(threshold=0.9)
    for invalid, error in (({"model": "ft"}, SettingError), ({"ignore_mask": "no"}, InputError)):
        with pytest.raises(error):
            pipeline.configure(threshold=0.1, **invalid)
    (after,) = pipeline(draw_disc()[0], 1.1).regions
    assert (before.id, after.id) == (2, 2)
    assert after.area < before.area


def test_interleaved_streams_share_model_and_match_separate_runs(real_images, monkeypatch):
    first, grids, make_grid = Pipeline(device="cpu"), [], Camera.make_ray_grid
    monkeypatch.setattr("saliency_ros.scene.networks.read_weights", None)
    monkeypatch.setattr(
        Camera, "make_ray_grid", lambda *args: grids.append(args) or make_grid(*args)
    )

    def process_frame(stream, index, step):
        width, height = 320 + 40 * index, 240
        rgb = np.roll(cv2.resize(real_images[index], (width, height)), 3 * step, 1)
        camera = Camera(width, height, 300, 300, width / 2, height / 2)
        result = stream(rgb, step / 30, depth=np.ones((height, width)), camera=camera)
        return result.regions, result.saliency.tobytes(), result.points.tobytes()

    streams = [first.new_stream() for _ in range(3)]
    interleaved = {
        (i, step): process_frame(streams[i], i, step) for step in range(3) for i in range(3)
    }
    assert len(grids) == len(set(grids)) == 2 * 3  # Network and geometry sizes, for each camera.
    for index in range(3):
        first.reset()
        assert all(
            process_frame(first, index, step) == interleaved[index, step] for step in range(3)
        )


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("model", [Settings.model, "ds"])
def test_pipeline_changes_no_process_state_and_starts_no_thread(model):
    script = f"""
import os
import cv2, numpy as np, onnxruntime, scipy.cluster, scipy.ndimage, scipy.optimize
from numba.core import event
from saliency_ros.compute import memory

def get_process_state():
    listeners = list(event._registered["numba:compile"])
    return cv2.getNumThreads(), len(os.listdir("/proc/self/task")), listeners

if memory._GLIBC:
    memory._GLIBC.mallopt = None
cv2.setNumThreads(4)
before = get_process_state()
from saliency_ros import Camera, Pipeline
pipeline, frame = Pipeline(model={model!r}, device="cpu"), np.zeros((1080, 1920, 3), np.uint8)
frame[300:700, 600:1200] = 200
camera, depth = Camera(1920, 1080, 1500, 1500, 960, 540), np.ones((1080, 1920), np.float32)
depth[300:700, 600:1200] = 0.85  # Coplanar with the wall, it would not be an object.
pipeline.warm_up()
assert all(pipeline(frame, stamp, depth=depth, camera=camera).regions for stamp in (1, 2))
assert get_process_state() == before, (get_process_state(), before)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
