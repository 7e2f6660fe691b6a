"""The stream of depth frames: rendered scenes through simulated cameras."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from saliency_ros.compute.cpu import CpuBackend
from saliency_ros.core.arrays import Array
from saliency_ros.io.masks import VOID
from saliency_ros.offline.synthetic.depth_sensor_model import simulate_depth_sensor
from saliency_ros.offline.synthetic.sampling import sample_item, sample_log_uniform
from saliency_ros.offline.synthetic.textures import make_value_noise
from saliency_ros.offline.training.instance.augment.camera_effects import sample_quarter_turns
from saliency_ros.offline.training.instance.scene_cache import SceneCache
from saliency_ros.offline.training.instance.targets import make_targets
from saliency_ros.scene.depth_features import compute_depth_features, estimate_depth_noise


@dataclass(frozen=True)
class DepthExamples:
    """Draws from `scenes`."""

    scenes: SceneCache
    backend: CpuBackend = field(default_factory=CpuBackend)

    def __call__(self, rng: Generator, shape: tuple[int, int]) -> tuple[Array, Array]:
        """Return the surface features of a window of `shape`, up to 192×256, and its targets."""
        depth, objects, focal = self.scenes.read_geometry(int(rng.integers(self.scenes.count)))
        if np.median(depth) > 3:  # Most of a street is out of a depth camera's range.
            depth, objects, focal = self.scenes.read_geometry(int(rng.integers(self.scenes.count)))
        turns, mirror = sample_quarter_turns(rng), sample_item(rng, [1, -1])
        turns = turns if shape[1] <= len(depth) else turns & 2
        depth, objects = (np.rot90(image, turns)[:, ::mirror] for image in (depth, objects))
        top, left = rng.integers(np.subtract(depth.shape, shape) + 1)
        window = np.s_[top : top + shape[0], left : left + shape[1]]
        rays = (np.indices(depth.shape).T - np.divide(depth.shape, 2)).T[::-1] / focal
        depth, objects = depth[window] * sample_log_uniform(rng, 0.8, 1.5), objects[window].copy()
        if rng.random() < 0.15:
            depth = _overgrown(rng, depth, objects)
        depth = simulate_depth_sensor(rng, depth, objects, focal)
        if rng.random() < 0.25:
            depth = depth * _cut_off(rng, depth)
        seen = np.bincount(objects.ravel(), depth.ravel() > 0, VOID + 1)
        objects[(seen < 4)[objects] & (objects > 0)] = VOID
        wanted = make_targets(objects)
        wanted[1] *= np.where(depth > 0, np.float32(1), np.float32(0.3))
        self.backend.start_frame(shape)
        rays = np.ascontiguousarray(rays[:, window[0], window[1]], np.float32)
        features = compute_depth_features(self.backend, depth, rays, estimate_depth_noise(depth))
        return features.copy(), wanted


def _overgrown(rng: Generator, depth: Array, objects: Array) -> Array:
    """Leaves, curtains or rough ground behind the near part of the scene."""
    start = np.quantile(depth, rng.uniform(0.5, 0.9))
    rows, columns = np.divide(depth.shape, sample_log_uniform(rng, 2, 12))
    fine = make_value_noise(rng, depth.shape, rows / sample_item(rng, [1, 1, 20]), columns)
    bumps = fine + 2 * make_value_noise(rng, depth.shape, 6, 6)
    behind = (depth > start) & (objects == 0)
    bumpy = depth * (1 + sample_log_uniform(rng, 0.003, 0.03) * np.abs(bumps))
    return np.where(behind, bumpy, depth)


def _cut_off(rng: Generator, depth: Array) -> Array:
    """What is left by a limit of range, or by a narrower lens."""
    if rng.random() < 0.5:
        return depth < np.quantile(depth, rng.uniform(0.55, 0.95))
    rows, columns = np.indices(depth.shape) / len(depth) - 0.5
    angle = rng.uniform(0, 2 * np.pi)
    return rows * np.cos(angle) + columns * np.sin(angle) < rng.uniform(0.25, 0.48)
