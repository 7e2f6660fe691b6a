"""Finds bags under a path, and the storage files of a bag."""

import re
from pathlib import Path

import yaml

from saliency_ros.errors import InputError
from saliency_ros.io.discovery import list_files, natural_sort_key

METADATA_FILE = "metadata.yaml"
MANIFEST_FILE = "replay.json"
"""The file that marks a bag as a completed replay."""

_FILE_NAME = re.compile(r"(?P<stem>.+?)(?P<index>_\d+)?\.(?P<type>mcap|db3|bag)(\.zstd|\.active)?")


def get_storage_format(file: Path) -> str | None:
    """Return "mcap", "db3" or "bag" from the name of `file`, or None if it is no storage file."""
    match = _FILE_NAME.fullmatch(file.name.lower())
    return match["type"] if match and not file.name.startswith(".") else None


def list_storage_files(bag: Path) -> list[Path]:
    """Return the storage files of `bag`, a directory or file, in recording order.

    A file that the metadata lists may not exist. Raise InputError if `bag` is not a bag.
    """
    if not bag.exists():
        raise InputError(f"{bag} does not exist")
    files = _list_metadata_files(bag) or _glob_storage(bag) if bag.is_dir() else [bag]
    if not files or not all(map(get_storage_format, files)):
        raise InputError(f"{bag} is not a ROS 2 bag directory, or a .mcap, .db3 or .bag file")
    return files


def find_bags(path: Path, *, include_replays: bool = False) -> list[Path]:
    """Return the bag at `path`, or else the bags below it; raise InputError if there are none.

    Replays below `path` are skipped unless `include_replays`.
    """
    if path.is_file() and path.name == METADATA_FILE:
        path = path.parent
    if not path.is_dir() or _is_single_bag(path):
        list_storage_files(path)
        return [path]
    bags = []
    parents = dict.fromkeys(file.parent for file in list_files(path) if get_storage_format(file))
    for directory in parents:
        if include_replays or not (directory / MANIFEST_FILE).exists():
            bags += [directory] if _is_single_bag(directory) else _glob_storage(directory)
    if not bags:
        raise InputError(f"{path} contains no bags")
    return bags


def _is_single_bag(directory: Path) -> bool:
    if (directory / METADATA_FILE).exists():
        return True
    # A recorder that was killed wrote no metadata, but its files are <directory>_<index>.
    matches = [_FILE_NAME.fullmatch(file.name.lower()) for file in _glob_storage(directory)]
    stems = {match["stem"] if match and match["index"] else None for match in matches}
    return stems == {directory.resolve().name.lower()}


def _glob_storage(directory: Path) -> list[Path]:
    files = {file for file in directory.iterdir() if get_storage_format(file) and file.is_file()}
    # The recorder deletes the uncompressed file only after compression completes.
    partial = {file for file in files if file.suffix == ".zstd" and file.with_suffix("") in files}
    return sorted(files - partial, key=natural_sort_key)


def _list_metadata_files(directory: Path) -> list[Path]:
    try:
        metadata = yaml.safe_load((directory / METADATA_FILE).read_bytes())
        names = metadata["rosbag2_bagfile_information"]["relative_file_paths"]
        files = [directory / Path(name).name for name in names]
    except (OSError, yaml.YAMLError, LookupError, TypeError):
        return []  # The storage files are readable without metadata.
    return files if any(file.exists() for file in files) else []
