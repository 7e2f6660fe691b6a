"""Reads data sets of images with ground-truth masks."""

import logging
import re
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.io.discovery import list_files
from saliency_ros.io.images import IMAGE_SUFFIXES, read_image
from saliency_ros.io.masks import VOID, MaskReader
from saliency_ros.offline.datasets import coco_files, directories, instance_dataset

LOG = logging.getLogger("saliency_ros")
_MASK_WORDS = re.compile(r"masks?|gts?|(ground)?truths?|annotations?|labels?")


@dataclass(frozen=True)
class MaskSample:
    """An image and its ground-truth mask, read on demand."""

    image_path: Path
    mask_path: Path
    name: str = ""
    """The image's path relative to the image directory, without the suffix."""
    mask_reader: MaskReader | None = field(default=None, repr=False, compare=False)
    """Reads `mask_path`; None if the mask is the union of the objects of `frame`."""
    frame: instance_dataset.LabelledFrame | None = field(default=None, repr=False, compare=False)
    """The instance labels and depth, if the data set has instance labels."""

    def load(self) -> tuple[Array, Array]:
        """Return the image and the mask. Scoring and training must use `load_with_void`."""
        return self.load_with_void()[:2]

    def load_with_void(self) -> tuple[Array, Array, Array]:
        """Return the H×W×3 uint8 RGB image, its H×W uint8 mask of 0 and 255, and H×W bool void.

        The mask is 0 at void pixels.
        """
        if self.frame and not self.mask_reader:
            rgb, ids = self.frame.load()
        else:
            rgb = read_image(self.image_path)
            ids = (self.mask_reader or MaskReader([self.mask_path])).read(self.mask_path)
            directories.check_label_size(self.mask_path, ids, self.image_path, rgb)
        void = ids == VOID
        return rgb, ((ids > 0) & ~void) * np.uint8(255), void

    def load_objects(self) -> tuple[Array, Array]:
        """Return the RGB image and H×W uint8 ids; a binary mask gives its connected components."""
        if self.frame:
            return self.frame.load()
        rgb, mask, void = self.load_with_void()
        components = cv2.connectedComponents(mask, ltype=cv2.CV_16U)[1]
        return rgb, np.where(void, VOID, np.minimum(components, VOID - 1)).astype(np.uint8)


def find_mask_samples(directory: Path) -> list[MaskSample]:
    """Return the samples in `directory`, which has masks or instance labels, sorted by name."""
    images = instance_dataset.find_images(directory)
    # COCO's annotations/ contains no images.
    matches = directories.list_subdirectories(directory, _MASK_WORDS)
    non_empty = [path for path in matches if list_files(path, IMAGE_SUFFIXES)]
    if not non_empty and instance_dataset.has_instance_labels(directory):
        return [
            MaskSample(frame.image_path, frame.objects_path, frame.name, frame=frame)
            for frame in instance_dataset.find_frames(directory)
            if frame.objects_path
        ]
    role = "masks, such as masks/ or GT/, or objects/, or a COCO file"
    mask_directory = directories.require_one_directory(non_empty or matches, directory, role)
    mask_paths = directories.find_matching_files(list(images), mask_directory, "mask")
    if exports := [str(path) for path in coco_files.list_coco_files(directory)]:
        names = directories.abbreviate_names(exports)
        LOG.warning("the masks are read from %s; remove it to use %s", mask_directory, names)
    reader = MaskReader([mask_paths[name] for name in images])
    frames = instance_dataset.find_frames(directory) if (directory / "objects").is_dir() else []
    by_name = {frame.name: frame for frame in frames}
    return [
        MaskSample(path, mask_paths[name], name, reader, by_name.get(name))
        for name, path in images.items()
    ]
