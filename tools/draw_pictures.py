"""Regenerates docs/images from the demo's scenes and scikit-image's sample images."""

from pathlib import Path

import cv2
import numpy as np
from skimage import data

from saliency_ros import Pipeline
from saliency_ros.core.frame import Depth, Frame
from saliency_ros.core.settings import MODELS
from saliency_ros.io.images import write_image
from saliency_ros.offline.synthetic.samples import render_demo_views
from saliency_ros.visualisation.overlay import draw_result

OUTPUT_DIRECTORY = Path(__file__).parents[1] / "docs" / "images"
COLUMN_COUNT = 6


def make_tile(image, width, caption=""):
    small = cv2.resize(image, (width, width * 3 // 4), interpolation=cv2.INTER_AREA)
    small = cv2.copyMakeBorder(small, 2, 22 if caption else 2, 2, 2, 0, value=(255,) * 3)
    return cv2.putText(small, caption, (4, len(small) - 7), 0, 0.5, (0, 0, 0), 1, cv2.LINE_AA)


def grey_to_rgb(grey):
    return np.dstack([grey] * 3)


def main():
    pipeline, views = Pipeline(), list(render_demo_views())[:3]
    frames = [Frame(v.rgb, None, v.camera, Depth(v.depth), v.pose) for v in views]
    overlays = [draw_result(f, pipeline.locate(f, pipeline.detect(f))) for f in frames]
    write_image(
        OUTPUT_DIRECTORY / "output.jpg",
        np.hstack([make_tile(overlay, 480) for overlay in overlays]),
    )

    image = cv2.resize(data.stereo_motorcycle()[0], (640, 480))
    tiles = [make_tile(image, 190, "photo")]
    for model in (name for name in MODELS if name != "height"):
        tiles.append(make_tile(grey_to_rgb(Pipeline(model=model)(image).saliency), 190, model))
    tiles += [np.full_like(tiles[0], 255)] * (-len(tiles) % COLUMN_COUNT)
    rows = [
        np.hstack(tiles[first : first + COLUMN_COUNT])
        for first in range(0, len(tiles), COLUMN_COUNT)
    ]
    write_image(OUTPUT_DIRECTORY / "maps.jpg", np.vstack(rows))


if __name__ == "__main__":
    main()
