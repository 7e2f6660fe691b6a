"""Region extraction: thresholding and connected-component labelling of a saliency map.

Run-based labelling takes a fifth of the time of OpenCV's connectedComponentsWithStats, which would
be the slowest step of a frame.
"""

import numpy as np

from saliency_ros.compute.cpu import host_function
from saliency_ros.core.arrays import Array, nearest_indices
from saliency_ros.core.region import Region
from saliency_ros.imaging.union_find import find_root, label_sets

MAX_REGIONS = 256
"""Only the most salient are kept, which bounds the work of tracking and of every message."""
_LEFT, _TOP, _RIGHT, _BOTTOM, _AREA, _TOTAL, _TWICE_X, _SUM_Y, _END, _RUNS = range(10)


def extract_regions(
    saliency: Array,
    *,
    threshold: int,
    min_area: float,
    labels: Array | None = None,
    mask: Array | None = None,
) -> tuple[Array, list[Region]]:
    """Return the H×W uint8 mask (0 or 255) and the regions, by descending mean saliency.

    `saliency` is H×W uint8, and its pixels of at least `threshold` are foreground. A region is
    8-connected or, given uint16 `labels` of any size, has one non-zero label; such regions may be
    adjacent. Regions below `min_area`, a fraction of the frame, are excluded from both results.
    `mask` is an optional H×W uint8 output array.
    """
    runs = _find_runs(saliency, np.uint8(threshold))
    if labels is None:
        parents = _link_adjacent_runs(runs)
    else:
        indices = map(nearest_indices, labels.shape, saliency.shape)
        labelled = _split_runs_by_label(runs, labels, *indices)
        runs, parents = labelled[:, :3].copy(), _link_by_label(labelled)
    rows = _group_components(runs, parents, saliency, min_area * saliency.size).tolist()
    rows.sort(key=lambda row: (-row[_TOTAL] / row[_AREA], -row[_AREA]))
    mask = np.empty(saliency.shape, np.uint8) if mask is None else mask
    mask.fill(0)
    regions, margin = [], 1 + max(mask.shape) // 200  # Masks often end short of the border.
    for rank, row in enumerate(rows[:MAX_REGIONS], 1):
        left, top, right, bottom, area, total, twice_x, sum_y, end, count = row
        region_runs = runs[end - count : end].copy()
        _draw_runs(mask, region_runs)
        box, centroid = (left, top, right - left, bottom - top), (twice_x / area / 2, sum_y / area)
        is_truncated = min(left, top, mask.shape[1] - right, mask.shape[0] - bottom) < margin
        score = total / (255 * area)
        regions.append(Region(rank, *box, area, score, centroid, region_runs, is_truncated))
    return mask, regions


@host_function
def _group_components(runs: Array, parents: Array, saliency: Array, min_pixels: float) -> Array:
    # Sort `runs` by component, and return the statistics of components of at least `min_pixels`.
    statistics = _compute_statistics(runs, parents, label_sets(parents), saliency)
    end = kept_count = 0
    for stats in statistics:
        stats[_END] = end
        end += stats[_RUNS]
    raster_order = runs.copy()
    for run in range(len(runs)):
        stats = statistics[parents[run]]
        for field in range(3):
            runs[stats[_END], field] = raster_order[run, field]
        stats[_END] += 1
    for stats in statistics:
        if stats[_AREA] >= min_pixels:
            for column in range(len(stats)):
                statistics[kept_count, column] = stats[column]
            kept_count += 1
    return statistics[:kept_count]


