"""Reads a data set of consecutive frames, with camera poses and optional landmarks."""

import logging
import re
from bisect import bisect_left
from dataclasses import dataclass
from math import hypot
from pathlib import Path

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.errors import InputError
from saliency_ros.io.discovery import natural_sort_key
from saliency_ros.io.json_files import read_json
from saliency_ros.offline.datasets.directories import abbreviate_names
from saliency_ros.offline.datasets.instance_dataset import LabelledFrame, find_frames
from saliency_ros.offline.datasets.timestamps import (
    MAX_STAMP_OFFSET_S,
    iter_text_lines,
    read_stamps,
)
from saliency_ros.ros.input.tf_history import Sample, interpolate_pose

LOG = logging.getLogger("saliency_ros")
POSE_FILES, LANDMARKS_FILE = ("poses.txt", "groundtruth.txt"), "landmarks.json"
MAX_POSE_GAP_S = 0.5
"""A trajectory is not interpolated across a longer gap, where tracking was lost."""
_POSE_FIELD_COUNT = 8
_SEPARATOR = re.compile(r",(?= ?[-+]?[\d.])")
"""TUM's tools accept commas between numbers too."""


@dataclass(frozen=True)
class PosedFrame:
    """One frame of a sequence, with its `stamp` in seconds."""

    files: LabelledFrame
    stamp: float
    pose: Array
    """The 4×4 transform from the optical frame to a z-up world frame, in metres."""


def find_pose_file(directory: Path) -> Path | None:
    """Return the first of POSE_FILES that exists in `directory`, or None."""
    return next(filter(Path.exists, (directory / name for name in POSE_FILES)), None)


def read_sequence(directory: Path) -> list[PosedFrame]:
    """Return the frames in `directory` that have a pose, sorted by stamp, or raise InputError.

    Each line of the pose file is "frame seconds x y z qx qy qz qw", or TUM's, which has no frame.
    """
    frames = {frame.name: frame for frame in find_frames(directory, labelled=False)}
    path = find_pose_file(directory) or directory / POSE_FILES[0]
    lines = [(location, _SEPARATOR.sub(" ", text)) for location, text in iter_text_lines(path)]
    if not lines:
        raise InputError(f"{path} contains no pose")
    if len(lines[0][1].split()) == _POSE_FIELD_COUNT:
        poses = [_parse_pose(location, text.split(), "") for location, text in lines]
        posed = _assign_trajectory(path, poses, frames)
    else:
        posed = [_parse_named_pose(location, text, frames) for location, text in lines]
    if any(frame.files.camera_path is None for frame in posed):
        raise InputError(f"{directory} needs a camera.json, to locate objects in 3D")
    return sorted(posed, key=lambda frame: frame.stamp)


def _parse_pose(location: str, fields: list[str], prefix: str) -> tuple[float, Sample]:
    try:
        stamp, *sample = np.asarray_chkfinite(fields, float).reshape(_POSE_FIELD_COUNT).tolist()
    except ValueError as error:
        raise InputError(f"{location}: expected {prefix}seconds x y z qx qy qz qw") from error
    if abs((length := hypot(*sample[3:])) - 1) > 0.1:
        raise InputError(f"{location}: the quaternion qx qy qz qw has length {length:.3g}, not 1")
    return stamp, tuple(sample)


def _parse_named_pose(location: str, text: str, frames: dict[str, LabelledFrame]) -> PosedFrame:
    name, *fields = text.rsplit(maxsplit=_POSE_FIELD_COUNT)
    stamp, sample = _parse_pose(location, fields, "frame ")
    frame = frames.get(name) or frames.get(name.rpartition(".")[0])
    if frame is None:
        raise InputError(f"{location}: there is no image named {name[:80]!r}")
    return PosedFrame(frame, stamp, interpolate_pose(sample, sample, 0))


def _assign_trajectory(
    path: Path, poses: list[tuple[float, Sample]], frames: dict[str, LabelledFrame]
) -> list[PosedFrame]:
    """Return `frames` with poses by stamp or, if they have no stamps, in order of their names."""
    images = {name: frame.image_path for name, frame in frames.items()}
    stamps, poses = read_stamps(path.with_name("rgb.txt"), images), sorted(poses)
    times = [time for time, _ in poses]
    if not stamps and len(poses) == len(frames):
        names = sorted(frames, key=lambda name: natural_sort_key(images[name]))
        stamps = dict(zip(names, times, strict=True))
    posed = []
    for name, stamp in stamps.items():
        index = bisect_left(times, stamp)
        (start, first), (end, second) = poses[max(index - 1, 0)], poses[min(index, len(poses) - 1)]
        is_between = start < end <= start + MAX_POSE_GAP_S
        if is_between or min(abs(stamp - start), abs(stamp - end)) <= MAX_STAMP_OFFSET_S:
            fraction = (stamp - start) / (end - start) if start < end else 0
            posed.append(PosedFrame(frames[name], stamp, interpolate_pose(first, second, fraction)))
    if not posed:
        raise InputError(
            f"the {len(poses)} stamps in {path} match none of the {len(frames)} images; name each "
            "image by its seconds, list them in rgb.txt, or start each line with an image's name"
        )
    if missing := sorted(frames.keys() - {frame.files.name for frame in posed}):
        LOG.warning("%s: skipping images without a pose: %s", path, abbreviate_names(missing))
    return posed


def read_landmarks(directory: Path) -> dict[str, Array]:
    """Return the world (x, y, z) in metres of each landmark in `directory` by name; {} if none."""
    path = directory / LANDMARKS_FILE
    try:
        points = read_json(path) if path.exists() else {}
        return {name: np.asarray_chkfinite(xyz, float).reshape(3) for name, xyz in points.items()}
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f'{path} must be of the form {{"name": [x, y, z]}}') from error
