"""Marking, clearing and stopping, with the shipped Nav2 configuration unchanged.

Each case runs on a model of Nav2's geometry and, where Nav2 is installed, on its costmap and
collision monitor. Those use simulated time, so that CPU load does not affect the results.
"""

import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from saliency_ros.core.frame import Depth, Frame
from saliency_ros.ros.node.rclpy_messages import get_message_class, make_message
from saliency_ros.ros.output.messages_2d import MessageBuilder

CONFIG = Path(__file__).parents[2] / "config"
COSTMAPS = yaml.safe_load((CONFIG / "nav2_costmap.yaml").read_text())
LAYERS = COSTMAPS["local_costmap"]["local_costmap"]["ros__parameters"]
LAYER = LAYERS["saliency_layer"]
SOURCES = yaml.safe_load((CONFIG / "nav2_collision_monitor.yaml").read_text())
SOURCE = SOURCES["collision_monitor"]["ros__parameters"]["saliency"]
CELL_SIZE_M, PERIOD_S = 0.05, 0.1
STOP_RADIUS_M, MIN_POINTS = 0.5, 4
"""MIN_POINTS within STOP_RADIUS_M metres stop the robot. The floor is in view from 0.6 m."""


def to_cells(points):
    return set(map(tuple, np.floor(points[:, :2] / CELL_SIZE_M).astype(int).tolist()))


class CostmapModel:
    """A model of the obstacle layer, which ray-traces clearing in 2D and then marks."""

    def __init__(self, room, pipeline, depth):
        self.room, self._pipeline, self._depth = room, pipeline, depth
        self.x, self._stamp, self.cells, self.is_stopped = 0.0, 0.0, set(), False

    def step(self, blocks, x):
        self._stamp += PERIOD_S
        pose = self.room.make_pose(x)
        rgb, depth_m = self.room.render(blocks, pose, seed=round(100 * self._stamp))
        depth = Depth(depth_m) if self._depth else None
        frame = Frame(rgb, self._stamp, self.room.camera, depth, pose)
        result = self._pipeline.locate(frame, self._pipeline.detect(frame))
        assert not result.blind
        marks = self._filter_by_height(result.points, pose, LAYER["salient"])
        clearing = self._pipeline.compute_clearing_points(frame, result)
        rays = self._filter_by_height(clearing, pose, LAYER["everything"])[:, :2] - pose[:2, 3]
        lengths = np.minimum(np.hypot(*rays.T), LAYER["everything"]["raytrace_max_range"])
        angles = np.arctan2(rays[:, 1], rays[:, 0])
        for cell in list(self.cells):
            dx, dy = (np.add(cell, 0.5) * CELL_SIZE_M - pose[:2, 3]).tolist()
            distance = np.hypot(dx, dy)
            crosses_cell = abs(angles - np.arctan2(dy, dx)) * distance < CELL_SIZE_M / 2
            if (crosses_cell & (lengths > distance)).any():
                self.cells.remove(cell)
        ranges = np.linalg.norm(marks - pose[:3, 3], axis=1)
        self.cells |= to_cells(marks[ranges < LAYER["salient"]["obstacle_max_range"]])
        points = self.room.to_world(result.points, pose)
        inside = np.hypot(*(points[:, :2] - pose[:2, 3]).T) < STOP_RADIUS_M
        inside &= (SOURCE["min_height"] <= points[:, 2]) & (points[:, 2] <= SOURCE["max_height"])
        self.is_stopped = inside.sum() >= MIN_POINTS

    def _filter_by_height(self, points, pose, source):
        points = self.room.to_world(points, pose)
        low, high = source["min_obstacle_height"], source["max_obstacle_height"]
        return points[(low <= points[:, 2]) & (points[:, 2] <= high)]


