"""Bags in the formats of real drivers and recorders, with a red ball in front of a wall at 3 m."""

import json
import struct

import numpy as np
import pytest
from rosbags import rosbag1

from saliency_ros.ros.decoding.video import VIDEO_TYPES
from saliency_ros.ros.output.messages_2d import MessageBuilder
from saliency_ros.ros.typestore import load_typestore, make_message

BALL_CENTRE = np.array([0.1, 0.05, 0.8])
BASELINE_M = 0.12
"""The offset of the depth camera to the right of the colour camera."""
OPTICAL_ROTATION = (-0.5, 0.5, -0.5, 0.5)
IMAGE, DEPTH = "/cam/color/image_raw", "/cam/depth/image_rect_raw"


def make_ball_mask(focal, baseline=0.0, size=(160, 120)):
    x, y = np.meshgrid(*((np.arange(length) - length / 2) / focal for length in size))
    return (
        np.hypot(
            x * BALL_CENTRE[2] + baseline - BALL_CENTRE[0], y * BALL_CENTRE[2] - BALL_CENTRE[1]
        )
        < 0.08
    )


def make_depth_mm(*view):
    return np.where(make_ball_mask(*view), 1000 * BALL_CENTRE[2], 3000).astype(np.uint16)


def make_geometry(typename, values):
    return make_message(f"geometry_msgs/msg/{typename}", **dict(zip("xyzw", values, strict=False)))


def make_transform(translation=(0, 0, 0), rotation=(0, 0, 0, 1)):
    fields = {
        "translation": make_geometry("Vector3", translation),
        "rotation": make_geometry("Quaternion", rotation),
    }
    return make_message("geometry_msgs/msg/Transform", **fields)


class FakeDriver:
    def __init__(self, camera):
        self.camera = camera

    def make_stream(self, topic, frame, pixels, count=2, delay=0, **fields):
        entries = []
        for index in range(count):
            header = self.camera.make_header(index, frame)
            message = MessageBuilder(make_message, header).build_image(np.zeros((1, 1), np.uint8))
            vars(message).update(fields, data=pixels.ravel().view(np.uint8), step=pixels[0].nbytes)
            message.height, message.width = pixels.shape[:2]
            entries += [(topic, header.stamp.sec * 10**9 + header.stamp.nanosec + delay, message)]
        return entries

    def make_info(self, topic, frame, focal=150.0, size=(160, 120), **fields):
        ((_, time, info),) = self.camera.make_calibration(topic, frame)
        k = np.array([focal, 0, size[0] / 2, 0, focal, size[1] / 2, 0, 0, 1])
        vars(info).update({"k": k, "width": size[0], "height": size[1]} | fields)
        return [(topic, time, info)]

    def make_rgb(self):
        return np.where(make_ball_mask(150)[..., None], (220, 30, 30), 115).astype(np.uint8)

    def make_colour(self, frame="colour", count=2, **info):
        images = self.make_stream(IMAGE, frame, self.make_rgb(), count, encoding="rgb8")
        return images + self.make_info("/cam/color/camera_info", **{"frame": frame} | info)

    def make_aligned(self, frame="colour", **options):
        return self.make_stream(DEPTH, frame, make_depth_mm(150), encoding="16UC1", **options)

    def make_unaligned(
        self, frame="depth", baseline=BASELINE_M, topic=DEPTH, info="/cam/depth/camera_info"
    ):
        depths = self.make_stream(
            topic, frame, make_depth_mm(90, baseline, (212, 120)), encoding="16UC1"
        )
        return depths + self.make_info(info, frame, 90.0, (212, 120))

    def make_tf(self, parent, child, *pose):
        stamped = make_message(
            "geometry_msgs/msg/TransformStamped",
            header=self.camera.make_header(0, parent),
            child_frame_id=child,
            transform=make_transform(*pose),
        )
        return [("/tf_static", 1, make_message("tf2_msgs/msg/TFMessage", transforms=[stamped]))]


@pytest.fixture
def driver(camera):
    return FakeDriver(camera)


