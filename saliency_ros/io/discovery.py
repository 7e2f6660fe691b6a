"""Finds and reads the images and videos under a path."""

import logging
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from saliency_ros.core.arrays import Array
from saliency_ros.errors import InputError
from saliency_ros.io.images import IMAGE_SUFFIXES, read_image
from saliency_ros.io.video import VIDEO_SUFFIXES, VideoReader

LOG = logging.getLogger("saliency_ros")


def is_video(path: Path) -> bool:
    """Return whether `path` has a video suffix."""
    return path.suffix.lower() in VIDEO_SUFFIXES


def natural_sort_key(path: Path) -> str:
    """Return a key for `path` that orders digit sequences by value: 2 before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def list_files(directory: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """Return the non-hidden files under `directory`, recursively, sorted by path.

    If `suffixes` is given, in lower case with the dot, only files with one of them are returned.
    """

    def raise_error(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}")

    files = []
    visited = set()
    for parent, subdirectories, names in os.walk(directory, onerror=raise_error, followlinks=True):
        visited.add(os.path.realpath(parent))
        subdirectories[:] = [
            name
            for name in sorted(subdirectories)
            if not name.startswith(".") and os.path.realpath(Path(parent, name)) not in visited
        ]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in files if suffixes is None or path.suffix.lower() in suffixes)


def find_media(path: Path) -> list[Path]:
    """Return `path` if it is a file, or else the images and videos under it in natural order."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not path.is_dir():
        return [path]
    files = list_files(path)
    media = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES]
    if unknown := sorted({file.suffix or file.name for file in set(files) - set(media)}):
        LOG.info("%s: skipping files of unknown type: %s", path, ", ".join(unknown[:10]))
    if not media:
        raise InputError(f"{path} contains no images or videos")
    return sorted(media, key=natural_sort_key)


def read_frames(source: Path | int) -> Iterator[Array]:
    """Yield H×W×3 uint8 RGB frames from `source`: an image, video, directory or webcam index."""
    if isinstance(source, int):
        yield from VideoReader(source)
        return
    for path in find_media(source):
        yield from VideoReader(path) if is_video(path) else [read_image(path)]
