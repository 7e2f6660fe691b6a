import cv2
import numpy as np

from saliency_ros.offline.evaluation.empty_scenes import SCENE_GENERATORS, generate_empty_scenes


def test_generate_empty_scenes_with_same_seed_repeats_and_cycles_types():
    longer, repeated, other = (
        list(generate_empty_scenes(count, seed)) for count, seed in ((10, 0), (9, 0), (9, 1))
    )
    assert [scene_type for scene_type, _ in longer] == [*SCENE_GENERATORS, "blank wall"]
    assert not np.array_equal(longer[0][1], longer[9][1])
    for (_, frame), (_, same), (_, different) in zip(longer, repeated, other, strict=False):
        assert (frame.shape, frame.dtype) == ((480, 640, 3), np.uint8)
        assert np.array_equal(frame, same)
        assert not np.array_equal(frame, different)


def test_generate_empty_scenes_gives_each_type_its_brightness_and_texture():
    scenes = {
        scene_type: frame.mean(axis=2)
        for scene_type, frame in generate_empty_scenes(len(SCENE_GENERATORS))
    }
    assert scenes["covered lens"].mean() < 30
    assert scenes["white-out"].mean() > 230
    assert scenes["vignetted wall"][:20, :20].mean() < 0.85 * scenes["vignetted wall"][240, 320]
    assert np.ptp(cv2.blur(scenes["gradient"], (21, 21))) > 30
    for scene_type in ("brick", "grass", "gravel"):
        assert (scenes[scene_type] - cv2.blur(scenes[scene_type], (41, 41))).std() > 8
