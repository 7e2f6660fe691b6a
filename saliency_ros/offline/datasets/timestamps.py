"""Timestamps of a data set's frames and poses, in the text formats of the TUM RGB-D benchmark."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from saliency_ros.errors import InputError

MAX_STAMP_OFFSET_S = 0.02
"""The largest difference between two stamps that are paired, as in TUM's associate.py."""
_STAMP_NAME = re.compile(r"\d+\.\d+|\d{10}")


def iter_text_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the location, for error messages, and the text of each line of `path` with data."""
    for line_number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if text := line.partition("#")[0].strip():
            yield f"{path}, line {line_number}", text


def read_stamps(list_path: Path, images: Mapping[str, Path]) -> dict[str, float]:
    """Return the seconds of those `images` that have a stamp, by name.

    `list_path` has lines of "seconds path". If it does not exist, names must be seconds.
    """
    if not list_path.exists():
        return {name: float(name) for name in images if _STAMP_NAME.fullmatch(name)}
    names, stamps = {path: name for name, path in images.items()}, {}
    for location, text in iter_text_lines(list_path):
        try:
            seconds, file_name = text.split(maxsplit=1)
            stamp = float(np.asarray_chkfinite(seconds, float))
        except ValueError as error:
            raise InputError(f"{location}: expected seconds and a file name") from error
        if name := names.get(list_path.parent / file_name):
            stamps[name] = stamp
    return stamps


def match_stamps(stamps: Mapping[str, float], others: Mapping[str, float]) -> dict[str, str]:
    """Map the names of `stamps` to the nearest of `others`, if within MAX_STAMP_OFFSET_S."""
    names = sorted(others, key=others.__getitem__)
    times = np.array([others[name] for name in names])
    indices = np.searchsorted((times[1:] + times[:-1]) / 2, list(stamps.values()))
    return {
        name: names[index]
        for (name, stamp), index in zip(stamps.items(), indices, strict=True)
        if names and abs(times[index] - stamp) <= MAX_STAMP_OFFSET_S
    }
