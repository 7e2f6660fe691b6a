"""`saliency evaluate` on a sequence with poses."""

import json
from dataclasses import asdict

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from saliency_ros.cli.main import main
from saliency_ros.offline.datasets.sequence_dataset import read_landmarks, read_sequence
from saliency_ros.offline.evaluation.tracking_metrics import score_sequence


@pytest.fixture
def sequence(room, tmp_path):
    """Two visits of four frames. In the last two frames, a green box replaces the red one."""
    lines = ["# frame seconds x y z qx qy qz qw"]
    for name in ("images", "depth"):
        (tmp_path / name).mkdir()
    for index in range(10):
        pose = room.make_pose(yaw=180 * (index in (4, 5)))
        first = room.make_block(1.5, 0.3, colour=0 if index < 8 else 2)
        rgb, depth = room.render([first, room.make_block(1.5, -0.3, colour=1)], pose, seed=index)
        cv2.imwrite(str(tmp_path / "images" / f"{index}.png"), rgb[..., ::-1])
        cv2.imwrite(str(tmp_path / "depth" / f"{index}.png"), np.uint16(1000 * depth))
        quaternion = Rotation.from_matrix(pose[:3, :3]).as_quat()
        lines.append(" ".join(map(str, [index, 0.4 * index, *pose[:3, 3], *quaternion])))
    (tmp_path / "poses.txt").write_text("\r\n".join(lines))
    (tmp_path / "camera.json").write_text(json.dumps(asdict(room.camera)))
    landmarks = {"left": [1.45, 0.3, 0.1], "right": [1.45, -0.3, 0.1], "none": [3, 0, 0]}
    (tmp_path / "landmarks.json").write_text(json.dumps(landmarks))
    return tmp_path


def test_score_sequence_with_two_visits_counts_ids_and_recognitions(exact_pipeline, sequence):
    metrics = score_sequence(
        exact_pipeline, read_sequence(sequence), read_landmarks(sequence), depth=True
    )
    left, right, none = (list(row.values())[1:] for row in metrics["landmarks"].values())
    assert (left[:4], right, none) == ([8, 8, 6, 4], [8, 8, 8, 4, 4], [8, 0, 0, 0, 0])
    assert (metrics["landmark_ids"], metrics["under_its_id_share"]) == (2, 14 / 16)


def test_read_sequence_assigns_tum_poses_to_unstamped_images_in_order(sequence):
    expected, path = read_sequence(sequence), sequence / "poses.txt"
    lines = path.read_text().splitlines()[1:]
    path.write_text("\n".join(line.partition(" ")[2].replace(" ", ",") for line in lines))
    for frame, expected_frame in zip(read_sequence(sequence), expected, strict=True):
        assert (frame.files, frame.stamp) == (expected_frame.files, expected_frame.stamp)
        np.testing.assert_allclose(frame.pose, expected_frame.pose, atol=1e-9)


def test_read_sequence_of_tum_layout_interpolates_poses_and_pairs_depth(sequence, caplog):
    (sequence / "images").rename(sequence / "rgb")
    (sequence / "poses.txt").unlink()
    for index in range(10):
        for name, offset in (("rgb", 0), ("depth", 0.011)):
            path = sequence / name / f"{index}.png"
            path.rename(path.with_stem(f"{1305031102 + index / 10 + offset:.6f}"))
    cv2.imwrite(str(min((sequence / "depth").iterdir())), np.full((240, 320), 7500, np.uint16))
    (sequence / "depth.txt").write_text(
        "".join(f"{path.stem} depth/{path.name}\n" for path in (sequence / "depth").iterdir())
    )
    lines = [f"{1305031102 + time} {2 * time} 0 1 0 0 0 1" for time in np.arange(-0.02, 0.8, 0.03)]
    (sequence / "groundtruth.txt").write_text("\n".join(lines))
    frames = read_sequence(sequence)
    assert [frame.pose[0, 3] for frame in frames[:8]] == pytest.approx(np.arange(8) / 5, abs=1e-4)
    assert (frames[0].files.read_depth() == 1500).all()
    assert "without a pose: 1305031102.900000" in caplog.text


def test_evaluate_on_sequence_prints_metrics_or_names_invalid_pose_line(sequence, capsys):
    argv = ["evaluate", str(sequence), "--model", "mdc", "--device", "cpu"]
    assert main(argv) == 0
    assert "under its id" in capsys.readouterr().out
    assert main([*argv, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["results"][0]["frames"] == 10
    for line in ("0 1 2", "0 0 0 0 0 0 0 0 0", "0 nan 0 0 0 0 0 0 1", "77 0 0 0 0 0 0 0 1"):
        (sequence / "poses.txt").write_text(f"\n{line}\n")
        assert main(argv) == 2
        assert "poses.txt, line 2" in capsys.readouterr().err
