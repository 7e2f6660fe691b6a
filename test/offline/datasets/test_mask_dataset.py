import numpy as np
import pytest

from saliency_ros.errors import InputError
from saliency_ros.io.images import write_image
from saliency_ros.offline.datasets.mask_dataset import find_mask_samples

IMAGE = np.full((6, 8, 3), 90, np.uint8)
MASK = np.eye(6, 8, dtype=np.uint8) * 255


def write_dataset(directory, images="images", masks="masks", names=("b", "a.1", "sub/a")):
    for name in names:
        write_image(directory / images / f"{name}.JPG", IMAGE)
        write_image(directory / masks / f"{name}.png", MASK)


@pytest.mark.parametrize(
    ("images", "masks"),
    [
        ("images", "masks"),
        ("Imgs", "GT"),
        ("DUTS-TR-Image", "DUTS-TR-Mask"),
        ("images", "ground_truth_mask"),
        ("JPEGImages", "Annotations"),
    ],
)
def test_find_mask_samples_accepts_common_layouts_and_ignores_other_files(tmp_path, images, masks):
    write_dataset(tmp_path, images, masks)
    (tmp_path / "notes").mkdir()
    (tmp_path / images / "Thumbs.db").write_text("x")
    (tmp_path / images / "._b.JPG").write_text("x")
    samples = find_mask_samples(tmp_path)
    assert [sample.name for sample in samples] == ["a.1", "b", "sub/a"]
    rgb, mask = samples[2].load()
    assert np.array_equal(rgb, IMAGE)
    assert np.array_equal(mask, MASK)


def test_find_mask_samples_with_missing_mask_raises_error_naming_it(tmp_path):
    write_dataset(tmp_path)
    (tmp_path / "masks/b.png").unlink()
    with pytest.raises(InputError, match=r"masks has no mask for b$"):
        find_mask_samples(tmp_path)


def test_load_with_mismatched_mask_size_raises_error_with_both_sizes(tmp_path):
    write_dataset(tmp_path)
    write_image(tmp_path / "masks/b.png", MASK[:5])
    with pytest.raises(InputError, match=r"b\.png is 8×5, but its image .*b\.JPG is 8×6"):
        find_mask_samples(tmp_path)[1].load()


def test_find_mask_samples_rejects_duplicate_image_stems(tmp_path):
    write_dataset(tmp_path)
    write_image(tmp_path / "images/b.png", IMAGE)
    with pytest.raises(InputError, match="same stem"):
        find_mask_samples(tmp_path)


def test_find_mask_samples_without_mask_directory_lists_subdirectories(tmp_path):
    write_dataset(tmp_path, masks="stuff")
    with pytest.raises(InputError, match=r"one directory of masks.*images/, stuff/"):
        find_mask_samples(tmp_path)
