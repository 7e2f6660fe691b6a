"""Replays of a driving robot's bag, in each convention of TF, calibration and depth."""

from copy import copy

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from saliency_ros import Camera
from saliency_ros.bags.playback import Playback
from saliency_ros.bags.reader import open_bag
from saliency_ros.bags.topic_selection import InputTopics
from saliency_ros.geometry.frame_geometry import X_FORWARD
from saliency_ros.ros.output.messages_2d import MessageBuilder
from saliency_ros.ros.output.messages_3d import build_quaternion, build_xyz
from saliency_ros.ros.parameters.settings import NodeSettings
from saliency_ros.ros.typestore import make_message

FRAME_COUNT, STEP_M, PERIOD_NS = 4, 0.05, 50_000_000
RAW = Camera(320, 240, 260, 260, 159.5, 119.5, (-0.32, 0.1, 0, 0, 0))
RECTIFIED = Camera(320, 240, 225, 240, 165, 117)


def make_offset(x=0.0, y=0.0, z=0.0, degrees=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec(np.radians(degrees)).as_matrix(), (x, y, z)
    return matrix


class Recording:
    """Collects messages of a raised block, which ground contact would put a metre too far."""

    def __init__(self, room, camera):
        self.room, self.camera, self.entries = room, camera, []
        self.block = room.make_block(1.5, -0.6, z=0.2)
        self.mount = room.make_pose()

    def add(self, topic, frame, build, delay=0, indices=range(FRAME_COUNT)):
        """Add `build(header, index)` for each frame, recorded `delay` frames after its stamp."""
        for index in indices:
            header = self.camera.make_header(index, frame)
            time = header.stamp.sec * 10**9 + header.stamp.nanosec + delay * PERIOD_NS
            self.entries.append((topic, time, build(header, index)))

    def add_tf(self, topic, parent, child, get_matrix, **options):
        def build(header, index):
            matrix = get_matrix(index) if callable(get_matrix) else get_matrix
            transform = make_message(
                "geometry_msgs/msg/Transform",
                translation=build_xyz(make_message, "geometry_msgs/msg/Vector3", matrix[:3, 3]),
                rotation=build_quaternion(
                    make_message, Rotation.from_matrix(matrix[:3, :3]).as_quat()
                ),
            )
            typename = "geometry_msgs/msg/TransformStamped"
            stamped = make_message(
                typename, header=header, child_frame_id=child, transform=transform
            )
            return make_message("tf2_msgs/msg/TFMessage", transforms=[stamped])

        self.add(topic, parent, build, **options)

    def add_robot(self, namespace="", prefix="", **options):
        odom, base, optical = (prefix + name for name in ("odom", "base_link", "optical"))
        self.add_tf(f"{namespace}/tf_static", base, optical, self.mount, indices=[0])
        self.add_tf(f"{namespace}/tf", odom, base, lambda i: make_offset(i * STEP_M), **options)

    def render(self, index, camera, offset):
        """Return RGB, depth and points of `camera`, at 4×4 `offset` from the frame "optical"."""
        room = copy(self.room)
        room._rays = camera.make_ray_grid((240, 320))[2].reshape(3, -1)
        pose = make_offset(index * STEP_M) @ self.mount @ (np.eye(4) if offset is None else offset)
        rgb, depth_m = room.render([self.block], pose, seed=index)
        return rgb, depth_m, (room._rays * depth_m.ravel()).T

    def add_info(self, topic, frame="optical", camera=RAW, rotation=None, baseline=0.0):
        k, p = (
            np.array([[each.fx, 0, each.cx], [0, each.fy, each.cy], [0, 0, 1.0]])
            for each in (camera, RECTIFIED)
        )
        fields = {"width": 320, "height": 240, "distortion_model": "plumb_bob", "k": k.ravel()}
        fields["d"], fields["r"] = np.array(camera.distortion), np.eye(3).ravel()
        fields["p"] = np.column_stack([p, [-p[0, 0] * baseline, 0, 0]]).ravel()
        if rotation is not None:
            fields["r"] = rotation[:3, :3].ravel()
        typename = "sensor_msgs/msg/CameraInfo"
        self.add(topic, frame, lambda header, _: make_message(typename, header=header, **fields))

    def add_images(self, topic, frame="optical", camera=RAW, offset=None):
        def build(header, index):
            rgb, depth_m, _ = self.render(index, camera, offset)
            pixels = np.uint16(1000 * depth_m) if "depth" in topic else rgb
            message = MessageBuilder(make_message, header).build_image(pixels)
            message.header = header
            return message

        self.add(topic, frame, build)

    def add_camera(self, namespace="/camera", frame="optical", *, with_depth=True):
        self.add_images(f"{namespace}/image_raw", frame)
        self.add_info(f"{namespace}/camera_info", frame)
        if with_depth:
            self.add_images(f"{namespace}/depth/image_raw", frame)

    def add_cloud(self, topic, frame, to_frame, offset=None, stride=1, scale=1):
        def build(header, index):
            matrix = to_frame(index) if callable(to_frame) else to_frame
            points = self.room.to_world(self.render(index, RECTIFIED, offset)[2], matrix)
            return MessageBuilder(make_message, header).build_cloud(scale * points[::stride])

        self.add(topic, frame, build)


@pytest.fixture
def recording(room, camera):
    return Recording(room, camera)


@pytest.fixture
def replay(recording, exact_pipeline, tmp_path):
    """Return a function that replays `recording`, for each frame's outputs and the warnings."""

    def replay(**topics):
        settings = NodeSettings(model="ft", device="cpu", smoothing=0, min_area=0)
        with open_bag(recording.camera.write_bag(tmp_path / "bag", recording.entries)) as reader:
            playback, outputs = (
                Playback(reader, InputTopics(**topics), settings, exact_pipeline),
                [],
            )
            processor, requested = playback.processor, ("objects", "points", "regions_3d")
            for pending in playback.iter_pending():
                with playback.skip_frame_errors("image"):
                    result = processor.detect(pending, requested)
                    outputs.append(dict(processor.iter_outputs(pending, result)))
                playback.record_frame(result.frame)
            return outputs, " ".join(playback.list_warnings())

    return replay


@pytest.fixture
def assert_block_located(recording, replay):
    """Return a function that checks the block in every frame, and returns the warnings."""

    def assert_block_located(fixed_frame="odom", **topics):
        outputs, warnings = replay(**topics)
        assert [each["objects"].header.frame_id for each in outputs] == [fixed_frame] * FRAME_COUNT
        (tracked,), cloud = outputs[-1]["objects"].objects, outputs[-1]["points"]
        position = tracked.pose.position
        assert (position.x, position.y, position.z) == pytest.approx(
            recording.block.center, abs=0.025
        )
        assert cloud.header.frame_id[0] != "/"
        pose = make_offset((FRAME_COUNT - 1) * STEP_M) @ recording.mount
        records = cloud.data.view("f4").reshape(cloud.width, -1)
        points = recording.room.to_world(records[records.view("u4")[:, 3] == tracked.id, :3], pose)
        assert recording.block.contains(points, 0.02).mean() > 0.9
        return warnings

    return assert_block_located


@pytest.mark.parametrize(
    "options", [{"delay": 3}, {"indices": range(0, 9, 4)}, {"indices": [0, 20], "delay": 2}]
)
def test_replay_waits_for_late_or_slow_tf(recording, assert_block_located, options):
    recording.add_camera()
    recording.add_robot(**options)
    assert not assert_block_located()


def test_replay_prefers_tf_of_camera_namespace(recording, assert_block_located):
    recording.add_camera("/robot/camera")
    recording.add_tf("/tf", "odom", "base_link", make_offset(5))
    recording.add_tf("/tf_static", "base_link", "link", make_offset(1), delay=1)
    recording.add_tf("/tf_static", "link", "optical", recording.mount, indices=[0])
    recording.add_tf("/robot/tf_static", "base_link", "link", np.eye(4), indices=[0])
    recording.add_tf("/robot/tf", "odom", "base_link", lambda index: make_offset(index * STEP_M))
    assert not assert_block_located()


@pytest.mark.parametrize("has_camera", [False, True])
def test_replay_uses_only_tf_topic_unless_it_has_another_camera(recording, replay, has_camera):
    recording.add_camera()
    recording.add_robot("/robot")
    if has_camera:
        recording.add_images("/robot/image", "other")
    outputs, _ = replay(image="/camera/image_raw")
    assert outputs[-1]["objects"].header.frame_id == ("optical" if has_camera else "odom")


@pytest.mark.parametrize(("prefix", "expected"), [("/", "odom"), ("robot/", "robot/odom")])
def test_replay_resolves_prefixed_frame_ids(recording, assert_block_located, prefix, expected):
    recording.add_camera(frame=f"{prefix}optical")
    recording.add_robot(prefix=prefix)
    assert not assert_block_located(expected)


def test_replay_with_two_parents_locates_block_and_names_frame(recording, assert_block_located):
    recording.add_camera()
    recording.add_robot()
    recording.add_tf("/tf", "base_footprint", "base_link", np.eye(4))
    assert "'base_link' has two parents" in assert_block_located()


def test_replay_names_zero_quaternion(recording, replay):
    recording.add_camera()
    recording.add_robot()
    for topic, _, message in recording.entries:
        if topic == "/tf":
            message.transforms[0].transform.rotation.w = 0.0
    assert "to 'base_link' is ignored, since its quaternion is all zeros" in replay()[1]


def test_replay_selects_depth_by_mounts_on_dynamic_tf(recording, assert_block_located):
    recording.add_camera(with_depth=False)
    recording.add_robot()
    for name, offset in (("front", make_offset(0.1)), ("rear", make_offset(degrees=(0, 180, 0)))):
        recording.add_tf("/tf", "base_link", name, recording.mount @ offset)
        recording.add_images(f"/{name}/depth/image", name, offset=offset)
        recording.add_info(f"/{name}/depth/camera_info", name)
    assert not assert_block_located()


@pytest.mark.parametrize(
    ("image", "depth"),
    [("image_rect_color", "image"), ("image_raw", "image_rect"), ("image_rect", "image_raw")],
)
@pytest.mark.parametrize("is_stereo", [False, True])
def test_replay_calibrates_each_stream_by_its_topic(
    recording, assert_block_located, image, depth, is_stereo
):
    rotation, baseline = (
        make_offset(degrees=(1, -3, 2) if is_stereo else (0, 0, 0)),
        0.1 * is_stereo,
    )
    for topic in (f"/camera/{image}", f"/camera/depth_registered/{depth}"):
        camera, offset = (RAW, rotation) if "raw" in topic else (RECTIFIED, np.eye(4))
        recording.add_images(topic, camera=camera, offset=make_offset(baseline) @ offset)
    recording.add_info("/camera/camera_info", rotation=rotation, baseline=baseline)
    recording.add_robot()
    assert not assert_block_located()


@pytest.mark.parametrize("topic", ["/camera/points", "/lidar/points"])
@pytest.mark.parametrize("frame", ["optical", "lidar", "odom"])
def test_replay_uses_cloud_in_any_frame_as_depth(recording, assert_block_located, topic, frame):
    recording.add_camera(with_depth=False)
    recording.add_robot()
    offset = make_offset(0.05, -0.1)
    recording.add_tf("/tf_static", "optical", "lidar", offset @ X_FORWARD.T, indices=[0])
    to_frame = {
        "optical": offset,
        "lidar": X_FORWARD,
        "odom": lambda index: make_offset(index * STEP_M) @ recording.mount @ offset,
    }[frame]
    recording.add_cloud(topic, frame, to_frame, offset, stride=7)
    assert not assert_block_located()


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ({"frame": "optical", "to_frame": X_FORWARD}, "along its x axis"),
        ({"frame": "optical", "to_frame": np.eye(4), "scale": 1000}, "millimetres"),
        ({"frame": "depth_optical", "to_frame": np.eye(4)}, "coaxial"),
    ],
)
def test_replay_corrects_unconventional_cloud(recording, assert_block_located, options, warning):
    recording.add_camera(with_depth=False)
    recording.add_robot()
    recording.add_cloud("/camera/points", **options)
    assert warning in assert_block_located()


