import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

from saliency_ros.errors import InputError
from saliency_ros.io.images import read_image, read_map, write_image

RGB = data.chelsea()[::4, ::4].copy()


def test_write_image_round_trips_with_non_ascii_path(tmp_path):
    path = tmp_path / "новая папка" / "猫 1.PNG"
    write_image(path, RGB)
    assert np.array_equal(read_image(path), RGB)
    assert np.array_equal(np.asarray(Image.open(path)), RGB)


def test_read_image_applies_exif_rotation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RGB)).save(tmp_path / "a.jpg", exif=exif, quality=98, subsampling=0)
    assert np.abs(read_image(tmp_path / "a.jpg").astype(int) - RGB).mean() < 3


@pytest.mark.parametrize("mode", ["L", "LA", "RGBA", "P"])
def test_read_image_converts_grey_alpha_and_palette_to_rgb(tmp_path, mode):
    image = Image.fromarray(RGB).convert(mode)
    image.save(tmp_path / "a.png")
    assert np.array_equal(read_image(tmp_path / "a.png"), np.asarray(image.convert("RGB")))


@pytest.mark.parametrize("factor", [257, 256, 16, 4])
def test_read_image_scales_uint16_by_used_bit_depth(tmp_path, factor):
    cv2.imwrite(str(tmp_path / "a.png"), RGB[..., ::-1].astype(np.uint16) * factor)
    assert np.abs(read_image(tmp_path / "a.png").astype(int) - RGB).max() <= 1


@pytest.mark.parametrize("outlier", [1.02, 1e6, np.nan])
@pytest.mark.parametrize("channels", [0, slice(None)])
def test_read_image_scales_float_tiff_despite_outlier_pixel(tmp_path, outlier, channels):
    samples = RGB[..., ::-1][..., channels].astype(np.float32) / 255
    samples[0, 0] = outlier
    # OpenCV's default compression of three float channels is lossy.
    cv2.imwrite(str(tmp_path / "a.tif"), samples, [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    assert np.array_equal(read_image(tmp_path / "a.tif")[1:, :, 2], RGB[1:, :, 2])
    if samples.ndim == 2:
        assert np.array_equal(read_map(tmp_path / "a.tif")[1:], RGB[1:, :, 2])


def test_read_map_scales_float_to_uint8(tmp_path):
    cv2.imwrite(str(tmp_path / "a.tif"), RGB[..., 0].astype(np.float32) / 255)
    assert np.array_equal(read_map(tmp_path / "a.tif"), RGB[..., 0])


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("fraction", [0, 0.01, 0.6])
def test_read_image_with_truncated_file_raises_error_naming_it(tmp_path, suffix, fraction):
    path = tmp_path / f"truncated{suffix}"
    write_image(path, RGB)
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises(InputError, match=r"truncated\.\w+: it is corrupt"):
        read_image(path)


def test_read_image_ignores_data_after_jpeg(tmp_path):
    write_image(tmp_path / "a.jpg", RGB)
    (tmp_path / "b.jpg").write_bytes((tmp_path / "a.jpg").read_bytes() + b"video \xff\xda video")
    assert np.array_equal(read_image(tmp_path / "b.jpg"), read_image(tmp_path / "a.jpg"))
