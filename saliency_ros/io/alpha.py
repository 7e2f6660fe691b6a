"""Images with transparent pixels, whose RGB values are arbitrary."""

import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from saliency_ros.core.arrays import Array, compute_border_mean

MIN_OPAQUE_ALPHA = 128
"""The minimum alpha of a pixel that can belong to an object."""
_BACKGROUND_GREYS = np.array([0, 128, 255])
_COARSE_SIZE = (64, 64)


def read_rgba(path: Path) -> Array | None:
    """Return the image at `path` as upright H×W×4 uint8 RGBA, or None if it is fully opaque.

    OpenCV drops either the alpha or the EXIF rotation, and ignores a grey PNG's transparent colour.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with Image.open(path, formats=("PNG", "WEBP", "TIFF", "BMP", "JPEG2000")) as image:
                if image.mode not in ("RGBA", "LA", "PA") and "transparency" not in image.info:
                    return None
                rgba = np.asarray(ImageOps.exif_transpose(image).convert("RGBA"))
    except (OSError, ValueError, SyntaxError):
        return None  # Pillow cannot read alpha from this file.
    return rgba if rgba[..., 3].min() < 255 else None


def flatten_alpha(rgba: Array) -> Array:
    """Composite H×W×4 uint8 `rgba` over a non-salient background, and return H×W×3 uint8 RGB.

    A cut-out gets the grey with the highest contrast to it. In an image that only has transparent
    corners or holes, the visible colours are extrapolated.
    """
    rgb, alpha = rgba[..., :3], rgba[..., 3].astype(np.float32) / 255
    if compute_border_mean(alpha) > 0.25:
        background = _extrapolate_colours(rgb, alpha)
    else:
        step = max(alpha.shape) // 256 + 1
        opaque = rgb[::step, ::step][alpha[::step, ::step] > 0.5].astype(int)
        # Differences are clipped, so that every part of the cut-out needs contrast.
        scores = [abs(opaque - g).max(1, initial=0).clip(0, 96).sum() for g in _BACKGROUND_GREYS]
        background = np.full_like(rgb, _BACKGROUND_GREYS[np.argmax(scores)])
    return cv2.blendLinear(np.ascontiguousarray(rgb), background, alpha, 1 - alpha)


def _extrapolate_colours(rgb: Array, alpha: Array) -> Array:
    """Fill the image with the nearest visible colours, by multi-scale normalised convolution."""
    weighted = np.dstack([rgb * alpha[..., None], alpha])
    coarse = cv2.resize(weighted, _COARSE_SIZE, interpolation=cv2.INTER_AREA)
    sums = np.sum([cv2.GaussianBlur(coarse, (0, 0), sigma) / sigma**3 for sigma in (1, 4, 16)], 0)
    colours = (sums[..., :3] / np.maximum(sums[..., 3:], 1e-12)).astype(np.uint8)
    return cv2.resize(colours, rgb.shape[1::-1])
