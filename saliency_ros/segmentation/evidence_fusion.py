"""Dempster's rule of combination for two discounted evidence sources.

A source assigns mass to positive, to negative and to ignorance (either). For a map p with weight w
these are w·p·a, w·(1 − p)·b and the remainder, where a and b are the source's reliabilities.
"""

from typing import NamedTuple

from numpy import float32

from saliency_ros.compute.backend import Backend
from saliency_ros.compute.kernel import Buffer, Kernel
from saliency_ros.core.arrays import Array

IGNORANCE_WEIGHT = 0.1
"""The fraction of the ignorance mass that counts as negative, so that no evidence gives 0."""


class EvidenceSource(NamedTuple):
    """A map and its weight, both h×w float32 in [0, 1], with discount factors.

    `reliability` holds the factors, in [0, 1], of the positive and of the negative evidence.
    """

    values: Buffer
    weight: Buffer
    reliability: tuple[float, float]


def combine_evidence(backend: Backend, first: EvidenceSource, second: EvidenceSource) -> Buffer:
    """Return the normalised positive mass of `first` and `second`, as h×w float32 in [0, 1]."""
    reliability = backend.numbers(*first.reliability, *second.reliability)
    arguments = (*first[:2], *second[:2], reliability)
    return backend.make(_apply_dempster_rule, first.values.shape, float32, *arguments)


@Kernel
def _apply_dempster_rule(
    y: int,
    start: int,
    stop: int,
    output: Array,
    first: Array,
    first_weight: Array,
    second: Array,
    second_weight: Array,
    reliability: Array,
) -> None:
    for x in range(start, stop):
        positive_1 = first_weight[y, x] * reliability[0] * first[y, x]
        negative_1 = first_weight[y, x] * reliability[1] * (1.0 - first[y, x])
        positive_2 = second_weight[y, x] * reliability[2] * second[y, x]
        negative_2 = second_weight[y, x] * reliability[3] * (1.0 - second[y, x])
        ignorance = (1.0 - positive_1 - negative_1) * (1.0 - positive_2 - negative_2)
        # A joint mass is the product of plausibilities minus the ignorance. Conflict is dropped.
        positive = max((1.0 - negative_1) * (1.0 - negative_2) - ignorance, 0.0)
        negative = max((1.0 - positive_1) * (1.0 - positive_2) - ignorance, 0.0)
        output[y, x] = positive / (positive + negative + IGNORANCE_WEIGHT * ignorance + 1e-9)
