"""Image tracking and temporal filtering, through the pipeline."""

from collections import Counter

import cv2
import numpy as np
import pytest

from saliency_ros import Pipeline
from saliency_ros.io.images import read_image
from saliency_ros.io.masks import read_mask
from saliency_ros.segmentation.temporal_filter import TemporalFilter
from saliency_ros.tracking.camera_motion import CameraMotion

RED, BLUE = (210, 40, 30), (30, 60, 220)


def draw_frame(*discs, pan=0):
    floor = cv2.resize(np.random.default_rng(0).integers(110, 130, (60, 200), np.uint8), (800, 240))
    rgb = np.dstack([floor[:, pan : pan + 320]] * 3)
    for x, y, colour in discs:
        cv2.circle(rgb, (x - pan, y), 16, colour, cv2.FILLED)
    return rgb


def get_ids(result):
    return [region.id for region in sorted(result.regions, key=lambda region: region.x)]


@pytest.fixture(params=["ds", "multilevel"])
def pipeline(request):
    return Pipeline(model=request.param)


def test_tracker_keeps_ids_when_pan_exceeds_object_width(pipeline):
    scene = (200, 120, RED), (244, 120, RED)
    ids = [
        get_ids(pipeline(draw_frame(*scene, pan=pan), i / 30))
        for i, pan in enumerate([0, 44, 88, 132])
    ]
    assert len(ids[0]) == 2
    assert ids == [ids[0]] * 4


@pytest.mark.parametrize(("gap", "keeps_id"), [(0.3, True), (2.0, False)])
def test_tracker_keeps_id_only_within_track_gap(pipeline, gap, keeps_id):
    (before,) = get_ids(pipeline(draw_frame((160, 120, RED)), 1.0))
    assert get_ids(pipeline(draw_frame(), 1.1)) == []  # The filter leaves no ghost.
    (after,) = get_ids(pipeline(draw_frame((164, 120, RED)), 1.0 + gap))  # It adds no lag.
    assert (before == after) == keeps_id


def test_tracker_keeps_id_at_low_frame_rate(pipeline):
    assert [get_ids(pipeline(draw_frame((160, 120, RED)), 5.0 * i)) for i in range(3)] == [[1]] * 3


@pytest.mark.parametrize(("pause", "colour"), [(3600, BLUE), (3600, RED), (0.03, BLUE)])
def test_tracker_allocates_new_id_after_pause_or_appearance_change(pipeline, pause, colour):
    assert get_ids(pipeline(draw_frame((160, 120, RED)), 1.0)) == [1]
    assert get_ids(pipeline(draw_frame((160, 120, colour)), 1.0 + pause)) == [2]


def test_tracker_keeps_moving_object_id_across_dropped_frames(pipeline):
    ids = [
        get_ids(pipeline(draw_frame((40 + 22 * i, 120, RED)), i / 30)) for i in (0, 1, 2, 3, 7, 8)
    ]
    assert ids == [[1]] * 6


@pytest.mark.parametrize("stamps", [[0] * 5, [7, 7, 8, 8, 9], [1, 1.05, 1.02, 1.1, 1.08]])
def test_tracker_keeps_id_and_warns_under_invalid_stamps(pipeline, stamps):
    results = [pipeline(draw_frame((160 + i, 120, RED)), stamp) for i, stamp in enumerate(stamps)]
    assert [get_ids(result) for result in results] == [[1]] * 5
    assert results[0].warnings == ()
    assert results[-1].warnings[0].startswith("bad stamps")


@pytest.mark.parametrize(("stamp", "size"), [(0.5, 320), (1.1, 300)])
def test_tracker_restarts_after_backward_stamp_or_size_change(pipeline, stamp, size):
    rgb = draw_frame((160, 120, RED))
    assert get_ids(pipeline(rgb, 1.0)) == [1]
    result = pipeline(rgb[:, :size], stamp)
    assert get_ids(result) == [2]
    assert np.array_equal(result.saliency, pipeline(rgb[:, :size]).saliency)


def test_temporal_filter_removes_flicker_and_follows_step_in_two_frames(make_scene):
    temporal_filter, outputs = TemporalFilter(Pipeline(model="ft").settings.smoothing), []
    motion = CameraMotion()
    for value in [1, 1, 0, 1, 1, 1, 0, 0, 0, 0, 0, 0, 1, 1]:
        values = np.full((120, 160), value, np.float32)
        scene = make_scene(draw_frame())
        outputs.append(int(temporal_filter(scene, values, motion.update(scene))[60, 80] >= 0.5))
    assert outputs == [1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 1]


def test_stream_on_davis_keeps_ids_and_loses_no_iou_to_smoothing(data_dir, compute_iou):
    """With -s, this prints the figures of docs/performance.md."""
    smoothed, unsmoothed, all_scores = (
        Pipeline(model="multilevel"),
        Pipeline(model="multilevel"),
        [],
    )
    for video in sorted((data_dir / "davis" / "images").iterdir()):
        smoothed.reset()
        best_ids, scores = [], []
        for index, path in enumerate(sorted(video.iterdir())):
            rgb = read_image(path)
            true_mask = (
                read_mask(data_dir / "davis" / "masks" / video.name / f"{path.stem}.png") > 0
            )
            result = smoothed(rgb, index / 24)
            scores.append(
                (compute_iou(result.mask, true_mask), compute_iou(unsmoothed(rgb).mask, true_mask))
            )
            overlaps = {
                r.id: np.count_nonzero(r.mask[true_mask[r.y : r.y + r.height, r.x : r.x + r.width]])
                for r in result.regions
            }
            best_ids.append(max(overlaps, key=overlaps.get) if any(overlaps.values()) else -index)
        id_fraction = Counter(best_ids).most_common(1)[0][1] / len(best_ids)
        print(
            video.name,
            f"one id {id_fraction:.0%}; IoU with and without",
            np.mean(scores, 0).round(4),
        )
        assert id_fraction >= 0.9, video.name
        all_scores += scores
    with_smoothing, without = np.mean(all_scores, 0)
    print(f"all: {with_smoothing:.4f} {without:.4f}")
    assert with_smoothing >= without
