"""Region merging: agglomerates watershed basins into object instances.

Adjacent segments merge while their boundary's mean edge strength is low, so a gap in an edge does
not merge two objects. Each segment also predicts its object's bounding box. Segments whose boxes
overlap merge across a stronger edge, and those whose boxes differ are separated by a weaker one.
"""

from typing import NamedTuple

import numpy as np

from saliency_ros.compute.cpu import host_function
from saliency_ros.core.arrays import Array
from saliency_ros.imaging.union_find import find_root

_FIRST, _SECOND, _SUM, _LENGTH = range(4)
_LEFT, _TOP, _RIGHT, _BOTTOM, _WEIGHT = range(5)
HALF_CONFIDENCE_AREA = 20.0
"""The number of non-edge pixels at which a segment's predicted box has half weight."""


class MergeThresholds(NamedTuple):
    """The parameters of region merging."""

    boundary_threshold: float
    """The mean edge strength, in [0, 1], from which a boundary separates two segments."""
    small_segment_area: float
    """Non-edge pixels at which a segment's threshold is halfway from `boundary_threshold` to 1."""
    box_weight: float = 0.0
    """The weight of the predicted boxes' IoU penalty, which is added to the edge strength."""
    neutral_iou: float = 0.5
    """The IoU of two predicted boxes at which the penalty is zero."""


def merge_segments(
    basins: Array, edges: Array, offsets: Array | None, thresholds: MergeThresholds
) -> Array:
    """Return, for each label in `basins`, the label of the root basin of its object.

    `basins` is h×w int32, with 0 outside the mask. `edges` is h×w float32 in [0, 1]. `offsets` is
    4×h/4×w/4, the pixel distances from each cell's centre to its predicted box's left, top, right
    and bottom, or None to merge by edges alone.
    """
    if offsets is None:
        offsets, thresholds = np.ones((4, 1, 1), np.float32), thresholds._replace(box_weight=0.0)
    segments = _sum_boxes(basins, edges, offsets)
    return _merge_greedily(_find_boundaries(basins, edges), segments, *map(float, thresholds))


