"""Starts the saliency node, and with demo:=true a camera for it."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from saliency_ros.ros.node.dds_profile import get_robot_environment

TOPICS = ("image", "depth", "camera_info", "depth_camera_info", "/tf", "/tf_static")
# An empty argument leaves the choice to params_file or the node, so defaults live in one place.
ARGUMENTS = {
    "image": "The camera's topic: an Image, a CompressedImage or video packets.",
    "depth": "Depth, which need not be aligned to the image.",
    "camera_info": "The image's calibration.",
    "depth_camera_info": "The depth calibration; by default the depth topic's sibling camera_info.",
    "tf": "The only topic of dynamic transforms; by default /tf, or tf in the robot's namespace.",
    "tf_static": "The same for static transforms.",
    "model": "The model parameter.",
    "device": "The device parameter.",
    "use_sim_time": "true to follow /clock.",
    "namespace": "The node's namespace; give each camera its own.",
    "params_file": "A parameter file like config/saliency.yaml; the other arguments override it.",
    "demo": "true also starts a camera on the image topic.",
    "source": "That camera's source: an image, directory, video or webcam index; else samples.",
}


def _parse_bool(name, value):
    if value.lower() not in ("", "true", "1", "false", "0"):
        raise ValueError(f"{name} must be true or false, not {value!r}")
    return value.lower() in ("true", "1")


def _create_nodes(context):
    arguments = {name: LaunchConfiguration(name).perform(context) for name in ARGUMENTS}
    files = [arguments["params_file"]] if arguments["params_file"] else []
    # launch_ros would only warn, and continue with the defaults.
    if files and not Path(files[0]).is_file():
        raise FileNotFoundError(f"params_file {files[0]} does not exist")
    clock = {}
    if arguments["use_sim_time"]:
        clock["use_sim_time"] = _parse_bool("use_sim_time", arguments["use_sim_time"])
    overrides = {name: arguments[name] for name in ("model", "device") if arguments[name]} | clock
    common = {
        "package": "saliency_ros",
        "namespace": arguments["namespace"] or None,
        "remappings": [(name, topic) for name in TOPICS if (topic := arguments[name.lstrip("/")])],
        "additional_env": get_robot_environment(Path(__file__).parents[1] / "config"),
        "output": "screen",
    }
    nodes = [
        Node(executable="fusion_node", name="saliency", parameters=[*files, overrides], **common)
    ]
    if _parse_bool("demo", arguments["demo"]):
        camera = {"source": arguments["source"]} if arguments["source"] else {}
        nodes.append(
            Node(
                executable="demo_camera", name="demo_camera", parameters=[camera | clock], **common
            )
        )
    return nodes


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_create_nodes)])
