import json
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image

from saliency_ros.io.images import encode_image, read_image, write_image
from saliency_ros.io.masks import read_mask
from saliency_ros.io.video import VideoReader, VideoWriter
from saliency_ros.pipeline import Pipeline


@pytest.fixture
def run_detect(run_cli, tmp_path):
    return lambda *argv, output_directory=tmp_path / "out": run_cli(
        "detect", *argv, "--out", output_directory, "--model", "mdc", "--device", "cpu"
    )


def read_regions(directory):
    text = (directory / "regions.jsonl").read_text(encoding="utf-8")
    return [json.loads(line) for line in text.splitlines()]


def test_detect_on_image_matches_pipeline_result(tmp_path, run_detect, draw_ball):
    rgb, _ = draw_ball()
    write_image(tmp_path / "мяч 1.PNG", rgb)
    assert run_detect(tmp_path / "мяч 1.PNG", "--maps")[0] == 0
    output, result = tmp_path / "out", Pipeline(model="mdc", device="cpu")(rgb)
    assert np.array_equal(read_mask(output / "masks/мяч 1.png"), result.mask)
    assert np.array_equal(read_image(output / "maps/мяч 1.png")[..., 0], result.saliency)
    assert read_image(output / "overlays/мяч 1.jpg").shape == rgb.shape
    (line,) = read_regions(output)
    (region,) = line["regions"]
    assert (line["version"], line["mask"], line["width"]) == (1, "masks/мяч 1.png", 160)
    assert region["area"] == np.count_nonzero(result.mask)
    assert region["centroid"] == pytest.approx([60, 60], abs=2)


def test_detect_on_directory_with_duplicate_stems_and_bad_files_skips_only_bad_files(
    tmp_path, run_detect, draw_ball
):
    directory = tmp_path / "in"
    positions = {"a.jpg": 40, "a.png": 80, "day 2/a.jpg": 120}
    for name, x in positions.items():
        write_image(directory / name, draw_ball(x)[0])
    for name in ("notes.txt", "._a.jpg", "broken.jpg"):
        (directory / name).write_text("not an image")
    status, summary, errors = run_detect(directory, directory / "a.jpg")
    assert status == 0
    assert "frames 3, regions 3, files skipped 1" in summary
    assert "broken.jpg" in errors
    for line, x in zip(read_regions(tmp_path / "out"), positions.values(), strict=True):
        mask = read_mask(tmp_path / "out" / line["mask"])
        assert np.nonzero(mask)[1].mean() == pytest.approx(x, abs=3)
    assert run_detect(directory / "broken.jpg", directory / "a.jpg", "--force")[0] == 2
    assert len(read_regions(tmp_path / "out")) == 1


def test_detect_on_video_keeps_region_id(tmp_path, run_detect, draw_ball):
    with VideoWriter(tmp_path / "roll.mp4", 10) as writer:
        for x in range(60, 72, 3):
            writer.write_frame(draw_ball(x)[0])
    assert run_detect(tmp_path / "roll.mp4")[0] == 0
    output = tmp_path / "out"
    assert [(line["seconds"], line["regions"][0]["id"]) for line in read_regions(output)] == [
        (index / 10, 1) for index in range(4)
    ]
    assert read_mask(output / "masks/roll/000003.png")[60, 69]
    assert len(list(VideoReader(output / "overlays/roll.mp4"))) == 4


def test_detect_with_output_inside_input_replaces_results_only_with_force(
    tmp_path, run_detect, draw_ball
):
    write_image(tmp_path / "a.jpg", draw_ball()[0])
    assert run_detect(tmp_path)[0] == 0
    status, _, errors = run_detect(tmp_path)
    assert status == 2
    assert "--force" in errors
    assert run_detect(tmp_path, "--force")[0] == 0
    assert len(read_regions(tmp_path / "out")) == 1
    assert "would be replaced" in run_detect(tmp_path / "out/overlays", "--force")[2]


@pytest.mark.parametrize("lists_maps", [True, False])
def test_detect_with_force_keeps_user_files_in_output(tmp_path, run_detect, draw_ball, lists_maps):
    output, image = tmp_path / "out", tmp_path / "warehouse.jpg"
    write_image(image, draw_ball()[0])
    with VideoWriter(tmp_path / "roll.1.mp4", 10) as writer:
        writer.write_frame(draw_ball()[0])
    assert run_detect(tmp_path / "roll.1.mp4", image, "--maps")[0] == 0
    if not lists_maps:
        old_lines = [
            {key: line[key] for key in line if key != "map"} for line in read_regions(output)
        ]
        (output / "regions.jsonl").write_text("\n".join(map(json.dumps, old_lines)))
    user_files = {"maps/warehouse.yaml", "masks/roll.1/notes.txt", "overlays/other.jpg"}
    for name in user_files:
        (output / name).write_text("user data")
    assert run_detect(image, "--force")[0] == 0
    result_files = {"masks/warehouse.png", "overlays/warehouse.jpg", "regions.jsonl"}
    assert {
        str(file.relative_to(output)) for file in output.rglob("*") if file.is_file()
    } == user_files | result_files
    write_image(output / "maps/warehouse.png", draw_ball()[1])
    assert run_detect(image, "--force")[0] == 0
    assert "warehouse.png exists and is not an output" in run_detect(image, "--force", "--maps")[2]
    assert np.array_equal(read_mask(output / "maps/warehouse.png"), draw_ball()[1])


def test_detect_with_force_keeps_ground_truth_masks(tmp_path, run_detect, draw_ball):
    rgb, mask = draw_ball()
    write_image(tmp_path / "images/a.jpg", rgb)
    write_image(tmp_path / "masks/a.png", mask)
    assert run_detect(tmp_path / "images", "--force", output_directory=tmp_path)[0] == 2
    assert np.array_equal(read_mask(tmp_path / "masks/a.png"), mask)


@pytest.mark.parametrize("name", ["missing.jpg", "text.jpg", "text.mp4"])
def test_detect_with_unreadable_input_prints_one_line_and_writes_nothing(
    tmp_path, run_detect, name
):
    for present in ("text.jpg", "text.mp4"):
        (tmp_path / present).write_text("text")
    status, _, errors = run_detect(tmp_path / name)
    (line,) = errors.splitlines()
    assert status == 2
    assert name in line
    assert not list(tmp_path.glob("out/*"))


def test_detect_with_oversized_image_rejects_it_by_header(tmp_path):
    content = bytearray(encode_image(np.zeros((1, 1), np.uint8), ".png"))
    content[16:24] = struct.pack(">II", 20000, 20000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "huge.png").write_bytes(content)
    command = [sys.executable, "-m", "saliency_ros.cli", "detect", tmp_path / "huge.png"]
    command += ["--out", tmp_path, "--model", "mdc", "--device", "cpu"]
    process = subprocess.run(command, capture_output=True, text=True)
    (line,) = process.stderr.splitlines()
    assert process.returncode == 2
    assert "huge.png has more than the limit" in line


def test_detect_on_rgba_image_excludes_transparent_pixels(tmp_path, run_detect, draw_ball):
    rgb, ring = draw_ball(120)[0], draw_ball(60)[1]
    ring[52:68, 52:68] = 0
    rgb[ring > 0] = (30, 30, 220)
    Image.fromarray(np.dstack([rgb, ring])).save(tmp_path / "a.png")
    assert run_detect(tmp_path / "a.png")[0] == 0
    mask = read_mask(tmp_path / "out/masks/a.png")
    assert not mask[ring == 0].any()
    assert mask[ring > 0].mean() > 0.95 * 255
