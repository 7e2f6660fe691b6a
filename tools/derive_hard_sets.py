"""Writes two harder copies of a dataset: a greyscale one, and one with truncated objects.

Usage: python tools/derive_hard_sets.py DATASET OUT
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from saliency_ros.io.images import write_image
from saliency_ros.offline.datasets.mask_dataset import find_mask_samples


def crop_at_edge(rgb, mask, side):
    """Crop `rgb` and `mask` so that a fifth of the object lies beyond `side`, from 0 to 3."""
    rgb, mask = np.rot90(rgb, side), np.rot90(mask, side)
    first = int(np.quantile(np.nonzero(mask)[0], 0.2))
    return np.rot90(rgb[first:], -side), np.rot90(mask[first:], -side)


def main(dataset, output_directory):
    for index, sample in enumerate(find_mask_samples(Path(dataset))):
        rgb, mask = sample.load()
        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        for name, images in (("grey", (grey, mask)), ("edge", crop_at_edge(rgb, mask, index % 4))):
            for directory, image in zip(("images", "masks"), images, strict=True):
                write_image(
                    Path(output_directory, name, directory, f"{sample.name}.png"), image.copy()
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
