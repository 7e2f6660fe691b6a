"""The stream of training frames: rendered scenes, real frames and empty surfaces."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator

from saliency_ros.core.arrays import Array
from saliency_ros.offline.datasets.mask_dataset import MaskSample
from saliency_ros.offline.synthetic.sampling import sample_item, sample_log_uniform
from saliency_ros.offline.synthetic.textures import sample_colour
from saliency_ros.offline.training.backgrounds import make_background
from saliency_ros.offline.training.instance.augment import camera_effects, compositing
from saliency_ros.offline.training.instance.augment.camera_effects import crop_example
from saliency_ros.offline.training.instance.augment.ground_paste import draw_shapes, paste_on_ground
from saliency_ros.offline.training.instance.batches import Batch
from saliency_ros.offline.training.instance.scene_cache import SHAPE, Example, SceneCache
from saliency_ros.offline.training.instance.targets import flip_targets, make_targets

BARE_SHARE, FLAT_SHARE = 0.075, 0.05
BACKDROP_SHARE, COMPANY_SHARE = 0.45, 0.25
"""Of the scenes that show a wall or little but ground, and of the photos."""


def read_example(pair: MaskSample) -> Example:
    """Read a frame's objects. Of a photo's mask, each connected part is taken for one."""
    ground = pair.frame.read_ground() if pair.frame else None
    return Example(*pair.load_objects(), ground, subject=not pair.frame)


@dataclass(frozen=True)
class RgbExamples:
    """Draws from `scenes`, and from each of the real `sets` by the square root of its size."""

    scenes: SceneCache
    sets: Sequence[Sequence[MaskSample]]
    rendered_share: float

    def __call__(self, rng: Generator, shape: tuple[int, int]) -> tuple[Array, Array]:
        """Return a 3×H×W uint8 frame of `shape`, and its targets."""
        turns = camera_effects.sample_quarter_turns(rng)
        frame = self._upright(rng, (shape[1], shape[0]) if turns % 2 else shape)
        objects, ground = (
            None if labels is None else np.ascontiguousarray(np.rot90(labels, turns)[::2, ::2])
            for labels in (frame.objects, frame.ground)
        )
        assert objects is not None
        rgb = np.rot90(camera_effects.augment_photometric(rng, frame.rgb), turns).transpose(2, 0, 1)
        return rgb, make_targets(objects, ground, subject=frame.subject)

    def _upright(self, rng: Generator, shape: tuple[int, int]) -> Example:
        kind, stock = rng.random(), self.scenes.assets
        if kind < self.rendered_share or not self.sets:
            scene = self.scenes.read_example(int(rng.integers(self.scenes.count)))
            frame = crop_example(rng, scene, shape, sample_log_uniform(rng, 0.65, 1.35))
            if rng.random() < FLAT_SHARE:
                return camera_effects.flatten_colours(rng, frame)
            if np.mean(frame.objects[::8, ::8] > 0) < 0.04 and rng.random() < 0.4:
                paste_on_ground(rng, frame, self.scenes)
            elif self.sets and _has_wall(frame) and rng.random() < BACKDROP_SHARE:
                return compositing.replace_background(frame, self._real(rng, shape))
            return frame
        if kind > 1 - BARE_SHARE:
            has_patch = stock.surfaces and rng.random() < 0.5
            patch = sample_item(rng, stock.surfaces)() if has_patch else None
            bare = Example(make_background(rng, 256, patch), np.zeros((256, 256), np.uint8))
            frame = crop_example(rng, bare, shape, sample_log_uniform(rng, 1, 2))
            if rng.random() < 0.45:
                if rng.random() < 0.4:
                    frame.rgb[:] = sample_colour(rng, 0.2)
                compositing.scatter_objects(rng, frame, self.scenes)
            elif rng.random() < 0.55:
                draw_shapes(rng, frame)
            return frame
        frame = self._real(rng, shape)
        if frame.ground is not None:
            # Real roads were filmed looking down, but far obstacles stand before clutter.
            if np.mean(frame.ground[::8, ::8] > 0) > 0.5 and rng.random() < BACKDROP_SHARE:
                ground = compositing.mask_above_horizon(rng, frame)
                frame = compositing.replace_background(ground, self._real(rng, shape))
            paste_on_ground(rng, frame, self.scenes)
        elif frame.subject and rng.random() < COMPANY_SHARE:
            compositing.add_distractors(rng, frame, self.scenes)
        return frame

    def _real(self, rng: Generator, shape: tuple[int, int]) -> Example:
        shares = np.sqrt([len(pairs) for pairs in self.sets])
        sample = sample_item(rng, self.sets[rng.choice(len(shares), p=shares / shares.sum())])
        real = read_example(sample)
        if real.subject:  # A subject is known by the whole photo.
            fill = math.sqrt(math.prod(shape) / real.objects.size)
            return crop_example(rng, real, shape, fill * sample_log_uniform(rng, 0.95, 1.4))
        usual = math.sqrt(math.prod(SHAPE) / real.objects.size)
        return crop_example(rng, real, shape, usual * sample_log_uniform(rng, 0.65, 1.3))


def _has_wall(scene: Example) -> bool:
    return bool(0.1 < np.mean((scene.ground == 0) & (scene.objects == 0)) < 0.65)


def flip_and_tint(batch: Batch) -> Batch:
    """Return the same examples as another camera might have seen them."""
    frames, wanted = batch
    gains = (torch.randn(len(frames), 4, 1, 1, device=frames.device) * 0.04).exp()
    tinted = frames.flip(-1) * (gains[:, :3] * gains[:, 3:] ** 2)
    return tinted.round().clamp(max=255).to(frames.dtype), flip_targets(wanted)
