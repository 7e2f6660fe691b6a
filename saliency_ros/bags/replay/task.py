"""The description of a replay task, and the manifest that is written beside its output."""

import hashlib
import json
import os
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import yaml

from saliency_ros.bags.discovery import MANIFEST_FILE, METADATA_FILE, list_storage_files
from saliency_ros.bags.replay.output_selection import DEFAULT_OUTPUTS
from saliency_ros.bags.topic_selection import InputTopics
from saliency_ros.errors import InputError
from saliency_ros.io.atomic_output import stage_entries
from saliency_ros.ros.parameters.parameter_file import NODE_NAME
from saliency_ros.ros.parameters.settings import NodeSettings
from saliency_ros.ros.topic_names import TF_TOPICS

MANIFEST_VERSION = 1
VIDEO_FILE = "overlay.mp4"
_SAMPLE_BYTES = 1 << 20
_FILE_SETTINGS = ("weights", "ignore_mask")


@dataclass(frozen=True)
class ReplayTask:
    """The replay of `bag` into `output_directory`.

    `outputs` names the node outputs to write, `video` adds an overlay video, and `force` replaces
    an earlier replay.
    """

    bag: Path
    output_directory: Path
    settings: NodeSettings = field(default_factory=NodeSettings)
    inputs: InputTopics = field(default_factory=InputTopics)
    outputs: tuple[str, ...] = DEFAULT_OUTPUTS
    video: bool = False
    force: bool = False

    def with_absolute_paths(self) -> "ReplayTask":
        """Return a copy whose paths do not depend on the working directory."""
        files: dict[str, Any] = {name: file.absolute() for name, file in self._get_files().items()}
        settings = replace(self.settings, **files)
        directory = self.output_directory.absolute()
        return replace(self, bag=self.bag.absolute(), output_directory=directory, settings=settings)

    def stage_output(self) -> AbstractContextManager[Path]:
        """Return a context with a staging directory for the output; see `stage_entries`."""
        path, previous = self.output_directory, partial(_list_replay_files, self.output_directory)
        return stage_entries(path.parent, [path.name], force=self.force, list_previous=previous)

    def get_config(self) -> dict[str, Any]:
        """Return every input that determines the output, as JSON values, to detect stale output."""
        settings = asdict(self.settings)
        del settings["threads"]
        for name, file in self._get_files().items():
            settings[name] = hashlib.sha256(file.read_bytes()).hexdigest()
        config = {
            "bag": [_hash_ends(file) for file in list_storage_files(self.bag) if file.exists()],
            "software": _hash_package(),
            **settings,
            **asdict(self.inputs),
            "outputs": sorted(self.outputs),
            "video": self.video,
        }
        return json.loads(json.dumps(config))

    def _get_files(self) -> dict[str, Path]:
        """Return the settings that are file paths; `weights` may name a shipped model instead."""
        paths = {name: Path(getattr(self.settings, name)).expanduser() for name in _FILE_SETTINGS}
        return {name: path for name, path in paths.items() if path.is_file()}


@dataclass
class ReplayManifest:
    """The content of replay.json. `source` is the bag's path, and `recipe` the task's config."""

    source: str
    topics: dict[str, str]
    """The selected input topics, by the field names of `InputTopics`."""
    recipe: dict[str, Any]
    frames: int = 0
    skipped: int = 0
    """The number of frames skipped as invalid."""
    with_depth: int = 0
    damaged: bool = False
    warnings: list[str] = field(default_factory=list)

    def save(self, directory: Path) -> None:
        """Write the manifest into the replay's `directory`."""
        text = json.dumps({"version": MANIFEST_VERSION, **asdict(self)}, indent=2)
        (directory / MANIFEST_FILE).write_text(text + "\n", encoding="utf-8")

    @classmethod
    def load(cls, directory: Path) -> "ReplayManifest | None":
        """Return the manifest in `directory`, or None if it is missing, invalid or unsupported."""
        try:
            content = json.loads((directory / MANIFEST_FILE).read_bytes())
            if content.pop("version") != MANIFEST_VERSION:
                return None
            manifest = cls(**content)
            has_valid_counts = min(manifest.frames, manifest.skipped) >= 0
            return manifest if has_valid_counts and isinstance(manifest.recipe, dict) else None
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return None


def find_finished_replay(task: ReplayTask) -> ReplayManifest | None:
    """Return the manifest of an earlier, identical run of `task`, or None if it has to run.

    Raise InputError if the output directory is not a replay, or if it is stale or corrupt and
    `task.force` is false.
    """
    directory = task.output_directory
    if not os.path.lexists(directory):
        return None
    contains_input = task.bag.resolve().is_relative_to(directory.resolve())
    if contains_input or not _list_replay_files(directory):
        raise InputError(f"{directory} exists and is not a replay of the bag; choose another --out")
    if task.force:
        return None
    manifest, config = ReplayManifest.load(directory), task.get_config()
    if manifest is None or not all(file.exists() for file in list_storage_files(directory)):
        raise InputError(f"{directory} contains a corrupt replay; pass --force to replace it")
    if changed := [key for key in config if manifest.recipe.get(key) != config[key]]:
        raise InputError(
            f"{directory} contains a replay that differs in {', '.join(changed)}; "
            "pass --force to replace it"
        )
    return manifest


def _list_replay_files(directory: Path) -> list[Path]:
    """Return the files that a replay wrote in `directory`, manifest last; [] if it is no replay."""
    manifest = ReplayManifest.load(directory)
    try:
        metadata = yaml.safe_load((directory / METADATA_FILE).read_bytes())
        bag = metadata["rosbag2_bagfile_information"]
        topics = [topic["topic_metadata"]["name"] for topic in bag["topics_with_message_count"]]
        topics = [name for name in topics if name not in TF_TOPICS]
        is_replay = bool(topics) and all(name.startswith(f"/{NODE_NAME}/") for name in topics)
        (name,) = map(str, bag["relative_file_paths"])
    except (OSError, yaml.YAMLError, LookupError, TypeError, ValueError, AttributeError):
        is_replay, name = manifest is not None, f"{directory.name}.mcap"
    if not is_replay or not (directory / MANIFEST_FILE).exists():
        return []
    video = [VIDEO_FILE] if manifest and manifest.recipe.get("video") else []
    return [directory / file for file in (name, METADATA_FILE, *video, MANIFEST_FILE)]


def _hash_ends(file: Path) -> str:
    """Return the size of `file` and a hash of both ends; it may be too large to read twice."""
    size = file.stat().st_size
    with file.open("rb") as stream:
        digest = hashlib.sha256(stream.read(_SAMPLE_BYTES))
        stream.seek(max(size - _SAMPLE_BYTES, 0))
        digest.update(stream.read(_SAMPLE_BYTES))
    return f"{size}:{digest.hexdigest()}"


@cache
def _hash_package() -> str:
    """Return a hash of the code and models, which can change without a new version number."""
    package = Path(__file__).parents[2]
    digest = hashlib.sha256()
    files = [*package.glob("*.py"), *package.glob("*/**/*.py"), *package.glob("models/*")]
    for file in sorted(files):
        # colcon generates msg/ and srv/, which a plain install lacks.
        if file.is_file() and file.parent.name not in ("msg", "srv"):
            digest.update(file.read_bytes())
    return digest.hexdigest()
