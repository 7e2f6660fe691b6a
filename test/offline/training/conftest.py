import cv2
import numpy as np
import pytest


@pytest.fixture
def dataset_dir(tmp_path, draw_disc):
    """A dataset of twelve images of a disc, with masks."""
    rng = np.random.default_rng(0)
    for name in ("images", "masks"):
        (tmp_path / "data" / name).mkdir(parents=True)
    for index in range(12):
        centre, colour = rng.integers(90, 170, 2).tolist(), rng.permutation([220, 30, 60])
        frame, truth = draw_disc(centre, int(rng.integers(35, 60)), colour, seed=index)
        cv2.imwrite(str(tmp_path / "data" / "images" / f"{index}.png"), frame)
        cv2.imwrite(str(tmp_path / "data" / "masks" / f"{index}.png"), truth.astype("u1") * 255)
    return tmp_path / "data"
