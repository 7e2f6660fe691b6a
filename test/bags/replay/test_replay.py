import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from saliency_ros.bags.discovery import list_storage_files
from saliency_ros.core.settings import Settings
from saliency_ros.io.images import write_image
from saliency_ros.io.video import VideoReader
from saliency_ros.ros.typestore import make_message


@pytest.fixture(scope="module")
def messages(camera):
    return camera.make_images(6) + camera.make_depths(6) + camera.make_calibration()


@pytest.fixture(scope="module")
def bag(tmp_path_factory, camera, messages):
    return camera.write_bag(tmp_path_factory.mktemp("bags") / "run", messages)


def read_manifest(directory):
    return json.loads((directory / "replay.json").read_text())


def test_replay_output_is_readable_with_embedded_definitions_only(
    tmp_path, camera, bag, run_replay
):
    assert run_replay(bag, "--out", tmp_path, "--video", "--outputs", "all") == 0
    topics = {}
    with AnyReader([tmp_path / "run"]) as reader:
        for connection, record_time, data in reader.messages():
            message = reader.deserialize(data, connection.msgtype)
            topics.setdefault(connection.topic, []).append((record_time, message))
    assert {"/saliency/points", "/saliency/overlay", "/saliency/maps/mdc"} <= set(topics)
    assert {len(entries) for entries in topics.values()} == {6}
    for index, (_, record_time, image) in enumerate(camera.make_images(6)):
        mask_time, mask = topics["/saliency/mask"][index]
        assert (mask_time, repr(mask.header)) == (record_time, repr(image.header))
        actual, expected = (
            mask.data.reshape(mask.height, mask.width) > 0,
            camera.make_ball_mask(index),
        )
        assert (actual & expected).sum() / (actual | expected).sum() > 0.8
        (region,) = topics["/saliency/regions"][index][1].regions
        assert (region.id, region.has_box) == (1, True)
        assert region.center.z == pytest.approx(1, abs=0.05)
    video = VideoReader(tmp_path / "run" / "overlay.mp4")
    assert (len(list(video)), video.rate) == (6, 20)


def test_replay_output_is_identical_across_thread_counts_and_formats(
    tmp_path, camera, messages, bag, run_replay, read_bag
):
    ros1 = camera.write_bag(tmp_path / "run", messages, "bag")
    model = ("--model", Settings.model)
    assert run_replay(bag, "--out", tmp_path / "a", *model, "--threads", 1) == 0
    assert run_replay(bag, "--out", tmp_path / "b", *model, "--threads", 3) == 0
    assert run_replay(ros1, "--out", tmp_path / "c", *model) == 0
    first = read_bag(tmp_path / "a/run")
    assert any(mask.data.any() for mask in read_bag(tmp_path / "a/run", "/saliency/mask"))
    assert first == read_bag(tmp_path / "b/run") == read_bag(tmp_path / "c/run")


def test_replay_with_delayed_depth_writes_every_cloud(tmp_path, camera, run_replay, read_bag):
    messages = (
        camera.make_images(3) + camera.make_depths(3, delay=10**7) + camera.make_calibration()
    )
    assert run_replay(camera.write_bag(tmp_path / "run", messages), "--out", tmp_path / "out") == 0
    clouds = read_bag(tmp_path / "out/run", "/saliency/points")
    assert [cloud.width > 0 for cloud in clouds] == [True] * 3


def test_replay_skips_and_counts_invalid_frames(tmp_path, camera, run_replay, read_bag, capsys):
    messages = camera.make_images(5)
    messages[0][2].encoding = "invalid"
    messages[2][2].data = np.zeros(10, np.uint8)
    messages[3] = (*messages[3][:2], b"\x00\x01\x00\x00junk")
    assert run_replay(camera.write_bag(tmp_path / "run", messages), "--out", tmp_path / "out") == 0
    assert len(read_bag(tmp_path / "out/run", "/saliency/mask")) == 2
    assert read_manifest(tmp_path / "out/run")["skipped"] == 3
    assert "skipped: 3; the first: unknown encoding 'invalid'" in capsys.readouterr().err


def test_replay_with_only_invalid_frames_fails_without_output(tmp_path, camera, run_replay, capsys):
    messages = camera.make_images(1)
    messages[0][2].encoding = "invalid"
    assert run_replay(camera.write_bag(tmp_path / "run", messages), "--out", tmp_path / "out") == 2
    assert "no usable frame" in capsys.readouterr().err
    assert not list((tmp_path / "out").iterdir())


def test_replay_of_truncated_bag_warns_and_sets_damaged(tmp_path, camera, run_replay, capsys):
    (file,) = list_storage_files(camera.write_bag(tmp_path / "run", camera.make_images(4)))
    file.write_bytes(file.read_bytes()[:-70_000])
    assert run_replay(file, "--out", tmp_path / "out") == 0
    assert "truncated" in capsys.readouterr().err
    assert [read_manifest(tmp_path / "out/run")[key] for key in ("frames", "damaged")] == [2, True]


