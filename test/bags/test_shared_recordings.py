"""The inputs that were rebuilt from users' reports; the data directory's README describes them."""

import json
import tarfile

import cv2
import numpy as np
import pytest

from saliency_ros.cli.main import main

BALL = (0.2, 0.05, 1.5)


@pytest.fixture(scope="module")
def recordings(data_dir, tmp_path_factory):
    directory = tmp_path_factory.mktemp("recordings")
    for name, target in (("recordings", directory), ("recordings-2", directory / "recordings")):
        with tarfile.open(data_dir / f"{name}.tar.xz") as archive:
            archive.extractall(target, filter="data")
    return directory / "recordings"


@pytest.fixture
def replay(recordings, tmp_path, read_bag):
    """Return a function that replays a recording, for its warnings and one output's messages."""

    def replay(name, output, *options):
        assert main(["replay", str(recordings / name), "--out", str(tmp_path), *options]) == 0
        (manifest,) = tmp_path.glob("*/replay.json")
        warnings = " ".join(json.loads(manifest.read_text())["warnings"])
        return warnings, read_bag(manifest.parent, f"/saliency/{output}")

    return replay


def get_xyz(value):
    return value.x, value.y, value.z


@pytest.mark.parametrize("name", ["zstd-copy", "h264", "ros1-mcap", "confidence-only"])
def test_recording_without_depth_gives_three_frames_without_boxes(replay, name):
    _, arrays = replay(name, "regions", "--model", "ds")
    assert [[region.has_box for region in array.regions] for array in arrays] == [[False]] * 3


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("depth-and-confidence", BALL),
        ("float-millimetres", BALL),
        ("realsense-viewer", BALL),
        ("realsense-viewer-old", BALL),
        ("x-forward-frame", (1.5, -0.2, -0.05)),
    ],
)
def test_recording_with_depth_gives_box_of_ball(replay, name, expected):
    (region,) = replay(name, "regions_3d", "--model", "ds")[1][-1].regions
    assert get_xyz(region.center) == pytest.approx(expected, abs=0.05)


def test_stale_intrinsics_are_named(replay):
    assert "for about 320×240" in replay("stale-intrinsics", "mask", "--model", "ds")[0]


def test_cut_out_gives_only_visible_ball(recordings, tmp_path):
    path = recordings / "cut-out" / "a.png"
    assert main(["detect", str(path), "--out", str(tmp_path), "--model", "ds"]) == 0
    mask = cv2.imread(str(tmp_path / "masks" / "a.png"), cv2.IMREAD_GRAYSCALE) > 0
    is_clear = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)[..., 3] == 0
    assert cv2.connectedComponents(np.uint8(mask))[0] == 2
    assert not (mask & is_clear).any()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("point_cloud_as_depth", (1.5, -0.3, 0.3)),
        ("carla_layout", (1.5, -0.3, 0.3)),
        ("rectified_image_only", (1.5, -0.75, 0.1)),
        ("leading_slashes", (1.5, -0.3, 0.1)),
    ],
)
def test_recording_with_tf_gives_box_in_odom(replay, name, expected):
    last = replay(name, "objects")[1][-1]
    (tracked,) = last.objects
    assert last.header.frame_id == "odom"
    assert np.linalg.norm(np.subtract(get_xyz(tracked.pose.position), expected)) < 0.05


def test_leading_slash_is_removed_from_clouds(replay):
    clouds = replay("leading_slashes", "points")[1]
    assert [cloud.header.frame_id for cloud in clouds] == ["camera_color_optical_frame"] * 5


def test_zero_quaternion_is_named(replay):
    assert "quaternion is all zeros" in replay("zero_quaternion", "points")[0]


def test_depth_of_65535_gives_three_clouds_and_then_blind_frames(replay):
    warnings, clouds = replay("dropout_as_65535", "points")
    assert (len(clouds), "blind frames" in warnings) == (3, True)


@pytest.mark.parametrize("name", ["coco_without_annotations", "roboflow_file_names"])
def test_dataset_gives_three_found_objects(recordings, capsys, name):
    assert main(["evaluate", str(recordings / name / "set"), "--json"]) == 0
    (result,) = json.loads(capsys.readouterr().out)["results"]
    assert (result["objects"]["objects"], result["objects"]["found"]) == (3, 3)
