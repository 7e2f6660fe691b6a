"""The example detector in docs/architecture.md, added as the only new file to a package copy."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
SCRIPT = """
import numpy as np, pytest
from conftest import FakeCamera
from saliency_ros import Pipeline
from saliency_ros.bags.replay.run import replay_bag
from saliency_ros.bags.replay.task import ReplayTask
from saliency_ros.errors import FrameError
from saliency_ros.ros.parameters.settings import NodeSettings
from pathlib import Path

camera = FakeCamera()
ball, rgb = camera.make_ball_mask(0), camera.make_rgb(0)
blank, depth = np.full_like(rgb, 120), np.where(ball, 1.0, 3.0)
near, fused = Pipeline(model="near"), Pipeline(model="ds", detectors=["near", "mdc"])

def matches_ball(result):
    mask = result.mask > 0
    return (mask & ball).sum() / (mask | ball).sum() > 0.85

assert matches_ball(near(blank, depth=depth))
assert matches_ball(fused(blank, depth=depth)), "an empty RGB image suppressed depth"
assert matches_ball(fused(rgb, depth=0 * depth)), "invalid depth did not abstain"
assert matches_ball(fused(rgb))
assert not fused(blank).regions
with pytest.raises(FrameError, match="near cannot work without depth"):
    near(rgb)

# Depth is recorded four frames late, and stops after 20 of the 45.
messages = camera.make_images(45) + camera.make_depths(20, delay=200_000_000)
messages += camera.make_calibration()
settings = NodeSettings(model="ds", detectors=["near", "mdc"])
manifest = replay_bag(ReplayTask(camera.write_bag(Path("bag"), messages), Path("out"), settings))
assert (manifest.frames, manifest.with_depth) == (45, 20), manifest
assert manifest.warnings == ["/camera/depth/image_raw: frames processed without depth: 25"]
"""


def test_documented_depth_detector_works_when_added_as_one_file(tmp_path):
    # Symlinks reuse the compiled kernel cache, which a copy would invalidate.
    for directory in ("saliency_ros", "saliency_ros/detectors"):
        (tmp_path / directory).mkdir()
        for entry in (ROOT / directory).iterdir():
            if entry.name != "detectors":
                (tmp_path / directory / entry.name).symlink_to(entry)
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    (example,) = re.findall(r"```python\n([^`]*NEEDS[^`]*)```", page)
    (tmp_path / "saliency_ros" / "detectors" / "near.py").write_text(example)
    paths = os.pathsep.join(map(str, [tmp_path, ROOT / "test" / "bags"]))
    environment = os.environ | {"PYTHONPATH": paths}
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, check=True)
