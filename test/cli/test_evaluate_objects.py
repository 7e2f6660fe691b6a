import json
import re
from base64 import b64decode

import cv2
import numpy as np
import pytest

from saliency_ros.core.camera import Camera
from saliency_ros.detectors import ft
from saliency_ros.io.images import write_image
from saliency_ros.offline.datasets.writer import DatasetWriter
from saliency_ros.visualisation.overlay import COLOURS

NAME = "<b>& pile"


@pytest.fixture
def dataset(tmp_path):
    """A frame with five objects and a map that gives every match outcome, and an empty frame."""
    ids, saliency = np.zeros((2, 120, 160), np.uint8)
    ids[10:40, 10:40], ids[10:30, 60:80], ids[10:30, 82:102] = 1, 2, 3
    ids[50:90, 10:70], ids[60:66, 140:146], ids[100:] = 4, 5, 255
    saliency[10:40, 10:40] = saliency[10:30, 60:102] = saliency[105:] = 255
    saliency[50:90, 10:70], saliency[50:90, 30:70:20] = 255, 0
    writer = DatasetWriter(tmp_path)
    for name, objects in ((NAME, ids), ("empty", ids * (ids == 255))):
        depth = np.where(objects == 1, 0.5, 1.0)
        rgb = np.full((120, 160, 3), 128, np.uint8)
        writer.add_frame(name, rgb, objects, depth=depth, camera=Camera(160, 120, 99, 99, 80, 60))
        write_image(tmp_path / f"maps/{name}.png", saliency * ((objects == 255) | (name == NAME)))
    writer.finalise()
    return tmp_path


@pytest.fixture
def run_evaluate(run_cli, dataset):
    def run(*argv):
        argv = "--json", "--device", "cpu", "--empty-scenes", 1, *argv
        status, text, errors = run_cli("evaluate", dataset, *argv)
        assert status == 0, errors
        document = json.loads(text)
        assert (document["version"], document["labels"]) == (1, "model-labelled")
        return {result["name"]: result for result in document["results"]}

    return run


@pytest.fixture
def near_detector(monkeypatch):
    """Replace `ft` with a detector of near pixels, which are invisible in the grey image."""
    monkeypatch.setattr(ft, "NEEDS", ("depth", "camera"), raising=False)
    monkeypatch.setattr(ft, "detect", lambda scene: np.float32(scene.depth_at(scene.shape) < 0.7))


def test_evaluate_with_instances_counts_each_outcome_and_ignores_void(run_evaluate, dataset):
    (row,) = run_evaluate("--maps", dataset / "maps").values()
    objects = row["objects"]
    counts = [objects[key] for key in ("objects", "found", "missed", "merged", "split", "extra")]
    assert counts == [5, 1, 1, 2, 1, 4]
    assert (objects["extra_per_frame"], objects["depth"]) == (2, "not used")
    assert objects["by_size"]["small"]["missed"] == 1
    assert row["mask_precision"] == pytest.approx(1 - 40 / (900 + 840 + 58 * 40))
    assert row["empty_scenes"] == {"data set": {"scenes": 1, "with_region": 0}}


@pytest.mark.usefixtures("near_detector")
def test_evaluate_with_depth_option_uses_or_withholds_depth(run_evaluate):
    def count_found(*argv):
        rows = run_evaluate(*argv).items()
        return {name: (row["objects"]["depth"], row["objects"]["found"]) for name, row in rows}

    fused = "--model", "ds", "--detectors", "ft,hc"
    assert count_found(*fused) == {"ds": ("used", 1), "ds without depth": ("withheld", 0)}
    assert count_found(*fused, "--depth", "use") == {"ds": ("used", 1)}
    assert count_found(*fused, "--depth", "withhold") == {"ds": ("withheld", 0)}
    assert count_found("--model", "ft,hc") == {"ft": ("used", 1), "hc": ("not used", 0)}


@pytest.mark.usefixtures("near_detector")
def test_evaluate_with_unusable_depth_names_the_cause(run_cli, dataset):
    argv = "evaluate", dataset, "--model", "ft", "--device", "cpu"
    assert "cannot work without" in run_cli(*argv, "--depth", "withhold")[2]
    write_image(dataset / "depth/empty.png", np.ones((50, 50), np.uint16))
    assert "empty.png: depth of 50×50 is not registered" in run_cli(*argv)[2]
    (dataset / "camera.json").unlink()
    assert "requires the dataset's camera.json" in run_cli(*argv)[2]


def test_evaluate_with_coco_export_uses_corrected_labels(run_evaluate, dataset):
    path = dataset / "coco-for-cvat.json"
    document = json.loads(path.read_text())
    document["annotations"] = [item for item in document["annotations"] if item["area"] != 36]
    (dataset / "result.json").write_text(json.dumps(document))
    (row,) = run_evaluate("--maps", dataset / "maps").values()
    assert (row["objects"]["objects"], row["objects"]["missed"]) == (4, 0)


def test_evaluate_with_instances_shows_them_first_in_table_and_report(run_cli, dataset):
    report = dataset / "report.html"
    _, text, _ = run_cli("evaluate", dataset, "--maps", dataset / "maps", "--report", report)
    assert re.search(r"not used +5 +1 \(20%\) +1 +2 +1 +2\.00 ", text.splitlines()[1])
    page = report.read_text(encoding="utf-8")
    assert NAME not in page
    assert "&amp; pile: 1 found, 1 missed, 2 merged, 1 split, 4 extra" in page
    assert "This dataset is model-labelled" in page
    truth, regions = (
        cv2.imdecode(np.frombuffer(b64decode(content), np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
        for content in re.findall(r'image/jpeg;base64,([^"]+)', page)
    )
    first, second = (0.4 * 128 + 0.6 * np.array(colour) for colour in COLOURS[:2])
    assert truth[87, 87] == pytest.approx(first, abs=6)
    assert regions[87, 87] == pytest.approx(first, abs=6)
    assert truth[48, 230] == pytest.approx(second, abs=6)
    assert regions[48, 230] != pytest.approx(second, abs=6)
