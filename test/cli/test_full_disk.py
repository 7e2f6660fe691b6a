"""A failed write gives an error that names the result, and leaves no partial output."""

import re
import resource
import shutil
from pathlib import Path

import numpy as np
import pytest

from saliency_ros.bags.writer import write_bag
from saliency_ros.io.images import write_image
from saliency_ros.io.video import VideoWriter
from saliency_ros.ros.message_types import IMAGE_TYPE
from saliency_ros.ros.output.messages_2d import MessageBuilder
from saliency_ros.ros.typestore import make_header, make_message

RELEASED_DIRECTORY = Path(__file__).parents[1] / "released" / "0.2.0"


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        ("detect noise.mp4 --model mdc --out out", 30_000),
        ("detect set/images --model mdc --out out", 1000),
        ("detect dots --model mdc --out out", 2000),
        ("replay camera --model mdc --out out", 5000),
        ("replay noise --model mdc --outputs regions --video --out out", 30_000),
        ("compare replays replays --out out/worst.png", 50),
        ("evaluate set --model mdc --empty-scenes 0 --report out/report.html", 5000),
        ("train pixelwise set --detectors mdc --out out/weights", 20),
    ],
    ids=["video", "overlay", "listing", "bag", "bag's video", "sheet", "report", "model"],
)
def test_command_with_failing_write_names_the_result_and_leaves_no_file(
    run_cli, tmp_path, monkeypatch, draw_ball, command, limit
):
    monkeypatch.chdir(shutil.copytree(RELEASED_DIRECTORY, tmp_path / "work"))
    for directory, image in zip(("images", "masks"), draw_ball(), strict=True):
        write_image(Path("set", directory, "a.png"), image)
    for index in range(30):
        write_image(Path(f"dots/{index}.png"), np.full((8, 8, 3), 99, np.uint8))
    frames = np.random.default_rng(0).integers(0, 255, (8, 120, 160, 3), np.uint8)
    with (
        VideoWriter(Path("noise.mp4"), 30) as video,
        write_bag(Path("noise"), {"/image": IMAGE_TYPE}) as write,
    ):
        for time, rgb in enumerate(frames, 1):
            video.write_frame(rgb)
            write(
                "/image",
                time * 10**8,
                MessageBuilder(make_message, make_header(time * 10**8)).build_image(rgb),
            )
    # This run also compiles the kernels, whose cache would exceed the limit.
    assert run_cli(*command.replace(" out", " fits").split())[0] == 0
    original = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, original[1]))
    try:
        status, _, errors = run_cli(*command.split())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original)
    assert status == 2
    assert re.search(r"error: cannot write (in out|\w+\.mp4): File too large\n$", errors)
    assert not list(Path("out").iterdir())
