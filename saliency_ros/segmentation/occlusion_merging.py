"""Merges the segments of one object that are visible on both sides of an occluder.

Inverse depth is linear along a row or column of a planar surface. Two segments are therefore
coplanar if the line fitted to each, extrapolated behind the occluder, matches the other.
"""

import cv2
import numpy as np

from saliency_ros.compute.cpu import host_function
from saliency_ros.core.arrays import Array
from saliency_ros.imaging.union_find import find_root

MAX_OBJECTS = 256
MIN_FIT_LENGTH, MAX_FIT_LENGTH = 4, 12
"""The number of depth samples at the end of a run to which its line is fitted."""
MAX_GAP = 60
"""The maximum width of an occluder, in pixels."""
TOLERANCE, MAX_TOLERANCE = 0.004, 0.025
"""Fractions of inverse depth. Noise adds to the first; above the second, a test is inconclusive."""
MIN_VOTES, MIN_VOTE_FRACTION = 6, 0.5
_LABEL, _START, _STOP = range(3)


def merge_across_occlusions(labels: Array, depth: Array, noise: float) -> Array:
    """Return `labels`, h×w uint16, with one label for coplanar segments around an occluder.

    `depth` is h×w float32 in metres, with 0 where invalid. `noise` is the standard deviation of
    inverse depth, in 1/m.
    """
    count = int(labels.max()) + 1
    if not 3 < count <= MAX_OBJECTS:
        return labels
    votes = np.zeros((2, count, count), np.int32)
    _count_votes(labels, depth, noise, votes)
    _count_votes(cv2.transpose(labels), cv2.transpose(depth), noise, votes)
    tested, collinear = votes + votes.transpose(0, 2, 1)
    pairs = np.argwhere((collinear >= MIN_VOTES) & (collinear >= MIN_VOTE_FRACTION * tested))
    if not len(pairs):
        return labels
    parents = np.arange(count, dtype=np.int32)
    for first, second in pairs.tolist():
        parents[find_root(parents, first)] = find_root(parents, second)
    return np.array([find_root(parents, label) for label in range(count)], np.uint16).take(labels)


@host_function
def _count_votes(labels: Array, depth: Array, noise: float, votes: Array) -> None:
    width = labels.shape[1]
    runs = np.empty((width, 3), np.int64)
    for y in range(len(labels)):
        count, start, row = 0, 0, depth[y]
        for x in range(1, width + 1):
            if x == width or labels[y, x] != labels[y, start] or (row[x] > 0) != (row[start] > 0):
                if row[start] > 0 and x - start >= MIN_FIT_LENGTH + 2:  # Skip the noisy ends.
                    runs[count, _LABEL] = labels[y, start]
                    runs[count, _START], runs[count, _STOP] = start + 1, x - 1
                    count += 1
                start = x
        for left in range(count):
            label, end, max_depth = runs[left, _LABEL], runs[left, _STOP], 0.0
            for right in range(left + 2, count):
                other, begin = runs[right, _LABEL], runs[right, _START]
                occluder, gap = runs[right - 1], begin - end
                max_depth = max(max_depth, row[(occluder[_START] + occluder[_STOP]) // 2])
                if not label or not occluder[_LABEL] or gap > MAX_GAP:
                    break
                is_occluded = max_depth < (1 - 2 * TOLERANCE) * (row[end - 1] + row[begin]) / 2
                if other and other != label and other != occluder[_LABEL] and is_occluded:
                    first = max(runs[left, _START], end - MAX_FIT_LENGTH)
                    last = min(runs[right, _STOP], begin + MAX_FIT_LENGTH)
                    outcome = _test_collinear(row[first:end], row[begin:last], gap, noise)
                    votes[0, label, other] += outcome >= 0
                    votes[1, label, other] += outcome > 0


@host_function
def _test_collinear(left: Array, right: Array, gap: int, noise: float) -> int:
    """Return 1 if the depth runs `left` and `right` are collinear, 0 if not, -1 if inconclusive."""
    distance = gap + (len(left) + len(right)) / 2
    left_mean, right_mean = np.mean(1 / left), np.mean(1 / right)
    residual_sum = weight_sum = max_error = 0.0
    for samples in (left, right):
        moment = len(samples) * (len(samples) ** 2 - 1) / 12
        slope = 0.0
        for index in range(len(samples)):
            slope += (index - (len(samples) - 1) / 2) / samples[index] / moment
        residual = left_mean + slope * distance - right_mean
        limit = TOLERANCE * left_mean + 2 * noise * distance / moment**0.5
        max_error = max(max_error, abs(residual) / limit)
        residual_sum, weight_sum = residual_sum + moment * residual, weight_sum + moment
    tolerance = TOLERANCE * left_mean + 1.5 * noise * distance / weight_sum**0.5
    if tolerance > MAX_TOLERANCE * left_mean:
        return -1
    return int(max_error < 1 and abs(residual_sum / weight_sum) < tolerance)
