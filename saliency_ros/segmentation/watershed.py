"""Instance splitting by a watershed on the edge map.

The watershed over-segments, so region merging follows it.
"""

import cv2
import numpy as np

from saliency_ros.compute.cpu import host_function
from saliency_ros.core.arrays import Array
from saliency_ros.imaging.union_find import find_root
from saliency_ros.segmentation.region_merging import MergeThresholds, merge_segments

MIN_EDGE = np.float32(0.03)
"""Edge strengths are raised to at least this, so that an edge-free area is one basin."""
BLUR_SIZE = (7, 7)
"""The box filter's size. Blurring the edges raises a saddle in their gaps."""
OUTSIDE = 2.0
"""The elevation of pixels outside the mask."""
LARGE_AREA, MAX_RELAXATION = 0.02, 0.7
"""Missing a large object costs more, so its peak threshold is relaxed towards the mask threshold.

At `LARGE_AREA`, a fraction of the frame, half of `MAX_RELAXATION` applies.
"""
MAX_LABELS = 65535


def split_instances(
    objectness: Array,
    edges: Array,
    threshold: float,
    *,
    merge_thresholds: MergeThresholds,
    peak_threshold: float,
    box_offsets: Array | None = None,
) -> Array:
    """Return h×w uint16 instance labels for the pixels whose `objectness` reaches `threshold`.

    `objectness` is h×w, on the same scale as `threshold` and `peak_threshold`. An instance is
    dropped if its maximum is below `peak_threshold`, which is relaxed for large ones. `edges`,
    `box_offsets` and `merge_thresholds` are passed to `merge_segments`. Labels are dilated one
    pixel beyond the mask, and 0 is background.
    """
    blurred = cv2.blur(cv2.blur(edges, BLUR_SIZE), BLUR_SIZE)
    elevation = np.maximum(cv2.addWeighted(edges, 0.4, blurred, 0.6, 0), MIN_EDGE)
    elevation[objectness < threshold] = OUTSIDE
    basins = _label_basins(np.pad(elevation, 1, constant_values=OUTSIDE))[1:-1, 1:-1].copy()
    roots = merge_segments(basins, edges, box_offsets, merge_thresholds)
    labels = _assign_labels(basins, roots, objectness, threshold, peak_threshold)
    return _draw_labels(basins, labels)


@host_function
def _label_basins(padded: Array) -> Array:
    """Return watershed basin labels from 1, by steepest descent; 0 is outside the mask."""
    elevation, width = padded.ravel(), padded.shape[1]
    parents = np.arange(len(elevation)).astype(np.int32)
    for index in range(width, len(elevation) - width):
        if elevation[index] == OUTSIDE:
            continue
        lowest = index
        for offset in (-1, -width, 1, width):
            if elevation[index + offset] < elevation[lowest]:
                lowest = index + offset
        for offset in (-1, -width):
            if elevation[index + offset] == elevation[index] == MIN_EDGE:
                parents[find_root(parents, index)] = find_root(parents, index + offset)
        # Also link pixels that are only diagonally adjacent, so that thin objects stay connected.
        for dx in (-1, 1):
            is_diagonal_only = min(elevation[index - width], elevation[index + dx]) == OUTSIDE
            if is_diagonal_only and max(elevation[index], elevation[index - width + dx]) < 0.3:
                parents[find_root(parents, index)] = find_root(parents, index - width + dx)
        parents[find_root(parents, index)] = find_root(parents, lowest)
    basins, count = np.zeros(len(elevation), np.int32), 0
    for index in range(len(elevation)):
        if elevation[index] != OUTSIDE:
            root = find_root(parents, index)
            if basins[root] == 0:
                count += 1
                basins[root] = count
            basins[index] = basins[root]
    return basins.reshape(padded.shape)


@host_function
def _assign_labels(basins: Array, roots: Array, scores: Array, low: float, high: float) -> Array:
    """Return each basin's instance label from 1, or 0 if its instance is dropped.

    The required peak is `high` for a small instance, and falls towards `low` with its area.
    """
    peaks, areas = np.zeros(len(roots)), np.zeros(len(roots))
    for y in range(basins.shape[0]):
        for x in range(basins.shape[1]):
            if basins[y, x]:
                root = roots[basins[y, x]]
                peaks[root], areas[root] = max(peaks[root], scores[y, x]), areas[root] + 1
    labels, count = np.zeros(len(roots), np.uint16), 0
    for root in range(1, len(roots)):
        relaxation = MAX_RELAXATION * areas[root] / (areas[root] + LARGE_AREA * basins.size)
        if peaks[root] >= high - relaxation * (high - low) and count < MAX_LABELS:
            count += 1
            labels[root] = count
    return labels[roots]


@host_function
def _draw_labels(basins: Array, basin_labels: Array) -> Array:
    height, width = basins.shape
    labels = np.zeros((height, width), np.uint16)
    for y in range(height):
        for x in range(width):
            if basins[y, x]:
                label = labels[y, x] = basin_labels[basins[y, x]]
                for row, column in ((y, x - 1), (y, x + 1), (y - 1, x), (y + 1, x)):
                    if 0 <= row < height and 0 <= column < width and not basins[row, column]:
                        labels[row, column] = label
    return labels
