import subprocess
import sys
from collections import Counter

import cv2
import numpy as np
import pytest
from threadpoolctl import threadpool_info

from saliency_ros import Camera, Pipeline
from saliency_ros.core.models import MULTILEVEL_MODELS
from saliency_ros.core.settings import MODELS
from saliency_ros.errors import FrameError, InputError, SettingError
from saliency_ros.offline.evaluation.empty_scenes import SCENE_GENERATORS, generate_empty_scenes

FUSIONS = ("objects", *MULTILEVEL_MODELS, "ds", "rules", "pixelwise")


def make_depth_inputs(model, shape):
    """Return the depth and camera of a box viewed from above, if `model` requires depth."""
    height, width = shape[:2]
    depth = np.ones((height, width), np.float32)
    depth[height // 3 : height // 2, width // 3 : width // 2] = 0.85
    camera = Camera(width, height, width, width, width / 2, height / 2)
    return {"depth": depth, "camera": camera} if model == "height" else {}


@pytest.mark.parametrize("model", MODELS)
def test_pipeline_returns_full_size_results_independent_of_thread_count(model, real_images):
    image = cv2.resize(real_images[2], (1001, 603))
    pipeline = Pipeline(model=model, device="cpu")
    inputs = make_depth_inputs(model, image.shape)
    result = pipeline(image, maps=pipeline.map_names, **inputs)
    for output in (result.saliency, result.mask, *result.maps.values()):
        assert (output.shape, output.dtype) == ((603, 1001), np.uint8)
    assert tuple(result.maps) == pipeline.map_names
    assert sum(region.area for region in result.regions) * 255 == result.mask.sum() > 0
    pipeline(image[::-1], **inputs)  # Must not modify the previous result.
    threaded = Pipeline(model=model, device="cpu", threads=3)(image, **inputs)
    assert np.array_equal(threaded.saliency, result.saliency)
    assert threaded.regions == result.regions


@pytest.mark.parametrize("model", FUSIONS)
def test_pipeline_mask_of_1080p_ellipse_matches_its_boundary(model, compute_iou):
    true_mask = cv2.ellipse(np.zeros((1080, 1920), "u1"), (900, 500), (330, 240), 30, 0, 360, 1, -1)
    result = Pipeline(model=model)(np.uint8([(110, 120, 125), (200, 40, 30)])[true_mask])
    assert compute_iou(result.mask, true_mask) > 0.97
    assert result.regions[0].centroid == pytest.approx((900, 500), abs=4)


@pytest.fixture(scope="module")
def empty_scenes():
    return list(generate_empty_scenes(10 * len(SCENE_GENERATORS), seed=7))


@pytest.mark.parametrize("model", FUSIONS)
def test_pipeline_finds_no_region_in_95_percent_of_empty_scenes(model, empty_scenes):
    pipeline = Pipeline(model=model)
    false_positives = Counter(
        scene_type for scene_type, frame in empty_scenes if pipeline(frame).mask.any()
    )
    assert false_positives.total() <= 0.05 * len(empty_scenes), false_positives


@pytest.mark.parametrize("model", FUSIONS)
@pytest.mark.parametrize(
    "appearance",
    [{"colour": (122, 132, 137)}, {"radius": 8}, {"colour": (22, 22, 22), "wall": (8, 8, 8)}],
)
def test_pipeline_segments_low_contrast_small_and_dark_objects(
    model, appearance, draw_disc, compute_iou
):
    frame, true_mask = draw_disc(**appearance)
    assert compute_iou(Pipeline(model=model)(frame).mask, true_mask) > 0.6


@pytest.mark.parametrize("radius", [90, 100, 110])
def test_ds_segments_patterned_object_that_fills_the_frame(radius, draw_disc, compute_iou):
    frame, true_mask = draw_disc(
        centre=(160, 120), radius=radius, colour=(20,) * 3, wall=(200,) * 3
    )
    frame[true_mask & (np.indices(true_mask.shape).sum(0) % 40 < 14)] = 130
    assert compute_iou(Pipeline(model="ds")(frame).mask, true_mask) > 0.6


def test_ds_finds_regions_in_low_resolution_images(real_images):
    for image in real_images:
        small = cv2.resize(image, (40, 30), interpolation=cv2.INTER_AREA)
        assert Pipeline(model="ds")(small).regions


def test_ds_finds_at_least_three_of_five_floor_objects(floor_scene):
    rgb, labels = floor_scene
    mask = Pipeline(model="ds")(rgb).mask > 0
    assert sum(mask[labels == label].mean() > 0.5 for label in range(1, 6)) >= 3


@pytest.mark.parametrize("model", ["multilevel", "ds"])
def test_ignore_mask_zeroes_robot_pixels_and_keeps_fainter_object(
    model, draw_disc, compute_iou, tmp_path
):
    frame, true_mask = draw_disc(centre=(90, 80), radius=25, colour=(150, 120, 110))
    frame[130:220, 150:260] = (255, 220, 0)
    assert Pipeline(model=model)(frame).mask[175, 205]
    self_mask = np.zeros((120, 160), np.uint8)
    self_mask[62:, 72:133] = 255
    cv2.imwrite(str(tmp_path / "body.png"), self_mask)
    result = Pipeline(model=model, ignore_mask=tmp_path / "body.png")(frame)
    assert compute_iou(result.mask, true_mask) > 0.85
    assert not result.saliency[124:, 144:266].any()
    with pytest.raises(InputError, match=r"absent\.png"):
        Pipeline(model=model, ignore_mask=tmp_path / "absent.png")


def test_pipeline_accepts_any_memory_layout_and_leaves_input_writable(real_images):
    pipeline, image = Pipeline(model="ds"), real_images[2].copy()
    expected = pipeline(image).saliency
    assert image.flags.writeable
    for view in (np.asfortranarray(image), image[..., ::-1].copy()[..., ::-1]):
        assert np.array_equal(pipeline(view).saliency, expected)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (None, "NumPy array, not NoneType"),
        (np.zeros((4, 4), np.uint8), r"not \(4, 4\) uint8"),
        (np.zeros((4, 4, 3)), "float64"),
        (np.zeros((0, 4, 3), np.uint8), r"not \(0, 4, 3\)"),
        (np.broadcast_to(np.uint8(0), (9000, 9000, 3)), "over the limit"),
    ],
)
def test_pipeline_raises_frame_error_naming_invalid_image(frame, cause):
    with pytest.raises(FrameError, match=cause):
        Pipeline(model="ft")(frame)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model": "u2net"}, "model must be one of"),
        ({"treshold": 0.5}, "did you mean threshold"),
        ({"threshold": 128}, "threshold must be from"),
        ({"min_area": float("nan")}, "min_area must be from"),
        ({"threads": True}, "threads must be of type int"),
        ({"model": "ds", "detectors": "mdc"}, "list of names"),
        ({"model": "ds", "detectors": ["mdc"]}, "two or more"),
        ({"model": "ds", "weights": "mine.rules"}, "takes no weights"),
        ({"model": "rules", "detectors": ["ft", "hc"]}, "use model ds, or train rules"),
    ],
)
def test_pipeline_raises_setting_error_naming_invalid_setting(settings, cause):
    with pytest.raises(SettingError, match=cause):
        Pipeline(**settings)


