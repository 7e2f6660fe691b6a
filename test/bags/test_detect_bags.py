"""`saliency detect` reads a bag as replay does."""

import json

import numpy as np
import pytest

from saliency_ros.cli.main import main
from saliency_ros.io.images import write_image
from saliency_ros.io.masks import read_mask
from saliency_ros.io.video import VideoReader


def run_detect(*arguments, output_directory):
    options = ["--model", "mdc", "--device", "cpu", "--out", output_directory]
    status = main(["detect", *map(str, [*arguments, *options])])
    text = (output_directory / "regions.jsonl").read_text() if output_directory.exists() else ""
    return status, [json.loads(line) for line in text.splitlines()]


def test_detect_on_bag_with_delayed_depth_gives_replay_masks_and_boxes(
    camera, run_replay, read_bag, tmp_path
):
    messages = (
        camera.make_images(4) + camera.make_depths(4, delay=60_000_000) + camera.make_calibration()
    )
    bag, output_directory = camera.write_bag(tmp_path / "run", messages), tmp_path / "out"
    status, lines = run_detect(bag, output_directory=output_directory)
    assert (status, run_replay(bag, "--out", tmp_path / "replays")) == (0, 0)
    masks = read_bag(tmp_path / "replays/run", "/saliency/mask")
    for index, (line, mask) in enumerate(zip(lines, masks, strict=True)):
        assert line["mask"] == f"masks/run/{index:06d}.png"
        assert line["seconds"] == pytest.approx(1_700_000_000 + index / 20, abs=1e-3)
        assert np.array_equal(read_mask(output_directory / line["mask"]).ravel(), mask.data)
        assert line["regions"][0]["box"]["center"][2] == pytest.approx(1, abs=0.05)
    assert len(lines) == len(list(VideoReader(output_directory / "overlays/run.mp4"))) == 4
    status, lines = run_detect(
        bag / "metadata.yaml", "--depth", "none", "--force", output_directory=output_directory
    )
    assert (status, "box" in lines[0]["regions"][0]) == (0, False)


def test_detect_on_mixed_directory_skips_only_ambiguous_bag(camera, tmp_path, capsys):
    camera.write_bag(tmp_path / "in/old", camera.make_images(2), "bag")
    messages = camera.make_images(1, "/left/image_raw") + camera.make_images(3, "/right/image_raw")
    stereo_bag = camera.write_bag(tmp_path / "in/rig", messages)
    write_image(tmp_path / "in/photo.png", camera.make_rgb(0))
    status, lines = run_detect(tmp_path / "in", output_directory=tmp_path / "all")
    assert status == 0
    assert [line["mask"][6:-4] for line in lines] == ["old/000000", "old/000001", "photo"]
    assert "choose one with --image" in capsys.readouterr().err
    assert (
        len(
            run_detect(
                stereo_bag, "--image", "/right/image_raw", output_directory=tmp_path / "right"
            )[1]
        )
        == 3
    )
