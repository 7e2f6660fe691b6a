import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from saliency_ros.ros.node.dds_profile import (
    PROFILE_VARIABLES,
    get_loopback_environment,
    get_robot_environment,
)

CONFIG = Path(__file__).parents[3] / "config"
NETWORK_VARIABLES = (
    "ROS_LOCALHOST_ONLY",
    "ROS_AUTOMATIC_DISCOVERY_RANGE",
    "FASTDDS_BUILTIN_TRANSPORTS",
    "ROS2_EASY_MODE",
)


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in (*PROFILE_VARIABLES, *NETWORK_VARIABLES):
        monkeypatch.delenv(name, raising=False)


def load_profile():
    (path,) = set(get_robot_environment(CONFIG).values())
    return ElementTree.parse(path)


def test_robot_profile_fits_4k_frames_and_allows_all_interfaces():
    assert int(load_profile().findtext(".//{*}segment_size")) > 3840 * 2160 * 3
    assert load_profile().find(".//{*}interfaceWhiteList") is None


def test_all_profiles_have_the_same_shared_memory_transport():
    trees = map(ElementTree.parse, CONFIG.glob("*-dds.xml"))
    transports = [ElementTree.tostring(t.find(".//{*}transport_descriptor")).strip() for t in trees]
    assert (len(transports), len(set(transports))) == (3, 1)


@pytest.mark.parametrize(
    "setting", ["ROS_LOCALHOST_ONLY=1", "ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST"]
)
def test_robot_profile_uses_only_shared_memory_for_localhost(monkeypatch, setting):
    monkeypatch.setenv(*setting.split("="))
    assert [element.text for element in load_profile().findall(".//{*}type")] == ["SHM"]
    assert len(load_profile().find(".//{*}rtps")) == 1


@pytest.mark.parametrize("name", [*PROFILE_VARIABLES, "ROS2_EASY_MODE"])
def test_robot_environment_is_empty_with_user_profile_variable(monkeypatch, name):
    monkeypatch.setenv(name, "mine.xml")
    assert get_robot_environment(CONFIG) == {}


def test_robot_environment_is_empty_with_profile_in_working_directory():
    Path("DEFAULT_FASTRTPS_PROFILES.xml").touch()
    assert get_robot_environment(CONFIG) == {}


@pytest.mark.ros
@pytest.mark.skipif(os.getenv("ROS_DISTRO") == "humble", reason="it has no discovery range")
def test_profiles_preserve_reachability_between_two_machines(monkeypatch):
    pytest.importorskip("rclpy")
    isolated = ["unshare", "--map-root-user", "--net", "--mount"]
    if subprocess.run(" ".join([*isolated, "ip netns list"]), shell=True).returncode:
        pytest.skip("this user cannot make network namespaces")

    def make_case(robot, other, is_reachable, **options):
        with monkeypatch.context() as patch:
            for name, value in robot.items():
                patch.setenv(name, value)
            return {
                "robot": robot | get_robot_environment(CONFIG),
                "other": other,
            } | options, is_reachable

    tcp = {"FASTDDS_BUILTIN_TRANSPORTS": "LARGE_DATA"}
    local = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    loopback = get_loopback_environment(CONFIG)
    cases = {
        "defaults": make_case({}, {}, True),
        "tcp": make_case(tcp, tcp, True),
        "no network": make_case({"FASTDDS_BUILTIN_TRANSPORTS": "SHM"}, {}, False),
        "localhost, remote subscriber": make_case(local, {}, False),
        "localhost, local subscriber": make_case(local, local, True, same_machine=True),
        "a static peer": make_case(local | {"ROS_STATIC_PEERS": "192.0.2.2"}, local, True),
        "loopback, remote subscriber": make_case(loopback, {}, False),
        "loopback, many participants": make_case(
            loopback, loopback, True, same_machine=True, participant_count=60
        ),
    }
    expected = {name for name, (_, is_reachable) in cases.items() if is_reachable}
    plan = json.dumps([{name: case for name, (case, _) in cases.items()}, sorted(expected)])
    script = Path(__file__).with_name("two_machines.py")
    output = subprocess.check_output([*isolated, sys.executable, script, plan], timeout=300)
    assert set(json.loads(output)) == expected