def test_ds_with_explicit_detectors_fuses_those(draw_disc, compute_iou):
    frame, true_mask = draw_disc()
    pipeline = Pipeline(model="ds", detectors=["fcn", "hc"], device="cpu")
    assert pipeline.map_names == ("fcn", "hc")
    assert pipeline.devices == {"kernels": "cpu", "networks": "cpu"}
    assert compute_iou(pipeline(frame).mask, true_mask) > 0.9


def test_pipeline_limits_blas_to_one_thread_only_during_call(draw_disc, monkeypatch):
    from saliency_ros.scene import emptiness

    def get_blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    before, during = get_blas_threads(), []
    monkeypatch.setattr(
        emptiness, "compute_content_score", lambda _: during.append(get_blas_threads()) or 1
    )
    Pipeline(model="mr", device="cpu")(draw_disc()[0])
    assert (during, get_blas_threads()) == ([{1}], before)


@pytest.mark.parametrize("model", [*FUSIONS, "fcn", "dsr", "sst"])
def test_warm_up_loads_every_signature_that_later_frames_use(model):
    script = f"""
import cv2, gc, numba, numpy as np
from skimage import data
from saliency_ros import Pipeline
from saliency_ros.benchmark.conveyor_scene import ConveyorScene

def list_signatures():
    functions = [f for f in gc.get_objects() if type(f) is numba.core.registry.CPUDispatcher]
    return {{(f.__name__, types) for f in functions for types in f.signatures}}

pipeline = Pipeline(model={model!r}, device="cpu")
pipeline.warm_up()
before = list_signatures()
for size in [(40, 30), (320, 240), (448, 448), (640, 480), (848, 480), (1024, 768), (1920, 1080),
             (480, 640)]:
    image = cv2.resize(data.coffee(), size)
    for stamp, frame in enumerate([image, image, np.zeros_like(image)], 1):
        pipeline(frame, stamp, pipeline.map_names)
conveyor = ConveyorScene((), 12, (640, 480))
for step in range(5):
    rgb, depth, pose = conveyor.render_at(step / 20)
    pipeline(rgb, 9 + step / 10, depth=depth, camera=conveyor.camera, pose=pose)
assert before and list_signatures() == before, list_signatures() - before
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("model", MODELS)
def test_pipeline_propagates_keyboard_interrupt_from_compiled_code(model, draw_disc):
    pipeline, frame, call_sites = Pipeline(model=model, device="cpu"), draw_disc()[0], set()
    inputs = make_depth_inputs(model, frame.shape)
    expected = pipeline(frame, **inputs)

    # A signal that arrives in compiled code is raised where Numba next calls Python.
    def interrupt(callee, event, _):
        call_site = callee.f_back.f_code, callee.f_back.f_lasti
        if callee.f_globals["__name__"].startswith("numba") and call_site not in call_sites:
            call_sites.add(call_site)
            raise KeyboardInterrupt

    result, tracer = None, sys.gettrace()
    while result is None:
        sys.settrace(interrupt)
        try:
            result = pipeline(frame, **inputs)
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(tracer)
    assert call_sites
    assert np.array_equal(result.saliency, expected.saliency)


def test_pipeline_inference_imports_neither_torch_nor_ros():
    script = (
        "import sys; from saliency_ros import Pipeline; Pipeline().warm_up(); "
        "sys.exit(bool({'torch', 'rclpy', 'onnx', 'skimage'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
