"""The 73 handcrafted features of each superpixel."""

import math

import cv2
import numpy as np
from numpy import float32, uint32

from saliency_ros.compute.kernel import Kernel, clamp
from saliency_ros.core.arrays import Array
from saliency_ros.scene.scene import Scene
from saliency_ros.scene.superpixel_pooling import compute_colour_histograms, pool_features
from saliency_ros.scene.thumbnail import CELL_SIZE, compute_thumbnail

ORIENTATIONS, SCALES, SIDE = 12, 3, 8
GABOR_COUNT = ORIENTATIONS * SCALES
COLOUR, HISTOGRAM, GABOR, LBP, RESIDUAL = np.s_[:3, 3:35, 35:71, 71:72, 72:73]


def compute_handcrafted_features(scene: Scene) -> Array:
    """Return K×73 features of `scene.superpixels`.

    The column slices are `COLOUR` (mean Lab), `HISTOGRAM` (Lab), `GABOR` (energies), `LBP` (mean
    local binary pattern) and `RESIDUAL` (spectral residual).
    """
    backend, segments, (height, width) = scene.backend, scene.superpixels, scene.shape
    cells = (height // CELL_SIZE, width // CELL_SIZE)
    texture = backend.empty((*cells, GABOR_COUNT + 2))
    bank = backend.get_constant(_make_gabor_bank)
    patches = backend.empty((*cells, SIDE * SIDE))
    for scale in range(SCALES):
        shape = (height >> scale, width >> scale)
        lightness = backend.make(_downsample_lightness, shape, float32, scene.lab, 1 << scale)
        backend.run(_gather_patches, cells, patches, lightness, CELL_SIZE >> scale)
        backend.run(_apply_gabor_bank, cells, texture, patches, bank, scale * ORIENTATIONS)
    residual = backend.upload(_compute_spectral_residual(scene.shared(compute_thumbnail)[0]))
    backend.run(_add_lbp_and_residual, cells, texture, scene.lab, residual)
    histogram = compute_colour_histograms(scene, lightness_bins=2, chroma_bins=4)
    groups = [segments.colours / 50, histogram, backend.download(pool_features(scene, texture))]
    return np.hstack(groups)


def _make_gabor_bank() -> Array:
    y, x = np.indices((SIDE, SIDE)).reshape(2, -1) - (SIDE - 1) / 2
    angles = np.pi * np.arange(ORIENTATIONS)[:, None] / ORIENTATIONS
    envelope = np.exp((x * x + y * y) / -8)
    waves = np.exp(0.5j * np.pi * (x * np.cos(angles) + y * np.sin(angles)))
    waves -= np.average(waves, axis=1, weights=envelope)[:, None]  # Removes the DC response.
    bank = waves * envelope / (5 * envelope.sum())
    return np.stack([bank.real, bank.imag]).astype(float32)


def _compute_spectral_residual(lightness: Array) -> Array:
    # Hou and Zhang 2007. log1p avoids amplifying the rounding noise of a uniform frame.
    spectrum = cv2.dft(lightness, flags=cv2.DFT_COMPLEX_OUTPUT).view(np.complex64)[..., 0]
    spectrum *= np.exp(-cv2.blur(np.log1p(np.abs(spectrum)), (3, 3)))
    whitened = cv2.idft(spectrum[..., None].view(float32)).view(np.complex64)[..., 0]
    return cv2.GaussianBlur(np.abs(whitened) ** 2 / (4 * lightness.size), (5, 5), 0)


@Kernel
def _downsample_lightness(
    y: int, start: int, stop: int, output: Array, lab: Array, factor: int
) -> None:
    for x in range(start, stop):
        output[y, x] = 0.0
    for dy in range(factor):
        for dx in range(factor):
            for x in range(start, stop):
                value = lab[0, factor * y + dy, uint32(factor * x + dx)]
                output[y, x] += value / float32(factor * factor)


@Kernel
def _gather_patches(y: int, start: int, stop: int, patches: Array, image: Array, step: int) -> None:
    for x in range(start, stop):
        # Windows are shifted inwards at the border, which avoids a bounds check per pixel.
        top = uint32(clamp(step * y + (step - SIDE) // 2, 0, image.shape[0] - SIDE))
        left = uint32(clamp(step * x + (step - SIDE) // 2, 0, image.shape[1] - SIDE))
        for dy in range(SIDE):
            for dx in range(SIDE):
                patches[y, x, SIDE * dy + dx] = image[top + dy, left + dx]


@Kernel
def _apply_gabor_bank(
    y: int, start: int, stop: int, texture: Array, patches: Array, bank: Array, offset: int
) -> None:
    for x in range(start, stop):
        for orientation in range(ORIENTATIONS):
            even = odd = 0.0
            for tap in range(SIDE * SIDE):
                even += bank[0, orientation, tap] * patches[y, x, tap]
                odd += bank[1, orientation, tap] * patches[y, x, tap]
            texture[y, x, offset + orientation] = math.sqrt(even * even + odd * odd)


@Kernel
def _add_lbp_and_residual(
    y: int, start: int, stop: int, texture: Array, lab: Array, residual: Array
) -> None:
    # The mean 8-neighbour local binary pattern of the cell's four inner pixels.
    for x in range(start, stop):
        total = 0
        for inner in range(4):
            top, left = CELL_SIZE * y + inner // 2, CELL_SIZE * x + inner % 2
            centre = lab[0, top + 1, left + 1] + 0.5  # The offset suppresses sensor noise.
            for bit in range(8):
                index = bit + bit // 4
                total += (1 << bit) if lab[0, top + index // 3, left + index % 3] > centre else 0
        texture[y, x, GABOR_COUNT] = float32(total) / (4 * 255.0)
        texture[y, x, GABOR_COUNT + 1] = residual[y, x]
