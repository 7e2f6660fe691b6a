import shutil
import subprocess
from pathlib import Path

import pytest

from saliency_ros.io.images import write_image
from saliency_ros.ros.node.dds_profile import PROFILE_VARIABLES
from saliency_ros.ros.parameters.settings import NodeSettings

PLAY_LAUNCH = Path(__file__).parents[3] / ".venv-launch" / "play_launch"


@pytest.fixture
def launch(robot, tmp_path):
    if shutil.which("ros2"):
        program, options = "ros2", []
    elif PLAY_LAUNCH.exists():
        program, options = str(PLAY_LAUNCH), ["--disable-all"]
    else:
        pytest.skip("there is no ros2 command, and tools/setup-play-launch has not succeeded")

    def launch(**arguments):
        arguments["namespace"] = robot.harness.namespace
        command = [program, "launch", "saliency_ros", "fusion.launch.py"]
        command += [f"{name}:={value}" for name, value in arguments.items()]
        return robot.harness.run_program(command + options, cwd=tmp_path)

    return launch


@pytest.mark.ros
def test_launch_demo_publishes_regions_with_default_settings(robot, launch):
    launch(demo="true")
    robot.subscribe("regions")
    robot.harness.wait_until(
        lambda: any(m.regions for m in robot.received["regions"]), "regions", 600
    )
    assert NodeSettings(*robot.get_parameters(*NodeSettings.get_specs())) == NodeSettings()


@pytest.mark.ros
def test_launch_arguments_override_params_file(robot, launch, tmp_path):
    params_path, image_path = tmp_path / "params.yaml", tmp_path / "my image.png"
    params_path.write_text("/**:\n  ros__parameters:\n    model: sf\n    threshold: 0.7\n")
    write_image(image_path, robot.make_rgb(200, 150))
    topics = {"image": "eye/rgb", "depth": "eye/range", "camera_info": "eye/info"}
    extra = {"demo": "true", "source": image_path, "depth_camera_info": "eye/range_info"}
    launch(params_file=params_path, model="mdc", device="cpu", **extra, **topics)
    robot.subscribe("mask")
    assert robot.harness.wait_until(lambda: robot.received["mask"], "a mask", 600)[0].width == 200
    assert robot.get_parameters("model", "device", "threshold") == ["mdc", "cpu", 0.7]
    for status, topic in zip(("frames", "depth", "calibration"), topics.values(), strict=True):
        assert robot.wait_for_status(status, "").hardware_id == f"{robot.harness.namespace}/{topic}"
    assert robot.harness.talker.count_subscribers("eye/range_info") == 1


@pytest.mark.ros
def test_launch_passes_use_sim_time_to_node(robot, launch):
    launch(use_sim_time="true", model="mdc")
    assert robot.get_parameters("use_sim_time") == [True]


@pytest.mark.skipif(not PLAY_LAUNCH.exists(), reason="only play_launch can show what it would run")
@pytest.mark.parametrize("has_user_profile", [False, True])
def test_launch_applies_robot_profile_unless_user_has_one(
    make_robot, has_user_profile, tmp_path, monkeypatch
):
    for name in (*PROFILE_VARIABLES, "ROS_LOCALHOST_ONLY", "FASTDDS_BUILTIN_TRANSPORTS"):
        monkeypatch.delenv(name, raising=False)
    if has_user_profile:
        monkeypatch.setenv(PROFILE_VARIABLES[0], "mine.xml")
    command = [PLAY_LAUNCH, "dump", "launch", "saliency_ros", "fusion.launch.py"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert ("robot-dds.xml" in (tmp_path / "system_model.yaml").read_text()) != has_user_profile
