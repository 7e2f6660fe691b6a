"""Reads data sets with instance labels, in which each object has its own id."""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.core.camera import Camera
from saliency_ros.core.frame import Depth
from saliency_ros.errors import InputError
from saliency_ros.io.images import decode_image_file, read_image
from saliency_ros.io.json_files import read_json
from saliency_ros.io.masks import read_instance_ids, read_mask
from saliency_ros.offline.datasets import coco_files, directories, timestamps
from saliency_ros.offline.datasets.calibration_files import find_calibration_file, read_calibration
from saliency_ros.offline.datasets.coco_annotations import CocoImage
from saliency_ros.offline.datasets.coco_files import (
    hash_file,
    list_coco_candidates,
    list_coco_files,
)
from saliency_ros.offline.datasets.directories import abbreviate_names, check_label_size

LOG = logging.getLogger("saliency_ros")
MANIFEST_FILE, MANIFEST_VERSION = "dataset.json", 1
"""The file in which `DatasetWriter` records how a data set was generated."""
MANIFEST_FORMAT = "saliency_ros data set"
MILLIMETRE, TUM_DEPTH_UNIT = 0.001, 1 / 5000
_LABEL_DIRECTORIES = ("objects/", "masks/", "depth/", "ground/")
_KEPT_MESSAGE = (
    "%s has no annotations for %s, so the existing labels are kept; to empty a frame, make its "
    "image in objects/ black"
)

_Label = tuple[Path, CocoImage | None]
"""An instance id image, or a COCO file and its annotations of one frame."""


@dataclass(frozen=True)
class LabelledFrame:
    """The files of one frame of a data set, read on demand."""

    name: str
    """The image's path relative to `images/`, without the suffix."""
    image_path: Path
    objects_path: Path | None = None
    """An instance id image, or the COCO file that `coco` was read from."""
    depth_path: Path | None = None
    camera_path: Path | None = None
    ground_path: Path | None = None
    coco: CocoImage | None = field(default=None, repr=False, compare=False)
    depth_unit: float = MILLIMETRE
    """Metres per value of `depth_path`, unless the calibration states that."""
    is_camera_generated: bool = False
    """Whether `DatasetWriter` wrote `camera_path`, from a Camera that may describe a crop."""

    def load(self) -> tuple[Array, Array]:
        """Return `read_rgb()` and `read_objects()`; raise InputError if their sizes differ."""
        rgb = self.read_rgb()
        objects = self.coco.rasterise(rgb.shape[:2]) if self.coco else self.read_objects()
        check_label_size(self.objects_path or self.image_path, objects, self.image_path, rgb)
        return rgb, objects

    def read_rgb(self) -> Array:
        """Return the image as H×W×3 uint8 RGB."""
        return read_image(self.image_path)

    def read_objects(self) -> Array:
        """Return H×W uint8 ids: 0 for background, 255 for void, or an object id."""
        if not self.objects_path:
            raise InputError(f"{self.image_path} has no labelled objects")
        return self.load()[1] if self.coco else read_instance_ids(self.objects_path)

    def read_depth(self) -> Array | None:
        """Return H×W uint16 millimetres, registered to the image and 0 where invalid, or None."""
        if not self.depth_path:
            return None
        depth = decode_image_file(self.depth_path, cv2.IMREAD_UNCHANGED)
        if depth.ndim != 2 or depth.dtype != np.uint16:
            raise InputError(f"{self.depth_path} is not a 16-bit grey image of millimetres")
        unit = self.depth_unit
        if self.camera_path and not self.is_camera_generated:
            unit = read_calibration(self.camera_path).depth_unit or unit
        return depth if unit == MILLIMETRE else to_millimetres(Depth(depth, unit).to_metres())

    def read_camera(self) -> Camera | None:
        """Return the image's calibration, or None."""
        if self.camera_path and self.is_camera_generated:
            return Camera(**read_json(self.camera_path))
        return read_calibration(self.camera_path).camera if self.camera_path else None

    def read_ground(self) -> Array | None:
        """Return H×W uint8, 255 on free ground and 0 elsewhere, or None."""
        return read_mask(self.ground_path) if self.ground_path else None


def to_millimetres(depth_m: Array) -> Array:
    """Return float `depth_m` as uint16 millimetres, with 0 where it is invalid or too large."""
    return np.rint(np.where((depth_m > 0) & (depth_m < 65.535), depth_m, 0) * 1000).astype("u2")


def has_instance_labels(directory: Path) -> bool:
    """Return whether the data set in `directory` has `objects/` or a COCO file."""
    return (directory / "objects").is_dir() or bool(list_coco_files(directory))


def is_rgbd_dataset(directory: Path) -> bool:
    """Return whether `directory` has `images/` or `rgb/`, `depth/` and a calibration file."""
    has_images = (directory / "images").is_dir() or (directory / "rgb").is_dir()
    return has_images and (directory / "depth").exists() and bool(find_calibration_file(directory))


def find_images(directory: Path) -> dict[str, Path]:
    """Return the input images of the data set in `directory`, as `index_images` does.

    Without a directory of images, a COCO export may have them anywhere, as Roboflow's does.
    """
    matches = directories.list_image_directories(directory)
    if matches or not list_coco_files(directory):
        role = "images, such as images/"
        return directories.index_images(directories.require_one_directory(matches, directory, role))
    images = directories.index_images(directory).items()
    return {name: path for name, path in images if not name.startswith(_LABEL_DIRECTORIES)}