def test_replay_options_override_parameter_file(tmp_path, bag, run_replay, read_bag):
    file = tmp_path / "robot.yaml"
    file.write_text("saliency:\n  ros__parameters:\n    min_area: 0.5\n    max_rate: 1.0\n")
    assert run_replay(bag, "--out", tmp_path / "a", "--params-file", file) == 0
    assert run_replay(bag, "--out", tmp_path / "b", "--params-file", file, "--min-area", 0.01) == 0
    for out, count in (("a", 0), ("b", 1)):
        arrays = read_bag(tmp_path / out / "run", "/saliency/regions")
        assert [len(array.regions) for array in arrays] == [count] * 6


def test_replay_namespace_selects_parameter_file_section(tmp_path, bag, run_replay, capsys):
    file = tmp_path / "robot.yaml"
    file.write_text("/rear/**: {ros__parameters: {threshold: 0.8}}")
    for namespace, threshold in (("rear", 0.8), ("front", 0.5)):
        out = tmp_path / namespace
        assert run_replay(bag, "--out", out, "--params-file", file, "--namespace", namespace) == 0
        assert read_manifest(out / "run")["recipe"]["threshold"] == threshold
        assert ("sets nothing" in capsys.readouterr().err) == (namespace == "front")


def test_replay_of_thermal_stream_with_dead_pixel_keeps_contrast(
    tmp_path, camera, run_replay, read_bag
):
    messages = camera.make_images(6)
    for index, (_, _, image) in enumerate(messages):
        counts = np.where(camera.make_ball_mask(index), 30001, 29001).astype("<u2")
        counts[5, 5] = 0
        counts[90:, :30] += np.uint16(2000 * (index == 3))  # A hot object in one frame.
        image.encoding, image.step, image.data = (
            "mono16",
            2 * image.width,
            counts.ravel().view("u1"),
        )
    bag = camera.write_bag(tmp_path / "run", messages)
    assert run_replay(bag, "--out", tmp_path / "out", "--outputs", "crops") == 0
    for index, array in enumerate(read_bag(tmp_path / "out/run", "/saliency/crops")):
        (ball,) = [crop for crop in array.crops if crop.roi.y_offset < 60]
        assert ball.roi.x_offset == pytest.approx(30 + 3 * index, abs=2)
        assert np.median(ball.image.data) > 200


def test_replay_rerun_is_skipped_only_if_config_is_unchanged(tmp_path, camera, run_replay, capsys):
    bag = camera.write_bag(tmp_path / "run", camera.make_images(2), "bag")
    options = ("--out", tmp_path / "out")
    assert run_replay(bag, *options) == 0
    inode = (tmp_path / "out/run/run.mcap").stat().st_ino
    assert run_replay(bag, *options, "--threads", 2) == 0
    assert "finished before" in capsys.readouterr().out
    assert run_replay(bag, *options, "--threshold", 0.7) == 2
    assert "differs in threshold; pass --force" in capsys.readouterr().err
    bag.unlink()
    camera.write_bag(bag, camera.make_images(2, shift=9), "bag")
    assert run_replay(bag, *options) == 2
    assert "differs in bag" in capsys.readouterr().err
    assert (tmp_path / "out/run/run.mcap").stat().st_ino == inode
    assert run_replay(bag, *options, "--force") == 0
    assert (tmp_path / "out/run/run.mcap").stat().st_ino != inode


def test_replay_rerun_detects_changed_ignore_mask_content(tmp_path, bag, run_replay, capsys):
    options = (bag, "--out", tmp_path / "out", "--ignore-mask", tmp_path / "body.png")
    for rows, status in ((1, 0), (1, 0), (2, 2)):
        write_image(tmp_path / "body.png", np.pad(np.full((rows, 9), 255, np.uint8), (9, 0)))
        assert run_replay(*options) == status
    assert "differs in ignore_mask" in capsys.readouterr().err


def test_replay_with_force_keeps_user_files(tmp_path, bag, run_replay, capsys):
    assert run_replay(bag, "--out", tmp_path, "--video") == 0
    (tmp_path / "run/notes.txt").write_text("user data")
    assert run_replay(bag, "--out", tmp_path, "--force") == 0
    outputs = {"run.mcap", "metadata.yaml", "replay.json"}
    assert {file.name for file in (tmp_path / "run").iterdir()} == {"notes.txt", *outputs}
    (tmp_path / "run/overlay.mp4").write_text("user data")
    assert run_replay(bag, "--out", tmp_path, "--force", "--video") == 2
    assert "overlay.mp4 exists and is not an output" in capsys.readouterr().err
    for name in sorted(outputs):
        (tmp_path / "run" / name).write_text("junk")
        assert run_replay(bag, "--out", tmp_path, "--force") == 0
    for filename in ("notes.txt", "overlay.mp4"):
        assert (tmp_path / "run" / filename).read_text() == "user data"


