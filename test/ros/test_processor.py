"""The Processor with the real pipeline, on a red board at 2 m in front of a wall at 4 m."""

from pathlib import Path

import numpy as np
import pytest
import yaml

from saliency_ros.pipeline import Pipeline
from saliency_ros.ros.decoding.image import decode_image
from saliency_ros.ros.message_types import get_stamp
from saliency_ros.ros.output.topics import OUTPUTS_3D
from saliency_ros.ros.parameters.settings import NodeSettings
from saliency_ros.ros.processor import Processor
from saliency_ros.ros.typestore import load_typestore, make_message

CONFIG = Path(__file__).parents[2] / "config"
BOARD = np.s_[90:165, 175:235]
CENTER, SIZE = (0.3, 0.05, 2.0), (0.4, 0.5, 0.0)
"""The board's box in the optical frame, in metres, at a focal length of 300."""
CAMERA_HEIGHT = 0.6


def make_scene(*, board=True):
    rgb = np.random.default_rng(0).integers(118, 124, (240, 320, 3), np.uint8)
    floor = 1000 * CAMERA_HEIGHT * 300 / np.maximum(np.arange(240) - 119.5, 1)
    millimetres = np.tile(np.minimum(floor, 4000)[:, None], 320).astype(np.uint16)
    if board:
        rgb[BOARD], millimetres[BOARD] = (220, 30, 30), 2000
    return rgb, millimetres


def get_xyz(value):
    return value.x, value.y, value.z


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline(model="ds")


@pytest.fixture
def make_processor(pipeline, messages):
    def make_processor(**settings):
        pipeline.reset()
        processor = Processor(NodeSettings(model="ds", **settings), make_message, pipeline)
        processor.add_camera_info(messages.make_camera_info())
        return processor

    return make_processor


@pytest.fixture
def process_frame(messages):
    def process_frame(processor, rgb, millimetres=None, stamp=1.0, **depth):
        if millimetres is not None:
            assert not processor.add_depth(
                messages.make_image(millimetres, "16UC1", stamp=stamp, **depth)
            )
        return dict(processor.process(messages.make_image(rgb, stamp=stamp), processor.topics))

    return process_frame


def test_outputs_have_input_header_after_serialisation(make_processor, process_frame, messages):
    processor, store = make_processor(), load_typestore()
    outputs = process_frame(processor, *make_scene(), stamp=1700000000.25)
    assert outputs.keys() == processor.topics.keys()
    for name, typename in processor.topics.items():
        message = store.deserialize_cdr(store.serialize_cdr(outputs[name], typename), typename)
        for stamped in message.markers if name == "markers" else [message]:
            assert stamped.header == messages.make_header(1700000000.25)


def test_unobserved_object_keeps_pose_while_age_and_stamp_advance(make_processor, process_frame):
    processor = make_processor(smoothing=0)
    history = [
        process_frame(processor, *make_scene(board=step < 3), stamp=1 + step / 10)
        for step in range(5)
    ]
    observed, *unobserved = (outputs["objects"].objects[0] for outputs in history[2:])
    assert [obj.age for obj in (observed, *unobserved)] == pytest.approx([0.2, 0.3, 0.4])
    assert [(obj.in_view, obj.pose) for obj in unobserved] == [(False, observed.pose)] * 2
    for outputs in history[2:]:
        stamps = [get_stamp(marker) for marker in outputs["markers"].markers]
        assert stamps == [get_stamp(outputs["mask"])] * 3


def test_process_builds_only_requested_outputs(make_processor, messages):
    processor, (rgb, millimetres) = make_processor(), make_scene()
    for stamp, name in enumerate(processor.topics):
        processor.add_depth(messages.make_image(millimetres, "16UC1", stamp=stamp))
        assert list(dict(processor.process(messages.make_image(rgb, stamp=stamp), {name}))) == [
            name
        ]


def test_outputs_describe_the_same_region(make_processor, process_frame):
    rgb, millimetres = make_scene()
    outputs = process_frame(make_processor(), rgb, millimetres)
    (region,), (crop,) = outputs["regions"].regions, outputs["crops"].crops
    (detection,), roi = outputs["detections"].detections, region.roi
    box = np.s_[roi.y_offset : roi.y_offset + roi.height, roi.x_offset : roi.x_offset + roi.width]
    mask = outputs["mask"].data.reshape(240, 320)
    assert region.area == np.count_nonzero(mask) == np.count_nonzero(mask[box])
    assert (crop.id, crop.roi, detection.id) == (region.id, roi, str(region.id))
    assert np.array_equal(decode_image(crop.image), rgb[box])
    assert np.array_equal(crop.mask.data, mask[box].ravel())
    assert detection.bbox.center.position.x == roi.x_offset + roi.width / 2
    assert detection.bbox.center.position.y == roi.y_offset + roi.height / 2
    assert (detection.bbox.size_x, detection.bbox.size_y) == (roi.width, roi.height)
    assert detection.results[0].hypothesis.score == region.score
    delete_all, cube, label = outputs["markers"].markers
    assert (delete_all.action, cube.type, label.type) == (
        cube.DELETEALL,
        cube.CUBE,
        cube.TEXT_VIEW_FACING,
    )
    assert cube.pose.position == detection.results[0].pose.pose.position == region.center
    assert outputs["regions_3d"] == outputs["regions"]


