"""Finds the directories of a data set, and matches their files by name."""

import re
from pathlib import Path
from unicodedata import normalize

from saliency_ros.core.arrays import Array
from saliency_ros.errors import InputError
from saliency_ros.io.discovery import list_files
from saliency_ros.io.images import IMAGE_SUFFIXES

_IMAGE_WORDS = re.compile(r"(jpeg)?images?|imgs?|im|photos?|rgb")


def list_image_directories(directory: Path) -> list[Path]:
    """Return the subdirectories of the data set `directory` that are named as its images."""
    if not directory.is_dir():
        cause = "is not a directory" if directory.exists() else "does not exist"
        raise InputError(f"{directory} {cause}")
    return list_subdirectories(directory, _IMAGE_WORDS)


def index_images(directory: Path) -> dict[str, Path]:
    """Return the images under `directory`, sorted, keyed by relative path without the suffix."""
    images: dict[str, Path] = {}
    for path in list_files(directory, IMAGE_SUFFIXES):
        name = normalize("NFC", path.relative_to(directory).with_suffix("").as_posix())
        if images.setdefault(name, path) != path:
            raise InputError(f"{images[name]} and {path} have the same stem; rename or remove one")
    if not images:
        raise InputError(f"{directory} contains no images")
    return images


def find_matching_files(names: list[str], directory: Path, role: str) -> dict[str, Path]:
    """Return `index_images(directory)`, or raise InputError if it lacks any of `names`.

    `role`, such as "mask", describes the files in the error message.
    """
    images = index_images(directory)
    if missing := [name for name in names if name not in images]:
        raise InputError(f"{directory} has no {role} for {abbreviate_names(missing)}")
    return images


def list_subdirectories(directory: Path, pattern: re.Pattern[str] | None = None) -> list[Path]:
    """Return the non-hidden subdirectories of `directory` whose last word matches `pattern`.

    The word is lower-cased: that of DUTS-TR-Image is "image".
    """
    return [
        path
        for path in sorted(directory.iterdir())
        if path.is_dir() and path.name[0] != "."
        if not pattern or pattern.fullmatch(re.split(r"\W|_", path.name.lower())[-1])
    ]


def require_one_directory(matches: list[Path], directory: Path, role: str) -> Path:
    """Return the only element of `matches`, or raise InputError with `directory` and `role`."""
    if len(matches) != 1:
        paths = matches or list_subdirectories(directory)
        actual = ", ".join(f"{path.name}/" for path in paths[:10]) or "none"
        raise InputError(f"{directory} must have one directory of {role}; it has {actual}")
    return matches[0]


def check_label_size(path: Path, labels: Array, image_path: Path, rgb: Array) -> None:
    """Raise InputError unless H×W `labels`, from `path`, match H×W×3 `rgb`, from `image_path`."""
    if rgb.shape[:2] != labels.shape:
        is_transposed = rgb.shape[:2] == labels.shape[::-1]
        raise InputError(
            f"{path} is {labels.shape[1]}×{labels.shape[0]}, but its image {image_path} is "
            f"{rgb.shape[1]}×{rgb.shape[0]}{' after any EXIF rotation' if is_transposed else ''}"
        )


def abbreviate_names(names: list[str]) -> str:
    """Return the first five `names`, comma-separated, and the count of the rest."""
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
