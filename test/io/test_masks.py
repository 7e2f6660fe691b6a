import cv2
import numpy as np
import pytest
from matplotlib import image as matplotlib_image
from PIL import Image

from saliency_ros.errors import InputError
from saliency_ros.io.masks import MaskReader, read_instance_ids, read_mask

LABELS = np.zeros((80, 120), np.uint8)
"""0 is the background, 1 and 2 are objects, and 3 is void."""
LABELS[16:48, 20:50], LABELS[16:48, 50:80], LABELS[60:, :] = 1, 2, 3
OBJECTS, VOID = np.isin(LABELS, (1, 2)), LABELS == 3
BLACK, WHITE, RED, GREEN = (0, 0, 0), (255, 255, 255), (255, 0, 0), (0, 128, 0)
TRANSPARENT = (0, 0, 0, 0)


def map_labels(*values, dtype=np.uint8):
    """Map LABELS to `values`; with only three values, void gets that of the background."""
    return np.array([*values, values[0]], dtype)[LABELS]


def make_palette_image(indices, colours):
    image = Image.fromarray(map_labels(*indices))
    table = np.zeros((256, 3), np.uint8)
    table[list(indices)] = colours
    image.putpalette(table.ravel().tolist())
    return image


def blur_edges(pixels):
    return cv2.GaussianBlur(pixels, (3, 3), 0.5)


def save_mask(directory, content, name="mask.png"):
    path = directory / name
    if isinstance(content, tuple):
        matplotlib_image.imsave(path, content[0], cmap=content[1])
    elif isinstance(content, Image.Image):
        content.save(path)
    else:
        path = path.with_suffix(".tif") if content.dtype.itemsize > 2 else path
        Image.fromarray(content).save(path, quality=80)
    return path


def read_with_others(path, *others):
    return MaskReader([path, *others]).read(path)


WITHOUT_VOID = {
    "0-255": map_labels(0, 255, 255),
    "0-1": map_labels(0, 1, 1),
    "labels": map_labels(0, 3, 7),
    "1 bit": OBJECTS,
    "two greys": map_labels(127, 128, 128),
    "soft": blur_edges(map_labels(0, 255, 255)),
    "16 bit": map_labels(0, 65535, 65535, dtype=np.uint16),
    "16 bit 0-1": map_labels(0, 1, 1, dtype=np.uint16),
    "soft 16 bit": blur_edges(map_labels(0, 65535, 65535, dtype=np.uint16)),
    "float": map_labels(0, 1, 1, dtype=np.float32),
    "soft float": blur_edges(map_labels(0, 1, 1, dtype=np.float32)),
    "opaque": map_labels((*BLACK, 255), (*WHITE, 255), (*WHITE, 255)),
    "cut-out": map_labels(TRANSPARENT, (*BLACK, 255), (*BLACK, 255)),
    "cut-out photo": np.dstack(
        [np.random.default_rng(0).integers(0, 256, (80, 120, 3), np.uint8), map_labels(0, 255, 255)]
    ),
    "faint paint": map_labels(TRANSPARENT, (*RED, 90), (*GREEN, 90)),
    "erased corner": map_labels((*BLACK, 255), (*WHITE, 255), (*WHITE, 255), TRANSPARENT),
    "erased corner, coloured": map_labels((*BLACK, 255), (*RED, 255), (*RED, 255), TRANSPARENT),
    "tinted": map_labels((100, 96, 96), WHITE, WHITE),
    "palette": make_palette_image((0, 1, 2), (BLACK, (192, 128, 0), (64, 0, 0))),
    "palette, black last": make_palette_image((255, 1, 0), (BLACK, RED, GREEN)),
    "numbers in red": map_labels(BLACK, (1, 0, 0), (2, 0, 0)),
    "red on white": map_labels(WHITE, RED, RED),
    "pink on white": map_labels(WHITE, (255, 200, 200), GREEN),
    "soft red on white": blur_edges(map_labels(WHITE, RED, RED)),
    "soft red on black": blur_edges(map_labels(BLACK, RED, RED)),
    "imsave": (OBJECTS, None),
    "imsave of ids": (map_labels(0, 1, 2), None),
    "imsave, soft": (blur_edges(map_labels(0, 255, 255)), None),
    **{f"imsave, {name}": (OBJECTS, name) for name in ("gray", "magma", "hot", "Blues")},
}
WITH_VOID = {
    "0, 1, 255": map_labels(0, 1, 1, 255),
    "ids": map_labels(0, 1, 2, 255),
    "16 bit": map_labels(0, 1, 1000, 65535, dtype=np.uint16),
    "16 bit with 255": map_labels(0, 1, 2, 255, dtype=np.uint16),
    "-1": map_labels(0, 1, 70000, -1, dtype=np.int32),
    "NaN": map_labels(0, 1, 2, np.nan, dtype=np.float32),
    "grey as colour": map_labels(BLACK, (1, 1, 1), (2, 2, 2), WHITE),
    "PASCAL": make_palette_image((0, 1, 2, 255), (BLACK, (128, 0, 0), GREEN, (224, 224, 192))),
    "PASCAL as colour": map_labels(BLACK, (128, 0, 0), GREEN, (224, 224, 192)),
    "palette": make_palette_image((0, 1, 2, 255), (BLACK, RED, GREEN, WHITE)),
}
SPARSE_IDS = {
    "100 and 200": map_labels(0, 100, 200),
    "1 and 1000": map_labels(0, 1, 1000, dtype=np.uint16),
    "1 and 257": map_labels(0, 1, 257, dtype=np.uint16),
}


