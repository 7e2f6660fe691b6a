import numpy as np
import pytest
from scipy.special import expit

from saliency_ros.fusion.logistic import read_logistic
from saliency_ros.fusion.rules.rule_set import Rule
from saliency_ros.offline.training.fusion_learning import learn_logistic
from saliency_ros.offline.training.modlem import induce_rules
from saliency_ros.offline.training.pixel_samples import PixelSamples
from saliency_ros.offline.training.settings import SamplingSettings


def match_rule(rule, values):
    return ((values >= rule.lows) & (values < rule.highs)).all(1)


def test_induce_rules_on_known_concept_gives_minimal_rules():
    values = np.indices((16, 16)).reshape(2, -1).T * 16
    salient = (values[:, 0] >= 144) & (values[:, 1] >= 96)
    assert set(induce_rules(values, salient, step=16, precision=1)) == {
        Rule((144, 96), (256, 256), True, 70),
        Rule((0, 0), (144, 256), False, 144),
        Rule((0, 0), (256, 96), False, 96),
    }


def test_induce_rules_on_separable_samples_cuts_at_midpoint():
    rules = induce_rules(
        np.array([[10], [20], [100], [120]]), np.arange(4) > 1, step=1, precision=1
    )
    assert set(rules) == {Rule((0,), (60,), False, 2), Rule((60,), (256,), True, 2)}


@pytest.mark.parametrize(("precision", "expected"), [(1, []), (0.7, [True])])
def test_induce_rules_on_conflicting_samples_covers_them_only_at_low_precision(precision, expected):
    values = np.repeat([[0], [100], [200]], 20, axis=0)
    salient = np.arange(60) >= 25
    rules = induce_rules(values, salient, step=1, precision=precision)
    assert [rule.salient for rule in rules if match_rule(rule, np.array([[100]]))[0]] == expected


@pytest.mark.parametrize("seed", range(5))
def test_induce_rules_on_noisy_samples_covers_lower_approximations_without_redundancy(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 8, (300, 3)) * 32
    salient = values.sum(1) + rng.normal(0, 60, 300) > 380
    is_equal = (values[:, None] == values).all(2)
    certain = ~(is_equal & (salient[:, None] != salient)).any(1)
    rules = induce_rules(values, salient, step=32, precision=1)
    for decision in (False, True):
        positive = certain & (salient == decision)
        class_rules = [rule for rule in rules if rule.salient == decision]
        covers = np.array([match_rule(rule, values[positive]) for rule in class_rules])
        assert covers.any(0).all()
        assert covers.sum(1).tolist() == [rule.support for rule in class_rules]
        assert (covers & (covers.sum(0) == 1)).any(1).all()


def test_learn_logistic_on_synthetic_samples_recovers_weights(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.integers(0, 256, (50_000, 2))
    salient = rng.random(50_000) < expit(-2 + values @ [4, -1] / 255)
    text = learn_logistic(
        PixelSamples(values, salient, values[:, 0]), SamplingSettings(detectors=("mdc", "rc"))
    )
    (tmp_path / "weights").write_text(text)
    learned = read_logistic(tmp_path / "weights")
    assert (learned.bias, *learned.weights) == pytest.approx((-2, 4, -1), abs=0.15)
