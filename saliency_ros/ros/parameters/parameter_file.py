"""Converts ROS 2 parameters to settings, identically for the node and the commands."""

import logging
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from saliency_ros.core.setting_fields import BaseSettings
from saliency_ros.errors import SettingError
from saliency_ros.ros.parameters.rcl_yaml import NAME_PATTERN, matches_node, read_sections
from saliency_ros.ros.parameters.settings import NodeSettings

LOG = logging.getLogger("saliency_ros")
NODE_NAME = "saliency"
ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")
MAX_LISTED_NAMES = 10
"""Limits warnings about unknown parameters and sections; a file may configure a whole robot."""

Warn = Callable[[str], object]


def read_parameter_file(path: Path, namespace: str = "", name: str = NODE_NAME) -> dict[str, Any]:
    """Return the validated `NodeSettings` keywords that the file at `path` gives a node.

    `namespace` and `name` identify the node, and select the sections as in ROS 2.
    """
    node = _qualify_node_name(namespace, name)
    values = read_node_parameters(path, node, NodeSettings, LOG.warning)
    try:
        return select_settings(values, NodeSettings, lambda line: LOG.warning("%s: %s", path, line))
    except SettingError as error:
        raise SettingError(f"{path}: {error}") from error


def read_node_parameters(
    path: Path, node: str, schema: type[BaseSettings], warn: Warn
) -> dict[str, Any]:
    """Return the parameters that the file at `path` gives the fully qualified name `node`.

    Calls `warn` if none of them is a field of `schema`.
    """
    sections = read_sections(path)
    unmatched = [section for section in sections if not matches_node(section, node)]
    matched = [values for section, values in sections.items() if matches_node(section, node)]
    parameters = {name: value for values in matched for name, value in values.items()}
    # ros2 launch passes a file of its own, which may hold use_sim_time alone.
    is_launch_file = matched and not unmatched and all(map(_is_ros_parameter, parameters))
    if not is_launch_file and parameters.keys().isdisjoint(schema.get_specs()):
        listed = ", ".join(unmatched[:MAX_LISTED_NAMES])
        hint = f"; its other sections need another namespace or name: {listed}" if listed else ""
        warn(f"{path} sets nothing for the node {node}{hint}")
    return parameters


def select_settings(
    parameters: Mapping[str, Any], schema: type[BaseSettings], warn: Warn
) -> dict[str, Any]:
    """Return the `parameters` that are fields of `schema`, or raise SettingError.

    Calls `warn` for unknown names.
    """
    specs = schema.get_specs()
    unknown = [name for name in parameters if name not in specs and not _is_ros_parameter(name)]
    for name in unknown[:MAX_LISTED_NAMES]:
        try:
            schema.check_names([name])
        except SettingError as error:
            warn(str(error))  # Not fatal: a /** section may be meant for other nodes too.
    if unknown[MAX_LISTED_NAMES:]:
        warn(f"further unknown parameters: {', '.join(unknown[MAX_LISTED_NAMES:])}")
    # ROS has no type for an empty list, and passes it as None.
    values: dict[str, Any] = {
        name: [] if value is None else value for name, value in parameters.items() if name in specs
    }
    schema(**values)
    return values


def _is_ros_parameter(name: str) -> bool:
    return name.partition(".")[0] in ROS_PARAMETERS


def _qualify_node_name(namespace: str, name: str) -> str:
    node = f"/{namespace.strip('/')}/{name}" if namespace.strip("/") else f"/{name}"
    if "/" in name or not re.fullmatch(f"(/{NAME_PATTERN})+", node):
        raise SettingError(
            f"invalid node name {name!r} or namespace {namespace!r}: each part must consist of "
            "letters, digits and _, and must not start with a digit"
        )
    return node
