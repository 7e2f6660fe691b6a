"""The results of `saliency bench`. No test here depends on speed."""

import json
import platform
import sys
from pathlib import Path

import numpy as np
import pytest

from saliency_ros import Pipeline
from saliency_ros.benchmark.case import BenchmarkCase
from saliency_ros.benchmark.frames import generate_frames
from saliency_ros.benchmark.machine import describe_machine
from saliency_ros.core.arrays import resize_nearest
from saliency_ros.core.settings import Settings
from saliency_ros.io.images import write_image
from saliency_ros.offline.datasets.instance_dataset import find_frames

SMALL = ("--model", "mdc", "--device", "cpu", "--size", "160x120", "--frames", 3)


@pytest.fixture
def run_bench(run_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("SALIENCY_DATA", str(tmp_path / "data"))
    return lambda *argv: run_cli("bench", *SMALL, *argv)


def write_baseline_model(path):
    """Write a network with U²-Netp's input and output."""
    onnx = pytest.importorskip("onnx", reason="the train extra is not installed")
    make = onnx.helper
    ports = [
        make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, channels, 320, 320])
        for name, channels in (("in", 3), ("out", 1))
    ]
    node = make.make_node("ReduceMean", ["in"], ["out"], axes=[1])
    graph = make.make_graph([node], "baseline", ports[:1], ports[1:])
    path.parent.mkdir()
    onnx.save(make.make_model(graph, ir_version=8, opset_imports=[make.make_opsetid("", 13)]), path)


def test_bench_with_default_baseline_reports_each_interface(run_bench, tmp_path):
    write_baseline_model(tmp_path / "peers/u2netp.onnx")
    ballast = np.ones(10**9, np.uint8)
    status, text, _ = run_bench("--interface", "library,stream,replay,depth,detect", "--json")
    assert status == 0
    rows = {row["interface"]: row for row in json.loads(text)["results"]}
    assert list(rows) == ["library", "stream", "replay", "depth", "detect"]
    for row in rows.values():
        assert (row["frames"], row["width"], row["devices"]["kernels"]) == (3, 160, "cpu")
        assert 0 < sum(stage["mean_ms"] for stage in row["stages"].values()) < row["mean_ms"] + 1e-6
        assert row["times_faster"] == pytest.approx(row["peer_p50_ms"] / row["p50_ms"])
        assert 30 < row["peak_mb"] < ballast.nbytes / 1e6, "the caller's memory must not count"
    assert rows["replay"]["replay_overhead"] > 1


@pytest.fixture
def rgbd_dir(tmp_path, draw_ball):
    """An RGB-D dataset: a ball at 1.5 m on the optical axis, in front of a wall at 3 m."""
    rgb, mask = draw_ball(80)
    write_image(tmp_path / "rgbd/images/0.png", rgb)
    write_image(tmp_path / "rgbd/depth/0.png", np.where(mask, 1500, 3000).astype(np.uint16))
    camera = {"width": 160, "height": 120, "fx": 160, "fy": 160, "cx": 80, "cy": 60}
    (tmp_path / "rgbd/camera.json").write_text(json.dumps(camera))
    return tmp_path / "rgbd"


def test_generate_frames_resized_from_rgbd_preserves_3d_geometry(rgbd_dir):
    settings, images = Settings(model="mdc", device="cpu"), find_frames(rgbd_dir, labelled=False)
    (frame,) = generate_frames(BenchmarkCase("library", settings, (480, 240), 1, images, True), 1)
    (region,) = Pipeline(model="mdc", device="cpu")(
        frame.rgb, depth=frame.depth, camera=frame.camera
    ).regions
    assert region.box.center == pytest.approx([0, 0, 1.5], abs=0.02)
    assert region.box.size[:2] == pytest.approx([0.42, 0.42], abs=0.04)


def test_bench_with_depth_input_passes_depth_to_each_interface(run_bench, rgbd_dir):
    argv = ("--interface", "library,replay,detect", "--input", "depth", "--photos", rgbd_dir)
    status, text, errors = run_bench(*argv, "--json")
    rows = json.loads(text)["results"]
    assert (status, errors, [row["depth"] for row in rows]) == (0, "", [True] * 3)
    assert "boxes" in rows[0]["stages"]


def test_generate_frames_with_unaligned_depth_matches_after_registration(rgbd_dir):
    images, settings = find_frames(rgbd_dir, labelled=False), Settings(model="mdc")
    (frame,) = generate_frames(
        BenchmarkCase("library", settings, (160, 120), 1, images, True, aligned=False), 1
    )
    ball = images[0].read_depth() < 2000
    assert np.mean(((frame.depth > 0) & (frame.depth < 2000))[ball]) < 0.85
    assert np.mean(resize_nearest(frame.get_aligned_depth(), ball.shape)[ball] < 2) > 0.97