def test_replay_uses_disparity_as_depth(recording, assert_block_located):
    def build(header, index):
        disparity = RECTIFIED.fx * np.float32(0.1) / recording.render(index, RECTIFIED, None)[1]
        cv2.rectangle(disparity, (0, 0), (20, 239), -1, cv2.FILLED)
        fields = {"width": 320, "height": 240, "step": 1280, "data": disparity.view("u1").ravel()}
        image = make_message("sensor_msgs/msg/Image", encoding="32FC1", **fields)
        typename = "stereo_msgs/msg/DisparityImage"
        return make_message(typename, header=header, image=image, f=RECTIFIED.fx, t=0.1)

    recording.add_camera("/stereo/left", with_depth=False)
    recording.add_info("/stereo/right/camera_info", baseline=0.1)
    recording.add("/stereo/disparity", "optical", build)
    recording.add_robot()
    assert not assert_block_located()


@pytest.mark.parametrize(
    ("topic", "typename", "cause"),
    [
        ("/camera/points", "sensor_msgs/msg/PointCloud", "is not a depth image"),
        ("/camera/disparity", "sensor_msgs/msg/Image", "is not a depth image"),
        ("/lidar/points", "sensor_msgs/msg/PointCloud2", "is not in the frame"),
    ],
)
def test_replay_names_depth_source_that_it_cannot_use(recording, replay, topic, typename, cause):
    recording.add_camera(with_depth=False)
    recording.add(topic, "unknown", lambda header, _: make_message(typename, header=header))
    warnings = replay()[1]
    assert f"depth is not used: {topic}" in warnings
    assert cause in warnings