def find_frames(directory: Path, *, labelled: bool = True) -> list[LabelledFrame]:
    """Return the frames of the data set in `directory`, sorted by name.

    It has `images/` and, if `labelled`, `objects/` or COCO files, which take precedence. It may
    have `depth/`, `ground/`, and a calibration file or one file per frame in `cameras/`.
    """
    images, is_generated = find_images(directory), _make_generated_test(directory)
    unlabelled = dict.fromkeys(images, (None, None))
    labels = _find_labels(directory, list(images), is_generated) if labelled else unlabelled
    depth, ground = _find_depth(directory, images), _index_optional(directory / "ground")
    shared_camera = find_calibration_file(directory)
    is_tum = (directory / "rgb").is_dir() and (directory / "depth.txt").exists()
    if is_tum and not (shared_camera and read_calibration(shared_camera).depth_unit):
        LOG.warning("%s has TUM's layout and no depth_scale; assuming 5000 per metre", directory)
    unit, frames = TUM_DEPTH_UNIT if is_tum else MILLIMETRE, []
    for name, (path, coco) in labels.items():
        own_camera = directory / "cameras" / f"{name}.json"
        camera = own_camera if own_camera.exists() else shared_camera
        files = images[name], path, depth.get(name), camera, ground.get(name)
        frames.append(
            LabelledFrame(name, *files, coco, unit, bool(camera and is_generated(camera)))
        )
    return frames


def read_manifest(directory: Path) -> dict[str, Any]:
    """Return the manifest of the data set in `directory`, or {} if it has none."""
    path = directory / MANIFEST_FILE
    manifest = read_json(path) if path.exists() else None
    if not isinstance(manifest, dict) or manifest.get("format") != MANIFEST_FORMAT:
        return {}
    if (version := manifest.get("version")) != MANIFEST_VERSION:
        raise InputError(f"{path} has version {version}; this release reads {MANIFEST_VERSION}")
    return manifest


def _make_generated_test(directory: Path) -> Callable[[Path], bool | None]:
    """Return a test of whether a file is as `DatasetWriter` wrote it; None if it wrote none."""
    hashes = read_manifest(directory).get("files", {})

    @cache
    def is_generated(path: Path) -> bool | None:
        digest = hashes.get(path.relative_to(directory).as_posix())
        return digest == hash_file(path) if digest else None

    return is_generated


def _find_depth(directory: Path, images: dict[str, Path]) -> dict[str, Path]:
    """Return each image's depth file: the one with its name, or else with the nearest stamp."""
    files = _index_optional(directory / "depth")
    depth = {name: files[name] for name in images if name in files}
    if files and len(depth) < len(images):
        image_stamps = timestamps.read_stamps(directory / "rgb.txt", images)
        depth_stamps = timestamps.read_stamps(directory / "depth.txt", files)
        for name, depth_name in timestamps.match_stamps(image_stamps, depth_stamps).items():
            depth.setdefault(name, files[depth_name])
    if files and not depth:
        raise InputError(f"no file in {directory / 'depth'} has the name of an image")
    return depth


def _find_labels(
    directory: Path, names: list[str], is_generated: Callable[[Path], bool | None]
) -> dict[str, _Label]:
    id_images, files = _index_optional(directory / "objects"), list_coco_candidates(directory)
    labels: dict[str, _Label] = {name: (path, None) for name, path in id_images.items()}
    # The COCO files of DatasetWriter duplicate objects/ until they are edited.
    if not labels:
        labels |= coco_files.read_coco(list(filter(is_generated, files))[:1], names)
    edited = [path for path in files if not is_generated(path)]
    exports = coco_files.read_coco(edited, names, labels.keys() & set(names))
    if not exports and not labels:
        raise InputError(f"{directory} has no labelled objects, in objects/ or in a COCO file")
    _apply_exports(labels, exports, is_generated)
    if missing := [name for name in names if name not in labels]:
        if id_images and not exports:
            raise InputError(f"{directory}/objects has no labels for {abbreviate_names(missing)}")
        LOG.warning("%s: skipping unlabelled images: %s", directory, abbreviate_names(missing))
    return {name: labels[name] for name in names if name in labels}


def _apply_exports(
    labels: dict[str, _Label],
    exports: dict[str, tuple[Path, CocoImage]],
    is_generated: Callable[[Path], bool | None],
) -> None:
    """Update `labels` from `exports`, and log which labels are replaced and which are kept."""
    outcomes: defaultdict[tuple[int, str, Path], list[str]] = defaultdict(list)
    for name, (source, image) in exports.items():
        path, previous = labels.get(name, (None, None))
        # Editors also list the images that nobody has opened.
        if path and not image.annotations:
            if previous.annotations if previous else read_instance_ids(path).any():
                outcomes[logging.WARNING, _KEPT_MESSAGE, source].append(name)
            continue
        labels[name] = source, image
        if path and is_generated(path) is False:
            outcomes[logging.WARNING, "%s overrides the edits in objects/ of %s", source].append(
                name
            )
        elif path:
            outcomes[logging.INFO, "%s replaces the labels of %s", source].append(name)
    if exports and not any(image.annotations for _, image in exports.values()):
        sources = abbreviate_names(sorted({str(source) for source, _ in exports.values()}))
        LOG.warning("%s has no annotations", sources)
    for (level, message, source), names in outcomes.items():
        LOG.log(level, message, source, abbreviate_names(names))


def _index_optional(path: Path) -> dict[str, Path]:
    return directories.index_images(path) if path.is_dir() and any(path.iterdir()) else {}