@host_function
def _sum_boxes(basins: Array, edges: Array, offsets: Array) -> Array:
    """Return, per basin, the weighted sum of its pixels' predicted boxes, and the total weight.

    A pixel's weight falls from 1 to about 0 as its edge strength rises to 0.5.
    """
    segments = np.zeros((basins.max() + 1, _WEIGHT + 1))
    for y in range(basins.shape[0]):
        row = min(y // 4, offsets.shape[1] - 1)
        for x in range(basins.shape[1]):
            label = basins[y, x]
            if label:
                column, weight = min(x // 4, offsets.shape[2] - 1), max(1 - 2 * edges[y, x], 1e-3)
                segments[label, _LEFT] += weight * (4 * column + 2 - offsets[_LEFT, row, column])
                segments[label, _TOP] += weight * (4 * row + 2 - offsets[_TOP, row, column])
                segments[label, _RIGHT] += weight * (4 * column + 2 + offsets[_RIGHT, row, column])
                segments[label, _BOTTOM] += weight * (4 * row + 2 + offsets[_BOTTOM, row, column])
                segments[label, _WEIGHT] += weight
    return segments


@host_function
def _add_segment(target: Array, source: Array) -> None:
    for column in range(len(target)):
        target[column] += source[column]


@host_function
def _compute_iou_penalty(first: Array, second: Array, neutral_iou: float) -> float:
    """Return `neutral_iou` minus the predicted boxes' IoU, attenuated for small segments."""
    intersection = area_1 = area_2 = 1.0
    for low, high in ((_LEFT, _RIGHT), (_TOP, _BOTTOM)):
        start_1, stop_1 = first[low] / first[_WEIGHT], first[high] / first[_WEIGHT]
        start_2, stop_2 = second[low] / second[_WEIGHT], second[high] / second[_WEIGHT]
        intersection *= max(min(stop_1, stop_2) - max(start_1, start_2), 0)
        area_1, area_2 = area_1 * (stop_1 - start_1), area_2 * (stop_2 - start_2)
    weight = min(first[_WEIGHT], second[_WEIGHT])
    iou = intersection / (area_1 + area_2 - intersection + 1e-6)
    return (neutral_iou - iou) * weight / (weight + HALF_CONFIDENCE_AREA)


@host_function
def _find_boundaries(basins: Array, edges: Array) -> Array:
    """Return one row for each pair of adjacent pixels that are in different basins."""
    height, width = basins.shape
    boundaries, count = np.empty((2 * basins.size, 4), np.float32), 0
    for y in range(height):
        for x in range(width):
            for row, column in ((y, min(x + 1, width - 1)), (min(y + 1, height - 1), x)):
                if basins[y, x] and basins[row, column] and basins[y, x] != basins[row, column]:
                    boundaries[count, _FIRST] = basins[y, x]
                    boundaries[count, _SECOND] = basins[row, column]
                    boundaries[count, _SUM] = max(edges[y, x], edges[row, column])
                    boundaries[count, _LENGTH] = 1
                    count += 1
    return boundaries[:count]


@host_function
def _aggregate_boundaries(edges: Array, parents: Array) -> Array:
    """Sum the adjacency graph's `edges` in place, and return one row per pair of distinct roots."""
    table, count = np.full(2 * len(edges) + 1, -1, np.int32), 0
    for index in range(len(edges)):
        first = find_root(parents, int(edges[index, _FIRST]))
        second = find_root(parents, int(edges[index, _SECOND]))
        first, second = min(first, second), max(first, second)
        total, length = edges[index, _SUM], edges[index, _LENGTH]
        if first == second:
            continue
        slot = (first * 7919 + second * 104729) % len(table)
        while table[slot] >= 0 and (
            edges[table[slot], _FIRST] != first or edges[table[slot], _SECOND] != second
        ):
            slot = (slot + 1) % len(table)
        if table[slot] < 0:
            table[slot], count = count, count + 1
            edges[table[slot], _FIRST], edges[table[slot], _SECOND] = first, second
            edges[table[slot], _SUM] = edges[table[slot], _LENGTH] = 0
        edges[table[slot], _SUM] += total
        edges[table[slot], _LENGTH] += length
    return edges[:count]


@host_function
def _merge_greedily(
    edges: Array, boxes: Array, max_cost: float, small_area: float, box_gain: float, iou_bias: float
) -> Array:
    """Return each basin's root. The threshold rises in steps, so the weakest edges merge first.

    `max_cost`, `small_area`, `box_gain` and `iou_bias` are the fields of `MergeThresholds`.
    """
    parents, targets = np.arange(len(boxes)).astype(np.int32), np.empty(len(boxes), np.int64)
    for step in range(1, 7):
        changed = True
        while changed:
            edges, changed = _aggregate_boundaries(edges, parents), False
            costs = np.full(len(boxes), 2.0)
            for edge in edges:
                a, b = int(edge[_FIRST]), int(edge[_SECOND])
                penalty = _compute_iou_penalty(boxes[a], boxes[b], iou_bias)
                cost = edge[_SUM] / edge[_LENGTH] + box_gain * penalty
                for source, neighbour in ((a, b), (b, a)):
                    if cost < costs[source]:
                        costs[source], targets[source] = cost, neighbour
            is_target = np.zeros(len(boxes), np.bool_)
            for basin in range(1, len(boxes)):
                limit = max_cost * min(step, 5) / 5
                if step == 6:
                    limit += (1.05 - max_cost) * small_area / (small_area + boxes[basin, _WEIGHT])
                # In one round a basin is a merge source or a target, never both, so no chain forms.
                target = targets[basin]
                if costs[basin] < limit and not is_target[basin] and parents[target] == target:
                    parents[basin], is_target[target], changed = target, True, True
                    _add_segment(boxes[target], boxes[basin])
    for basin in range(len(boxes)):
        parents[basin] = find_root(parents, basin)
    return parents