@pytest.fixture
def replay_regions(tmp_path, camera, run_replay, read_bag):
    """Return a function that replays a bag or messages, for the warnings and all regions."""

    def replay_bag(bag, *options, output="regions_3d"):
        bag = camera.write_bag(tmp_path / "run", bag) if isinstance(bag, list) else bag
        assert run_replay(bag, "--out", tmp_path / "out", "--fixed-frame", "", *options) == 0
        warnings = json.loads((tmp_path / "out/run/replay.json").read_text())["warnings"]
        arrays = read_bag(tmp_path / "out/run", f"/saliency/{output}")
        return " ".join(warnings), [region for array in arrays for region in array.regions]

    return replay_bag


def to_xyz(value):
    return value.x, value.y, value.z


def assert_centres(regions, expected=BALL_CENTRE, count=2):
    np.testing.assert_allclose(
        [to_xyz(region.center) for region in regions], [expected] * count, atol=0.015
    )


@pytest.mark.parametrize("names", [{}, {"topic": "/tof/range", "info": "/tof/camera_info"}])
def test_replay_registers_unaligned_depth_through_tf(driver, replay_regions, names):
    tf = driver.make_tf("colour", "depth", (BASELINE_M, 0, 0))
    warnings, regions = replay_regions(driver.make_colour() + driver.make_unaligned(**names) + tf)
    assert_centres(regions)
    assert not warnings


@pytest.mark.parametrize("frame", ["depth", "colour"])
def test_replay_without_tf_assumes_coaxial_cameras(driver, replay_regions, frame):
    warnings, regions = replay_regions(
        driver.make_colour() + driver.make_unaligned(frame, baseline=0)
    )
    assert_centres(regions)
    assert ("coaxial" in warnings) == (frame == "depth")


def test_replay_ignores_depth_of_device_facing_away(driver, replay_regions):
    rear = driver.make_unaligned(topic="/rear/depth", info="/rear/camera_info")
    tf = driver.make_tf("colour", "depth", (0, 0, 0), (0, 1, 0, 0))
    warnings, regions = replay_regions(driver.make_colour() + rear + tf)
    assert ("depth is not used" in warnings, regions) == (True, [])


def test_replay_with_depth_registered_ignores_depth_calibration_and_tf(driver, replay_regions):
    incorrect = driver.make_info("/cam/depth/camera_info", "depth", 60.0)
    incorrect += driver.make_tf("colour", "depth", (0.5, 0, 0))
    warnings, regions = replay_regions(
        driver.make_colour() + driver.make_aligned("depth") + incorrect, "--depth-registered"
    )
    assert_centres(regions)
    assert not warnings


def test_replay_pairs_depth_delayed_by_one_second(driver, replay_regions):
    late = driver.make_aligned(count=25, delay=10**9 + 1)
    assert_centres(replay_regions(driver.make_colour(count=25) + late)[1], count=25)


def test_replay_detects_float_depth_in_millimetres(driver, replay_regions):
    depths = driver.make_stream(DEPTH, "colour", make_depth_mm(150).astype("f4"), encoding="32FC1")
    warnings, regions = replay_regions(driver.make_colour() + depths)
    assert_centres(regions)
    assert "millimetres" in warnings


def test_replay_applies_depth_unit_option(driver, replay_regions):
    depths = driver.make_stream(
        DEPTH, "colour", make_depth_mm(150) * np.uint16(4), encoding="16UC1"
    )
    assert_centres(replay_regions(driver.make_colour() + depths, "--depth-unit", 0.00025)[1])


def test_replay_rejects_calibration_of_other_resolution(driver, replay_regions):
    stale = np.array([75.0, 0, 40, 0, 75, 30, 0, 0, 1])
    warnings, regions = replay_regions(driver.make_colour(k=stale) + driver.make_aligned())
    assert ("is for about 80×60" in warnings, regions) == (True, [])


def test_replay_warns_of_calibration_in_other_frame(driver, replay_regions):
    messages = driver.make_colour()[:-1] + driver.make_info("/cam/color/camera_info", "rear")
    assert "for frame 'rear', but the image is in 'colour'" in replay_regions(messages)[0]


