import json
import os
import shutil
import sysconfig
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from saliency_ros.bags.compare import compare
from saliency_ros.bags.discovery import list_storage_files
from saliency_ros.bags.regression.contact_sheet import GAINED_COLOUR, LOST_COLOUR
from saliency_ros.bags.replay.task import ReplayManifest
from saliency_ros.cli.main import main
from saliency_ros.io.images import read_image, write_image
from saliency_ros.ros.typestore import make_message


@pytest.fixture(scope="module")
def replays(tmp_path_factory, camera, run_replay):
    """Replays of five frames: unchanged, with the ball moved in one, and with one missing."""
    directory = tmp_path_factory.mktemp("runs")
    frames = camera.make_images(5)
    variants = {
        "same": frames,
        "moved": [*frames[:3], camera.make_images(5, shift=45)[3], frames[4]],
        "gap": frames[:2] + frames[3:],
    }
    for name, messages in variants.items():
        camera.write_bag(directory / "bags" / name, messages)
    assert run_replay(directory / "bags", "--out", directory / "out", "--smoothing", 0) == 0
    return directory / "out"


@pytest.fixture
def run_compare(capsys):
    def run_json(*argv):
        status = main(["compare", "--json", *map(str, argv)])
        return status, json.loads(capsys.readouterr().out)

    return run_json


def test_compare_identical_replays_passes_with_min_iou_one(replays, run_compare):
    status, report = run_compare(replays / "same", replays / "same", "--min-iou", 1)
    assert (status, report["frames"], report["lowest_iou"], report["worst"]) == (0, 5, 1, [])


def test_compare_with_moved_object_reports_and_draws_change(tmp_path, replays, run_compare):
    status, report = run_compare(
        replays / "same", replays / "moved", "--out", tmp_path / "worst.png"
    )
    assert (status, report["regions_gained"], report["regions_lost"]) == (1, 1, 1)
    assert (report["lowest_iou"], report["mean_iou"]) == (0, 0.8)
    assert report["worst"] == ["moved at 1700000000.150000000: IoU 0.000, regions gained 1, lost 1"]
    sheet = read_image(tmp_path / "worst.png")
    old, new, difference = np.split(sheet[-360:], 3, axis=1)
    old_centre, new_centre = (180, 3 * 59), (180, 3 * 104)
    assert tuple(difference[old_centre]) == LOST_COLOUR
    assert tuple(difference[new_centre]) == GAINED_COLOUR
    assert tuple(new[new_centre]) == (220, 30, 30)
    assert old[old_centre].sum() > 1.5 * old[new_centre].sum()


def test_contact_sheet_for_video_source_shows_decoded_frame(
    tmp_path, replays, camera, encode_video, run_compare
):
    frames = camera.make_images(5, shift=45)
    packets = encode_video([camera.make_rgb(index, shift=45) for index in range(5)])
    typename = "sensor_msgs/msg/CompressedImage"
    messages = [
        (topic, time, make_message(typename, header=image.header, data=np.frombuffer(packet, "u1")))
        for (topic, time, image), (_, packet) in zip(frames, packets, strict=True)
    ]
    new = shutil.copytree(replays / "moved", tmp_path / "moved")
    replace(
        ReplayManifest.load(new), source=str(camera.write_bag(tmp_path / "video", messages))
    ).save(new)
    run_compare(replays / "same", new, "--out", tmp_path / "worst.png")
    panel = np.split(read_image(tmp_path / "worst.png")[-360:], 3, axis=1)[1]
    assert panel[180, 3 * 104] == pytest.approx((220, 30, 30), abs=10)


def test_compare_with_force_replaces_only_contact_sheet(tmp_path, replays):
    argv = ["compare", *[str(replays / "same")] * 2, "--force", "--out", str(tmp_path / "a.png")]
    assert main(argv) == main(argv) == 0
    write_image(tmp_path / "a.png", np.full((900, 1440, 3), 255, np.uint8))
    assert main(argv) == 2
    assert len(read_image(tmp_path / "a.png")) == 900


def test_compare_enforces_iou_and_region_limits_independently(replays, run_compare):
    pair = (replays / "same", replays / "moved")
    assert run_compare(*pair, "--min-iou", 0, "--max-region-changes", 2)[0] == 0
    assert run_compare(*pair, "--min-iou", 0, "--max-region-changes", 1)[0] == 1
    assert run_compare(*pair, "--min-iou", 0.01, "--max-region-changes", 2)[0] == 1


def test_compare_with_missing_frame_matches_remaining_frames(replays, run_compare):
    status, report = run_compare(replays / "same", replays / "gap")
    assert (status, report["frames"], report["lowest_iou"]) == (1, 4, 1)
    assert (report["frames_only_in_old"], report["frames_only_in_new"]) == (1, 0)
    assert run_compare(replays / "gap", replays / "same")[1]["frames_only_in_new"] == 1
    assert run_compare(replays / "same", replays / "gap", "--max-missing", 1)[0] == 0


@pytest.mark.parametrize("stamp_s", [0, 5])
def test_compare_with_constant_stamps_matches_every_frame(tmp_path, camera, run_replay, stamp_s):
    frames = camera.make_images(3)
    for _, _, image in frames:
        image.header.stamp.sec, image.header.stamp.nanosec = stamp_s, 0
    assert run_replay(camera.write_bag(tmp_path / "run", frames), "--out", tmp_path / "out") == 0
    comparison = compare(tmp_path / "out", tmp_path / "out")
    assert (comparison.frames, comparison.failures()) == (3, [])


def test_compare_directories_matches_replays_by_name(tmp_path, replays):
    copy = shutil.copytree(replays, tmp_path / "copy")
    assert (compare(replays, copy).frames, compare(replays, copy).failures()) == (14, [])
    shutil.rmtree(copy / "gap")
    assert compare(replays, copy).failures() == [f"gap is missing from {copy}"]
    (file,) = list_storage_files(copy / "same")
    file.write_bytes(file.read_bytes()[:-20])
    assert "truncated" in compare(replays / "same", copy / "same").failures()[0]


def test_compare_rejects_bag_without_node_outputs(replays, capsys):
    assert main(["compare", str(replays / "same"), str(replays.parent / "bags/same")]) == 2
    assert "must contain the mask and regions" in capsys.readouterr().err


def test_docs_example_passes_for_same_bag_and_fails_for_changed_bag(tmp_path, replays, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/replay.md").read_text(encoding="utf-8")
    example = {}
    exec(page.partition("```python")[2].partition("```")[0], example)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    Path("robot.yaml").write_text(
        "/**: {ros__parameters: {model: mdc, device: cpu, smoothing: 0.0}}"
    )
    Path("baseline").symlink_to(replays / "same")
    shutil.copytree(replays.parent / "bags/same", "bags")
    example["test_the_robot_sees_what_it_saw"](tmp_path / "a")
    shutil.rmtree("bags")
    shutil.copytree(replays.parent / "bags/moved", "bags")
    with pytest.raises(AssertionError):
        example["test_the_robot_sees_what_it_saw"](tmp_path / "b")
