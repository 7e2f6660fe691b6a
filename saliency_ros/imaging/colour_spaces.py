"""sRGB to CIE Lab, D65."""

import math

from numpy import float32, uint8

from saliency_ros.compute.backend import Backend
from saliency_ros.compute.kernel import Buffer, Inline, Kernel, clamp
from saliency_ros.core.arrays import Array


def rgb_to_lab(backend: Backend, rgb: Buffer) -> Buffer:
    """Convert `rgb`, 3×h×w float32 sRGB in [0, 255], to float32 Lab with L in [0, 100]."""
    return backend.make(_convert_to_lab, rgb.shape, float32, rgb)


def lab_to_uint8(backend: Backend, lab: Buffer) -> Buffer:
    """Convert `lab`, 3×h×w float32, to OpenCV's uint8 encoding: 2.55 L, a + 128, b + 128."""
    return backend.make(_quantise_lab, lab.shape, uint8, lab)


@Inline
def _linearise(intensity: float) -> float:
    # pow and lookup tables do not vectorise; this fit of x^2.4 has an error of 0.0001.
    base = intensity * (1 / (255 * 1.055)) + 0.055 / 1.055
    root = math.sqrt(base)
    curve = base * base * (0.07222 + root * (1.07904 - 0.15126 * root))
    return curve if intensity > 10.31 else intensity * (1 / (255 * 12.92))


@Inline
def _compand(ratio: float) -> float:
    clamped = max(ratio, 0.008856)
    square_root = math.sqrt(clamped)
    root = 0.56 * math.sqrt(square_root) + 0.44 * square_root - 0.006
    root = (root + root + clamped / (root * root)) * (1 / 3)  # Newton step for the cube root.
    return root if ratio > 0.008856 else 7.787 * ratio + 16 / 116


@Kernel
def _convert_to_lab(y: int, start: int, stop: int, lab: Array, rgb: Array) -> None:
    for x in range(start, stop):
        r, g, b = _linearise(rgb[0, y, x]), _linearise(rgb[1, y, x]), _linearise(rgb[2, y, x])
        fx = _compand(0.433953 * r + 0.376219 * g + 0.189828 * b)
        fy = _compand(0.212671 * r + 0.715160 * g + 0.072169 * b)
        fz = _compand(0.017758 * r + 0.109477 * g + 0.872765 * b)
        lab[0, y, x] = 116.0 * fy - 16.0
        lab[1, y, x] = 500.0 * (fx - fy)
        lab[2, y, x] = 200.0 * (fy - fz)


@Kernel
def _quantise_lab(y: int, start: int, stop: int, output: Array, lab: Array) -> None:
    for channel in range(3):
        gain, offset = (2.55, 0.5) if channel == 0 else (1.0, 128.5)
        for x in range(start, stop):
            output[channel, y, x] = uint8(clamp(gain * lab[channel, y, x] + offset, 0.0, 255.0))
