"""Reads images, videos and bags as Frames, for the commands that accept any of them."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from saliency_ros.bags.discovery import METADATA_FILE, find_bags, get_storage_format
from saliency_ros.core.frame import Depth, Frame
from saliency_ros.errors import FrameError, InputError
from saliency_ros.io.discovery import find_media, is_video, list_files
from saliency_ros.io.images import IMAGE_SUFFIXES, read_image_with_visibility
from saliency_ros.io.video import VideoReader
from saliency_ros.offline.datasets import instance_dataset
from saliency_ros.offline.datasets.instance_dataset import find_frames, is_rgbd_dataset
from saliency_ros.ros.parameters.settings import NodeSettings

if TYPE_CHECKING:
    from saliency_ros.pipeline import Pipeline

LOG = logging.getLogger("saliency_ros")

Sources = Mapping[Path, instance_dataset.LabelledFrame | None]
"""Image, video and bag paths. An image of a data set maps to its other files."""
Frames = Iterator[tuple[int, Frame]]


@dataclass(frozen=True)
class BagOptions:
    """The node `settings` for reading a bag, and explicit `topics` by `InputTopics` field name."""

    settings: NodeSettings
    topics: Mapping[str, str] = field(default_factory=dict)


def find_sources(path: Path, is_dataset: Callable[[Path], bool] = is_rgbd_dataset) -> Sources:
    """Return the sources at or under `path`; only its frames if `is_dataset(path)` is true."""
    if is_dataset(path):
        return {frame.image_path: frame for frame in find_frames(path, labelled=False)}
    files = list_files(path) if path.is_dir() else [path]
    if path.name != METADATA_FILE and not any(map(get_storage_format, files)):
        return dict.fromkeys(find_media(path))
    bags = find_bags(path)
    has_media = any(is_video(file) or file.suffix.lower() in IMAGE_SUFFIXES for file in files)
    return dict.fromkeys([*bags, *(find_media(path) if has_media and bags != [path] else [])])


def is_bag(source: Path) -> bool:
    """Return whether `source`, a key of `Sources`, is a bag."""
    return source.is_dir() or bool(get_storage_format(source))


def is_stream(source: Path) -> bool:
    """Return whether `source`, a key of `Sources`, is a video or a bag."""
    return is_video(source) or is_bag(source)


def read_image_frame(path: Path, files: instance_dataset.LabelledFrame | None) -> Frame:
    """Return the image at `path` as a Frame, with the depth and calibration of `files`, if any."""
    rgb, visible = read_image_with_visibility(path)
    depth, camera = (files.read_depth(), files.read_camera()) if files else (None, None)
    if camera and depth is None:
        LOG.warning("%s has no matching file in depth/; using colour only", path)
    depth_image = None if depth is None else Depth.from_array(depth)
    return Frame(rgb, camera=camera, depth=depth_image, visible=visible)


@contextmanager
def open_stream(
    path: Path,
    pipeline: "Pipeline",
    options: BagOptions,
    is_due: Callable[[float], bool] = lambda stamp: True,
) -> Iterator[tuple[float, Frames]]:
    """Open the video or bag at `path`; yield its rate in Hz and an iterator of (index, Frame).

    Frames are skipped unless `is_due` is true of their stamp in seconds. For a bag, `pipeline` and
    `options` configure the processor that assembles them.
    """
    if not is_bag(path):
        video = VideoReader(path)
        indexed = enumerate(video.iter_timed_frames())
        frames = ((i, Frame(rgb, stamp)) for i, (stamp, rgb) in indexed if is_due(stamp))
        yield video.rate, _show_progress(frames, path, video.frame_count)
        if video.lost_count:
            LOG.warning("%s: corrupt or missing frames: %d", path, video.lost_count)
        return
    # The bag libraries are slow to import.
    from saliency_ros.bags.playback import Playback
    from saliency_ros.bags.reader import open_bag
    from saliency_ros.bags.topic_selection import InputTopics

    with open_bag(path) as reader:
        playback = Playback(reader, InputTopics(**options.topics), options.settings, pipeline)
        bag_frames = _show_progress(playback.iter_frames(is_due), path, playback.message_count)
        yield playback.estimate_rate(), bag_frames
        for warning in playback.list_warnings():
            LOG.warning("%s: %s", path, warning)


@contextmanager
def skip_unreadable(path: Path, skipped: list[Path], *, is_only_source: bool) -> Iterator[None]:
    """On an input error in the block, append `path` to `skipped`, or raise if `is_only_source`."""
    try:
        yield
    except (InputError, FrameError) as error:
        message = str(error) if isinstance(error, InputError) else f"{path}: {error}"
        if is_only_source:
            raise InputError(message) from error
        LOG.warning("%s; skipped", message)
        skipped.append(path)


def _show_progress(frames: Frames, path: Path, total: int) -> Frames:
    with tqdm(None, path.name, total or None, unit="frame", disable=None, leave=False) as progress:
        for index, frame in frames:
            yield index, frame
            progress.update(index + 1 - progress.n)