def test_generate_frames_with_object_count_yields_that_many_static_objects():
    case = BenchmarkCase("stream", Settings(), (640, 480), 1, depth=True, object_count=5)
    pipeline, centers = Pipeline(device="cpu"), []
    for index, frame in enumerate(generate_frames(case, 7)):
        result = pipeline(frame.rgb, index, depth=frame.depth, camera=frame.camera, pose=frame.pose)
        centers.append(sorted(region.box.center[0] for region in result.regions))
    assert len(result.objects) == 5
    assert centers[-1] == pytest.approx(centers[0], abs=0.008), "the camera moved 2 cm"


def test_bench_label_with_unaligned_depth_and_tf_processes_all_frames(run_cli):
    argv = ("--interface", "label", "--input", "unaligned", "--objects", 2, "--frames", 2)
    small = ("--size", "160x120", "--device", "cpu", "--no-peer", "--json")
    status, text, errors = run_cli("bench", *argv, *small)
    (row,) = json.loads(text)["results"]
    assert (status, errors, row["frames"]) == (0, "", 2)


def test_detect_with_rgbd_directory_writes_3d_box(run_cli, rgbd_dir, tmp_path):
    assert run_cli("detect", rgbd_dir, "--model", "mdc", "--out", tmp_path / "out")[0] == 0
    (region,) = json.loads((tmp_path / "out/regions.jsonl").read_text())["regions"]
    assert region["box"]["center"] == pytest.approx([0, 0, 1.5], abs=0.02)


@pytest.mark.skipif(platform.machine() != "x86_64" or sys.platform != "linux", reason="x86 Linux")
def test_describe_machine_on_x86_matches_cpuinfo_flags():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    names = {"AVX2": {"avx2"}, "AVX-512": {"avx512f"}, "VNNI": {"avx512_vnni", "avx_vnni"}}
    reported = describe_machine()["instructions"].split(", ")
    assert [name in reported for name in names] == [bool(flags & keys) for keys in names.values()]


def test_bench_with_custom_images_and_no_baseline_prints_table(run_bench, tmp_path, draw_ball):
    write_image(tmp_path / "images/a.png", draw_ball()[0])
    status, text, _ = run_bench("--interface", "library", "--photos", tmp_path / "images")
    assert status == 0
    assert f"photos: 1 from {tmp_path / 'images'}\npeer: none" in text
    (row,) = (line.split() for line in text.splitlines() if line.startswith("mdc"))
    assert row[:7] + row[-2:] == ["mdc", "library", "colour", "160x120", "cpu", "1", "3", "-", "-"]
    assert row[7] == "1", "the ball is the one region"


def test_bench_with_bad_baseline_or_worker_error_prints_one_line(run_bench, tmp_path):
    (tmp_path / "bad.onnx").write_text("not ONNX")
    for option, name in (("--peer", "bad.onnx"), ("--ignore-mask", "missing.png")):
        status, _, errors = run_bench("--interface", "library", option, tmp_path / name)
        (line,) = errors.splitlines()
        assert status == 2
        assert name in line


@pytest.mark.ros
@pytest.mark.parametrize(
    ("interface", "source", "rate"),
    [("node", "colour", 0), ("node", "unaligned", 4), ("find", "depth", 0)],
)
def test_bench_over_dds_reports_latency_memory_and_rate(
    run_bench, rgbd_dir, interface, source, rate
):
    pytest.importorskip("rclpy", reason="ROS 2 is not sourced")
    pytest.importorskip("saliency_ros.msg", reason="the package is not built with colcon")
    argv = ("--interface", interface, "--input", source, "--rate", rate, "--photos", rgbd_dir)
    status, text, _ = run_bench(*argv, "--json")
    (row,) = json.loads(text)["results"]
    assert (status, row["frames"], row["sent"], row["p50_ms"] > 0) == (0, 3, 3, True)
    assert 30 < row["resident_mb"] <= row["peak_mb"]
    assert row["rate"] == pytest.approx(rate, rel=0.5)


@pytest.mark.ros
def test_bench_soak_with_depth_counts_objects_and_exits_cleanly(run_cli):
    pytest.importorskip("rclpy", reason="ROS 2 is not sourced")
    pytest.importorskip("saliency_ros.msg", reason="the package is not built with colcon")
    argv = ("--targets", "--seconds", 0, "--soak", 1, "--input", "depth", "--device", "cpu")
    lines = [line.split(" | ") for line in run_cli("bench", *argv)[1].splitlines()]
    rows = {line[0].removeprefix("| soak: "): line[1:] for line in lines}
    assert rows["exit"] == ["status 0, no traceback", "met |"]
    assert int(rows["objects"][0].split()[0]) >= 15
