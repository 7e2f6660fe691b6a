"""A subscription that adapts its type and QoS to the topic's publishers."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from time import monotonic
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from saliency_ros.ros.decoding.video import VIDEO_TYPES
from saliency_ros.ros.message_types import Message
from saliency_ros.ros.node.diagnostic_status import InputState, Problem
from saliency_ros.ros.node.rclpy_messages import get_message_class
from saliency_ros.ros.node.rclpy_private import take_messages

COMPRESSED_SUFFIXES = ("/compressed", "/compressedDepth", "/zstd")
PACKET_QUEUE_SIZE = 300
"""Compressed messages are small, and losing one video packet corrupts the following frames."""


class _Config(NamedTuple):
    typename: str
    reliable: bool
    transient_local: bool = False


class AdaptiveSubscription:
    """Subscribes `node` to the topic `name`, and passes lists of messages to `callback`.

    A list has all waiting messages, oldest first and at most `queue_size`, or a single one with
    `one_at_a_time`. `types` are the supported types: the default first, then the compressed ones.
    With `latched`, messages that transient-local publishers sent earlier are received too.
    """

    def __init__(
        self,
        node: Node,
        name: str,
        types: Sequence[str],
        callback: Callable[[list[Message]], None],
        *,
        queue_size: int,
        one_at_a_time: bool = False,
        latched: bool = False,
    ) -> None:
        topic = node.resolve_topic_name(name)
        is_remapped = topic != node.resolve_topic_name(name, only_expand=True)
        self.state = InputState(topic, remapped=is_remapped)
        self._node, self._name, self._types, self._callback = node, name, types, callback
        self._one_at_a_time, self._latched = one_at_a_time, latched
        self._queue_size = self._min_queue_size = queue_size
        self._subscriptions: dict[_Config, Any] = {}
        # Reliable until a publisher is discovered, so that a bag's first frames are not lost.
        self._config = _Config(types[len(types) > 1 and topic.endswith(COMPRESSED_SUFFIXES)], True)

    def match_publishers(self, reliability: str) -> None:
        """Resubscribe if the publishers need another type or QoS.

        `reliability` is "auto", "reliable" or "best_effort". An incompatibility is reported in
        `state.mismatch`.
        """
        publishers = self._node.get_publishers_info_by_topic(self.state.topic)
        supported = [info for info in publishers if info.topic_type in self._types]
        usable = [info for info in supported if find_spec(info.topic_type.partition("/")[0])]
        typename, reliable, _ = self._config
        offered_types = {info.topic_type for info in usable}
        typename = typename if typename in offered_types else min(offered_types, default=typename)
        profiles = [info.qos_profile for info in usable if info.topic_type == typename]
        reliable = _are_reliable(profiles) if profiles else reliable
        self.state.publisher_count = len(publishers)
        topic, self.state.mismatch = self.state.topic, None
        if supported and not usable:
            detail = f"{topic} carries {supported[0].topic_type}, whose package is not installed"
            self.state.mismatch = Problem("missing type", detail)
        elif publishers and not usable:
            detail = f"{topic} carries {publishers[0].topic_type}, not {' or '.join(self._types)}"
            self.state.mismatch = Problem("wrong type", detail)
        elif usable and reliability == "reliable" and not reliable:
            detail = f"{topic} is published best effort, but the reliability parameter is reliable"
            self.state.mismatch = Problem("QoS mismatch", detail)
        if reliability != "auto":
            reliable = reliability == "reliable"
        self._config = _Config(typename, reliable)
        self.state.qos = "reliable" if reliable else "best effort"
        configs = [self._config]
        # Only a transient-local subscription gets earlier messages, and it matches no volatile
        # publisher. Both kinds of publisher may share a topic, so each has its own subscription.
        durable = [qos for qos in profiles if qos.durability == DurabilityPolicy.TRANSIENT_LOCAL]
        if self._latched and durable:
            configs.append(_Config(typename, _are_reliable(durable), transient_local=True))
        for config in self._subscriptions.keys() - configs:
            self._node.destroy_subscription(self._subscriptions.pop(config))
        for config in configs:
            if config not in self._subscriptions:
                self._subscribe(config)

    def poll(self) -> None:
        """Deliver the messages that have arrived, without waiting for the executor."""
        for subscription in self._subscriptions.values():
            if messages := take_messages(subscription, self._queue_size):
                self._deliver(messages)

    def close(self) -> None:
        """Unsubscribe."""
        while self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.popitem()[1])

    def _subscribe(self, config: _Config) -> None:
        may_be_video = VIDEO_TYPES[0] in self._types and config.typename != self._types[0]
        self._queue_size = max(self._min_queue_size, PACKET_QUEUE_SIZE if may_be_video else 0)
        qos = QoSProfile(depth=self._queue_size)
        if not config.reliable:
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        if config.transient_local:
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        self._subscriptions[config] = self._node.create_subscription(
            get_message_class(config.typename), self._name, partial(self._on_message, config), qos
        )

    def _on_message(self, config: _Config, message: Message) -> None:
        # A queue size of 1 would also give the latest message, but could not count dropped ones.
        max_count = 0 if self._one_at_a_time else self._queue_size - 1
        self._deliver([message, *take_messages(self._subscriptions[config], max_count)])

    def _deliver(self, messages: list[Message]) -> None:
        self.state.received_count += len(messages)
        self.state.last_received_time = monotonic()
        self._callback(messages)


def _are_reliable(profiles: list[QoSProfile]) -> bool:
    return all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in profiles)
