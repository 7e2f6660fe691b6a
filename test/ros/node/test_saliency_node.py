import signal
from pathlib import Path

import pytest

from saliency_ros.ros.node.rclpy_messages import make_message
from saliency_ros.ros.parameters.settings import READ_ONLY_SETTINGS, NodeSettings

pytestmark = pytest.mark.ros
CONFIG = Path(__file__).parents[3] / "config"


def change_state(robot, label="", transition_id=0):
    transition = make_message("lifecycle_msgs/msg/Transition", label=label, id=transition_id)
    return robot.call_service(
        "change_state", "lifecycle_msgs/srv/ChangeState", transition=transition
    ).success


def test_node_loads_shipped_file_and_describes_every_parameter(robot):
    node = robot.harness.start_node(
        "fusion_node", {}, ["--params-file", str(CONFIG / "saliency.yaml")]
    )
    specs = NodeSettings.get_specs()
    names = list(specs)
    assert NodeSettings(*robot.get_parameters(*names)) == NodeSettings()
    reply = robot.call_service(
        "describe_parameters", "rcl_interfaces/srv/DescribeParameters", names=names
    )
    for descriptor, (name, spec) in zip(reply.descriptors, specs.items(), strict=True):
        ranges = [*descriptor.integer_range, *descriptor.floating_point_range]
        assert [(r.from_value, r.to_value) for r in ranges] == [spec.limits][: bool(spec.limits)]
        assert descriptor.description == spec.description
        assert descriptor.read_only == (name in READ_ONLY_SETTINGS)
        assert all(choice in descriptor.additional_constraints for choice in spec.choices)
    assert "no setting called" not in node.log


def test_node_applies_valid_parameters_and_rejects_invalid_ones(robot):
    node = robot.harness.start_saliency_node({"model": "mdc", "treshold": 0.4})
    assert "did you mean threshold" in node.log
    robot.subscribe("regions", "maps/mbs")
    assert robot.wait_for_output("regions").regions
    for values, reason in [
        ({"model": "magic"}, "one of"),
        ({"threshold": 7.0}, "range"),
        ({"threshold": float("nan")}, "threshold"),
        ({"threshold": "high"}, "float"),
        ({"threshold": None}, "float"),
        ({"every_frame": True}, "read-only"),
        ({"model": "rules", "weights": "/missing.rules"}, "missing.rules"),
    ]:
        result = robot.set_parameters(**values)
        assert not result.successful
        assert reason in result.reason
    assert robot.get_parameters("model", "threshold") == ["mdc", NodeSettings.threshold]
    assert robot.wait_for_output("regions").regions
    assert robot.set_parameters(min_area=1).successful
    assert not robot.wait_for_output("regions").regions
    assert robot.set_parameters(model="ds", detectors=["mbs", "mdc"]).successful
    assert robot.wait_for_output("maps/mbs").width == 320
    assert robot.get_frame_stats()["model"] == "ds"


def test_node_follows_lifecycle_transitions_without_autostart(robot):
    robot.harness.start_node(
        "fusion_node", {"autostart": False, "model": "rules", "weights": "/missing"}
    )
    robot.subscribe("mask")
    robot.wait_for_status("frames", "unconfigured")
    assert not change_state(robot, "configure")
    robot.wait_for_status("frames", "/missing")
    assert robot.set_parameters(model="mdc", weights="").successful
    for _ in range(2):
        assert change_state(robot, "configure")
        assert change_state(robot, "activate")
        assert robot.wait_for_output().width == 320
        # Nav2 requests "configure" by id; that transition is invalid while active.
        assert not change_state(robot, transition_id=1)
        assert change_state(robot, "deactivate")
        robot.wait_for_status("frames", "inactive")
        robot.harness.wait_until(
            lambda: not robot.harness.talker.count_subscribers("image"), "no subscriber"
        )
        assert change_state(robot, "cleanup")
    assert change_state(robot, "shutdown")
    robot.wait_for_status("frames", "finalized")


@pytest.mark.parametrize(
    ("parameters", "expected_error"),
    [
        ({"model": "magic"}, "model must be one of"),
        ({"model": "rules", "weights": "/missing.rules"}, "missing.rules"),
    ],
)
def test_node_exits_with_cause_on_invalid_start_parameters(robot, parameters, expected_error):
    node = robot.harness.start_node("fusion_node", parameters)
    assert node.popen.wait(120) == 1
    assert expected_error in node.log
    assert "Traceback" not in node.log


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("phase", ["compiling", "processing"])
def test_node_exits_cleanly_on_signal(robot, signum, phase, monkeypatch, tmp_path):
    if phase == "compiling":
        monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    node = robot.harness.start_node("fusion_node", {"model": "ds"})
    if phase == "compiling":
        robot.harness.wait_until(lambda: "Compiling" in node.log, "the library's log")
    else:
        robot.subscribe("mask")
        robot.wait_for_output()
        robot.publish("image", robot.make_image(robot.make_rgb(1920, 1080)))
    # ros2 launch repeats the terminal's signal.
    node.popen.send_signal(signum)
    assert node.stop(signum) == 0
    assert "Traceback" not in node.log
