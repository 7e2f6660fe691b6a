"""Cross-validation of a learned fusion, with folds of whole images."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from tqdm import tqdm

from saliency_ros.offline.datasets.mask_dataset import MaskSample
from saliency_ros.offline.evaluation.saliency_metrics import SaliencyMetrics
from saliency_ros.offline.training.pixel_samples import PixelSamples
from saliency_ros.pipeline import Pipeline
from saliency_ros.runtime.signals import temporary_directory


def cross_validate(
    samples: Sequence[MaskSample],
    pixels: PixelSamples,
    learn: Callable[[PixelSamples], str],
    *,
    model: str,
    fold_count: int,
    seed: int,
) -> Iterator[dict[str, float]]:
    """Yield the scores of each of `fold_count` folds of `samples`, after training on the others.

    `pixels` were sampled from `samples`. `learn` returns the text of a weights file for `model`.
    """
    image_folds = np.random.default_rng(seed).permutation(len(samples)) % fold_count
    for fold in range(fold_count):
        is_training = image_folds[pixels.image_index] != fold
        columns = pixels.intensities, pixels.salient, pixels.image_index
        text = learn(PixelSamples(*(column[is_training] for column in columns)))
        with temporary_directory() as directory:
            (directory / "fold").write_text(text, encoding="utf-8")
            pipeline = Pipeline(model=model, weights=directory / "fold", device="cpu")
        metrics = SaliencyMetrics()
        validation = np.flatnonzero(image_folds == fold).tolist()
        for index in tqdm(validation, desc=f"fold {fold + 1}", disable=None):
            rgb, truth, void = samples[index].load_with_void()
            if void.all():
                continue
            result = pipeline(rgb)
            metrics.add(result.saliency, result.mask, truth, void)
        yield metrics.compute_scores()
