"""Splits a dataset into training and validation frames."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from saliency_ros.io.discovery import natural_sort_key
from saliency_ros.offline.datasets.mask_dataset import MaskSample

MAX_FRACTION, MIN_FRACTION = 1 / 7, 1 / 32
TARGET_COUNT = 48
"""The number of held-out frames, unless it is outside `MIN_FRACTION` to `MAX_FRACTION`."""


class Split(NamedTuple):
    """Disjoint training and validation samples."""

    training: list[MaskSample]
    validation: list[MaskSample]


def split_by_blocks(samples: Sequence[MaskSample]) -> Split:
    """Hold out contiguous blocks of `samples`, because adjacent video frames are correlated."""
    total = len(samples)
    count = round(max(min(total * MAX_FRACTION, TARGET_COUNT), total * MIN_FRACTION, total > 1))
    blocks = 1 + (count >= 6) + (count >= 24)
    length, order = count // blocks, sorted(samples, key=lambda s: natural_sort_key(Path(s.name)))
    held_out, validation = set(), []
    for index in range(blocks):
        first = (2 * index + 1) * total // (2 * blocks) - length // 2
        block = order[first : first + length]
        held_out |= set(block)
        # The ends of a block are adjacent to training frames, so they are not scored.
        validation += block[length // 6 : length - length // 6]
    return Split([sample for sample in samples if sample not in held_out], validation)


def split_by_stride(samples: Sequence[MaskSample]) -> Split:
    """Hold out every 32nd of `samples`, as for the shipped objects model; blocks if too few."""
    stride = round(1 / MIN_FRACTION)
    if len(samples) < stride:
        return split_by_blocks(samples)
    training = [sample for index, sample in enumerate(samples, 1) if index % stride]
    return Split(training, list(samples[stride - 1 :: stride]))
