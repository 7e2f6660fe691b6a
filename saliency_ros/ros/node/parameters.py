"""Declares settings as ROS parameters."""

import sys
from collections.abc import Collection
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from saliency_ros.core.setting_fields import BaseSettings, SettingSpec
from saliency_ros.errors import InputError
from saliency_ros.ros.node.rclpy_private import get_parameter_overrides
from saliency_ros.ros.parameters.parameter_file import read_node_parameters, select_settings

T = TypeVar("T", bound=BaseSettings)


def declare_settings(node: Node, schema: type[T], *, read_only: Collection[str] = ()) -> T:
    """Declare the fields of `schema` on `node`; return their values or raise SettingError.

    The parameters named in `read_only` cannot be changed afterwards.
    """
    specs = schema.get_specs()
    overrides = get_parameter_overrides(node)
    _warn_about_unused_files(node, schema)
    # Validate before rclpy does, because its errors do not list the allowed values.
    settings = schema(**select_settings(overrides, schema, node.get_logger().warning))
    for name, spec in specs.items():
        value = getattr(settings, name)
        value = list(value or [""]) if isinstance(value, tuple) else value
        descriptor = _build_descriptor(spec, name in read_only)
        node.declare_parameter(name, value, descriptor, ignore_override=True)
    return settings


def _warn_about_unused_files(node: Node, schema: type[BaseSettings]) -> None:
    for option, file in pairwise(sys.argv):
        # A pipe cannot be read twice. rcl has accepted the file, so parse errors are ignored.
        if option == "--params-file" and Path(file).is_file():
            with suppress(InputError):
                name = node.get_fully_qualified_name()
                read_node_parameters(Path(file), name, schema, node.get_logger().warning)


def _build_descriptor(spec: SettingSpec, read_only: bool) -> ParameterDescriptor:
    constraints: dict[str, Any] = {}
    if spec.limits and isinstance(spec.default, float):
        low, high = map(float, spec.limits)
        constraints["floating_point_range"] = [FloatingPointRange(from_value=low, to_value=high)]
    elif spec.limits:
        low, high = map(int, spec.limits)
        constraints["integer_range"] = [IntegerRange(from_value=low, to_value=high, step=1)]
    if spec.choices:
        constraints["additional_constraints"] = f"One of {', '.join(spec.choices)}"
    # The spec checks the type and, unlike rclpy, accepts 10 for 10.0.
    return ParameterDescriptor(
        description=spec.description, read_only=read_only, dynamic_typing=True, **constraints
    )
