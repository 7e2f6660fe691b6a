"""The package's messages for rclpy."""

from array import array
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from saliency_ros.ros.message_types import Message


@cache
def get_message_class(typename: str) -> Any:
    """Return the rclpy class of `typename`, such as "sensor_msgs/msg/Image"."""
    module, _, name = typename.replace("/", ".").rpartition(".")
    return getattr(import_module(module), name)


def make_message(typename: str, /, **fields: Any) -> Message:
    """Build a message that rclpy publishes; see `MessageFactory`."""
    for name, value in fields.items():
        # rclpy accepts an array.array unchecked, but validates other sequences element by element.
        if isinstance(value, np.ndarray) and value.dtype in (np.uint8, np.float32):
            fields[name] = array(value.dtype.char)
            fields[name].frombytes(np.ascontiguousarray(value).view(np.uint8).data)
    return get_message_class(typename)(**fields)
