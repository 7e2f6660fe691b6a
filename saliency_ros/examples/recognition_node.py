"""An example of recognition: labels each object with its most similar example image."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rclpy.node import Node
from std_msgs.msg import String

from saliency_ros.core.setting_fields import BaseSettings, setting
from saliency_ros.core.settings import MODELS
from saliency_ros.errors import InputError, SettingError
from saliency_ros.io.images import read_image
from saliency_ros.offline.datasets.directories import index_images
from saliency_ros.pipeline import Pipeline
from saliency_ros.ros.message_types import Message
from saliency_ros.ros.node.parameters import declare_settings
from saliency_ros.ros.node.rclpy_messages import get_message_class
from saliency_ros.ros.output.topics import OUTPUT_TYPES


@dataclass(frozen=True)
class RecognitionSettings(BaseSettings):
    """The example's parameters."""

    photos: str = setting("", "A directory of NAME.jpg or NAME/any.jpg, each of one object.")
    model: str = setting("multilevel", "The model that segments each example.", choices=MODELS)
    likeness: float = setting(0.85, "Minimum cosine similarity of a match.", limits=(0.0, 1.0))


class RecognitionNode(Node):
    """For each message on `saliency/objects`, publishes a line "ID NAME" per recognised object."""

    def __init__(self) -> None:
        super().__init__("namer")
        specs = RecognitionSettings.get_specs()
        self._settings = declare_settings(self, RecognitionSettings, read_only=specs)
        self._names: list[str] = []
        self._gallery = np.empty(0)
        self._publisher = self.create_publisher(String, "~/names", 5)

    def start(self) -> None:
        """Compute the descriptor of each example's largest region and subscribe.

        Raises SaliencyError if `photos` is unset or an example has no region.
        """
        if not self._settings.photos:
            raise SettingError("set photos to a directory of example images")
        pipeline, descriptors = Pipeline(model=self._settings.model, device="cpu"), []
        for name, path in index_images(Path(self._settings.photos).expanduser()).items():
            if not (regions := pipeline(read_image(path)).regions):
                raise InputError(f"no object was found in {path}; leave a margin around it")
            self._names.append(name.partition("/")[0])
            descriptors.append(max(regions, key=lambda region: region.area).descriptor)
        self._gallery = np.array(descriptors)
        message_class = get_message_class(OUTPUT_TYPES["objects"])
        self.create_subscription(message_class, "saliency/objects", self._on_objects, 1)

    def _on_objects(self, message: Message) -> None:
        lines = []
        for tracked in message.objects:
            similarities = self._gallery @ tracked.descriptor
            if similarities.max() >= self._settings.likeness:
                lines.append(f"{tracked.id} {self._names[similarities.argmax()]}")
        self._publisher.publish(String(data="\n".join(lines)))
