"""Inference with the two networks of the `objects` model, which its detectors share.

The RGB network predicts objects, the edges between them and free ground. The depth network reads
surface shape and fits no plane, so a view may hold any number of floors, tables and walls.
"""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy import float32

from saliency_ros.compute.backend import Backend, Shape
from saliency_ros.compute.kernel import Buffer, Kernel
from saliency_ros.compute.onnx_network import Network, open_networks, wrap_load_errors
from saliency_ros.compute.weights import read_weights
from saliency_ros.core.arrays import Array
from saliency_ros.scene.depth_features import compute_depth_features, estimate_depth_noise
from saliency_ros.scene.scene import Scene

MIN_INPUT_PIXELS, MAX_INPUT_PIXELS = 384 * 288, 512 * 384
CELL = 16
"""The networks halve a map four times."""
DARK, DIM = 8, 24
"""Up to the first grey level, a frame's brightest part is noise; from the second it counts."""
FAINT = 48
"""A frame whose brightest part is darker is brightened towards this level."""

OUTLINE, OUTLINE_NOISE = 0.95, 0.003
"""How strongly the outline of what rises parts it from a flat thing under it, and the noise
in 1/z at which that counts half."""
HALVING_NOISE = 0.03
"""Readings count half where their noise is this share of their distance."""


class ObjectNetworks:
    """Both networks of an objects weights file."""

    def __init__(self, backend: Backend, path: Path) -> None:
        weights = read_weights(path, "objects")
        with wrap_load_errors(path):
            self.things = Network(backend, weights, "things")
            self.height = Network(backend, weights, "height")


class RgbPrediction(NamedTuple):
    """Maps in 0-1 of `get_map_shape`, and how far the frame's exposure lets them count."""

    objectness: Buffer
    edge: Buffer
    ground: Buffer
    weight: float
    box_offsets: Buffer | None = None
    """4×h/4×w/4: how far a cell's object reaches left, up, right and down, in the maps' pixels.

    Weights of version 1 give none.
    """


def get_map_shape(frame_shape: Shape) -> Shape:
    """Return the size of both networks' maps. The colour network sees twice that."""
    pixels = math.prod(frame_shape)
    scale = math.sqrt(min(max(pixels, MIN_INPUT_PIXELS), MAX_INPUT_PIXELS) / pixels) / 2
    return tuple(CELL * min(max(round(side * scale / CELL), 2), 48) for side in frame_shape)


def predict_rgb(scene: Scene, weights: Path) -> RgbPrediction:
    """Run the network; call it through `scene.shared`."""
    height, width = get_map_shape(scene.frame.shape)
    planes = scene.rgb_at((2 * height, 2 * width))
    darkest, brightest = _levels(scene)
    exposure = min(max((min(brightest, 255 - darkest) - DARK) / (DIM - DARK), 0.0), 1.0)
    if exposure and brightest < FAINT:  # The network has seen few frames so dark.
        gain = np.float32(FAINT / max(brightest, DIM))
        planes = scene.backend.upload(np.minimum(scene.backend.download(planes) * gain, 255))
    thing, edge, ground, *reach = run_rgb_network(scene.backend, planes, weights)
    return RgbPrediction(thing, edge, ground, exposure, *reach)


def run_rgb_network(backend: Backend, planes: Buffer, weights: Path) -> list[Buffer]:
    """Return the network's maps, in the order of `RgbPrediction`, for 3×2h×2w float32 in 0-255."""
    height, width = (side // 2 for side in planes.shape[1:])
    shapes = [*[(height, width)] * 3, (4, height // 4, width // 4)]
    return open_networks(ObjectNetworks, backend, weights).things(backend, planes, shapes=shapes)


def _levels(scene: Scene) -> tuple[int, int]:
    """Return the frame's darkest and brightest grey, but for a few pixels."""
    levels = np.sort(scene.luma, axis=None, kind="stable")
    outliers = len(levels) // 100
    return int(levels[outliers]), int(levels[-1 - outliers])


class DepthPrediction(NamedTuple):
    """Maps in 0-1 of `get_map_shape`."""

    objectness: Buffer
    edge: Buffer
    weight: Buffer
    """0 in a hole, and less the noisier the readings are."""
    noise: float = 0.0
    """The spread of 1/z."""


def predict_depth(scene: Scene, weights: Path) -> DepthPrediction:
    """Run the network; call it through `scene.shared`."""
    backend, shape = scene.backend, get_map_shape(scene.frame.shape)
    depth = scene.depth_at(shape)
    noise = estimate_depth_noise(backend.download(depth))
    features = compute_depth_features(backend, depth, scene.rays_at(shape), noise)
    network = open_networks(ObjectNetworks, backend, weights).height
    rise, edge = network(backend, features, shapes=[shape] * 2)
    strength = backend.numbers(OUTLINE / (1 + (noise / OUTLINE_NOISE) ** 4))
    backend.run(_add_outlines, shape, edge, rise, depth, strength)
    weight = backend.empty(shape, float32)
    backend.run(_weigh, shape, weight, rise, depth, backend.numbers(noise))
    return DepthPrediction(rise, edge, weight, noise)


@Kernel
def _weigh(
    y: int, start: int, stop: int, weight: Array, rise: Array, depth: Array, noise: Array
) -> None:
    for x in range(start, stop):
        read = 1.0 if depth[y, x] > 0.0 else 0.0
        share = noise[0] * depth[y, x] / HALVING_NOISE
        weight[y, x] = read / (1.0 + share * share)
        rise[y, x] *= read


@Kernel
def _add_outlines(
    y: int, start: int, stop: int, edge: Array, rise: Array, depth: Array, strength: Array
) -> None:
    above, below = max(y - 2, 0), max(min(y + 2, rise.shape[0] - 1), 0)
    for x in range(start, stop):
        left, right = max(x - 2, 0), max(min(x + 2, rise.shape[1] - 1), 0)
        is_valid = min(depth[y, left], depth[y, right]) > 0.0
        across = abs(rise[y, left] - rise[y, right]) if is_valid else 0.0
        is_valid = min(depth[above, x], depth[below, x]) > 0.0
        down = abs(rise[above, x] - rise[below, x]) if is_valid else 0.0
        edge[y, x] = max(edge[y, x], strength[0] * max(across, down) * max(across, down))
