"""Converts between a frame's instance id image and COCO instance annotations."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as coco_mask
from scipy.spatial.distance import cdist

from saliency_ros.core.arrays import Array
from saliency_ros.errors import InputError, format_error
from saliency_ros.io.masks import VOID

CATEGORIES = [{"id": 1, "name": "object"}, {"id": 2, "name": "not scored"}]
VOID_NAMES = ("not scored", "void", "ignore")
POLYGON_TOLERANCE_PX = 0.8
"""The maximum error of a simplified polygon, which has few enough vertices to edit manually."""

Annotation = dict[str, Any]


@dataclass(frozen=True)
class CocoImage:
    """The annotations of one image in a COCO file."""

    source: str
    """The image and file name, for error messages."""
    shape: tuple[int, int]
    """Height and width, or zeros; Label Studio gives none for an image with no annotations."""
    annotations: list[Annotation] = field(repr=False)
    void_categories: frozenset[str]
    """Category ids as text, since some editors quote numbers."""

    def rasterise(self, shape: tuple[int, ...]) -> Array:
        """Return uint8 ids of `shape` (H, W): 0 for background, `VOID`, or an object id."""
        if any(self.shape) and self.shape != shape:
            raise InputError(
                f"{self.source} is {self.shape[1]}×{self.shape[0]}, but its image is "
                f"{shape[1]}×{shape[0]}"
            )
        try:
            return self._draw_annotations(*shape)
        except (ValueError, TypeError, LookupError, OverflowError) as error:
            message = f"{self.source} has an invalid annotation: {format_error(error)}"
            raise InputError(message) from error

    def _draw_annotations(self, height: int, width: int) -> Array:
        objects: list[Any] = []
        voids: list[Any] = []
        boxes = []
        for annotation in self.annotations:
            if is_box_only(annotation):
                boxes.append(np.array(annotation["bbox"], float))
            else:
                rle = _to_rle(annotation["segmentation"], height, width)
                (voids if self._is_void(annotation) else objects).append(rle)
        if len(objects) >= VOID:
            raise InputError(f"{self.source} has more than the limit of {VOID - 1} objects")
        # The bounding box of a mask is redundant. Any other box has an object of unknown shape.
        mask_boxes = coco_mask.toBbox(objects + voids) if objects or voids else np.zeros((1, 4))
        for x, y, w, h in boxes:
            if np.abs(mask_boxes - [x, y, w, h]).max(axis=1).min() > 2:
                voids.append(_to_rle([[x, y, x + w, y, x + w, y + h, x, y + h]], height, width))
        # Objects overwrite void, and smaller objects overwrite larger ones.
        by_area = sorted(enumerate(objects, 1), key=lambda item: -int(coco_mask.area(item[1])))
        ids = np.zeros((height, width), np.uint8)
        for object_id, rle in [(VOID, rle) for rle in voids] + by_area:
            ids[_decode_rle(rle)] = object_id
        return ids

    def _is_void(self, annotation: Annotation) -> bool:
        # CVAT, identified by the "occluded" attribute, sets iscrowd on every RLE mask.
        is_cvat = "occluded" in annotation.get("attributes", {})
        is_crowd = parse_integer(annotation.get("iscrowd")) and not is_cvat
        has_void_category = str(annotation.get("category_id")) in self.void_categories
        return bool(is_crowd or has_void_category or parse_integer(annotation.get("ignore")))


def parse_integer(value: Any) -> int:
    """Return a JSON number, which may be quoted, as an int; null and "" are 0."""
    return int(float(value or 0))


def is_box_only(annotation: Annotation) -> bool:
    """Return whether `annotation` has no segmentation."""
    return annotation.get("segmentation") in (None, [], [[]])


def iter_mask_annotations(objects: Array) -> Iterator[Annotation]:
    """Yield an exact RLE annotation for each id in H×W uint8 `objects`; void is a crowd."""
    for object_id, mask in _iter_masks(objects):
        rle = coco_mask.encode(np.asfortranarray(mask))
        yield {
            "category_id": 1 + (object_id == VOID),
            "segmentation": {"size": rle["size"], "counts": rle["counts"].decode()},
            "area": int(coco_mask.area(rle)),
            "bbox": coco_mask.toBbox(rle).tolist(),
            "iscrowd": int(object_id == VOID),
        }


def iter_polygon_annotations(objects: Array) -> Iterator[Annotation]:
    """Yield a single-polygon annotation, in pixels, for each id in H×W uint8 `objects`.

    Label Studio imports each polygon and each `bbox` as a separate shape, so there is no `bbox`.
    """
    for object_id, mask in _iter_masks(objects):
        yield {
            "category_id": 1 + (object_id == VOID),
            "segmentation": [_trace_polygon(mask).ravel().tolist()],
            "area": int(mask.sum()),
            "iscrowd": 0,
        }


def _iter_masks(objects: Array) -> Iterator[tuple[int, Array]]:
    for object_id in np.setdiff1d(objects, [0]).tolist():
        yield object_id, (objects == object_id).astype(np.uint8)


def _trace_polygon(mask: Array) -> Array:
    """Return the N×2 (x, y) vertices of `mask`; zero-width bridges join holes and components."""
    # At twice the size, a contour's points round to the pixels' own corners.
    doubled = mask.repeat(2, axis=0).repeat(2, axis=1)
    rings = []
    for contour in cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        exact = (contour + 1) // 2
        simplified = cv2.approxPolyDP(exact, POLYGON_TOLERANCE_PX, closed=True)
        rings.append((simplified if len(simplified) > 3 else exact)[:, 0])
    polygon, *other_rings = sorted(rings, key=len, reverse=True)
    for ring in other_rings:
        # Any zero-width bridge is valid, so only a few of the ring's vertices are tried.
        stride = len(ring) // 8 + 1
        distances = cdist(ring[::stride], polygon, "sqeuclidean")
        ring_index, index = divmod(int(distances.argmin()), len(polygon))
        start = stride * ring_index
        loop = np.vstack([ring[start:], ring[: start + 1]])
        polygon = np.vstack([polygon[: index + 1], loop, polygon[index:]])
    return polygon


def _to_rle(segmentation: Any, height: int, width: int) -> Any:
    """Return polygons or RLE as pycocotools RLE, validated, since its C code checks nothing."""
    if isinstance(segmentation, list):
        # One polygon may lack the enclosing list: its items are then numbers or [x, y] pairs.
        is_flat = all(np.shape(item) in ((), (2,)) for item in segmentation)
        parts = [segmentation] if is_flat else segmentation
        polygons = [np.array(polygon, float).reshape(-1, 2) for polygon in parts]
        if (vertices := np.vstack(polygons)).max(initial=0) <= 1 and (vertices % 1).any():
            raise ValueError("a polygon's coordinates are fractions of the image, not pixels")
        if not all((np.abs(polygon) <= 3 * max(height, width)).all() for polygon in polygons):
            raise ValueError("a polygon has a coordinate that is missing or far outside the image")
        if coordinates := [polygon.ravel().tolist() for polygon in polygons if len(polygon) > 2]:
            return coco_mask.merge(coco_mask.frPyObjects(coordinates, height, width))
        segmentation = {"size": [height, width], "counts": [height * width]}
    counts = segmentation["counts"]
    if list(map(parse_integer, segmentation["size"])) != [height, width]:
        raise ValueError(f"a mask has the size {segmentation['size']}, not {[height, width]}")
    if isinstance(counts, str):
        # The last character of an encoded count is below "P".
        if not "0" <= counts[-1:] < "P":
            raise ValueError("a mask's RLE counts are truncated")
        return {"size": [height, width], "counts": counts.encode("ascii")}
    if sum(counts) != height * width or min(counts) < 0:
        raise ValueError("a mask's RLE counts do not sum to the image's pixel count")
    return coco_mask.frPyObjects({"size": [height, width], "counts": counts}, height, width)


def _decode_rle(rle: Any) -> Array:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "__array__ implementation", DeprecationWarning)
        mask = coco_mask.decode(rle)
    # If the counts sum to too few pixels, the remaining pixels are uninitialised.
    if coco_mask.encode(mask)["counts"] != coco_mask.merge([rle, rle])["counts"]:
        raise ValueError("a mask's RLE counts do not sum to the image's pixel count")
    return mask > 0
