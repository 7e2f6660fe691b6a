"""Files that users stored with a release must load completely; see README.md."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml

from saliency_ros import Pipeline
from saliency_ros.bags.reader import open_bag
from saliency_ros.bags.replay.task import ReplayManifest
from saliency_ros.cli.main import main
from saliency_ros.compute.weights import read_weights
from saliency_ros.io.images import read_image
from saliency_ros.offline.datasets.instance_dataset import find_frames, read_manifest
from saliency_ros.ros.parameters.parameter_file import read_parameter_file
from saliency_ros.ros.parameters.settings import NodeSettings
from saliency_ros.ros.typestore import load_typestore

FAST_OPTIONS = ("--model", "mdc", "--device", "cpu")


@pytest.fixture
def release():
    return "0.2.0"


@pytest.fixture(autouse=True)
def copy_release_files(release, tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name(release), tmp_path / "stored")
    monkeypatch.chdir(tmp_path / "stored")


def collect_key_paths(value, path=""):
    """Return the set of paths of all keys in the parsed JSON `value`."""
    if isinstance(value, dict):
        return {path}.union(
            *(collect_key_paths(inner, f"{path}/{key}") for key, inner in value.items())
        )
    return (
        {path}.union(*(collect_key_paths(item, path) for item in value))
        if type(value) is list
        else {path}
    )


@pytest.mark.parametrize(
    ("model", "file"),
    [("rules", "mine.rules"), ("pixelwise", "mine.pixelwise"), ("multilevel", "mine.npz")],
)
def test_released_weights_reproduce_stored_map(model, file):
    result = Pipeline(model=model, weights=file, device="cpu")(read_image(Path("disc.png")))
    expected = cv2.imread(f"{file}.png", cv2.IMREAD_GRAYSCALE)
    assert cv2.absdiff(result.saliency, expected).mean() < 1
    assert len(result.regions) == 1


@pytest.mark.parametrize("release", ["0.2.0", "0.3.0"])
def test_released_parameter_file_loads_every_value_without_warning(caplog):
    (section,) = yaml.safe_load(Path("parameters.yaml").read_text("utf-8")).values()
    settings = NodeSettings(**read_parameter_file(Path("parameters.yaml")))
    written = section["ros__parameters"] | {"detectors": ()}  # The file encodes () as [""].
    assert len(written) > 15
    assert {name: getattr(settings, name) for name in written} == written
    assert not caplog.messages


def read_replay():
    """Check the replay's type hashes. Return its message count and each topic's last message."""
    bag = yaml.safe_load(Path("replays/camera/metadata.yaml").read_text())
    topics = bag["rosbag2_bagfile_information"]["topics_with_message_count"]
    for topic in (entry["topic_metadata"] for entry in topics):
        assert load_typestore().hash_rihs01(topic["type"]) == topic["type_description_hash"]
    with open_bag(Path("replays/camera")) as recording:
        records = list(recording.iter_records(recording.topics))
        last_messages = {record.topic: recording.deserialise(record) for record in records}
    assert recording.corruption == []
    return len(records), last_messages


def test_released_bag_matches_current_type_hashes_and_reads_completely():
    count, last_messages = read_replay()
    assert (count, len(last_messages)) == (18, 9)
    (region,) = last_messages["/saliency/regions_3d"].regions
    assert (region.id, region.roi.width, region.center.z) == (1, 47, pytest.approx(1.5, abs=0.01))


@pytest.mark.parametrize("release", ["0.3.0"])
def test_released_tracking_bag_reads_completely_and_matches_new_replay():
    count, last_messages = read_replay()
    assert (count, len(last_messages)) == (25, 7)
    message = last_messages["/saliency/objects"]
    (tracked,) = message.objects
    assert (tracked.id, tracked.in_view, message.header.frame_id) == (1, True, "odom")
    outputs = ",".join(
        topic.removeprefix("/saliency/") for topic in last_messages if "/tf" not in topic
    )
    arguments = ("--max-points", "100", "--outputs", outputs)
    assert main(["replay", "camera", "--out", "now", *FAST_OPTIONS, *arguments]) == 0
    assert main(["compare", "replays", "now"]) == 0
    (frame,) = find_frames(Path("set"))
    (region,) = Pipeline(model="mdc", device="cpu")(frame.read_rgb()).regions
    assert tracked.descriptor @ region.descriptor > 0.99


@pytest.mark.parametrize("release", ["0.3.0"])
def test_released_objects_weights_reproduce_stored_maps():
    (frame,) = find_frames(Path("set"))
    pipeline = Pipeline(model="objects", weights="mine.npz", device="cpu")
    depth_arguments = {"depth": frame.read_depth(), "camera": frame.read_camera()}
    result = pipeline(frame.read_rgb(), maps=["things", "height"], **depth_arguments)
    for name in ("things", "height"):
        expected = cv2.imread(f"mine.{name}.png", cv2.IMREAD_GRAYSCALE)
        assert cv2.absdiff(result.maps[name], expected).mean() < 1
    assert len(result.regions) == 1


@pytest.mark.parametrize("release", ["0.3.0"])
def test_released_full_size_objects_weights_run_and_restore_for_fine_tuning():
    from saliency_ros.offline.training.instance.export import get_tensors, restore_networks

    (frame,) = find_frames(Path("set"))
    pipeline = Pipeline(model="objects", weights="zeros.npz", device="cpu")
    assert pipeline(frame.read_rgb(), maps=["things"]).maps["things"] == pytest.approx(127.5, abs=1)
    weights = read_weights(Path("zeros.npz"), "objects")
    assert get_tensors(restore_networks(weights)).keys() == weights.tensors.keys()


@pytest.mark.parametrize("release", ["0.3.0"])
def test_released_dataset_loads_completely_and_is_replaced_with_force():
    (frame,) = find_frames(Path("set"))
    assert read_manifest(Path("set"))["labels"] == "model-labelled"
    assert frame.coco is None  # COCO files are used only after they are edited.
    assert (np.sum(frame.read_objects() == 1), frame.read_depth()[60, 50]) == (1259, 1000)
    assert (frame.read_camera().fx, frame.read_ground()[60, 50]) == (150, 0)
    assert main(["label", "camera", "--out", "set", "--empty", "--force", "--device", "cpu"]) == 0
    assert not find_frames(Path("set"))[0].read_objects().any()


def test_released_replay_compares_as_baseline_and_is_replaced_with_force(capsys):
    manifest = ReplayManifest.load(Path("replays/camera"))
    assert (manifest.frames, manifest.with_depth, manifest.damaged) == (2, 2, False)
    shutil.copytree("replays", "baseline")
    assert main(["compare", "baseline", "replays"]) == 0
    outputs = json.loads(Path("replays/camera/replay.json").read_text())["recipe"]["outputs"]
    arguments = ("--max-points", "100", "--outputs", ",".join(outputs), "--force")
    assert main(["replay", "camera", "--out", "replays", *FAST_OPTIONS, *arguments]) == 0
    capsys.readouterr()
    main(["compare", "baseline", "replays", "--json"])
    comparison = json.loads(capsys.readouterr().out)
    assert (comparison["frames"], comparison["regions_lost"]) == (2, 0)
    assert comparison["lowest_iou"] > 0.95
    assert collect_key_paths(comparison) >= collect_key_paths(
        json.loads(Path("compare.json").read_text())
    )


def test_detect_replaces_released_output_and_keeps_json_keys():
    expected = json.loads(Path("detect/regions.jsonl").read_text())
    assert main(["detect", "disc.png", "--out", "detect", "--force", *FAST_OPTIONS]) == 0
    actual = json.loads(Path("detect/regions.jsonl").read_text())
    assert not Path("detect/maps").exists()
    assert collect_key_paths(actual) >= collect_key_paths(expected)
    assert np.allclose(actual["regions"][0]["centroid"], expected["regions"][0]["centroid"], atol=1)


@pytest.mark.parametrize(
    "arguments",
    [
        "evaluate set --empty-scenes 2",
        "bench --interface depth --size 160x120 --frames 1 --no-peer --photos disc.png",
    ],
)
def test_command_json_output_keeps_released_version_and_keys(arguments, capsys):
    for source, target in (("disc.png", "set/images"), ("detect/masks/disc.png", "set/masks")):
        Path(target).mkdir(parents=True)
        shutil.copy(source, target)
    assert main([*arguments.split(), *FAST_OPTIONS, "--json"]) == 0
    actual, expected = map(
        json.loads, (capsys.readouterr().out, Path(f"{arguments.split()[0]}.json").read_text())
    )
    assert actual["version"] == expected["version"]
    assert not collect_key_paths(expected) - collect_key_paths(actual)
