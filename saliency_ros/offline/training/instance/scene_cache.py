"""A disk cache of rendered scenes, each of which is used in many training steps."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from saliency_ros.core.arrays import Array
from saliency_ros.io.masks import VOID
from saliency_ros.offline.synthetic.assets import Assets
from saliency_ros.offline.synthetic.renderer import SceneSpec, render_scene
from saliency_ros.offline.synthetic.scene_generators import make_random_scene

SHAPE = (384, 512)
MAX_DEPTH_M = 60.0


@dataclass(frozen=True)
class Example:
    """A training frame: H×W×3 uint8 `rgb` with its labels."""

    rgb: Array
    objects: Array
    """H×W uint8: 0 for background, 255 for void, otherwise an object's id."""
    ground: Array | None = None
    """H×W uint8, non-zero on free ground; None if unlabelled."""
    subject: bool = False
    """Whether the labels come from a saliency mask, which does not separate touching objects."""

    def list_free_labels(self) -> Array:
        """Return the unused object ids, in ascending order."""
        return np.flatnonzero(np.bincount(self.objects.ravel(), minlength=VOID)[1:VOID] == 0) + 1


@dataclass(frozen=True)
class SceneCache:
    """`count` scenes in `directory`. Each is rendered on first access."""

    directory: Path
    count: int
    assets: Assets
    make_scene: Callable[[Generator, Assets], SceneSpec] = make_random_scene

    def read_example(self, index: int) -> Example:
        """Return the image and labels of scene `index`."""
        with np.load(self.get_path(index)) as scene:
            rgb = cv2.imdecode(scene["rgb"], cv2.IMREAD_COLOR)
            return Example(rgb, scene["objects"], scene["ground"])

    def read_geometry(self, index: int) -> tuple[Array, Array, float]:
        """Return the depth in metres, ids and focal length of scene `index`, at half resolution."""
        with np.load(self.get_path(index)) as scene:
            return scene["depth"], scene["objects"][::2, ::2], float(scene["focal"]) / 2

    def get_path(self, index: int) -> Path:
        """Return the file of scene `index`, after rendering it if it does not exist."""
        path = self.directory / f"scene-{index}.npz"
        if not path.exists():
            spec = self.make_scene(np.random.default_rng([1, index]), self.assets)
            view = render_scene(spec, SHAPE)
            self.directory.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(f".{os.getpid()}")  # Processes can race on a scene.
            with partial.open("wb") as file:
                np.savez(
                    file,
                    rgb=cv2.imencode(".jpg", view.rgb, [cv2.IMWRITE_JPEG_QUALITY, 93])[1],
                    objects=view.objects,
                    ground=view.ground.view(np.uint8),
                    depth=(view.depth * (view.depth < MAX_DEPTH_M))[::2, ::2],
                    focal=view.camera.fx,
                )
            partial.replace(path)
        return path