class Nav2:
    """The node with `ds`, a costmap and a collision monitor, each in a separate process."""

    def __init__(self, room, ros, directory, depth, layer):
        self.room, self._ros, self._depth, self.x = room, ros, depth, 0.0
        self._now, self._received = 100 * 10**9, {}
        names = ("clock", "tf", "tf_static", "saliency/points", "saliency/clearing")
        remaps = [arg for n in names for arg in ("-r", f"/{n}:={ros.namespace}/{n}")]
        self.node = ros.start_node("fusion_node", {"model": "ds", "use_sim_time": True}, remaps)
        costmap = {
            "global_frame": "odom",
            "robot_base_frame": "base_link",
            "rolling_window": True,
            "width": 6,
            "height": 6,
            "resolution": CELL_SIZE_M,
            "update_frequency": 20.0,
            "publish_frequency": 1e5,
            "always_send_full_costmap": True,
            "plugins": [layer],
            layer: LAYERS[layer],
        }
        stop = {"type": "circle", "radius": STOP_RADIUS_M, "action_type": "stop"}
        monitor = {
            "base_frame_id": "base_link",
            "cmd_vel_in_topic": "cmd_vel_in",
            "cmd_vel_out_topic": "cmd_vel",
            "stop_pub_timeout": 1e6,
            "polygons": ["stop"],
            "stop": stop | {"min_points": MIN_POINTS},
            "observation_sources": ["saliency"],
            "saliency": SOURCE,
        }
        programs = {}
        for name, parameters in (("costmap", costmap), ("collision_monitor", monitor)):
            file = directory / f"{name}.yaml"
            parameters |= {"use_sim_time": True, "bond_heartbeat_period": 0.0}
            file.write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
            arguments = ["-r", f"__ns:={ros.namespace}", "--params-file", str(file)]
            programs[name] = ros.run_program(
                [str(find_executables()[name]), "--ros-args", *remaps, *arguments]
            )
        self.costmap = programs["costmap"]
        self._publishers = {}
        for topic, type_name in (
            ("costmap", "nav_msgs/msg/OccupancyGrid"),
            ("cmd_vel", "geometry_msgs/msg/Twist"),
            ("saliency/points", "sensor_msgs/msg/PointCloud2"),
        ):
            ros.listener.create_subscription(
                get_message_class(type_name),
                topic,
                lambda m, t=topic: self._received.update({t: m}),
                1,
            )
        for name in programs:
            service = get_message_class("lifecycle_msgs/srv/ChangeState")
            client = ros.listener.create_client(service, f"{name}/change_state")
            ros.wait_until(client.service_is_ready, name)
            for transition_id in (1, 3):
                change = make_message("lifecycle_msgs/msg/Transition", id=transition_id)
                future = client.call_async(service.Request(transition=change))
                self._wait_until(future.done, f"{name} to change its state")
                assert future.result().success, programs[name].log
        ros.wait_until(lambda: "active; listening" in self.node.log, "the node", 600)

    def step(self, blocks, x, *, send_frame=True):
        self._now += round(PERIOD_S * 1e9)
        self.x, start = x, self._now
        rgb, depth_m = self.room.render(blocks, self.room.make_pose(x), seed=self._now // 10**8)
        build = MessageBuilder(make_message, self._make_header("camera_optical"))
        camera = self.room.camera
        k = [camera.fx, 0, camera.cx, 0, camera.fy, camera.cy, 0, 0, 1]
        info = make_message("sensor_msgs/msg/CameraInfo", width=320, height=240, k=np.float64(k))
        has_cloud = partial(self._has_received_since, "saliency/points", start)
        self._tick()
        while send_frame and not has_cloud():
            # The first frames may arrive before the node has subscribed.
            self._publish("camera_info", info)
            if self._depth:
                self._publish("depth", build.build_image(np.uint16(depth_m * 1000 + 0.5)))
            self._publish("image", build.build_image(rgb))
            deadline = time.monotonic() + 5
            self._wait_until(lambda end=deadline: has_cloud() or time.monotonic() > end, "a cloud")
            assert self._now - start < 10**8, self.node.log
        for _ in range(2):  # The second update starts after the clouds arrived.
            self._received.pop("costmap", None)
            self._wait_until(lambda: "costmap" in self._received, "a costmap")
        grid = self._received["costmap"]
        rows, columns = np.nonzero(np.reshape(grid.data, (grid.info.height, -1)) == 100)
        origin = grid.info.origin.position
        self.cells = to_cells(
            (np.column_stack([columns, rows]) + 0.5) * CELL_SIZE_M + (origin.x, origin.y)
        )
        command = make_message("geometry_msgs/msg/Twist")
        command.linear.x = 0.3
        self._received.pop("cmd_vel", None)
        self._wait_until(
            lambda: "cmd_vel" in self._received or self._publish("cmd_vel_in", command),
            "a velocity",
        )
        self.is_stopped = self._received["cmd_vel"].linear.x == 0

    def _has_received_since(self, topic, start):
        stamp = topic in self._received and self._received[topic].header.stamp
        return stamp and stamp.sec * 10**9 + stamp.nanosec >= start

    def _wait_until(self, condition, description):
        self._ros.wait_until(lambda: condition() or self._tick(), description)

    def _tick(self):
        self._now += 20_000
        header = self._make_header("odom")
        self._publish("clock", make_message("rosgraph_msgs/msg/Clock", clock=header.stamp))
        base = np.eye(4)
        base[0, 3], links = self.x, []
        for parent, child, pose in (
            ("odom", "base_link", base),
            ("base_link", "camera_optical", self.room.make_pose()),
        ):
            type_name = "geometry_msgs/msg/TransformStamped"
            links.append(
                make_message(type_name, header=self._make_header(parent), child_frame_id=child)
            )
            translation, rotation = links[-1].transform.translation, links[-1].transform.rotation
            translation.x, translation.y, translation.z = pose[:3, 3].tolist()
            rotation.x, rotation.y, rotation.z, rotation.w = (
                Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()
            )
        self._publish("tf", make_message("tf2_msgs/msg/TFMessage", transforms=links))

    def _make_header(self, frame):
        header = self._ros.make_header(frame)
        header.stamp.sec, header.stamp.nanosec = divmod(self._now, 10**9)
        return header

    def _publish(self, topic, message):
        if topic not in self._publishers:
            self._publishers[topic] = self._ros.talker.create_publisher(type(message), topic, 20)
        self._publishers[topic].publish(message)


def find_executables():
    """Return the paths of Nav2's two executables by node name, or skip the test."""
    index = pytest.importorskip("ament_index_python.packages")
    pytest.importorskip("saliency_ros.msg", reason="the package is not built; run make test")
    if (
        not find_spec("tf2_msgs")
        or "nav2_collision_monitor" not in index.get_packages_with_prefixes()
    ):
        pytest.skip("Nav2 is not installed")
    return {
        node: Path(index.get_package_prefix(package), "lib", package, program)
        for node, package, program in (
            ("costmap", "nav2_costmap_2d", "nav2_costmap_2d"),
            ("collision_monitor", "nav2_collision_monitor", "collision_monitor"),
        )
    }


@pytest.fixture(scope="module")
def nav2(room, tmp_path_factory):
    """Return a function that gives a running Nav2, with the robot moved 20 m along x."""
    running = {}
    with ExitStack() as stack:

        def start(depth, layer="saliency_layer"):
            find_executables()
            from saliency_ros.benchmark.node_harness import open_harness

            if (depth, layer) not in running:
                stack.close()
                running.clear()
                directory = tmp_path_factory.mktemp("nav2")
                ros = stack.enter_context(open_harness())
                running[depth, layer] = Nav2(room, ros, directory, depth, layer)
            robot = running[depth, layer]
            # TF is published first, or mapped objects could be marked relative to the old pose.
            robot.step([], round(robot.x) + 20.0, send_frame=False)
            robot.step([], robot.x)
            return robot

        yield start


@pytest.fixture(params=["model", *LAYERS])
def make_robot(request, room, exact_pipeline, nav2):
    if request.param == "model":
        return lambda depth: CostmapModel(room, exact_pipeline, depth)
    return lambda depth: nav2(depth, request.param)


def run_stationary(robot, blocks, frames=4):
    for _ in range(frames):
        robot.step(blocks, robot.x if isinstance(robot, Nav2) else 0.0)


def get_footprint_cells(block, inset):
    """Return the cells under a block, after shrinking it by `inset` metres on each side."""
    sides = [np.linspace(inset - side / 2, side / 2 - inset, 30) for side in block.size[:2]]
    points = np.stack([*np.meshgrid(*sides), np.zeros((30, 30))], -1).reshape(-1, 3)
    return to_cells(points @ block.rotation.T + block.center)


def get_visible_cells(room, block, pose):
    """Return the cells of `block` that noise-free depth observes from `pose`."""
    rgb, depth = room.render([replace(block, depth_mode="valid")], pose)
    points = (room.camera.make_ray_grid(depth.shape)[2] * depth)[:, rgb[..., 0] > 200].T
    cells = to_cells(room.to_world(points, pose))
    assert get_footprint_cells(block, 0.035) <= cells
    return cells


def covers_near_side(marked, expected):
    """Return whether the camera-facing side is marked within one cell, all that contact gives."""
    return all({(x - 1, y), (x, y)} & marked for x, y in expected if x == min(expected)[0])


def count_frames_to_clear(robot):
    for frames in range(1, 10):
        run_stationary(robot, [], 1)
        if not robot.cells:
            return frames
    return np.inf


@pytest.mark.parametrize(
    ("size", "depth_mode", "depth"),
    [
        ((0.25, 0.25, 0.2), "valid", False),
        ((0.15, 0.15, 0.03), "valid", True),
        ((0.25, 0.25, 0.2), "missing", True),
        ((0.3, 0.3, 0.06), "valid", True),
        ((0.3, 0.3, 0.12), "valid", True),
        ((0.3, 0.3, 0.25), "valid", True),
    ],
)
def test_box_is_marked_cleared_and_stops_robot_after_leaving_view(
    make_robot, room, size, depth_mode, depth
):
    """With -s, this prints the figures of docs/nav2.md."""
    robot = make_robot(depth)
    start = robot.x
    block = room.make_block(start + 1.315, 0.015, size, depth_mode=depth_mode)
    run_stationary(robot, [], 2)
    assert (robot.cells, robot.is_stopped) == (set(), False)
    run_stationary(robot, [block])
    expected, marked = get_visible_cells(room, block, room.make_pose(start)), set(robot.cells)
    assert not robot.is_stopped
    assert marked <= get_footprint_cells(block, -0.15)
    has_depth = depth and depth_mode == "valid"
    assert expected <= marked if has_depth else covers_near_side(marked, expected)
    seconds = PERIOD_S * count_frames_to_clear(robot)
    assert seconds <= 0.3 + 1e-9

    run_stationary(robot, [block])
    before, stop_distance = robot.cells & expected, None
    near_face = block.x - size[0] / 2
    for x in np.arange(start, near_face - 0.19, 0.08):
        robot.step([block], x)
        stop_distance = stop_distance or (robot.is_stopped and near_face - x)
    for _ in range(5):
        robot.step([block], x)
    retained = len(robot.cells & before)
    print(
        f"\n{type(robot).__name__} {size} {depth_mode} {depth=}: "
        f"{len(expected & marked)} of {len(expected)} cells, cleared in {seconds:.1f} s, "
        f"stopped at {stop_distance:.2f} m, {retained} of {len(before)} retained"
    )
    assert STOP_RADIUS_M - 0.1 < stop_distance < STOP_RADIUS_M + 0.1
    assert robot.is_stopped
    assert retained >= 0.9 * len(before) if has_depth else covers_near_side(robot.cells, expected)


def test_nav2_stops_and_warns_after_node_exits(nav2):
    robot, warning = nav2(True), "observation buffer has not been updated"
    run_stationary(robot, [], 2)
    warning_count = robot.costmap.log.count(warning)
    assert not robot.is_stopped
    robot.node.stop()
    for frames in range(1, 20):  # noqa: B007
        robot.step([], robot.x, send_frame=False)
        if robot.is_stopped and robot.costmap.log.count(warning) > warning_count:
            break
    print(f"\nnoticed after {frames * PERIOD_S:.1f} s")
    assert frames * PERIOD_S <= 1.2


def test_nav2_config_times_out_missing_clouds_within_one_second():
    for layer in LAYERS.values():
        assert 0 < layer["salient"]["expected_update_rate"] <= 1
        assert layer["min_obstacle_height"] == layer["salient"]["min_obstacle_height"] < 0
    assert 0 < SOURCE["source_timeout"] <= 1
