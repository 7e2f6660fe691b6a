"""MODLEM rule induction (Stefanowski 1998) from lower approximations, with Laplace's measure."""

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.fusion.rules.rule_set import LEVEL_COUNT, Rule

Condition = tuple[int, int, bool]
"""An attribute index, a cut, and whether the value must be >= the cut (True) or below it."""
Conditions = list[Condition]


def induce_rules(values: Array, salient: Array, *, step: int, precision: float) -> tuple[Rule, ...]:
    """Learn rules from N×D intensities `values` in [0, 255] and the N bool classes `salient`.

    Values within one `step` are indiscernible. A group of indiscernible samples belongs to a
    class's lower approximation if a majority, and at least the fraction `precision`, has that
    class: 1 is Pawlak's definition, and less is Ziarko's variable precision.
    """
    groups, group_ids, sizes = np.unique(
        values // step, axis=0, return_inverse=True, return_counts=True
    )
    counts = np.bincount(group_ids.ravel(), salient)
    members = [(n >= precision * sizes) & (2 * n > sizes) for n in (sizes - counts, counts)]
    learner = _Learner(groups.astype(int), sizes, *members)
    rules = []
    for decision, positive in enumerate(members):
        for conditions in learner.cover(positive):
            lows, highs = [0] * values.shape[1], [LEVEL_COUNT] * values.shape[1]
            for axis, cut, upward in conditions:
                if upward:
                    lows[axis] = max(lows[axis], cut * step)
                else:
                    highs[axis] = min(highs[axis], cut * step)
            support = int(sizes[positive & learner.match(conditions)].sum())
            rules.append(Rule(tuple(lows), tuple(highs), bool(decision), support))
    return tuple(rules)


class _Learner:
    def __init__(self, groups: Array, sizes: Array, background: Array, salient: Array) -> None:
        self._columns, self._sizes = np.ascontiguousarray(groups.T), sizes
        self._cuts = [_find_boundary_cuts(column, background, salient) for column in self._columns]

    def match(self, conditions: Conditions) -> Array:
        matches = np.ones(len(self._sizes), bool)
        for axis, cut, upward in conditions:
            matches &= (self._columns[axis] >= cut) == upward
        return matches

    def cover(self, positive: Array) -> list[Conditions]:
        rules, uncovered = [], positive.copy()
        while uncovered.any():
            rule = self._prune_rule(self._grow_rule(positive, uncovered), positive)
            if not rule:
                break
            rules.append(rule)
            uncovered &= ~self.match(rule)
        return self._drop_redundant(rules, positive)

    def _grow_rule(self, positive: Array, uncovered: Array) -> Conditions:
        rule: Conditions = []
        rows = np.flatnonzero(uncovered | ~positive)
        while not positive[rows].all():
            sizes = self._sizes[rows]
            hits = sizes * positive[rows]
            current_score = (hits.sum() + 1) / (sizes.sum() + 2)
            score, condition = self._find_condition(rows, sizes, hits)
            if score <= current_score:
                break
            rule.append(condition)
            rows = rows[(self._columns[condition[0], rows] >= condition[1]) == condition[2]]
        return rule

    def _find_condition(self, rows: Array, sizes: Array, hits: Array) -> tuple[float, Condition]:
        best, best_condition = (0.0, 0.0), (0, 0, True)
        for axis, cuts in enumerate(self._cuts):
            values = self._columns[axis, rows]
            below = np.array([np.bincount(values, w, LEVEL_COUNT).cumsum() for w in (hits, sizes)])
            for upward in (False, True) if len(cuts) else ():
                p, n = below[:, -1:] - below[:, cuts - 1] if upward else below[:, cuts - 1]
                scores = np.where(p > 0, (p + 1) / (n + 2), 0)
                top = np.lexsort((-p, -scores))[0]
                if (scores[top], p[top]) > best:
                    best, best_condition = (scores[top], p[top]), (axis, int(cuts[top]), upward)
        return best[0], best_condition

    def _prune_rule(self, rule: Conditions, positive: Array) -> Conditions:
        for condition in list(rule):
            rest = [other for other in rule if other != condition]
            if positive[self.match(rest)].all():
                rule = rest
        return rule

    def _drop_redundant(self, rules: list[Conditions], positive: Array) -> list[Conditions]:
        covers = [np.flatnonzero(self.match(rule) & positive) for rule in rules]
        cover_counts = np.bincount(np.concatenate([np.zeros(0, int), *covers]))
        retained = []
        for rule, rows in zip(rules, covers, strict=True):
            if (cover_counts[rows] > 1).all():
                cover_counts[rows] -= 1
            else:
                retained.append(rule)
        return retained


def _find_boundary_cuts(column: Array, background: Array, salient: Array) -> Array:
    # A cut between two values that are pure in the same class is never the best one.
    values = np.unique(column)
    useful = np.ones(len(values) - 1, bool)
    for members in (background, salient):
        pure = np.bincount(column, ~members)[values] == 0
        useful &= ~(pure[:-1] & pure[1:])
    return ((values[:-1] + values[1:] + 1) // 2)[useful]
