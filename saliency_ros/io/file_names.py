"""File names for outputs and for OpenCV."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

from saliency_ros.errors import InputError


def make_unique_names(paths: Sequence[Path]) -> list[str]:
    """Return a unique name for each of `paths`: its stem, unless stems collide.

    On a collision the name is <parent>-<file name>, with a numeric suffix if necessary. Names are
    unique even on a file system that ignores case and Unicode normalisation.
    """

    def fold_name(name: str) -> str:
        return normalize("NFC", name).casefold()

    paths = [Path(os.path.normpath(path.absolute())) for path in paths]
    stems = [path.name if path.is_dir() else path.stem for path in paths]
    counts = Counter(map(fold_name, stems))
    used_names = {stem for stem, count in counts.items() if count == 1}
    names = []
    for path, stem in zip(paths, stems, strict=True):
        name = stem
        if counts[fold_name(stem)] > 1:
            name = base = f"{path.parent.name}-{path.name}"
            index = 1
            while fold_name(name) in used_names:
                index += 1
                name = f"{base}-{index}"
            used_names.add(fold_name(name))
        names.append(name)
    return names


def to_opencv_path(path: Path) -> str:
    """Return `path` as an absolute string for OpenCV, or raise InputError if it is not UTF-8."""
    # FFmpeg would parse a relative path that contains a colon as a URL.
    try:
        return bytes(path.absolute()).decode()
    except UnicodeDecodeError:
        raise InputError(f"OpenCV cannot open {path}, whose name is not UTF-8; rename it") from None