@pytest.mark.parametrize("encoding", WITHOUT_VOID)
def test_mask_readers_agree_on_every_encoding(tmp_path, encoding):
    path = save_mask(tmp_path, WITHOUT_VOID[encoding])
    mask, ids = read_mask(path), read_with_others(path)
    assert mask.dtype == ids.dtype == np.uint8
    assert np.array_equal(mask, OBJECTS * 255)
    assert np.array_equal(ids > 0, OBJECTS)
    assert ids.max() < 255


@pytest.mark.parametrize("encoding", ["0-255", "red on white", "imsave", "soft red on black"])
def test_jpeg_mask_differs_only_at_edges_and_is_rejected_as_ids(tmp_path, encoding):
    path = save_mask(tmp_path, WITHOUT_VOID[encoding], "mask.jpg")
    resaved = save_mask(tmp_path, Image.open(path))
    for ids in (read_with_others(path), read_with_others(resaved)):
        assert ids.max() == 1
        assert np.count_nonzero(ids != OBJECTS) < 0.02 * OBJECTS.sum()
    for blurred in (path, resaved):
        with pytest.raises(InputError, match="blurred"):
            read_instance_ids(blurred)


@pytest.mark.parametrize("encoding", WITH_VOID)
def test_mask_readers_decode_void_as_255(tmp_path, encoding):
    path = save_mask(tmp_path, WITH_VOID[encoding])
    for ids in (read_with_others(path), read_instance_ids(path)):
        assert np.array_equal(ids == 255, VOID)
        assert np.array_equal(ids == 0, LABELS == 0)


@pytest.mark.parametrize("encoding", SPARSE_IDS)
def test_mask_readers_keep_every_object_with_sparse_ids(tmp_path, encoding):
    path = save_mask(tmp_path, SPARSE_IDS[encoding])
    assert np.array_equal(read_with_others(path) > 0, OBJECTS)
    ids = read_instance_ids(path)
    assert np.array_equal(
        np.unique(ids, return_inverse=True)[1].ravel(), map_labels(0, 1, 2).ravel()
    )
    assert ids.max() < 255


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (map_labels(0, 255, 255, 128), "0, 128, 255, the grey or the white could be void"),
        (map_labels(1, 2, 2, 3), "no 0"),
        (map_labels(255, 0, 0), "objects seem to be black"),
        (blur_edges(map_labels(0, 100, 200)), "edges are soft"),
        (blur_edges(map_labels(0, 1, 1, 255)), "edges are soft"),
        (map_labels(BLACK, RED, WHITE), "white could be an object"),
        (map_labels(GREEN, RED, RED), "which colour is the background"),
        ((OBJECTS, "jet"), "which colour is the background"),
        ((map_labels(0, 1, 1, 255), None), "yellow could be an object or void"),
        (np.kron(np.arange(400, dtype=np.uint16).reshape(20, 20), np.ones((4, 4), "u2")), "limit"),
    ],
)
def test_mask_reader_rejects_ambiguous_mask_with_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=rf"mask\.png.*{cause}"):
        read_with_others(save_mask(tmp_path, content))


def test_mask_reader_infers_meaning_of_white_from_other_masks(tmp_path):
    white = save_mask(tmp_path, map_labels(0, 0, 0, 255), "white.png")
    ids = save_mask(tmp_path, WITH_VOID["ids"], "ids.png")
    assert np.array_equal(read_with_others(white), VOID)
    assert np.array_equal(read_with_others(white, ids), VOID * 255)
    with pytest.raises(InputError, match=r"ids\.png is ambiguous: its 255 is void, but most masks"):
        read_with_others(white, white, ids)
    blank = save_mask(tmp_path, map_labels(WHITE, WHITE, WHITE), "blank.png")
    assert read_with_others(blank, white).all()
    assert not read_with_others(blank, save_mask(tmp_path, WITHOUT_VOID["red on white"])).any()


@pytest.mark.parametrize("name", ["mask.png", "mask.jpg"])
@pytest.mark.parametrize("content", [LABELS * 0, (LABELS * 0, None)])
def test_mask_readers_return_zeros_for_empty_mask(tmp_path, content, name):
    path = save_mask(tmp_path, content, name)
    assert not read_with_others(path).any()
    assert not read_mask(path).any()


def test_read_instance_ids_round_trips_random_ids(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(20):
        ids = np.zeros((60, 80), np.uint8)
        for value in rng.integers(256, size=rng.integers(40)):
            (x, y), (width, height) = rng.integers(60, size=2), rng.integers(1, 20, 2)
            ids[y : y + height, x : x + width] = value
        assert np.array_equal(read_instance_ids(save_mask(tmp_path, ids)), ids)


def test_mask_reader_treats_faint_area_in_few_soft_masks_as_background(tmp_path):
    clean = save_mask(tmp_path, WITHOUT_VOID["soft"], "clean.png")
    noisy = save_mask(tmp_path, blur_edges(map_labels(0, 255, 255, 3)))
    assert np.array_equal(read_with_others(noisy, *[clean] * 4), OBJECTS)
