"""A rule set compiled to a lookup table.

The rules' cut points partition the space of map intensities into cells, within each of which the
same rules match. A cell that no rule covers is classified by the rules nearest to its centre.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy import float32, int32, uint32

from saliency_ros.compute.backend import Backend
from saliency_ros.compute.cpu import host_function
from saliency_ros.compute.kernel import Buffer, Kernel
from saliency_ros.core.arrays import Array
from saliency_ros.errors import WeightsError
from saliency_ros.fusion.rules.rule_set import LEVEL_COUNT, RuleSet
from saliency_ros.scene.levels import to_uint8
from saliency_ros.scene.superpixels import apply_lookup_table

MAX_CELLS = 2**22
MAX_CELLS_TIMES_RULES = 2**33
TOP_K = 7


class RuleTable:
    """Maps each pixel to the fraction of votes of `rules` for salient. Above 0.5 is salient."""

    def __init__(self, rules: RuleSet) -> None:
        self.detectors = rules.detectors
        by_support = sorted(rules.rules, key=lambda rule: -rule.support)
        lows = np.array([rule.lows for rule in by_support])
        highs = np.array([rule.highs for rule in by_support])
        edges = [np.unique([0, LEVEL_COUNT, *cuts]) for cuts in np.vstack([lows, highs]).T]
        shape = tuple(len(cuts) - 1 for cuts in edges)
        if math.prod(shape) > min(MAX_CELLS, MAX_CELLS_TIMES_RULES // len(lows)):
            raise WeightsError(
                f"{len(lows):,} rules whose cut points make {math.prod(shape):,} cells are too "
                "many to compile; use fewer distinct levels, or train with a larger step"
            )
        intervals = [np.searchsorted(e, np.arange(LEVEL_COUNT + 1), "right") - 1 for e in edges]
        cells = np.array(intervals)
        votes = np.zeros((2, *shape))
        for rule in rules.rules:
            box = map(slice, *(cells[range(len(shape)), cut] for cut in (rule.lows, rule.highs)))
            votes[int(rule.salient)][tuple(box)] += rule.support
        uncovered = np.nonzero(~votes.any(0))
        centres = [(e[i] + e[i + 1] - 1) / 2 for e, i in zip(edges, uncovered, strict=True)]
        rule_votes = np.array([(rule.salient, rule.support) for rule in by_support], np.int64)
        nearest = _sum_nearest_votes(np.column_stack(centres), lows, highs, rule_votes)
        votes[0][uncovered], votes[1][uncovered] = nearest.T
        fraction = votes[1] / np.maximum(votes.sum(0), 1e-12)
        is_salient = votes[1] > votes[0]
        fraction = np.where(is_salient, np.maximum(fraction, 0.51), np.minimum(fraction, 0.49))
        self._fractions = fraction.ravel().astype(float32)
        strides = [[math.prod(shape[axis + 1 :])] for axis in range(len(shape))]
        self._offsets = (cells[:, :LEVEL_COUNT] * strides).astype(int32)

    def fuse(self, backend: Backend, maps: Sequence[Buffer]) -> Buffer:
        """Fuse `maps`, one h×w float32 map in [0, 1] for each of `detectors`, into one."""
        cells = backend.zeros(maps[0].shape, uint32)
        offsets = backend.get_constant(self._get_offsets)
        for axis, values in enumerate(maps):
            backend.run(_add_offsets, cells.shape, cells, values, offsets, axis)
        fractions = backend.get_constant(self._get_fractions)
        return backend.make(apply_lookup_table, cells.shape, float32, cells, fractions)

    def _get_offsets(self) -> Array:
        return self._offsets

    def _get_fractions(self) -> Array:
        return self._fractions


@host_function
def _sum_nearest_votes(points: Array, lows: Array, highs: Array, rule_votes: Array) -> Array:
    totals, votes, top = np.zeros((len(points), 2)), np.empty(len(lows)), np.empty(TOP_K)
    for point in range(len(points)):
        top[:], rule_count = 0, 0
        for rule in range(len(lows)):
            if rule_votes[rule, 1] < top[0]:  # No later rule can enter the top votes.
                break
            rule_count += 1
            conditions, violated, squares = 0, 0, 0.0
            for axis in range(points.shape[1]):
                value, low, high = points[point, axis], lows[rule, axis], highs[rule, axis]
                conditions += int(low > 0) + int(high < LEVEL_COUNT)
                if value < low:
                    violated, squares = violated + 1, squares + ((low - value) / low) ** 2
                elif value >= high:
                    excess = (value - high + 1) / (LEVEL_COUNT - high)
                    violated, squares = violated + 1, squares + excess**2
            closeness = 1 - math.sqrt(squares) / conditions if violated < conditions else 0.0
            votes[rule] = rule_votes[rule, 1] * closeness
            if votes[rule] > top[0]:
                top[0] = votes[rule]
                for rank in range(1, TOP_K):
                    if top[rank] < top[rank - 1]:
                        top[rank], top[rank - 1] = top[rank - 1], top[rank]
        for rule in range(rule_count):
            if votes[rule] >= top[0]:
                totals[point, rule_votes[rule, 0]] += votes[rule]
    return totals


@Kernel
def _add_offsets(
    y: int, start: int, stop: int, cells: Array, values: Array, offsets: Array, axis: int
) -> None:
    for x in range(start, stop):
        cells[y, x] += uint32(offsets[axis, to_uint8(values[y, x])])