@host_function
def _find_runs(saliency: Array, threshold: int) -> Array:
    height, width = saliency.shape
    runs, count = np.empty((4 * height + width, 3), np.int32), 0
    words = np.zeros((width // 32 + 1, 4), np.uint64)
    changes, ends = words.reshape(-1).view(np.uint8), np.empty(width + 2, np.int32)
    for y in range(height):
        row, end_count = saliency[y], np.uint64(0)
        changes[0], changes[width] = row[0] >= threshold, row[width - 1] >= threshold
        for x in range(width - 1):
            changes[x + 1] = (row[x] >= threshold) != (row[x + 1] >= threshold)
        for block in range(len(words)):  # 32 pixels at a time, with no branch to mispredict.
            if words[block, 0] | words[block, 1] | words[block, 2] | words[block, 3]:
                for offset in range(32):
                    ends[end_count] = 32 * block + offset
                    end_count += changes[32 * block + offset]
        if count + width > len(runs):
            runs = np.concatenate((runs, runs))
        for end in range(0, int(end_count), 2):
            runs[count, 0], runs[count, 1], runs[count, 2] = y, ends[end], ends[end + 1]
            count += 1
    return runs[:count]


@host_function
def _split_runs_by_label(runs: Array, labels: Array, rows: Array, columns: Array) -> Array:
    """Return N×4 (y, start, stop, label): `runs`, split at label changes, without label 0."""
    ends = np.empty(labels.shape[1], np.int32)
    for x in range(len(columns)):
        ends[columns[x]] = x + 1
    labelled, count = np.empty((2 * len(runs) + len(columns), 4), np.int32), 0
    for run in range(len(runs)):
        if count + len(columns) > len(labelled):
            labelled = np.concatenate((labelled, labelled))
        y, x, stop, last_label = runs[run, 0], runs[run, 1], runs[run, 2], 0
        while x < stop:
            label, end = labels[rows[y], columns[x]], min(ends[columns[x]], stop)
            if label and label != last_label:
                labelled[count, 0], labelled[count, 1], labelled[count, 3] = y, x, label
                count += 1
            if label:
                labelled[count - 1, 2] = end
            x, last_label = end, label
    return labelled[:count]


@host_function
def _link_by_label(labelled: Array) -> Array:
    parents, first_runs = np.empty(len(labelled), np.int64), np.zeros(1 << 16, np.int32)
    for run in range(len(labelled)):
        label = labelled[run, 3]
        if first_runs[label] == 0:
            first_runs[label] = run + 1
        parents[run] = first_runs[label] - 1
    return parents


@host_function
def _link_adjacent_runs(runs: Array) -> Array:
    parents, above = np.arange(len(runs)), 0
    for run in range(len(runs)):
        y, start, stop = runs[run, 0], runs[run, 1], runs[run, 2]
        while runs[above, 0] < y - 1 or (runs[above, 0] < y and runs[above, 2] < start):
            above += 1
        candidate = above
        while runs[candidate, 0] < y and runs[candidate, 1] <= stop:
            a, b = find_root(parents, run), find_root(parents, candidate)
            parents[max(a, b)] = min(a, b)
            candidate += 1
    return parents


@host_function
def _compute_statistics(runs: Array, labels: Array, count: int, saliency: Array) -> Array:
    statistics = np.zeros((count, _RUNS + 1), np.int64)
    for run in range(len(runs)):
        y, start, stop, stats = runs[run, 0], runs[run, 1], runs[run, 2], statistics[labels[run]]
        if stats[_AREA] == 0:
            stats[_LEFT], stats[_TOP] = start, y
        stats[_LEFT], stats[_RIGHT] = min(stats[_LEFT], start), max(stats[_RIGHT], stop)
        stats[_BOTTOM] = y + 1
        total, pixels = 0, saliency[y, start:stop]
        for x in range(len(pixels)):
            total += pixels[x]
        stats[_AREA] += len(pixels)
        stats[_TOTAL] += total
        stats[_TWICE_X] += (start + stop - 1) * len(pixels)
        stats[_SUM_Y] += y * len(pixels)
        stats[_RUNS] += 1
    return statistics


@host_function
def _draw_runs(mask: Array, runs: Array) -> None:
    for run in range(len(runs)):
        mask[runs[run, 0], runs[run, 1] : runs[run, 2]] = 255