def test_replay_with_force_keeps_recording_that_has_stray_manifest(
    tmp_path, camera, bag, run_replay, read_bag
):
    other = camera.write_bag(tmp_path / "run", camera.make_images(1))
    (other / "replay.json").write_text("{}")
    assert run_replay(bag, "--out", tmp_path, "--force") == 2
    assert len(read_bag(other, "/camera/image_raw")) == 1


def test_replay_with_force_keeps_input_bag(bag, run_replay, read_bag):
    before = read_bag(bag)
    assert run_replay(bag, "--out", bag.parent, "--force") == 2
    assert read_bag(bag) == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--image", "/missing"], "on /missing; it has them on /camera/"),
        (["--outputs", "masks"], "no output 'masks'"),
        (["--params-file", "missing.yaml"], "missing.yaml"),
        (["--threshold", "7"], "threshold must be from"),
    ],
)
def test_replay_with_invalid_option_prints_one_error_line(
    tmp_path, bag, run_replay, capsys, options, cause
):
    assert run_replay(bag, "--out", tmp_path, *options) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("jobs", "signum"), [(1, signal.SIGINT), (2, signal.SIGTERM)])
def test_replay_interrupted_by_signal_leaves_no_files(
    tmp_path, tmp_path_factory, camera, jobs, signum
):
    temporary = tmp_path_factory.mktemp("t")
    frames = camera.make_images(20) * 50
    bags = [camera.write_bag(tmp_path / name, frames, compression="STORAGE") for name in "ab"]
    command = [sys.executable, "-m", "saliency_ros.cli", "replay", *bags, "--jobs", str(jobs)]
    with subprocess.Popen(
        [*command, "--model", "mdc", "--out", tmp_path / "out"],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(temporary)},
        # A shell starts background jobs with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not any(
            file.stat().st_size > 10**4 for file in tmp_path.glob("out/.partial*/new/*/*.mcap")
        ):
            time.sleep(0.01)
        process.send_signal(signum)
        errors = process.communicate()[1]
    assert process.returncode == 130, errors
    assert "Traceback" not in errors
    assert errors.endswith("saliency: interrupted\n")
    assert not [*(tmp_path / "out").iterdir(), *temporary.iterdir()]


@pytest.mark.parametrize("name", ["raw", "compressed"])
def test_replay_of_real_multi_camera_bag_requires_image_option(
    tmp_path, data_dir, run_replay, read_bag, capsys, name
):
    bag = data_dir / "bags" / f"{name}.bag"
    topic = "/spot/camera/hand_color/image" + ("/compressed" if name == "compressed" else "")
    assert run_replay(bag, "--out", tmp_path) == 2
    listed = capsys.readouterr().err
    assert topic in listed
    assert "/spot/depth" not in listed
    assert run_replay(bag, "--out", tmp_path, "--image", topic) == 0
    (mask,) = read_bag(tmp_path / name, "/saliency/mask")
    assert (mask.width, mask.header.frame_id) == (640, "gripper_color_camera_z_forward")


@pytest.mark.parametrize(("fixed_frame", "warning_count"), [("odom", 0), ("map", 1)])
def test_replay_warns_only_if_tf_lacks_fixed_frame(
    tmp_path, camera, run_replay, fixed_frame, warning_count
):
    def make_tf_entry(topic, index, parent, child):
        header = camera.make_header(index, parent)
        stamped = make_message("geometry_msgs/msg/TransformStamped", header=header)
        stamped.child_frame_id, stamped.transform.rotation.w = child, 1.0
        if child == "camera":
            rotation, stamped.transform.translation.z = stamped.transform.rotation, 0.5
            rotation.x, rotation.y, rotation.z, rotation.w = -0.5, 0.5, -0.5, 0.5
        message = make_message("tf2_msgs/msg/TFMessage", transforms=[stamped])
        return topic, header.stamp.sec * 10**9 + header.stamp.nanosec, message

    tf = [make_tf_entry("/tf_static", 0, "base", "camera")]
    tf += [make_tf_entry("/tf", index, "odom", "base") for index in range(3)]
    bag = camera.write_bag(tmp_path / "run", camera.make_images(3) + camera.make_calibration() + tf)
    assert run_replay(bag, "--out", tmp_path / "out", "--fixed-frame", fixed_frame) == 0
    actual = json.loads((tmp_path / "out/run/replay.json").read_text())["warnings"]
    assert ["does not join 'camera' to 'map'" in line for line in actual] == [True] * warning_count
