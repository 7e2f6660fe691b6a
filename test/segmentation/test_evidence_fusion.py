from itertools import product

import numpy as np
import pytest

from saliency_ros.compute.cpu import CpuBackend
from saliency_ros.segmentation.evidence_fusion import (
    IGNORANCE_WEIGHT,
    EvidenceSource,
    combine_evidence,
)

POSITIVE, NEGATIVE, IGNORANCE = frozenset("p"), frozenset("n"), frozenset("pn")


def compute_masses(source):
    positive = source.weight * source.reliability[0] * source.values
    negative = source.weight * source.reliability[1] * (1 - source.values)
    return {POSITIVE: positive, NEGATIVE: negative, IGNORANCE: 1 - positive - negative}


def make_source(rng):
    return EvidenceSource(*rng.random((2, 7, 9), np.float32), tuple(rng.uniform(0.3, 1, 2)))


@pytest.mark.parametrize("seed", range(10))
def test_combine_evidence_in_either_order_matches_dempster_rule(seed):
    rng = np.random.default_rng(seed)
    first, second = make_source(rng), make_source(rng)
    joint = dict.fromkeys((POSITIVE, NEGATIVE, IGNORANCE, frozenset()), 0)
    for (set_1, mass_1), (set_2, mass_2) in product(
        compute_masses(first).items(), compute_masses(second).items()
    ):
        joint[set_1 & set_2] += mass_1 * mass_2
    expected = joint[POSITIVE] / (
        joint[POSITIVE] + joint[NEGATIVE] + IGNORANCE_WEIGHT * joint[IGNORANCE]
    )
    for pair in ((first, second), (second, first)):
        np.testing.assert_allclose(combine_evidence(CpuBackend(), *pair), expected, atol=1e-4)


def test_combine_evidence_ignores_zero_weight_sources():
    rng = np.random.default_rng(0)
    source = make_source(rng)
    abstaining = [make_source(rng)._replace(weight=np.zeros((7, 9), np.float32)) for _ in range(2)]
    assert np.array_equal(*(combine_evidence(CpuBackend(), source, other) for other in abstaining))
    assert not combine_evidence(CpuBackend(), *abstaining).any()
