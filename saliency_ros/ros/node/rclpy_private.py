"""Every use of rclpy's private API, which may change between distributions."""

import logging
from functools import partial
from typing import Any

from rclpy.clock import Clock
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.publisher import PublisherEventCallbacks  # type: ignore[attr-defined]

from saliency_ros.ros.message_types import Message

LOG = logging.getLogger("saliency_ros")


def make_steady_clock() -> Clock:
    """Return a clock that advances even when use_sim_time is set and /clock is not published."""
    return Clock(clock_type=rclpy_implementation.ClockType.STEADY_TIME)


def make_empty_callbacks() -> PublisherEventCallbacks:
    """Return publisher event callbacks without the defaults, which slow every executor wait.

    The defaults only warn about incompatible QoS, which the subscriber reports too.
    """
    return PublisherEventCallbacks(use_default_callbacks=False)


def get_parameter_overrides(node: Any) -> dict[str, Any]:
    """Return the parameter overrides of `node`, declared or not, by name."""
    return {name: parameter.value for name, parameter in node._parameter_overrides.items()}


def get_lifecycle_state(node: Any) -> str:
    """Return the label of the life cycle state of `node`, such as "inactive"."""
    return node._state_machine.current_state[1]


def reject_invalid_transitions(node: Any) -> None:
    """Make `node` reject an invalid transition request; by default, rclpy ends the process."""
    service = node._service_change_state
    service.callback = partial(_change_state, service.callback)


def take_messages(subscription: Any, max_count: int) -> list[Message]:
    """Take up to `max_count` received messages from `subscription`, as the executor does."""
    messages: list[Message] = []
    with subscription.handle:
        while len(messages) < max_count and (
            item := subscription.handle.take_message(subscription.msg_type, False)
        ):
            messages.append(item[0])
    return messages


def _change_state(change_state: Any, request: Any, response: Any) -> Any:
    try:
        return change_state(request, response)
    except rclpy_implementation.RCLError as error:
        LOG.warning("rejected a life cycle transition: %s", error)
        response.success = False
        return response
