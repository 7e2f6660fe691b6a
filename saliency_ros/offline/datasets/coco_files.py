"""Reads the COCO files of CVAT, Label Studio and Roboflow, and matches their images by name."""

import hashlib
import logging
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any
from unicodedata import normalize
from urllib.parse import unquote

from saliency_ros.errors import InputError, format_error
from saliency_ros.io.discovery import list_files
from saliency_ros.io.json_files import check_json_size, parse_json, read_json
from saliency_ros.offline.datasets.coco_annotations import (
    VOID_NAMES,
    CocoImage,
    is_box_only,
    parse_integer,
)
from saliency_ros.offline.datasets.directories import abbreviate_names

LOG = logging.getLogger("saliency_ros")
# Label Studio prefixes uploads with "<hash>-", and downloads with "<hash>__".
_HASH_PREFIX = re.compile(r"[0-9a-f]{8}(-|__)")
# Roboflow renames "a.jpg" to "a_jpg.rf.<hash>.jpg".
_ROBOFLOW_SUFFIX = re.compile(r"(_(jpe?g|png|bmp|webp|tiff?)){0,2}\.rf\.\w+$", re.I)
_LABEL_SUFFIXES = (".json", ".zip", ".xml", ".txt", ".tar", ".gz", ".tgz", ".7z", ".rar")
_OTHER_ENTRIES = ("dataset.json", "camera.json", "landmarks.json", "cameras")


def hash_file(path: Path) -> str:
    """Return the SHA-256 hex digest of the file `path`."""
    return hashlib.sha256(path.read_bytes()).hexdigest()


def list_coco_candidates(directory: Path) -> list[Path]:
    """Return the files at any depth in the data set `directory` that may be exported labels."""
    files = list_files(directory, _LABEL_SUFFIXES) if directory.is_dir() else []
    return [
        path
        for path in files
        if path.relative_to(directory).parts[0] not in _OTHER_ENTRIES
        and (path.suffix != ".txt" or "labels" in path.relative_to(directory).parts)
    ]


def list_coco_files(directory: Path) -> list[Path]:
    """Return the JSON and ZIP files in the data set `directory` that contain COCO annotations."""
    return [path for path in list_coco_candidates(directory) if any(_iter_documents(path))]


def read_coco(
    paths: Sequence[Path], image_names: Collection[str], preferred: Collection[str] = ()
) -> dict[str, tuple[Path, CocoImage]]:
    """Return the file and annotations of each of `image_names` that the COCO files `paths` label.

    An export may include copies of the images, so the `preferred` names are matched first.
    """
    indices = [_index_by_suffix(preferred), _index_by_suffix(image_names)]
    labels: dict[str, tuple[Path, CocoImage]] = {}
    unread, unmatched = dict.fromkeys(paths), []
    for path in paths:
        for source, document in _iter_documents(path):
            unread.pop(path, None)
            is_cvat = source.stem.startswith("instances_")
            subset = source.stem.removeprefix("instances_") if is_cvat else source.parent.name
            unknown = []
            for file_name, image in _parse_images(source, document):
                name = _match_image_name(file_name, subset, indices, source)
                if name is None:
                    unknown.append(file_name)
                elif name not in labels:
                    labels[name] = path, image
                elif labels[name][1].annotations != image.annotations:
                    raise InputError(
                        f"{labels[name][1].source} and {image.source} both label {name}; "
                        "keep only the newer"
                    )
            if unknown:
                names = abbreviate_names(unknown)
                unmatched.append(f"{source} labels images that the data set does not have: {names}")
    if unmatched and not labels:
        raise InputError(unmatched[0])
    for message in unmatched:
        LOG.warning("%s", message)
    if unread:
        names = abbreviate_names(list(map(str, unread)))
        LOG.warning("no labels are read from %s; only COCO as JSON or ZIP is supported", names)
    return labels


def _iter_documents(path: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    if (suffix := path.suffix.lower()) not in (".json", ".zip"):
        return
    for source, content in _iter_zip_json(path) if suffix == ".zip" else [(path, read_json(path))]:
        if isinstance(content, dict) and {"images", "annotations"} <= set(content):
            yield source, content
        elif isinstance(content, list) and any(_is_task(task) for task in content[:1]):
            raise InputError(f"{source} is Label Studio's own JSON; export as COCO instead")


def _is_task(task: Any) -> bool:
    return isinstance(task, dict) and {"data", "annotations"} <= set(task)


def _iter_zip_json(path: Path) -> Iterator[tuple[Path, Any]]:
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                source = path / member.filename.lstrip("/")
                if source.suffix.lower() == ".json" and source.name[0] != ".":
                    check_json_size(source, member.file_size)
                    yield source, parse_json(source, archive.read(member))
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise InputError(f"cannot read {path}: {format_error(error)}") from error


def _parse_images(source: Path, document: dict[str, Any]) -> list[tuple[str, CocoImage]]:
    try:
        void = frozenset(
            str(category["id"])
            for category in document.get("categories", [])
            if re.sub(r"[\W_]+", " ", str(category.get("name")).lower()) in VOID_NAMES
        )
        annotations: dict[Any, list[Any]] = {str(image["id"]): [] for image in document["images"]}
        if len(annotations) < len(document["images"]):
            raise InputError(f"{source} gives several images the same id")
        for annotation in document["annotations"]:
            if (image_id := str(annotation["image_id"])) not in annotations:
                raise InputError(f"{source} annotates the image {image_id}, but does not list it")
            annotations[image_id].append(annotation)
        if document["annotations"] and all(map(is_box_only, document["annotations"])):
            raise InputError(f"{source} has only boxes; objects need polygons or masks")
        images = []
        for image in document["images"]:
            name = str(image["file_name"])
            shape = parse_integer(image.get("height")), parse_integer(image.get("width"))
            entries = annotations[str(image["id"])]
            images.append((name, CocoImage(f"{name} in {source}", shape, entries, void)))
    except KeyError as error:
        raise InputError(f"{source} is not a COCO instances file: {error} is missing") from error
    except (TypeError, AttributeError, ValueError, OverflowError) as error:
        raise InputError(f"{source} is not a COCO instances file: {format_error(error)}") from error
    return images


def _index_by_suffix(names: Collection[str]) -> dict[str, set[str]]:
    """Index `names` by each path suffix, both unchanged and sanitised as for an upload."""
    index: defaultdict[str, set[str]] = defaultdict(set)
    for name in names:
        for suffix in _list_path_suffixes(name):
            index[suffix].add(name)
            index[re.sub(r"[^-\w./]", "", suffix.replace(" ", "_"))].add(name)
            index[re.sub(r"[^-\w/]+", "-", suffix, flags=re.ASCII)].add(name)
    return {**index, **{name: {name} for name in names}}


def _list_path_suffixes(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _match_image_name(
    file_name: str, subset: str, indices: list[dict[str, set[str]]], source: Path
) -> str | None:
    variants = []
    for text in dict.fromkeys([file_name, unquote(file_name)]):
        path = PurePosixPath(normalize("NFC", text).replace("\\", "/").replace("?d=", "/"))
        variants += _list_path_suffixes(f"{subset}/{path.parent / path.stem}")
    variants += [_ROBOFLOW_SUFFIX.sub("", variant) for variant in variants]
    while prefix := _HASH_PREFIX.match(variants[-1]):
        variants.append(variants[-1][prefix.end() :])
    for index in indices:
        if names := next((index[variant] for variant in variants if variant in index), None):
            if len(names) > 1:
                message = f"{file_name} in {source} could be {abbreviate_names(sorted(names))}"
                raise InputError(message)
            return min(names)
    return None
