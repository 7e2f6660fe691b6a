import subprocess
import sys

import numpy as np
import pytest

from saliency_ros.examples.camera_source import CameraSettings, iter_camera_frames
from saliency_ros.io.images import read_image, write_image
from saliency_ros.io.video import VideoWriter

# A None entry in sys.modules makes the import fail.
WITHOUT_ROS = "import sys; sys.modules['rclpy'] = None; "
MAIN = "from saliency_ros.cli.demo import main; raise SystemExit(main())"


def run_demo(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=900)


@pytest.mark.parametrize("over_dds", [pytest.param(True, marks=pytest.mark.ros), False])
def test_demo_with_or_without_ros_prints_regions_and_saves_overlays(over_dds, tmp_path):
    if over_dds:
        pytest.importorskip("rclpy")
        pytest.importorskip("saliency_ros.msg", reason="the package is not built; run make test")
    process = run_demo(MAIN if over_dds else WITHOUT_ROS + MAIN, "--seconds", 2, "--out", tmp_path)
    assert process.returncode == 0, process.stderr
    assert ("no rclpy" in process.stdout) != over_dds
    assert "score" in process.stdout
    assert " m ahead" in process.stdout
    assert " Hz." in process.stdout
    assert [read_image(path).shape for path in tmp_path.iterdir()] == [(480, 640, 3)] * 2


def test_demo_with_missing_source_prints_one_error_line(tmp_path):
    process = run_demo(MAIN, tmp_path / "missing.png")
    assert (process.returncode, process.stderr) == (
        1,
        f"error: {tmp_path}/missing.png does not exist\n",
    )


def test_iter_camera_frames_from_directory_repeats_images_plays_videos_and_loops(tmp_path):
    write_image(tmp_path / "1.png", np.zeros((1000, 2000, 3), np.uint8))
    writer = VideoWriter(tmp_path / "2.mp4", 30)
    for _ in range(2):
        writer.write_frame(np.zeros((48, 64, 3), np.uint8))
    writer.close()
    frames = iter_camera_frames(CameraSettings(source=tmp_path, rate=3))
    assert [next(frames).rgb.shape[1] for _ in range(6)] == [1280, 1280, 1280, 64, 64, 1280]
