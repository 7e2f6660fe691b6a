import cv2
import numpy as np
import pytest

from saliency_ros.cli.main import main


@pytest.fixture
def run_cli(capsys):
    """Return a function that runs `saliency` and returns its exit status, stdout and stderr."""

    def run(*argv):
        status = main([str(argument) for argument in argv])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def draw_ball():
    """Return a function that draws a red ball at `x` on grey, and returns the image and mask."""

    def draw(x=60):
        mask = cv2.circle(np.zeros((120, 160), np.uint8), (x, 60), 22, 255, cv2.FILLED)
        rgb = np.random.default_rng(x).integers(110, 120, (120, 160, 3), np.uint8)
        rgb[mask > 0] = (220, 30, 30)
        return rgb, mask

    return draw
