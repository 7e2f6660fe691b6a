"""Selects the image, depth and calibration topics of a bag."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from posixpath import basename, dirname

import numpy as np

from saliency_ros.bags.reader import BagReader
from saliency_ros.bags.tf_topics import read_mounts
from saliency_ros.bags.topic_classification import (
    ImageTopic,
    guess_camera_info_topics,
    may_have_depth,
)
from saliency_ros.core.arrays import Array
from saliency_ros.errors import InputError
from saliency_ros.geometry.cloud_registration import sample_points
from saliency_ros.ros.decoding.errors import MessageError
from saliency_ros.ros.decoding.point_cloud import decode_points
from saliency_ros.ros.decoding.video import CAMERA_TYPES
from saliency_ros.ros.decoding.zstd import is_zstd, read_zstd_encoding
from saliency_ros.ros.input.optical_frame import OpticalFrameResolver
from saliency_ros.ros.input.tf_buffer import TfBuffer, TransformError
from saliency_ros.ros.message_types import (
    CAMERA_INFO_TYPES,
    CLOUD_TYPE,
    DEPTH_TYPES,
    DISPARITY_TYPE,
    IMAGE_TYPES,
    Message,
)
from saliency_ros.ros.output.topics import OUTPUT_TYPES
from saliency_ros.ros.parameters.parameter_file import NODE_NAME
from saliency_ros.ros.topic_names import TRANSPORTS, get_base_topic

NONE = "none"
"""As the name of the depth topic or a calibration topic, disables that input."""
_MIN_VIEW_COSINE = 0.7
"""Depth is in the camera's view within about 45° of its optical axis."""


@dataclass(frozen=True)
class InputTopics:
    """The input topic names. Empty means automatic in a request, and unused in a selection."""

    image: str = ""
    depth: str = ""
    camera_info: str = ""
    depth_camera_info: str = ""


