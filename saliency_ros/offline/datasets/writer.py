"""Writes a model-labelled data set, which `find_frames` reads and COCO editors can correct."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.core.camera import Camera
from saliency_ros.errors import InputError
from saliency_ros.io.atomic_output import stage_entries
from saliency_ros.io.images import write_image
from saliency_ros.offline.datasets import coco_annotations, instance_dataset
from saliency_ros.offline.datasets.coco_annotations import CATEGORIES, Annotation
from saliency_ros.offline.datasets.coco_files import hash_file, list_coco_files
from saliency_ros.offline.datasets.instance_dataset import MANIFEST_FILE

_COCO_FILES: dict[str, Callable[[Array], Iterator[Annotation]]] = {
    "coco-for-cvat.json": coco_annotations.iter_mask_annotations,
    "coco-for-label-studio.json": coco_annotations.iter_polygon_annotations,
}
CONTACT_SHEET_FILE = "contact-sheet.jpg"
_DIRECTORIES = ("images", "objects", "depth", "ground", "cameras")
_ENTRIES = (*_DIRECTORIES, "camera.json", *_COCO_FILES, CONTACT_SHEET_FILE, MANIFEST_FILE)


@contextmanager
def stage_dataset(directory: Path, *, force: bool) -> Iterator[Path]:
    """Yield a staging directory for a `DatasetWriter`; on success its files move to `directory`.

    `force` replaces a data set that `DatasetWriter` wrote, unless it has been corrected.
    """

    def list_previous() -> list[Path]:
        written = instance_dataset.read_manifest(directory).get("files", {})
        files = {directory / name: digest for name, digest in written.items()}
        edited = [file for file in files if file.is_file() and hash_file(file) != files[file]]
        exports = [path for path in list_coco_files(directory) if path not in files]
        if corrections := edited + exports:
            raise InputError(f"{corrections[0]} has corrections; move it, or choose another --out")
        return [*files, directory / MANIFEST_FILE] if written else []

    with stage_entries(directory, _ENTRIES, force=force, list_previous=list_previous) as staging:
        yield staging


class DatasetWriter:
    """Writes into the empty `directory`: call `add_frame` for each frame, then `finalise`."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._cameras: dict[str, Camera | None] = {}
        self._images: list[dict[str, Any]] = []
        self._annotations: dict[str, list[Annotation]] = {file: [] for file in _COCO_FILES}

    def add_frame(
        self,
        name: str,
        rgb: Array,
        objects: Array,
        *,
        depth: Array | None = None,
        camera: Camera | None = None,
        ground: Array | None = None,
    ) -> None:
        """Write one frame. `name` must be unique and have no directory, which Label Studio drops.

        `rgb` is H×W×3 uint8. `objects` is H×W uint8 ids, with 0 for background and 255 for void.
        `depth` is H×W uint16 millimetres or float metres, registered to `rgb`, and `camera` is the
        calibration of `rgb`. `ground` is H×W, non-zero on free ground.
        """
        if name in self._cameras or name[:1] in ("", ".") or {"/", "\\"} & set(name):
            raise InputError(f"frame name {name!r} is already used, or is not a plain file name")
        if objects.dtype != np.uint8 or objects.shape != rgb.shape[:2]:
            raise InputError(f"the objects of {name} must be uint8 of its image's size")
        depth_mm = None if depth is None else _to_millimetres(depth)
        ground_mask = None if ground is None else (ground > 0) * np.uint8(255)
        images = {"images": rgb, "objects": objects, "depth": depth_mm, "ground": ground_mask}
        for subdirectory, image in images.items():
            if image is not None:
                write_image(self._directory / subdirectory / f"{name}.png", image)
        self._cameras[name] = camera
        image_id, (height, width) = len(self._cameras), objects.shape
        record = {"id": image_id, "file_name": f"{name}.png", "width": width, "height": height}
        self._images.append(record)
        for file, annotate in _COCO_FILES.items():
            annotations = self._annotations[file]
            for annotation in annotate(objects):
                annotations.append({"id": len(annotations) + 1, "image_id": image_id, **annotation})

    def finalise(self, **metadata: Any) -> None:
        """Write the calibration, the COCO files, and the manifest with the JSON `metadata`."""
        if not self._images:
            raise InputError("cannot write a data set with no frames")
        cameras = {f"cameras/{name}.json": camera for name, camera in self._cameras.items()}
        if len(distinct := set(cameras.values())) == 1:
            cameras = {"camera.json": distinct.pop()}
        for file, camera in cameras.items():
            if camera:
                self._write_json(file, asdict(camera))
        for file, annotations in self._annotations.items():
            version = str(instance_dataset.MANIFEST_VERSION)
            info = {"description": "Model-labelled by saliency_ros", "version": version}
            content = {"categories": CATEGORIES, "images": self._images, "annotations": annotations}
            self._write_json(file, {"info": info, "licenses": [], **content})
        root = self._directory
        manifest = {
            "format": instance_dataset.MANIFEST_FORMAT,
            "version": instance_dataset.MANIFEST_VERSION,
            "labels": "model-labelled",
            "frames": len(self._images),
            "files": {
                path.relative_to(root).as_posix(): hash_file(path)
                for entry in _ENTRIES
                for path in sorted([*root.glob(entry), *root.glob(f"{entry}/*")])
                if path.is_file()
            },
        }
        self._write_json(MANIFEST_FILE, manifest | metadata | manifest, indent=2)

    def _write_json(self, file: str, content: dict[str, Any], indent: int | None = None) -> None:
        path = self._directory / file
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(content, indent=indent, default=float) + "\n", encoding="utf-8")


def _to_millimetres(depth: Array) -> Array:
    if depth.dtype == np.uint16:
        return depth
    if depth.dtype.kind != "f":
        raise InputError(f"depth must be uint16 millimetres or float metres, not {depth.dtype}")
    return instance_dataset.to_millimetres(depth)
