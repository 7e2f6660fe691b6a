"""Classifies and ranks image topics by name and encoding, following drivers' conventions."""

import re
from dataclasses import dataclass
from functools import cached_property
from posixpath import basename, dirname

from saliency_ros.ros.topic_names import get_base_topic, get_camera_info_topic, split_words

_INFRARED_RE = re.compile(r"ir|nir|infra|infrared|thermal|lwir|intensity|amplitude")
_DEPTH_RE = re.compile("depth|stereo|range|distance|tof")
_DEPTH_TYPE_RE = re.compile("PointCloud|Disparity|RGBD|Depth")
_MAP_WORDS = {"confidence", "conf", "disparity", "mask", "segmentation", "labels"}
_AUXILIARY_WORDS = {"preview", "passthrough", "nn", "stereo", "colorized", "depth"}
# The words that distinguish the streams of one device. Any other word identifies a device.
_STREAM_RE = re.compile(
    rf"{_INFRARED_RE.pattern}|{'|'.join(sorted(_MAP_WORDS | _AUXILIARY_WORDS))}|image|data|map|roi|"
    r"sensor|rgb|colou?r|gr[ae]y|mono|left|right|raw|rect|(un)?aligned|registered|to|compressed|h|"
    r"points?|cloud|pointcloud"
)
_MONO_ENCODINGS = ("mono", "8UC1", "16UC1", "32FC1", "64FC1")
_DEPTH_ENCODINGS = ("16UC1", "32FC1", "64FC1")


def may_have_depth(topic: str, typename: str) -> bool:
    """Return whether the name or the type of `topic` suggests depth, in any format."""
    if _DEPTH_TYPE_RE.search(typename):
        return True
    words = set(split_words(get_base_topic(topic)))
    is_other_map = words & (_MAP_WORDS - {"disparity"})
    is_image = re.search("Image|Video|Packet", typename)
    return bool(is_image and words & {"depth", "disparity"} and not is_other_map)


def guess_camera_info_topics(topic: str) -> list[str]:
    """Return candidate camera_info topics for `topic`, most likely first, with no leading /."""
    base = get_base_topic(topic).strip("/")
    candidates = [f"{base}/camera_info", get_camera_info_topic(topic), f"{base}_info"]
    candidates.append(f"{base.removesuffix('/image/data')}/info/camera_info")  # RealSense Viewer.
    return [name.strip("/") for name in candidates]


@dataclass(frozen=True)
class ImageTopic:
    """An image topic, with the encoding ("" if unknown) and frame_id of its first message."""

    name: str
    encoding: str = ""
    frame_id: str | None = None

    @cached_property
    def words(self) -> list[str]:
        """The lower-case words of `name` after the `device` prefix."""
        return split_words(get_base_topic(self.name).strip("/").removeprefix(self.device))

    @cached_property
    def device(self) -> str:
        """The prefix of `name` that is common to all topics of the camera."""
        parts = get_base_topic(self.name).strip("/").split("/")
        while parts and _is_stream_name(parts[-1]):
            parts.pop()
        return "/".join(parts)

    @cached_property
    def modality(self) -> str:
        """One of "colour", "grey", "infrared", "depth" and "map" (such as disparity)."""
        if _MAP_WORDS.intersection(self.words + split_words(basename(get_base_topic(self.name)))):
            return "map"
        # The last keyword decides, but depth that is aligned to infrared is depth.
        words = split_words(re.sub("_to_.*", "", self.name))
        keywords = [word for word in words if "depth" in word or _INFRARED_RE.fullmatch(word)]
        if keywords and "depth" not in keywords[-1]:
            return "infrared"
        may_be_depth = self.encoding in (*_DEPTH_ENCODINGS, "mono16", "")
        if (keywords and may_be_depth) or self.encoding in _DEPTH_ENCODINGS:
            return "depth"
        if self.encoding == "mono16":
            return "infrared"
        return "grey" if self.encoding.startswith(_MONO_ENCODINGS) else "colour"

    @property
    def may_be_camera(self) -> bool:
        """Whether only the 16UC1 encoding, and not `name`, indicates depth."""
        return self.encoding == "16UC1" and not _DEPTH_RE.search(get_base_topic(self.name).lower())

    def rank_as_camera(self, depths: list["ImageTopic"], rectified: bool) -> tuple[bool, ...]:
        """Return a sort key that is lowest for the device's main image topic.

        It prefers a topic in the frame of one of `depths`, and a rectified one only if `rectified`.
        """
        base = get_base_topic(self.name).removesuffix("/image/data")
        namespace, leaf = split_words(dirname(base)), split_words(basename(base))
        return (
            bool(_AUXILIARY_WORDS.intersection(self.words)),
            self.modality != "colour",
            not any(depth.frame_id == self.frame_id for depth in depths),
            not {"rgb", "color", "colour"}.intersection(namespace),
            "raw" in namespace,
            self.modality == "infrared"
            and bool(re.search(r"right|(infra|ir|infrared)_?2", base, re.I)),
            ("rect" in leaf) != rectified,
            bool({"compressed", "h"}.intersection(leaf)),
            "raw" not in leaf,
        )

    def rank_as_depth(self, image: "ImageTopic") -> tuple[bool, ...]:
        """Return a sort key that is lowest for the depth topic that best matches `image`."""
        is_same_frame = self.frame_id == image.frame_id
        is_aligned = bool({"aligned", "registered"}.intersection(self.words))
        return (
            not is_same_frame,
            self.device != image.device,
            is_aligned != is_same_frame,
            "unaligned" in self.words,
            "compressed" in self.words,
            "rect" not in self.words,
            "raw" not in self.words,
        )


def _is_stream_name(part: str) -> bool:
    words = split_words(part)
    return bool(words) and all(map(_STREAM_RE.fullmatch, words))