@pytest.mark.parametrize("pitch", [0, 0.6])
def test_replay_with_x_forward_frame_converts_outputs_to_it(
    driver, replay_regions, read_bag, tmp_path, pitch
):
    tf = driver.make_tf(
        "base_link", "colour", (0, 0, 0.3), (0, np.sin(pitch / 2), 0, np.cos(pitch / 2))
    )
    tf += driver.make_tf("colour", "depth", (0, -BASELINE_M, 0))
    warnings, regions = replay_regions(driver.make_colour() + driver.make_unaligned() + tf)
    expected = np.array([BALL_CENTRE[2], -BALL_CENTRE[0], -BALL_CENTRE[1]])
    assert_centres(regions, expected)
    assert "not an optical frame" in warnings
    assert to_xyz(regions[0].bearing) == pytest.approx(
        expected / np.linalg.norm(expected), abs=0.01
    )
    assert regions[0].size.x < 0.1 < regions[0].size.z
    cloud = read_bag(tmp_path / "out/run", "/saliency/points")[0]
    points = cloud.data.view("f4").reshape(cloud.width, -1)[:, :3]
    assert points.mean(0) == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize(
    ("frame", "rotation"), [("colour", OPTICAL_ROTATION), ("up_optical", (0, 0, 0, 1))]
)
def test_replay_with_optical_frame_applies_no_rotation(driver, replay_regions, frame, rotation):
    tf = driver.make_tf("base_link", frame, (0, 0, 0.3), rotation)
    warnings, regions = replay_regions(driver.make_colour(frame) + driver.make_aligned(frame) + tf)
    assert_centres(regions)
    assert not warnings


@pytest.mark.parametrize("appends_unit", [False, True])
def test_replay_of_realsense_viewer_bag_uses_extrinsics_and_depth_unit(
    tmp_path, driver, replay_regions, appends_unit
):
    colour, depth = "/device_0/sensor_1/Color_0", "/device_0/sensor_0/Depth_0"
    distortion = {"distortion_model": "Inverse Brown Conrady", "d": np.array([-0.01, 0, 0, 0, 0])}
    depth_100um = make_depth_mm(90, BASELINE_M) * np.uint16(10)
    messages = [
        (f"{depth}/tf/0", 1, make_transform()),
        (f"{colour}/tf/0", 1, make_transform((BASELINE_M, 0, 0))),
        *driver.make_info(f"{colour}/info/camera_info", "", **distortion),
        *driver.make_info(f"{depth}/info/camera_info", "", 90.0),
        *driver.make_stream(f"{colour}/image/data", "0", driver.make_rgb(), encoding="rgb8"),
        *driver.make_stream(f"{depth}/image/data", "0", depth_100um, encoding="mono16"),
        *driver.make_stream(
            "/device_0/sensor_0/Infrared_1/image/data", "0", depth_100um, encoding="16UC1"
        ),
    ]
    if not appends_unit:
        unit = make_message("std_msgs/msg/Float32", data=1e-4)
        messages += [("/device_0/sensor_0/option/Depth Units/value", 1, unit)]
    typestore, connections = load_typestore(), {}
    with rosbag1.Writer(tmp_path / "run.bag") as writer:
        for topic, time, message in messages:
            typename = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, typename, typestore=typestore)
            data = bytes(
                typestore.cdr_to_ros1(typestore.serialize_cdr(message, typename), typename)
            )
            if appends_unit and topic.endswith("data"):
                data += struct.pack("<f", 1e-4 if "Depth" in topic else 0)
            writer.write(connections[topic], time, data)
    warnings, regions = replay_regions(tmp_path / "run.bag")
    assert_centres(regions)
    assert not warnings


@pytest.mark.parametrize("typename", ["sensor_msgs/msg/CompressedImage", *VIDEO_TYPES])
def test_replay_of_video_topic_processes_every_frame(
    camera, replay_regions, encode_video, typename
):
    messages = []
    packets = encode_video([camera.make_rgb(index) for index in range(6)], b_frames=2)
    for time, (index, packet) in enumerate(packets, 1):
        header = camera.make_header(index, "colour")
        values = {"header": header, "timestamp": header.stamp, "frame_id": "colour"}
        values |= {"format": "h264", "encoding": "libx264", "data": np.frombuffer(packet, "u1")}
        fields = {
            name: values[name]
            for name, _ in load_typestore().fielddefs[typename][1]
            if name in values
        }
        messages += [("/image/ffmpeg", time, make_message(typename, **fields))]
    warnings, regions = replay_regions(messages, "--smoothing", 0, output="regions")
    assert [region.centroid.x for region in regions] == pytest.approx(50 + 3 * np.arange(6), abs=1)
    assert not warnings
