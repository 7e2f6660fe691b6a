"""Score regression tests on every 50th ECSSD image and on robot views, if they are available."""

import numpy as np
import pytest

from saliency_ros import Pipeline
from saliency_ros.offline.datasets.instance_dataset import find_frames
from saliency_ros.offline.datasets.mask_dataset import find_mask_samples
from saliency_ros.offline.evaluation.instance_metrics import InstanceMetrics

SCORES = {
    ("multilevel", "multilevel.npz"): (0.855, 0.027),
    ("multilevel-large", "multilevel-large.npz"): (0.918, 0.015),
    ("ds", ""): (0.553, 0.121),
    ("rules", "default.rules"): (0.568, 0.102),
    ("rules", "fcn.rules"): (0.866, 0.026),
    ("rules", "paper.rules"): (0.471, 0.111),
    ("pixelwise", "default.pixelwise"): (0.561, 0.146),
}
"""The mean IoU of the masks and the MAE of the maps, by model and shipped file."""


@pytest.fixture(scope="module")
def ecssd_samples(data_dir):
    if not (data_dir / "ecssd").is_dir():
        pytest.skip(f"there is no ECSSD in {data_dir}")
    return [sample.load() for sample in find_mask_samples(data_dir / "ecssd")[::50]]


@pytest.mark.parametrize(("model", "file"), SCORES)
def test_shipped_model_on_ecssd_meets_recorded_score(model, file, ecssd_samples, compute_iou):
    pipeline = Pipeline(model=model, weights=file and f"shipped:{file}", device="cpu")
    results = [(pipeline(rgb), ground_truth) for rgb, ground_truth in ecssd_samples]
    mean_iou = np.mean([compute_iou(result.mask, ground_truth) for result, ground_truth in results])
    mae = np.mean(
        [abs(result.saliency / 255 - ground_truth / 255).mean() for result, ground_truth in results]
    )
    # The margins are for processors that round int8 products differently.
    assert mean_iou > SCORES[model, file][0] - 0.01
    assert mae < SCORES[model, file][1] + 0.003


@pytest.mark.parametrize(
    ("name", "uses_depth", "expected_found", "expected_extra"),
    [
        ("osd-test", True, 285, 17),
        ("osd-test", False, 222, 85),
        ("road-obstacles", False, 26, 3),
        ("corridor", False, 0, 3),
    ],
)
def test_objects_model_on_robot_views_meets_recorded_score(
    name, uses_depth, expected_found, expected_extra, data_dir
):
    if not (data_dir / "robot-view").is_dir():
        pytest.skip(f"there are no robot views in {data_dir}")
    pipeline, metrics = Pipeline(model="objects", device="cpu"), InstanceMetrics()
    for frame in find_frames(data_dir / "robot-view" / name):
        depth_arguments = (
            {"depth": frame.read_depth(), "camera": frame.read_camera()} if uses_depth else {}
        )
        metrics.add(pipeline(frame.read_rgb(), **depth_arguments).labels, frame.read_objects())
    summary = metrics.summarise()
    assert summary["found"] >= 0.99 * expected_found
    assert summary["extra"] <= 1.03 * expected_extra + 1
