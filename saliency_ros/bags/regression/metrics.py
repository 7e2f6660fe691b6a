"""Distance metrics between the baseline's (`old`) and candidate's (`new`) messages for a frame."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from saliency_ros.core.arrays import Array
from saliency_ros.geometry.iou import compute_overlap_areas
from saliency_ros.ros.decoding.errors import MessageError
from saliency_ros.ros.message_types import Message
from saliency_ros.ros.output.topics import OUTPUT_TYPES

MIN_MATCH_IOU = 0.5
"""The minimum IoU of two image boxes for their regions to match."""
OUTLIER_FRACTION, MAX_OUTLIERS = 0.01, 20
"""Limits on the cloud points ignored as outliers, which come from behind a mask's boundary."""
MAX_SPACING_RATIO = 0.02
"""The maximum distance between neighbours in a subsampled cloud, as a fraction of their range."""
UNMATCHED = math.inf
"""The distance of a result that only one replay has."""

# Indexed by PointField.datatype.
_FIELD_DTYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), 1))
_UNIT_BOX = np.array(list(np.ndindex(2, 2, 2))) - 0.5

Distances = Iterator[tuple[str, float]]
"""Pairs of a metric name, such as "box", and a distance in metres."""


def match_regions(old: Sequence[Message], new: Sequence[Message]) -> list[tuple[Message, Message]]:
    """Return one-to-one pairs of `old` and `new` SalientRegions, matched by the IoU of `roi`.

    Ids are not used, because one extra region changes all later ids.
    """
    intersection, union = compute_overlap_areas(_to_corners(old)[:, None], _to_corners(new)[None])
    is_match = intersection >= MIN_MATCH_IOU * union
    # Maximise the number of matches first, and their total IoU second.
    weights = is_match * (len(old) + intersection / np.maximum(union, 1))
    pairs = zip(*linear_sum_assignment(weights, maximize=True), strict=True)
    return [(old[row], new[column]) for row, column in pairs if is_match[row, column]]


def iter_region_distances(pairs: Sequence[tuple[Message, Message]]) -> Distances:
    """Yield the box and bearing distances of SalientRegion `pairs`, with bearings at 1 m."""
    for old, new in pairs:
        if old.has_box != new.has_box:
            yield "box", UNMATCHED
        elif old.has_box:
            yield "box", max(map(_compute_distance, (old.center, old.size), (new.center, new.size)))
        if old.has_bearing != new.has_bearing:
            yield "bearing", UNMATCHED
        elif old.has_bearing:
            yield "bearing", _compute_distance(old.bearing, new.bearing)


def compute_label_iou(old: Array, new: Array) -> float:
    """Return the IoU of the H×W label images `old` and `new`, under the best label matching."""
    if old.shape != new.shape:
        return 0.0
    if np.array_equal(old, new):
        return 1.0
    union = (old > 0) | (new > 0)
    pairs, areas = np.unique(old[union].astype(np.int64) << 32 | new[union], return_counts=True)
    old_ids, new_ids = pairs >> 32, pairs & 0xFFFFFFFF
    rows, columns = (np.unique(ids, return_inverse=True)[1] for ids in (old_ids, new_ids))
    overlap = np.zeros((rows.max() + 1, columns.max() + 1))
    overlap[rows, columns] = areas * ((old_ids > 0) & (new_ids > 0))
    return float(overlap[linear_sum_assignment(overlap, maximize=True)].sum() / areas.sum())


def read_cloud_points(cloud: Message) -> Array:
    """Return the finite points of the PointCloud2 `cloud` as N×3 float64, in its own frame."""
    fields = {field.name: field for field in cloud.fields}
    shape, strides = (cloud.height, cloud.width), (cloud.row_step, cloud.point_step)
    if not all(shape):
        return np.empty((0, 3))
    try:
        axes = []
        for field in (fields[name] for name in "xyz"):
            dtype = (">" if cloud.is_bigendian else "<") + _FIELD_DTYPES[field.datatype]
            axes.append(np.ndarray(shape, dtype, cloud.data, field.offset, strides).ravel())
    except (KeyError, TypeError, ValueError) as error:
        raise MessageError("a PointCloud2 has no valid x, y and z fields") from error
    points = np.stack(axes, axis=1).astype(float)
    return points[np.isfinite(points).all(axis=1)]


