"""Reads regions.jsonl as the manifest of the files that `saliency detect` wrote."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from PIL import Image

REGIONS_FILE = "regions.jsonl"


def list_output_files(directory: Path) -> list[Path]:
    """Return the files that a run wrote in `directory`, manifest last; [] if that is invalid."""
    files: dict[Path, None] = {}
    if (directory / REGIONS_FILE).is_file():
        with (directory / REGIONS_FILE).open(encoding="utf-8-sig", errors="replace") as manifest:
            for line in manifest:
                with suppress(ValueError, LookupError, TypeError):
                    files |= dict.fromkeys(_iter_record_files(json.loads(line), directory))
    return [*files, directory / REGIONS_FILE] if files else []


def _iter_record_files(record: dict[str, Any], directory: Path) -> Iterator[Path]:
    if not record["version"] or not isinstance(record["regions"], list):
        return
    name = PurePosixPath(record["mask"]).relative_to("masks")
    yield directory / "masks" / name
    overlay = f"{name.parent}.mp4" if "frame" in record else name.with_suffix(".jpg")
    yield directory / "overlays" / overlay
    path = directory / "maps" / name
    # Records of earlier releases have no "map" key.
    if record["map"] if "map" in record else _is_grey(path, (record["width"], record["height"])):
        yield path


def _is_grey(file: Path, size: tuple[int, int]) -> bool:
    with suppress(OSError, Image.DecompressionBombError), Image.open(file) as image:
        return (image.mode, image.size) == ("L", size)
    return False
