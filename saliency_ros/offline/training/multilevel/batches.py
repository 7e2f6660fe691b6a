"""Training batches. Each depends only on the seed and its step, which makes runs resumable."""

import os
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from saliency_ros.offline.datasets.mask_dataset import MaskSample
from saliency_ros.offline.training.multilevel.augmentation import augment_sample


class Batches(Dataset[tuple[Tensor, Tensor]]):
    """For each step, N×S×S×3 uint8 images and N×1×S×S masks in [0, 1], with NaN for void.

    N is `batch_size`, and S is `get_size(step)`.
    """

    def __init__(
        self,
        samples: Sequence[MaskSample],
        *,
        batch_size: int,
        seed: int,
        get_size: Callable[[int], int],
    ) -> None:
        self._samples, self._batch_size = samples, batch_size
        self._seed, self._get_size = seed, get_size

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor]:
        frames = []
        for position in range(step * self._batch_size, (step + 1) * self._batch_size):
            epoch, index = divmod(position, len(self._samples))
            order = np.random.default_rng([self._seed, epoch]).permutation(len(self._samples))
            rng = np.random.default_rng([self._seed, epoch, index, 1])
            sample = self._samples[order[index]]
            frames.append(augment_sample(rng, sample, self._samples, self._get_size(step)))
        images, masks = (torch.from_numpy(np.stack(part)) for part in zip(*frames, strict=True))
        return images, masks[:, None] / 255

    def iter_batches(self, steps: range, device: torch.device) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield the batches of `steps` on `device`."""
        # On a CPU, the network needs every core; a GPU would be starved by a single loader.
        workers = min(8, os.cpu_count() or 1) if device.type == "cuda" else 0
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=steps,
            num_workers=workers,
            multiprocessing_context="fork" if workers else None,
        )
        for images, masks in loader:
            yield images.to(device), masks.to(device)
