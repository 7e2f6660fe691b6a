"""End to end: label bags, and fine-tune a model that no longer detects a poster."""

import json
import re

import cv2
import numpy as np
import pytest

from saliency_ros import Pipeline
from saliency_ros.cli.main import main
from saliency_ros.compute.weights import MODELS_DIRECTORY, read_weights
from saliency_ros.io.images import read_image, write_image
from saliency_ros.io.video import VideoWriter
from saliency_ros.offline.datasets.instance_dataset import find_frames, read_manifest
from saliency_ros.offline.evaluation.instance_metrics import score_objects
from saliency_ros.offline.synthetic import textures
from saliency_ros.offline.synthetic.meshes import Part, make_box, make_quad
from saliency_ros.offline.synthetic.renderer import Light, SceneSpec, look_at, render_scene
from saliency_ros.ros.output.messages_2d import MessageBuilder
from saliency_ros.ros.typestore import make_message

BOXES = (
    ((0.2, 0.15, 0.1), (-0.15, 0.8, 0), (200, 60, 50)),
    ((0.1, 0.1, 0.16), (0.15, 0.75, 0), (50, 90, 200)),
)


def run_cli(*argv):
    return main([*map(str, argv), "--device", "cpu"])


@pytest.fixture(scope="module")
def views():
    """Two boxes on a floor, rendered from four camera positions."""
    floor = textures.make_grain(np.random.default_rng(0), (150, 145, 140))
    parts = [Part(make_quad((-30, -5, 0), (60, 0, 0), (0, 60, 0), 1), floor, ground=True)]
    for label, (size, position, colour) in enumerate(BOXES, 1):
        parts.append(Part(make_box(size, position), textures.make_solid(colour), label=label))
    sun, target = Light(np.array([0.48, -0.36, 0.8]), 0.6, 4), np.array([0, 0.8, 0.05])
    specs = [
        SceneSpec(parts, look_at((x, 0.1, 0.7), target), 60, [sun], 0.5, target, 1)
        for x in (-0.45, -0.15, 0.15, 0.45)
    ]
    return [render_scene(spec, (240, 320)) for spec in specs]


@pytest.fixture(scope="module")
def depth_bag(camera, views, tmp_path_factory):
    """A bag with six frames from each camera position, of which the first three are blurred."""
    ((topic, start, info),) = camera.make_calibration()
    intrinsics = views[0].camera
    info.width, info.height = intrinsics.width, intrinsics.height
    info.k = np.array([intrinsics.fx, 0, intrinsics.cx, 0, intrinsics.fy, intrinsics.cy, 0, 0, 1])
    messages = [(topic, start, info)]
    for index, (topic, time, depth) in enumerate(camera.make_depths(24)):
        view = views[index // 6]
        rgb = cv2.blur(view.rgb, (7, 1)) if index % 6 < 3 else view.rgb
        depth.width, depth.height, depth.step = info.width, info.height, 2 * info.width
        depth.data = (view.depth * 1000).round().astype("<u2").ravel().view("u1")
        image = MessageBuilder(make_message, depth.header).build_image(rgb)
        messages += [(topic, time, depth), ("/camera/image_raw", time, image)]
    return camera.write_bag(tmp_path_factory.mktemp("bags") / "drive", messages)


def test_label_then_fine_tune_removes_false_regions_and_keeps_objects(
    camera, views, depth_bag, tmp_path, capsys
):
    assert run_cli("label", depth_bag, "--out", tmp_path / "boxes") == 0
    frames = find_frames(tmp_path / "boxes")
    assert [frame.name for frame in frames] == [f"drive-{n:06d}" for n in (3, 9, 15, 21)]
    for frame, view in zip(frames, views, strict=True):
        rgb, objects = frame.load()
        assert np.array_equal(rgb, view.rgb)
        assert score_objects(objects * (objects != 255), view.objects).error_count == 0
        assert np.mean(objects == 255) < 0.1
        assert frame.read_depth() == pytest.approx(view.depth * 1000, abs=1)
    assert read_manifest(tmp_path / "boxes")["labels"] == "model-labelled"
    assert read_image(tmp_path / "boxes/contact-sheet.jpg").std() > 10

    # --empty labels the red disc as background, like a poster on a wall.
    poster_bag = camera.write_bag(tmp_path / "hall", camera.make_images(20))
    out = tmp_path / "fine-tuned.npz"
    assert run_cli("label", poster_bag, "--empty", "--out", tmp_path / "posters") == 0
    datasets = tmp_path / "boxes", tmp_path / "posters"
    options = "--fine-tune", "--steps", 24, "--scenes", 4, "--out", out
    assert run_cli("train", "objects", *datasets, *options) == 0
    captured = capsys.readouterr()
    assert re.search(r"empty frames left clear, of \d +0 +[1-9]", captured.out)
    assert "WORSE" not in captured.out
    assert "\r" not in captured.err
    assert not list(tmp_path.glob("*.checkpoints"))

    def count_regions(name, *argv):
        assert (
            run_cli("detect", poster_bag, "--model", "objects", *argv, "--out", tmp_path / name)
            == 0
        )
        lines = (tmp_path / name / "regions.jsonl").read_text().splitlines()
        return sum(len(json.loads(line)["regions"]) for line in lines)

    assert count_regions("before") >= 15
    assert count_regions("after", "--weights", out) <= 2
    fine_tuned = Pipeline(model="objects", weights=out, device="cpu")
    scores = [score_objects(fine_tuned(view.rgb).labels, view.objects) for view in views]
    assert [score.found_count for score in scores] == [2] * 4
    old, new = (
        read_weights(path, "objects").tensors for path in (MODELS_DIRECTORY / "objects.npz", out)
    )
    frozen = [name for name in old if name.startswith("height.") or "running_" in name]
    assert all(np.array_equal(old[name], new[name]) for name in frozen)


def test_label_accepts_videos_and_directories_and_rejects_invalid_input(views, tmp_path, capsys):
    with VideoWriter(tmp_path / "walk.mp4", 5) as writer:
        for view in views[:2]:
            writer.write_frame(view.rgb)
    for directory in ("images", "masks"):
        write_image(tmp_path / "set" / directory / "a.png", views[3].rgb)
    (tmp_path / "broken.jpg").write_text("not an image")
    inputs, out = [tmp_path / name for name in ("walk.mp4", "set", "broken.jpg")], tmp_path / "out"
    assert run_cli("label", *inputs, "--out", out) == 2
    assert [frame.name for frame in find_frames(out)] == ["a", "walk-000000", "walk-000001"]
    assert "no frame has depth" in capsys.readouterr().err
    assert run_cli("label", inputs[0], "--frames", 1, "--empty", "--force", "--out", out) == 0
    assert [frame.read_objects().any() for frame in find_frames(out)] == [False]

    write_image(tmp_path / "set/depth/a.png", np.ones((240, 320), np.uint16))
    write_image(tmp_path / "black.png", np.zeros((240, 320, 3), np.uint8))
    for source, cause in (("set", "camera.json"), ("black.png", "blank"), ("out", "the input")):
        assert run_cli("label", tmp_path / source, "--force", "--out", out) == 2
        assert cause in capsys.readouterr().err
    assert len(find_frames(out)) == 1
