"""Publishes a node's statuses, and logs each new problem once."""

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from saliency_ros.ros.node.diagnostic_status import OK, Status


class DiagnosticPublisher:
    """The node's entries on /diagnostics."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._logged: dict[str, str] = {}

    def publish(self, statuses: dict[str, Status]) -> None:
        """Publish `statuses` as entries named "NODE: KEY", and log each new warning or error."""
        node = self._node.get_fully_qualified_name()
        message = DiagnosticArray()
        message.header.stamp = self._node.get_clock().now().to_msg()
        for name, status in statuses.items():
            entry = DiagnosticStatus(
                level=bytes([status.level]),
                name=f"{node.lstrip('/')}: {name}",
                message=status.message,
                hardware_id=status.values.get("topic", node),
                values=[KeyValue(key=key, value=value) for key, value in status.values.items()],
            )
            message.status.append(entry)
            problem = "" if status.level == OK else status.key
            if problem and problem != self._logged.get(name):
                self._node.get_logger().warning(status.message)
            self._logged[name] = problem
        self._publisher.publish(message)
