"""Learns a rule file or a logistic weights file from sampled pixels."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from saliency_ros.core.arrays import Array
from saliency_ros.errors import InputError
from saliency_ros.fusion.logistic import LogisticFusion, format_logistic
from saliency_ros.fusion.rules.lookup_table import RuleTable
from saliency_ros.fusion.rules.rule_set import RuleSet, format_rules
from saliency_ros.offline.training.modlem import induce_rules
from saliency_ros.offline.training.pixel_samples import PixelSamples
from saliency_ros.offline.training.settings import RuleSettings, SamplingSettings

RIDGE = 1e-6
"""The L2 penalty, which keeps the weights finite when the classes are separable."""


def learn_rules(samples: PixelSamples, options: RuleSettings) -> str:
    """Return the text of a rule file, induced from `samples` by MODLEM."""
    induced = induce_rules(
        samples.intensities, samples.salient, step=options.step, precision=options.precision
    )
    if len({rule.salient for rule in induced}) < 2:
        raise InputError("no rule separates the classes; reduce --step or --precision")
    rules = RuleSet(options.detectors, induced)
    RuleTable(rules)  # Raises if the rules cannot be compiled, before anything is written.
    parameters = f"Step {options.step}, precision {options.precision}."
    return format_rules(rules, f"{_describe_data(samples, options)} {parameters}")


def learn_logistic(samples: PixelSamples, options: SamplingSettings) -> str:
    """Return the text of a logistic weights file, fitted to `samples` by maximum likelihood."""
    inputs = np.column_stack([np.ones(len(samples.salient)), samples.intensities / 255])

    def compute_loss(theta: Array) -> tuple[float, Array]:
        logits = inputs @ theta
        loss = (np.logaddexp(0, logits) - logits * samples.salient).mean() + RIDGE * theta @ theta
        return loss, (expit(logits) - samples.salient) @ inputs / len(inputs) + 2 * RIDGE * theta

    bias, *weights = minimize(compute_loss, np.zeros(inputs.shape[1]), jac=True).x
    logistic = LogisticFusion(options.detectors, tuple(weights), bias)
    return format_logistic(logistic, _describe_data(samples, options))


def _describe_data(samples: PixelSamples, options: SamplingSettings) -> str:
    return (
        f"Learned from {len(samples.salient):,} pixels of {len(np.unique(samples.image_index)):,} "
        f"photos, {options.salient_share:.0%} salient, seed {options.seed}."
    )
