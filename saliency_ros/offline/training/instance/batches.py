"""A run's batches, on the device that trains.

A GPU learns far faster than the cores can draw. So there a batch is larger, other processes draw
it, and each example comes back in three later batches (Choi et al. 2019).
"""

import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.utils.data import DataLoader

from saliency_ros.core.arrays import Array

GPU_FACTOR = 3
"""A GPU's step has so many times the new examples."""
ECHOES = (9, 22, 45)
"""Steps after which an example comes back."""

Batch = tuple[Tensor, Tensor]
Stage = tuple[float, tuple[int, int], int]
"""Up to which share of the steps, frames of which shape, and how many in a CPU's step."""


@dataclass(frozen=True)
class Batches:
    """A step's new examples depend only on the seed and the step, so runs resume."""

    examples: Callable[[Generator, tuple[int, int]], tuple[Array, Array]]
    stages: Sequence[Stage]
    steps: int
    seed: int
    varied: Callable[[Batch], Batch] = lambda batch: batch
    """Changes a batch each time that it comes back."""

    def __call__(self, steps: range, device: torch.device) -> Iterator[Batch]:
        """Yield float32 inputs and targets for each of `steps`."""
        batches = self._echoed(steps, device) if device.type == "cuda" else map(self._drawn, steps)
        for inputs, wanted in batches:
            yield inputs.to(torch.float32, memory_format=torch.channels_last), wanted.float()

    def _drawn(self, step: int, factor: int = 1) -> Batch:
        stages = (one for one in self.stages if step < one[0] * self.steps)
        _, shape, count = next(stages, self.stages[-1])
        generators = (np.random.default_rng([self.seed, step, n]) for n in range(factor * count))
        drawn = zip(*(self.examples(rng, shape) for rng in generators), strict=True)
        inputs, wanted = (torch.from_numpy(np.stack(part)) for part in drawn)
        return inputs, wanted

    def _drawn_for_gpu(self, step: int) -> list[Tensor]:
        batch = self._drawn(step, GPU_FACTOR)
        return [part.half() if part.is_floating_point() else part for part in batch]

    def _echoed(self, steps: range, device: torch.device) -> Iterator[Batch]:
        loader: DataLoader[int] = DataLoader(
            steps,  # type: ignore[arg-type]
            batch_size=None,
            collate_fn=self._drawn_for_gpu,  # type: ignore[arg-type]
            num_workers=max(torch.get_num_threads() - 2, 1),
            pin_memory=True,
            worker_init_fn=_start_worker,
            multiprocessing_context="fork",  # The stock cannot be pickled.
        )
        past: deque[Batch] = deque(maxlen=max(ECHOES) + 1)
        for drawn in loader:
            inputs, wanted = (part.to(device, non_blocking=True) for part in drawn)
            if past and past[0][0].shape != inputs.shape:
                past.clear()
            past.appendleft((inputs, wanted))
            ages = [min(age, len(past) - 1) for age in ECHOES]
            for age in ages:
                past[age] = self.varied(past[age])
            inputs, wanted = map(torch.cat, zip(past[0], *(past[age] for age in ages), strict=True))
            yield inputs, wanted


def _start_worker(_: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent clears up.
    cv2.setNumThreads(0)
    threadpool_limits(1)
