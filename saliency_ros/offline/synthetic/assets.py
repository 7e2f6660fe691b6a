"""The asset library of synthetic scenes: textures, cut-outs and scans, and its loading."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.errors import InputError
from saliency_ros.io.images import read_image
from saliency_ros.offline.datasets.directories import index_images
from saliency_ros.offline.datasets.mask_dataset import MaskSample
from saliency_ros.offline.synthetic.meshes import Part

ImageLoader = Callable[[], Array]

IMAGE_DIRS = ("surfaces", "pictures", "views")
MAX_CUTOUT_SIZE = 256


@dataclass(frozen=True)
class Assets:
    """Lazy loaders of assets. Procedural content replaces any category that is empty."""

    surfaces: Sequence[ImageLoader] = ()
    """RGB textures of floors, walls, cloth and wood."""
    images: Sequence[ImageLoader] = ()
    """Arbitrary RGB images, for prints on boxes and posters."""
    backdrops: Sequence[ImageLoader] = ()
    """RGB images of buildings and trees, without objects."""
    cutouts: Sequence[ImageLoader] = ()
    """RGBA images of untruncated objects."""
    people: Sequence[ImageLoader] = ()
    """The cut-outs that are over twice as tall as wide, which are used as people."""
    scans: Sequence[Callable[[], Part]] = ()
    """Household objects, in metres."""


def load_assets(root: Path | None, samples: Sequence[MaskSample] = ()) -> Assets:
    """Return the assets in surfaces/, pictures/, views/ and scans/ of the directory `root`.

    The cut-outs come from the masks of `samples`.
    """
    if root and not any((root / name).is_dir() for name in (*IMAGE_DIRS, "scans")):
        raise InputError(f"{root} has no subdirectory {', '.join(IMAGE_DIRS)}, scans")
    surfaces, images, backdrops = (_list_images(root / n) if root else [] for n in IMAGE_DIRS)
    scan_paths = sorted(root.glob("scans/**/*.obj") if root else ())
    scans: list[Callable[[], Part]] = [cache(partial(_load_scan, path)) for path in scan_paths]
    cutouts, people = [], []
    with ThreadPoolExecutor(cv2.getNumThreads()) as pool:
        for sample, box in zip(samples, pool.map(_find_subject_box, samples), strict=True):
            if box:
                cutouts.append(partial(_load_cutout, sample, box))
                people += cutouts[-1:] * (box[3] > 2 * box[2])
    return Assets(surfaces, images, backdrops, cutouts, people, scans)


def _list_images(root: Path) -> list[ImageLoader]:
    paths = index_images(root).values() if root.is_dir() else ()
    return [partial(read_image, path) for path in paths]


def _find_subject_box(sample: MaskSample) -> tuple[int, ...] | None:
    """Return the mask's (x, y, width, height), if it is one large, untruncated component."""
    mask = (sample.load()[1] > 127).view(np.uint8)
    left, top, width, height = box = cv2.boundingRect(mask)
    is_inside = min(left, top, mask.shape[1] - left - width, mask.shape[0] - top - height) > 1
    is_usable = is_inside and min(width, height) > 40 and cv2.connectedComponents(mask)[0] == 2
    return box if is_usable else None


def _load_cutout(sample: MaskSample, box: tuple[int, ...]) -> Array:
    left, top, width, height = box
    rgba = np.dstack(sample.load()[:2])[top : top + height, left : left + width]
    scale = min(MAX_CUTOUT_SIZE / max(width, height), 1)
    return cv2.resize(rgba, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def _load_scan(path: Path) -> Part:
    import trimesh

    scan: Any = trimesh.load_mesh(path, process=False)
    image = getattr(getattr(scan.visual, "material", None), "image", None)
    if image is None:
        raise InputError(f"{path} has no texture")
    uv = scan.visual.uv * (1, -1) + (0, 1)
    mesh = np.hstack([scan.vertices, scan.vertex_normals, uv]).astype(np.float32)[scan.faces]
    return Part(mesh, np.asarray(image.convert("RGB").resize((512, 512))))
