"""The scenes of the demo's depth camera."""

from collections.abc import Iterator

import numpy as np

from saliency_ros.offline.synthetic.assets import Assets
from saliency_ros.offline.synthetic.renderer import RenderedView, render_scene
from saliency_ros.offline.synthetic.scene_generators import make_table_scene

SEEDS = (17, 26, 32, 19)
"""Selected for plausible table scenes."""


def render_demo_views(shape: tuple[int, int] = (480, 640)) -> Iterator[RenderedView]:
    """Yield views of `shape` (height, width) of tables, with scikit-image's samples as prints."""
    from skimage import data

    assets = Assets(images=[data.astronaut, data.coffee, data.chelsea])
    for seed in SEEDS:
        yield render_scene(make_table_scene(np.random.default_rng(seed), assets), shape)
