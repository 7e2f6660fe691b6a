"""Random sampling helpers."""

from collections.abc import Sequence
from typing import TypeVar

from numpy.random import Generator

Item = TypeVar("Item")


def sample_item(rng: Generator, items: Sequence[Item]) -> Item:
    """Return a uniformly sampled element of `items`."""
    return items[int(rng.integers(len(items)))]


def sample_log_uniform(rng: Generator, low: float, high: float) -> float:
    """Return a number in [`low`, `high`) whose logarithm is uniformly distributed."""
    return float(low * (high / low) ** rng.random())
