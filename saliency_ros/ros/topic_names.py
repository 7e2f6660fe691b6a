"""Topic name conventions of TF, image_transport and camera drivers."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from posixpath import basename, dirname

TRANSPORTS = ("", "compressedDepth", "zstd", "compressed", "ffmpeg", "foxglove", "h264", "h265")
"""Topic suffixes of image transports, in order of decreasing fidelity."""
TF_TOPICS = ("/tf", "/tf_static")
"""Replay copies these from its input, so that its output can be viewed without it."""


def get_base_topic(topic: str) -> str:
    """Return `topic` without its transport suffix, if it has one."""
    has_suffix = basename(topic) in TRANSPORTS and dirname(topic).strip("/")
    return dirname(topic) if has_suffix else topic


def get_camera_info_topic(topic: str) -> str:
    """Return the camera_info topic that image_transport pairs with the image `topic`."""
    return f"{dirname(get_base_topic(topic)).rstrip('/')}/camera_info"


def split_words(name: str) -> list[str]:
    """Return the lower-case words of the topic or frame `name`, without digits."""
    return re.findall("[a-z]+", name.lower())


def is_rectified_topic(topic: str) -> bool | None:
    """Return whether the name `topic` marks its images as rectified or as raw; None for neither.

    A name with both, such as "image_rect_raw", is rectified: there, raw is the sample format.
    """
    words = set(split_words(topic))
    if words & {"rect", "rectified", "undistorted"}:
        return True
    return False if words & {"raw", "unrectified", "distorted"} else None


def list_tf_topics(standard_name: str, names: Iterable[str]) -> list[str]:
    """Return `standard_name`, one of TF_TOPICS, in each namespace that contains one of `names`.

    The innermost is first. Nav2 remaps TF into a robot's namespace; other stacks leave it global.
    """
    namespaces = [parent for name in names for parent in PurePosixPath("/", name).parents]
    topics = dict.fromkeys(str(namespace / standard_name[1:]) for namespace in namespaces)
    return sorted(topics, key=get_tf_priority, reverse=True)


def get_tf_priority(topic: str) -> int:
    """Return the `priority` of the TF `topic` for `TfBuffer.add`: the depth of its namespace."""
    return topic.strip("/").count("/")