@dataclass
class TopicSelector:
    """Selects the input topics of the bag that `reader` reads."""

    reader: BagReader
    warnings: list[str] = field(default_factory=list)
    """The reasons why depth was not selected, if any."""
    _samples: dict[str, Message | None] = field(default_factory=dict)
    _mounts: dict[str, TfBuffer] = field(default_factory=dict)

    def select(
        self, requested: InputTopics, *, depth_registered: bool = False, rectified: bool = False
    ) -> InputTopics:
        """Validate the `requested` topics and select the others, or raise InputError.

        `depth_registered` accepts depth in any frame, with no calibration of its own. `rectified`
        prefers a rectified image topic to a raw one.
        """
        image = self._select_image(requested.image, rectified)
        camera_info = depth = depth_info = ""
        if requested.camera_info != NONE:
            camera_info = self._select_info(requested.camera_info, image, "--camera-info")
        if requested.depth != NONE:
            depth = self._select_depth(requested.depth, self._read_topic(image), depth_registered)
        if depth and not camera_info:
            message = f"{depth} cannot be used without a calibration of {image}"
            if requested.depth:
                raise InputError(f"{self.reader.path}: {message}; pass --camera-info")
            self.warnings.append(message)
            depth = ""
        if depth and requested.depth_camera_info != NONE and not depth_registered:
            depth_info = self._select_depth_info(requested.depth_camera_info, depth, image)
        depth_info = "" if depth_info == camera_info else depth_info
        return InputTopics(image, depth, camera_info, depth_info)

    def _select_image(self, requested: str, rectified: bool) -> str:
        if requested:
            return self._resolve_topic(requested, CAMERA_TYPES)
        images = self._list_image_topics()
        depths = [topic for topic in images if topic.modality == "depth"]
        cameras = (
            [topic for topic in images if topic.modality in ("colour", "grey")]
            or [topic for topic in images if topic.modality == "infrared"]
            or [topic for topic in depths if topic.may_be_camera]
        )
        if not cameras:
            available = ", ".join(self._list_topics(CAMERA_TYPES) or list(self.reader.topics)[:20])
            raise InputError(f"{self.reader.path} has no camera topic; it has {available}")
        # Several devices are ambiguous, so each one contributes its best topic.
        names = []
        for device in dict.fromkeys(topic.device for topic in cameras):
            streams = [topic for topic in cameras if topic.device == device]
            names += _list_top(streams, lambda topic: topic.rank_as_camera(depths, rectified))
        return self._require_unique(names, "camera", "--image")

    def _select_info(self, requested: str, image: str, option: str) -> str:
        if requested:
            return self._resolve_topic(requested, CAMERA_INFO_TYPES)
        frame_id, sibling = self._read_frame_id(image), self._find_sibling_info(image)
        infos = self._list_topics(CAMERA_INFO_TYPES)
        in_frame = [name for name in infos if self._read_frame_id(name) == frame_id]
        if sibling and (sibling in in_frame or not in_frame or not self._read_frame_id(sibling)):
            return sibling
        # In the same frame, a depth calibration may be for another crop, and others duplicates.
        preferred = [name for name in in_frame if "depth" not in name.lower()] or in_frame
        # A stereo pair shares the frame of its first camera, which has no Tx.
        preferred = [name for name in preferred if not self._has_baseline(name)] or preferred
        distinct = {self._read_intrinsics(name): name for name in reversed(preferred)}
        return self._require_unique(sorted(distinct.values()), "calibration", option)

    def _select_depth_info(self, requested: str, depth: str, image: str) -> str:
        if not requested and self.reader.topics[depth].typename == CLOUD_TYPE:
            return ""
        if not requested and self._read_frame_id(depth) == self._read_frame_id(image):
            return self._find_sibling_info(depth)
        return self._select_info(requested, depth, "--depth-camera-info")

    def _select_depth(self, requested: str, image: ImageTopic, registered: bool) -> str:
        if requested:
            name = self._resolve_topic(requested, DEPTH_TYPES)
            if name == image.name:
                raise InputError(f"{name} cannot be both the image and the depth")
            return name
        base = get_base_topic(image.name)
        depths = [topic for topic in self._list_image_topics() if topic.modality == "depth"]
        depths = [topic for topic in depths if get_base_topic(topic.name) != base]
        disparities, clouds = (
            [self._read_topic(name) for name in self._list_inputs((typename,))]
            for typename in (DISPARITY_TYPE, CLOUD_TYPE)
        )
        for candidates in (depths, disparities):
            usable = [
                topic for topic in candidates if registered or self._can_register(topic, image)
            ]
            if names := _list_top(usable, lambda topic: topic.rank_as_depth(image)):
                return self._require_unique(names, "depth", "--depth")
        # A map's cloud is accumulated, and does not show the present scene.
        clouds = [topic for topic in clouds if "map" not in topic.name.lower()]
        if usable := [topic for topic in clouds if registered or self._is_in_view(topic, image)]:
            # Filters publish parts of a sensor's cloud, so the largest is the source.
            usable.sort(key=lambda topic: -self._count_points(topic.name))
            return min(usable, key=lambda topic: topic.device != image.device).name
        self._warn_of_unused_depth(image, [*depths, *disparities, *clouds])
        return ""

    def _warn_of_unused_depth(self, image: ImageTopic, unregistered: list[ImageTopic]) -> None:
        if unregistered:
            self.warnings.append(
                f"depth is not used: {', '.join(topic.name for topic in unregistered)} is not in "
                f"the frame of {image.name}, and no calibration and TF register it to that view"
            )
        known = {get_base_topic(topic.name) for topic in (image, *unregistered)}
        typenames = {name: info.typename for name, info in self.reader.topics.items()}
        for name in self._list_inputs(tuple(typenames.values())):
            if get_base_topic(name) not in known and may_have_depth(name, typenames[name]):
                is_image = typenames[name] in IMAGE_TYPES
                kind = self._read_topic(name).encoding if is_image else typenames[name]
                self.warnings.append(
                    f"depth is not used: {name} ({kind}) is not a depth image, a DisparityImage "
                    "or a sensor's PointCloud2"
                )

    def _can_register(self, depth: ImageTopic, image: ImageTopic) -> bool:
        if depth.frame_id == image.frame_id:
            return True
        frame_ids = [self._read_frame_id(name) for name in self._list_topics(CAMERA_INFO_TYPES)]
        sibling = self._find_sibling_info(depth.name)
        if depth.frame_id not in frame_ids and sibling in ("", self._find_sibling_info(image.name)):
            return False
        if depth.device == image.device:
            return True
        transform = self._lookup_mount(depth, image)
        if transform is None:
            return False
        return (transform @ self._resolve_axes(depth, image))[2, 2] > _MIN_VIEW_COSINE

    def _is_in_view(self, cloud: ImageTopic, image: ImageTopic) -> bool:
        """Return whether the camera of `image` may see the points of `cloud`."""
        transform = self._lookup_mount(cloud, image)
        if transform is None:
            return cloud.device == image.device and "optical" in (cloud.frame_id or "").lower()
        if cloud.frame_id == image.frame_id or cloud.device == image.device:
            return True
        with suppress(MessageError):
            # A topic with no sample has no frame_id, and so no transform.
            points = sample_points(decode_points(self.read_sample(cloud.name)))
            points = points @ transform[:3, :3].T + transform[:3, 3]
            points = points[points[:, 2] > _MIN_VIEW_COSINE * np.linalg.norm(points, axis=1)]
            # The cloud of a planar scanner covers only one line of the image.
            return len(points) > 10 and np.linalg.eigvalsh(np.cov(points.T))[0] > 1e-6
        return False

    def _lookup_mount(self, source: ImageTopic, image: ImageTopic) -> Array | None:
        """Return the 4×4 transform from the frame of `source` to the optical frame of `image`."""
        with suppress(TransformError):
            frame_ids = image.frame_id or "", source.frame_id or ""
            transform = self._read_mounts(image.name).lookup(*frame_ids, 0)
            return self._resolve_axes(image, image).T @ transform
        return None

    def _resolve_axes(self, topic: ImageTopic, image: ImageTopic) -> Array:
        mounts = self._read_mounts(image.name)
        return OpticalFrameResolver().resolve(topic.frame_id or "", mounts, "odom")

    def _read_mounts(self, image: str) -> TfBuffer:
        if image not in self._mounts:
            self._mounts[image] = read_mounts(self.reader, image, with_dynamic=True)
        return self._mounts[image]

    def _count_points(self, name: str) -> int:
        sample = self.read_sample(name)
        return sample.width * sample.height if sample else 0

    def _find_sibling_info(self, topic: str) -> str:
        names = {name.strip("/"): name for name in self._list_topics(CAMERA_INFO_TYPES)}
        return next((names[name] for name in guess_camera_info_topics(topic) if name in names), "")

    def _require_unique(self, names: list[str], role: str, option: str) -> str:
        if len(names) > 1:
            message = f"{self.reader.path} has several {role} topics; choose one with {option}"
            raise InputError(f"{message}: {', '.join(names)}")
        return names[0] if names else ""

    def _resolve_topic(self, requested: str, typenames: tuple[str, ...]) -> str:
        candidates = self._list_topics(typenames)
        for name in candidates:
            if name.strip("/") == requested.strip("/"):
                return name
        raise InputError(
            f"{self.reader.path} has no {typenames[0]} messages on {requested}; "
            f"it has {'them on ' + ', '.join(candidates) if candidates else 'none'}"
        )

    def _list_topics(self, typenames: tuple[str, ...]) -> list[str]:
        return [name for name, info in self.reader.topics.items() if info.typename in typenames]

    def _list_inputs(self, typenames: tuple[str, ...]) -> list[str]:
        """Return the topics of `typenames`, excluding this node's outputs."""
        nodes = set(map(dirname, self._list_topics((OUTPUT_TYPES["regions"],)))) - {"/", ""}
        return [
            name
            for name in self._list_topics(typenames)
            if NODE_NAME not in name.split("/")[:-1]
            and not any(name.startswith(f"{node}/") for node in nodes)
        ]

    def _list_image_topics(self) -> list[ImageTopic]:
        """Return the preferred transport of each image topic among the inputs."""
        transports: dict[str, list[str]] = {}
        for name in self._list_inputs(CAMERA_TYPES):
            transports.setdefault(get_base_topic(name), []).append(name)
        images = []
        for base, names in transports.items():
            names.sort(key=lambda name: 0 if name == base else TRANSPORTS.index(basename(name)))
            images.append(self._read_topic(next(filter(self.read_sample, names), names[0])))
        return images

    def _read_topic(self, name: str) -> ImageTopic:
        sample = self.read_sample(name)
        declared = getattr(sample, "encoding", None) or getattr(sample, "format", "")
        if is_zstd(sample):
            with suppress(MessageError):
                declared = read_zstd_encoding(sample)
        encoding = "32FC1" if "compressedDepth" in declared else declared.partition(";")[0].strip()
        # A bare "png" or "tiff" format does not indicate whether the image is depth.
        encoding = "" if encoding in ("png", "tiff") else encoding
        return ImageTopic(name, encoding, self._read_frame_id(name))

    def _read_frame_id(self, name: str) -> str | None:
        sample = self.read_sample(name)
        stamped: Message = getattr(sample, "header", sample)
        return stamped.frame_id.lstrip("/") if sample else None

    def _has_baseline(self, name: str) -> bool:
        info = self.read_sample(name)
        return bool(info and info.p[3])

    def _read_intrinsics(self, name: str) -> object:
        info = self.read_sample(name)
        return (info.width, info.height, *info.k, *info.d, *info.p) if info else name

    def read_sample(self, name: str) -> Message | None:
        """Return the first valid message among the first ten on the topic `name`, or None."""
        if name not in self._samples:
            self._samples[name] = None
            for record in islice(self.reader.iter_records([name]), 10):
                with suppress(MessageError):
                    message = self.reader.deserialise(record)
                    # A transport that does not support the encoding publishes empty messages.
                    if len(getattr(message, "data", "any")):
                        self._samples[name] = message
                        break
        return self._samples[name]


def _list_top(topics: list[ImageTopic], key: Callable[[ImageTopic], tuple[bool, ...]]) -> list[str]:
    min_rank = min(map(key, topics), default=())
    return [topic.name for topic in topics if key(topic) == min_rank]
