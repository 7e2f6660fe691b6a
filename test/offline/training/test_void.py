"""Void pixels are trained neither as object nor as background."""

import numpy as np
import pytest
import torch

from saliency_ros.io.images import write_image
from saliency_ros.offline.datasets.mask_dataset import find_mask_samples
from saliency_ros.offline.training.loop import compute_mask_loss
from saliency_ros.offline.training.multilevel.batches import Batches
from saliency_ros.offline.training.pixel_samples import sample_pixels
from saliency_ros.offline.training.settings import SamplingSettings


@pytest.fixture(params=["masks", "objects"])
def samples(tmp_path, request):
    """A grey object on black, with a white right half that is void."""
    ids = np.zeros((120, 160), np.uint8)
    ids[40:80, 20:60], ids[:, 80:] = 1, 255
    write_image(tmp_path / "images/a.png", np.dstack([np.where(ids == 1, 90, ids)] * 3))
    write_image(tmp_path / request.param / "a.png", ids)
    return find_mask_samples(tmp_path)


def test_sample_pixels_with_void_excludes_void_pixels(samples):
    pixels = sample_pixels(
        samples, SamplingSettings(detectors=("ft",), samples=400, salient_share=0.5)
    )
    # Black and grey each have one intensity, and the white void has a third.
    intensities = [pixels.intensities[pixels.salient == salient] for salient in (False, True)]
    assert [np.mean(part == np.median(part)) > 0.75 for part in intensities] == [True, True]


def test_batches_with_void_keep_it_aligned_and_give_it_no_gradient(samples):
    images, masks = Batches(samples, batch_size=24, seed=0, get_size=lambda _: 64)[0]
    void = masks.isnan()
    assert void.any((1, 2, 3)).sum() >= 14
    for image, is_void in zip(images[..., 0], void[:, 0], strict=True):
        if is_void.any():
            assert image[is_void].median() == image.max() > image[~is_void].max()
    logits = torch.zeros(masks.shape, requires_grad=True)
    compute_mask_loss(logits, masks).backward()
    assert not logits.grad[void].any()
    assert (logits.grad[masks == 1] < 0).all()
    assert (logits.grad[masks == 0] > 0).all()
