"""Subscriptions to the TF topics of a robot, in whichever namespace it publishes them."""

import logging
from collections.abc import Callable, Iterable
from functools import partial
from importlib.util import find_spec
from posixpath import join

from rclpy.node import Node

from saliency_ros.ros.input.tf_buffer import TfBuffer
from saliency_ros.ros.message_types import TF_TYPES, Message
from saliency_ros.ros.node.subscription import AdaptiveSubscription
from saliency_ros.ros.topic_names import TF_TOPICS, get_tf_priority, list_tf_topics

LOG = logging.getLogger("saliency_ros")
TF_QUEUE_SIZE = 1000


class TfListener:
    """Fills `buffer` from the TF topics of the namespaces that contain `node` or `image_topics`.

    A TF topic that is remapped is the only one of its type. `on_update()` is called after new
    transforms are stored.
    """

    def __init__(
        self, node: Node, image_topics: Iterable[str], on_update: Callable[[], None]
    ) -> None:
        self.buffer = TfBuffer()
        self.topics: dict[str, bool] = {}
        """Whether each candidate topic is static. Empty if tf2_msgs is not installed."""
        self._node, self._on_update = node, on_update
        self._subscriptions: dict[str, AdaptiveSubscription] = {}
        if not find_spec("tf2_msgs"):
            LOG.info("tf2_msgs is not installed, so frames have no pose")
            return
        names = [node.get_fully_qualified_name(), *image_topics]
        for static, name in enumerate(TF_TOPICS):
            if node.resolve_topic_name(name) == name:
                self.topics |= dict.fromkeys(list_tf_topics(name, names), bool(static))
                self._subscribe(join(node.get_namespace(), name[1:]))
            else:
                self.topics[name] = bool(static)
            self._subscribe(name)

    def update_subscriptions(self) -> None:
        """Subscribe to the topics that have gained a publisher, and adapt to the publishers."""
        for topic in self.topics.keys() - self._subscriptions.keys():
            if self._node.count_publishers(topic):
                self._subscribe(topic)
        for topic, subscription in self._subscriptions.items():
            subscription.match_publishers("auto")
            if subscription.state.publisher_count and not self.topics[topic]:
                self.buffer.has_source = True

    def poll(self) -> None:
        """Store the transforms that have arrived, without waiting for the executor."""
        for subscription in self._subscriptions.values():
            subscription.poll()

    def close(self) -> None:
        """Unsubscribe."""
        for subscription in self._subscriptions.values():
            subscription.close()

    def _subscribe(self, topic: str) -> None:
        self._subscriptions[topic] = AdaptiveSubscription(
            self._node,
            topic,
            TF_TYPES,
            partial(self._on_messages, topic),
            queue_size=TF_QUEUE_SIZE,
            latched=self.topics[topic],
        )

    def _on_messages(self, topic: str, messages: list[Message]) -> None:
        for message in messages:
            self.buffer.add(message, static=self.topics[topic], priority=get_tf_priority(topic))
        self._on_update()