def _iter_cloud_distances(old: Message, new: Message) -> Distances:
    a, b = read_cloud_points(old), read_cloud_points(new)
    if not np.array_equal(a, b):
        is_empty = not len(a) or not len(b)
        yield "cloud", UNMATCHED if is_empty else max(map(_compute_hausdorff, (a, b), (b, a)))


def _compute_hausdorff(points: Array, reference: Array) -> float:
    """Return the directed Hausdorff distance from N×3 `points` to `reference`, less outliers."""
    tree = KDTree(reference)
    distances, nearest = tree.query(points)
    # Two subsamples of one surface may have no point in common.
    spacing = tree.query(reference, k=[5])[0][:, 0]
    spacing = np.minimum(spacing, MAX_SPACING_RATIO * np.linalg.norm(reference, axis=1))
    residuals = np.where(distances > spacing[nearest], distances, 0)
    return float(np.sort(residuals)[-1 - min(int(OUTLIER_FRACTION * len(points)), MAX_OUTLIERS)])


def _iter_region_box_distances(old: Message, new: Message) -> Distances:
    pairs = match_regions(old.regions, new.regions)
    yield from (entry for entry in iter_region_distances(pairs) if entry[0] == "box")
    count = sum(region.has_box for region in (*old.regions, *new.regions))
    yield from [("box", UNMATCHED)] * (count - sum(a.has_box + b.has_box for a, b in pairs))


def _iter_object_distances(old: Message, new: Message) -> Distances:
    boxes = ([(box.pose, box.size) for box in array.objects] for array in (old, new))
    return _iter_box_distances(*boxes)


def _iter_detection_distances(old: Message, new: Message) -> Distances:
    boxes = ([(d.bbox.center, d.bbox.size) for d in array.detections] for array in (old, new))
    return _iter_box_distances(*boxes)


def _iter_box_distances(*box_lists: list[tuple[Message, Message]]) -> Distances:
    """Match boxes by centre, and yield corner distances, which ignore a permutation of axes."""
    old, new = map(_compute_box_corners, box_lists)
    pairs = linear_sum_assignment(cdist(old.mean(1), new.mean(1)))
    for old_box, new_box in zip(old[pairs[0]], new[pairs[1]], strict=True):
        distances = cdist(old_box, new_box)
        yield "box", float(max(distances.min(0).max(), distances.min(1).max()))
    yield from [("box", UNMATCHED)] * abs(len(old) - len(new))


def _compute_box_corners(boxes: list[tuple[Message, Message]]) -> Array:
    corners = np.zeros((len(boxes), 8, 3))
    for box, (pose, size) in zip(corners, boxes, strict=True):
        center, q = pose.position, pose.orientation
        quaternion = np.array([q.x, q.y, q.z, q.w])
        values = [*quaternion, center.x, center.y, center.z, size.x, size.y, size.z]
        if not np.isfinite(values).all() or not quaternion.any():
            raise MessageError("a box has a non-finite pose or size, or a zero quaternion")
        box[:] = Rotation.from_quat(quaternion).apply(_UNIT_BOX * (size.x, size.y, size.z))
        box += center.x, center.y, center.z
    return corners


def _compute_distance(old: Message, new: Message) -> float:
    distance = math.dist((old.x, old.y, old.z), (new.x, new.y, new.z))
    return UNMATCHED if math.isnan(distance) else distance


def _to_corners(regions: Sequence[Message]) -> Array:
    rois = [region.roi for region in regions]
    corners = [(b.x_offset, b.y_offset, b.x_offset + b.width, b.y_offset + b.height) for b in rois]
    return np.array(corners, float).reshape(-1, 4)


DISTANCE_FUNCTIONS: dict[str, Callable[[Message, Message], Distances]] = {
    OUTPUT_TYPES["points"]: _iter_cloud_distances,
    OUTPUT_TYPES["regions"]: _iter_region_box_distances,
    OUTPUT_TYPES["objects"]: _iter_object_distances,
    OUTPUT_TYPES["detections_3d"]: _iter_detection_distances,
}
"""The distance function of each 3D message type. Messages of other types are only counted."""
