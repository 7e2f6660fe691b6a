"""Comparison of outputs other than masks: a real replay is rewritten with one fault at a time."""

import json
import shutil

import numpy as np
import pytest

from saliency_ros.bags import compare as compare_module
from saliency_ros.bags.compare import compare
from saliency_ros.bags.discovery import list_storage_files
from saliency_ros.bags.reader import open_bag
from saliency_ros.bags.regression.metrics import (
    DISTANCE_FUNCTIONS,
    compute_label_iou,
    read_cloud_points,
)
from saliency_ros.bags.tolerance import Tolerance
from saliency_ros.bags.writer import write_bag
from saliency_ros.cli.main import main
from saliency_ros.ros.output.topics import OUTPUT_TYPES
from saliency_ros.ros.typestore import make_message

FRAME_COUNT = 6


@pytest.fixture(scope="module")
def baseline(tmp_path_factory, camera, run_replay):
    directory = tmp_path_factory.mktemp("3d")
    messages = (
        camera.make_images(FRAME_COUNT)
        + camera.make_depths(FRAME_COUNT)
        + camera.make_calibration()
    )
    assert (
        run_replay(camera.write_bag(directory / "run", messages), "--out", directory / "out") == 0
    )
    return directory / "out/run"


def rewrite_replay(source, target, change):
    """Copy `source` through `change(output, frame, message)`, which drops a message by False."""
    with open_bag(source) as reader:
        types = {topic: info.typename for topic, info in reader.topics.items()}
        times = sorted({record.time for record in reader.iter_records(types)})
        with write_bag(target, types) as write:
            for record in reader.iter_records(types):
                message, output = reader.deserialise(record), record.topic.split("/")[2]
                if change(output, times.index(record.time), message) is not False:
                    write(record.topic, record.time, message)
    return target


@pytest.fixture
def make_variant(tmp_path, baseline):
    return lambda change, name="new": rewrite_replay(baseline, tmp_path / name, change)


def fill_cloud(cloud, points, layout=(("x", "<f4"), ("y", "<f4"), ("z", "<f4"))):
    rows = np.zeros(len(points), list(layout))
    rows["x"], rows["y"], rows["z"] = points.T
    codes = {"u4": 6, "f4": 7, "f8": 8}
    cloud.fields = [
        make_message(
            "sensor_msgs/msg/PointField", name=name, offset=offset, datatype=codes[dtype.str[1:]]
        )
        for name, (dtype, offset) in rows.dtype.fields.items()
    ]
    cloud.height, cloud.width, cloud.data = 1, len(rows), rows.view(np.uint8)
    cloud.point_step, cloud.row_step = rows.itemsize, rows.nbytes
    cloud.is_bigendian = layout[-1][1].startswith(">")
    return cloud


def apply_to_one_frame(output, change):
    return lambda name, frame, message: change(message) if (name, frame) == (output, 2) else None


def translate_cloud(offset):
    return lambda cloud: fill_cloud(cloud, read_cloud_points(cloud) + offset)


def offset_region_field(field, offset):
    def change(array):
        getattr(array.regions[0], field).x += offset

    return change


