import json

import cv2
import numpy as np
import pytest

from saliency_ros.core.camera import Camera
from saliency_ros.errors import InputError
from saliency_ros.io.images import write_image
from saliency_ros.offline.datasets.calibration_files import read_calibration
from saliency_ros.offline.datasets.instance_dataset import find_frames, is_rgbd_dataset

DISTORTION = [-0.3, 0.1, 1e-05, 0, 0.02]
CAMERA = Camera(40, 30, 50, 51, 19.5, 14.5, DISTORTION)
SIZE, INTRINSICS = {"width": 40, "height": 30}, {"fx": 50, "fy": 51, "cx": 19.5, "cy": 14.5}
K = np.array([[50, 0, 19.5], [0, 51, 14.5], [0, 0, 1]])
ROS_YAML = """\
image_width: 40
image_height: 30
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: [50.,  0., 19.5,
          0., 51., 14.5,
          0.,  0.,  1. ]
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.3, 0.1, 1e-05, 0, 0.02]}
rectification_matrix: {rows: 3, cols: 3, data: [1, 0, 0, 0, 1, 0, 0, 0, 1]}
projection_matrix: {rows: 3, cols: 4, data: [45, 0, 19, 0, 0, 46, 14, 0, 0, 0, 1, 0]}
"""


@pytest.fixture
def read_fields(tmp_path):
    def read_fields(fields):
        (tmp_path / "camera.json").write_text(json.dumps(SIZE | fields))
        return read_calibration(tmp_path / "camera.json")

    return read_fields


@pytest.mark.parametrize(
    "fields",
    [
        INTRINSICS | {"D": DISTORTION, "fisheye": "false"},
        INTRINSICS | dict(zip(("k1", "k2", "p1", "p2", "k3"), DISTORTION, strict=True)),
        {"K": K.tolist(), "dist_coeffs": [DISTORTION], "width": "40"},
        {"intrinsic_matrix": K.T.ravel().tolist(), "distortion": DISTORTION},
    ],
)
def test_read_calibration_accepts_common_key_names(read_fields, caplog, fields):
    camera = read_fields(fields).camera
    assert vars(camera) | {"distortion": camera.distortion[:5]} == vars(CAMERA)
    assert not caplog.text


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"cx": 40, "cy": 30}, "is for about 80×60"),
        ({"fisheye": "maybe"}, "true or false"),
        ({"fx": "50,5"}, "fx must be numeric"),
        ({"width": 40.5}, "whole number"),
        ({"K": (2 * K).tolist()}, "fx is 50, but"),
        ({"D": [0.1], "k1": 0.2}, "differs from k1"),
        ({"D": [0.1], "distortion_model": "omni"}, "'omni'"),
        ({"depth_scale": 30}, "depth_scale must be"),
    ],
)
def test_read_calibration_rejects_inconsistent_file(read_fields, fields, cause):
    with pytest.raises(InputError, match=rf"camera\.json.*{cause}"):
        read_fields(INTRINSICS | fields)


def test_read_calibration_names_unknown_key(read_fields, caplog):
    read_fields(INTRINSICS | {"radial": [0.1]})
    assert "unknown keys: radial" in caplog.text


@pytest.mark.parametrize("depth_scale", [0.00025, 0.25, 4000])
def test_find_frames_reads_ros_yaml_and_applies_depth_scale(tmp_path, depth_scale):
    write_image(tmp_path / "images/a.png", np.zeros((30, 40, 3), np.uint8))
    write_image(tmp_path / "depth/a.png", np.tile(np.uint16([0, 6000, 65535, 4]), (30, 10)))
    (tmp_path / "ost.yaml").write_text(f"{ROS_YAML}depth_scale: {depth_scale}")
    (frame,) = find_frames(tmp_path, labelled=False)
    assert (is_rgbd_dataset(tmp_path), frame.read_camera()) == (True, CAMERA)
    assert frame.read_depth()[0, :4].tolist() == [0, 1500, 0, 1]


def test_read_calibration_accepts_opencv_yaml(tmp_path):
    storage = cv2.FileStorage(str(tmp_path / "camera.yaml"), cv2.FILE_STORAGE_WRITE)
    fields = SIZE | {"camera_matrix": K, "distortion_coefficients": np.array([DISTORTION])}
    for name, value in fields.items():
        storage.write(name, value)
    storage.release()
    assert read_calibration(tmp_path / "camera.yaml").camera == CAMERA


@pytest.mark.parametrize("suffix", ["json", "yaml"])
def test_fuzzed_calibration_parses_or_raises_input_error(tmp_path, run_fuzzer, suffix):
    def parse(content):
        (tmp_path / f"camera.{suffix}").write_bytes(content)
        read_calibration(tmp_path / f"camera.{suffix}")

    sample = (json.dumps(vars(CAMERA)) if suffix == "json" else ROS_YAML).encode()
    assert run_fuzzer(parse, sample, InputError, 200, focus=len(sample)) == {"parsed", "rejected"}