@pytest.mark.parametrize("scale", [1, 0.5, 4])
def test_region_has_box_with_registered_depth_of_any_size(make_processor, process_frame, scale):
    rgb, millimetres = make_scene()
    rows, columns = ((np.arange(side * scale) / scale).astype(int) for side in (240, 320))
    (region,) = process_frame(make_processor(), rgb, millimetres[np.ix_(rows, columns)])[
        "regions"
    ].regions
    assert (region.has_bearing, region.has_box) == (True, True)
    assert get_xyz(region.bearing) == pytest.approx(CENTER / np.linalg.norm(CENTER), abs=0.005)
    assert np.linalg.norm(np.subtract(get_xyz(region.center), CENTER)) < 0.02
    assert get_xyz(region.size) == pytest.approx(SIZE, abs=0.03)


def test_late_depth_gives_3d_outputs_without_delaying_2d_outputs(
    make_processor, process_frame, messages
):
    processor, (rgb, millimetres) = make_processor(), make_scene()
    for stamp in (1.0, 1.1, 1.2):
        outputs = process_frame(processor, rgb, stamp=stamp)
        assert outputs.keys() == processor.topics.keys() - OUTPUTS_3D
        assert [(r.has_bearing, r.has_box) for r in outputs["regions"].regions] == [(True, False)]
    late_outputs = dict(processor.add_depth(messages.make_image(millimetres, "16UC1", stamp=1.1)))
    assert tuple(late_outputs) == OUTPUTS_3D
    assert get_stamp(late_outputs["points"]) == 1.1
    assert get_xyz(late_outputs["regions_3d"].regions[0].center) == pytest.approx(CENTER, abs=0.02)


@pytest.mark.parametrize(
    ("depth", "expected_error"),
    [
        ({"frame": "infrared"}, "'infrared' is not registered"),
        ({"height": 180}, "320×180 in frame 'camera' is not registered"),
        ({"step": 1}, "step is 1"),
    ],
)
def test_unusable_depth_sets_error_and_omits_3d_outputs(
    make_processor, process_frame, depth, expected_error
):
    processor = make_processor()
    outputs = process_frame(processor, *make_scene(), **depth)
    assert outputs.keys() == processor.topics.keys() - OUTPUTS_3D
    assert expected_error in processor.assembler.depth_error
    assert "points" in process_frame(processor, *make_scene(), stamp=2.0)
    assert not processor.assembler.depth_error


def test_depth_registered_accepts_depth_in_another_frame(make_processor, process_frame):
    assert "points" in process_frame(
        make_processor(depth_registered=True), *make_scene(), frame="infrared"
    )


def test_uncalibrated_camera_sets_error_and_omits_3d_outputs(
    make_processor, process_frame, messages
):
    processor = make_processor()
    processor.add_camera_info(make_message("sensor_msgs/msg/CameraInfo"))
    outputs = process_frame(processor, *make_scene())
    assert outputs.keys() == processor.topics.keys() - OUTPUTS_3D
    assert [(r.has_bearing, r.has_box) for r in outputs["regions"].regions] == [(False, False)]
    assert "not calibrated" in processor.assembler.calibration_error


def test_clouds_are_under_500_kb_at_max_points_limit(make_processor, process_frame):
    _, max_points = NodeSettings.get_specs()["max_points"].limits
    rgb, millimetres = (np.repeat(np.repeat(image, 4, 0), 4, 1) for image in make_scene())
    outputs = process_frame(make_processor(max_points=max_points), rgb, millimetres)
    for name in ("points", "clearing"):
        size = len(load_typestore().serialize_cdr(outputs[name], "sensor_msgs/msg/PointCloud2"))
        assert 50_000 < size < 500_000


def test_blind_frame_omits_clouds_and_logs_the_fault(make_processor, process_frame):
    processor, (rgb, millimetres) = make_processor(), make_scene()
    outputs = process_frame(processor, rgb, 0 * millimetres)
    assert processor.topics.keys() - outputs.keys() == {"points", "clearing", "detections_3d"}
    assert ([f.value for f in processor.fault_log.faults], processor.fault_log.is_blind) == (
        ["no depth readings"],
        True,
    )
    cloud = process_frame(processor, rgb, millimetres, stamp=1.1)["points"]
    assert [(field.name, field.offset) for field in cloud.fields][2:] == [("z", 8), ("id", 12)]
    assert set(cloud.data.view("<u4")[3::4]) == {outputs["regions"].regions[0].id}
    assert not processor.fault_log.is_blind


def test_shipped_configs_reference_existing_topics(make_processor):
    topics = {f"/saliency/{name}": typename for name, typename in make_processor().topics.items()}
    monitor = yaml.safe_load((CONFIG / "nav2_collision_monitor.yaml").read_text())
    assert (
        monitor["collision_monitor"]["ros__parameters"]["saliency"]["topic"] == "/saliency/points"
    )
    rviz = yaml.safe_load((CONFIG / "saliency.rviz").read_text())
    _, *displays = rviz["Visualization Manager"]["Displays"]
    display_types = [topics[display["Topic"]["Value"]].rpartition("/")[2] for display in displays]
    assert display_types == [display["Class"].rpartition("/")[2] for display in displays]
    assert {"Image", "MarkerArray", "PointCloud2"} == set(display_types)