@pytest.mark.parametrize(
    ("output", "change", "expected"),
    [
        ("points", lambda cloud: False, "points message: lost or gained 1"),
        (
            "points",
            lambda cloud: fill_cloud(cloud, np.empty((0, 3))),
            "points cloud: lost or gained 1",
        ),
        ("points", translate_cloud((0, 0, 0.1)), "the furthest by 0.100 m"),
        (
            "points",
            translate_cloud((0.1, 0, 0)),
            "points cloud: lost or gained 0, moved by over 0.05 m 1",
        ),
        ("points", translate_cloud(np.nan), "points cloud: lost or gained 1"),
        (
            "points",
            lambda cloud: fill_cloud(cloud, read_cloud_points(cloud)[: cloud.width // 2]),
            "points",
        ),
        ("points", lambda cloud: setattr(cloud.header, "frame_id", "map"), "points frame_id"),
        ("clearing", translate_cloud((0, 0, 0.5)), "clearing cloud"),
        ("regions", offset_region_field("center", 0.1), "regions box"),
        ("regions", offset_region_field("center", np.nan), "regions box: lost or gained 1"),
        ("regions", offset_region_field("bearing", 0.1), "regions bearing"),
        ("regions", lambda array: setattr(array.regions[0], "has_box", False), "regions box"),
        ("regions_3d", offset_region_field("size", 0.1), "regions_3d box"),
        ("regions_3d", lambda array: array.regions.clear(), "regions_3d box: lost or gained 1"),
    ],
)
def test_compare_with_one_3d_fault_reports_one_change(
    baseline, make_variant, output, change, expected
):
    new = make_variant(apply_to_one_frame(output, change))
    for comparison in (compare(baseline, new), compare(new, baseline)):
        total, line = comparison.failures()
        assert total == "changes in 3D: 1, over 0"
        assert expected in line
        assert line.endswith("at 1700000000.100000000")
        assert comparison.failures(Tolerance(max_3d_changes=1)) == []


def test_compare_with_small_cloud_shift_fails_only_below_max_shift(baseline, make_variant):
    comparison = compare(
        baseline, make_variant(apply_to_one_frame("points", translate_cloud((0, 0, 0.03))))
    )
    assert comparison.summarise()["largest_shift"] == pytest.approx(0.03, abs=1e-4)
    assert comparison.failures() == []
    assert comparison.failures(Tolerance(max_shift=0.02))


@pytest.mark.parametrize("order", "<>")
def test_compare_ignores_cloud_layout_and_point_order(baseline, make_variant, order):
    layout = [
        (name, order + dtype) for name, dtype in zip("izyx", ("u4", "f8", "f4", "f4"), strict=True)
    ]
    new = make_variant(
        apply_to_one_frame(
            "points", lambda cloud: fill_cloud(cloud, read_cloud_points(cloud)[::-1], layout)
        )
    )
    assert compare(baseline, new).failures(Tolerance(max_shift=0)) == []


def test_cloud_distance_ignores_subsampling_but_detects_small_object():
    wall = np.dstack([*np.mgrid[-5:5:0.12, -5:5:0.12], np.full((84, 84), 10)]).reshape(-1, 3)
    can = np.random.default_rng(0).normal((0, 0, 2), 0.02, (30, 3))

    def compute_distance(points):
        clouds = [fill_cloud(make_message(OUTPUT_TYPES["points"]), xyz) for xyz in (wall, points)]
        return dict(DISTANCE_FUNCTIONS[OUTPUT_TYPES["points"]](*clouds))["cloud"]

    assert compute_distance(wall + np.array([0.06, 0.06, 0])) == 0
    assert compute_distance(np.vstack([wall, can])) == pytest.approx(8, abs=0.1)


def test_compare_with_replay_lacking_depth_reports_lost_3d_outputs(
    tmp_path, baseline, run_replay, capsys
):
    assert run_replay(baseline.parents[1] / "run", "--out", tmp_path, "--depth", "none") == 0
    capsys.readouterr()
    assert main(["compare", str(baseline), str(tmp_path), "--json"]) == 1
    failures = json.loads(capsys.readouterr().out)["failures"]
    for output in ("points", "clearing", "regions_3d", "markers"):
        assert any(line.startswith(f"{output} message: lost or gained 6") for line in failures)


def test_compare_with_output_only_in_candidate_passes_with_note(baseline, make_variant):
    comparison = compare(make_variant(lambda output, *_: output != "clearing"), baseline)
    assert comparison.failures() == []
    assert comparison.notes == ["run: only the new replay has clearing"]


def test_compare_counts_missing_frame_once(baseline, make_variant):
    new = make_variant(lambda output, frame, message: frame != 2)
    assert compare(baseline, new).failures(Tolerance(max_missing=1)) == []


def test_compare_counts_messages_evicted_by_max_pending(baseline, make_variant, monkeypatch):
    monkeypatch.setattr(compare_module, "MAX_PENDING", 2)
    new = make_variant(lambda output, frame, message: output != "points" or frame == 5)
    assert compare(baseline, new).summarise()["lost_or_gained_in_3d"] == 5


def test_compare_with_looping_stamps_matches_every_frame(make_variant, monkeypatch):
    def set_looping_stamp(output, frame, message):
        if hasattr(message, "header"):
            message.header.stamp.sec, message.header.stamp.nanosec = 10 + frame % 3, 0

    monkeypatch.setattr(compare_module, "MAX_PENDING", 1)
    comparison = compare(make_variant(set_looping_stamp, "a"), make_variant(set_looping_stamp, "b"))
    assert (comparison.frames, comparison.failures()) == (FRAME_COUNT, [])


@pytest.mark.parametrize(
    ("ids", "changes"), [([7] * 6, 0), ([1, 1, 1, 2, 2, 2], 1), ([1, 2, 3, 4, 5, 6], 5)]
)
def test_compare_counts_id_changes_regardless_of_id_values(baseline, make_variant, ids, changes):
    def replace_id(output, frame, message):
        if output == "regions":
            message.regions[0].id = ids[frame]

    new = make_variant(replace_id)
    for comparison in (compare(baseline, new), compare(new, baseline)):
        assert comparison.id_changes == changes
        assert bool(comparison.failures()) == bool(changes)
        assert comparison.failures(Tolerance(max_id_changes=changes)) == []


def test_compute_label_iou_is_invariant_to_label_values():
    labels = np.array([[0, 1, 1, 1, 2]], np.uint16)
    assert compute_label_iou(labels, np.array([[0, 9, 9, 9, 1]], np.uint16)) == 1
    assert compute_label_iou(labels, np.array([[0, 1, 1, 1, 1]], np.uint16)) == 0.75
    assert compute_label_iou(labels, 0 * labels) == 0


def test_compare_checks_labels_only_if_both_replays_have_them(tmp_path, baseline, run_replay):
    assert run_replay(baseline.parents[1] / "run", "--out", tmp_path, "--outputs", "all") == 0
    assert compare(tmp_path / "run", baseline).failures() == []

    def split_label(output, frame, message):
        if output == "labels":
            labels = message.data.view("<u2").copy()
            labels[: len(labels) // 2] *= 2
            message.data = labels.view(np.uint8)

    (line,) = compare(
        tmp_path / "run", rewrite_replay(tmp_path / "run", tmp_path / "new", split_label)
    ).failures()
    assert "labels' IoU is 0.5" in line


def test_compare_of_corrupt_bag_replay_fails_unless_allow_damaged(tmp_path, camera, run_replay):
    (file,) = list_storage_files(camera.write_bag(tmp_path / "run", camera.make_images(4)))
    file.write_bytes(file.read_bytes()[:-70_000])
    assert run_replay(file, "--out", tmp_path / "out") == 0
    comparison = compare(tmp_path / "out", tmp_path / "out/run/run.mcap")
    assert comparison.failures()[1].endswith("run.mcap was made from a damaged bag")
    assert comparison.failures(Tolerance(allow_damaged=True)) == []


@pytest.mark.parametrize(("invalid_count", "should_pass"), [(1, True), (2, False), (19, False)])
def test_compare_limits_invalid_frames_common_to_both_replays(
    tmp_path, camera, run_replay, invalid_count, should_pass
):
    messages = camera.make_images(20)
    for _, _, image in messages[:invalid_count]:
        image.encoding = "invalid"
    assert run_replay(camera.write_bag(tmp_path / "run", messages), "--out", tmp_path / "out") == 0
    comparison = compare(tmp_path / "out", tmp_path / "out")
    assert (not comparison.failures()) == should_pass
    assert comparison.failures(Tolerance(max_bad_share=invalid_count / 20)) == []


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"frames": 9}, "contains 6 of its 9"),
        ({"version": 99}, "later"),
        ({"skipped": "x"}, "corrupt"),
    ],
)
def test_compare_with_inconsistent_manifest_fails(tmp_path, baseline, change, expected):
    manifest = shutil.copytree(baseline, tmp_path / "run") / "replay.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    (line,) = compare(baseline, tmp_path / "run").failures()
    assert expected in line
