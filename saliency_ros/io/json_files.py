"""Reading of JSON files, with a size limit and errors that name the file."""

import json
from pathlib import Path
from typing import Any

from saliency_ros.errors import InputError, format_error

MAX_JSON_BYTES = 2**30


def read_json(path: Path) -> Any:
    """Return the parsed content of the JSON file `path`, or raise InputError."""
    check_json_size(path, path.stat().st_size)
    return parse_json(path, path.read_bytes())


def check_json_size(source: Path, byte_count: int) -> None:
    """Raise InputError if `byte_count`, the size of `source`, exceeds MAX_JSON_BYTES."""
    if byte_count > MAX_JSON_BYTES:
        raise InputError(f"{source} is over the limit of {MAX_JSON_BYTES >> 30} GiB")


def parse_json(source: Path, content: bytes) -> Any:
    """Return the parsed JSON `content`, or raise an InputError that names `source`."""
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON: {format_error(error)}") from error
