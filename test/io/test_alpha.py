import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

from saliency_ros.io.images import read_image, read_image_with_visibility

HIDDEN = data.astronaut()[:240, :320]
BALL = cv2.circle(np.zeros((240, 320), np.uint8), (200, 130), 32, 1, cv2.FILLED) > 0


def make_cutout(colour, opaque=BALL):
    rgb = np.where(opaque[..., None], colour, HIDDEN)
    return Image.fromarray(np.dstack([rgb, 255 * opaque]).astype(np.uint8))


@pytest.mark.parametrize("suffix", [".png", ".webp", ".tiff"])
@pytest.mark.parametrize("colour", [(220, 30, 30), (255, 255, 255), (0, 0, 0), (128, 128, 128)])
def test_read_image_flattens_cutout_on_uniform_contrasting_background(tmp_path, suffix, colour):
    make_cutout(colour).save(tmp_path / f"a{suffix}", lossless=True, exact=True)
    rgb, visible = read_image_with_visibility(tmp_path / f"a{suffix}")
    assert np.array_equal(visible, BALL)
    assert (rgb[BALL] == colour).all()
    (background,) = np.unique(rgb[~BALL], axis=0)
    assert np.abs(background.astype(int) - colour).max() > 100


@pytest.mark.parametrize("mode", ["L", "P", "RGB"])
def test_read_image_honours_png_transparent_colour(tmp_path, mode):
    image = Image.fromarray(np.where(BALL, 200, 7).astype(np.uint8)).convert(mode)
    image.save(tmp_path / "a.png", transparency=image.getpixel((0, 0)))
    assert np.array_equal(read_image_with_visibility(tmp_path / "a.png")[1], BALL)


def test_read_image_fills_transparent_hole_with_surrounding_colour(tmp_path):
    make_cutout((40, 90, 160), ~BALL).save(tmp_path / "a.png")
    assert np.abs(read_image(tmp_path / "a.png").astype(int) - (40, 90, 160)).max() <= 1
