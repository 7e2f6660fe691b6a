import struct
import tracemalloc
import zlib

import cv2
import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from saliency_ros.imaging.bit_depth import IntensityScaler
from saliency_ros.ros.decoding.depth import decode_depth
from saliency_ros.ros.decoding.errors import (
    EncodingError,
    MessageError,
    PayloadError,
    TooLargeError,
)
from saliency_ros.ros.decoding.image import decode_image

ORDERS = {"rgb": [0, 1, 2], "bgr": [2, 1, 0], "rgba": [0, 1, 2, 3], "bgra": [2, 1, 0, 3]}


def reorder_channels(rgb, order):
    return np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)])[..., ORDERS[order]]


def compute_error(first, second):
    return np.abs(first.astype(int) - second).mean()


def encode_image(pixels, suffix):
    return cv2.imencode(suffix, pixels)[1].tobytes()


@pytest.fixture(scope="module")
def blurred_image(sample_image):
    """An image that tolerates chroma subsampling, and differs from its BGR form."""
    blurred = cv2.GaussianBlur(sample_image, (0, 0), 3)
    assert compute_error(blurred, blurred[..., ::-1]) > 20
    return blurred


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize(("pad", "big_endian"), [(0, False), (7, True)])
def test_decode_image_converts_colour_encodings_exactly(
    messages, sample_image, order, bits, pad, big_endian
):
    samples = reorder_channels(sample_image, order)
    if bits == 16:
        # The two bytes differ, so that a wrong byte order is detected.
        samples = np.minimum(samples.astype(int) * 257 + 60, 65535).astype(np.uint16)
    message = messages.make_image(samples, f"{order}{bits}", pad=pad, big_endian=big_endian)
    assert np.array_equal(decode_image(message), sample_image)


@pytest.mark.parametrize(("encoding", "order"), [("8UC3", "bgr"), ("8UC4", "bgra")])
def test_decode_image_treats_generic_channels_as_bgr(messages, sample_image, encoding, order):
    assert np.array_equal(
        decode_image(messages.make_image(reorder_channels(sample_image, order), encoding)),
        sample_image,
    )


@pytest.mark.parametrize("encoding", ["mono8", "8UC1", "mono16", "16UC1"])
@pytest.mark.parametrize("contrast", [1, 0.05])
def test_decode_image_converts_grey_encodings_exactly(messages, sample_image, encoding, contrast):
    grey = (128 + contrast * (sample_image[..., 1] - 128.0)).astype(np.uint8)
    samples = grey.astype(np.uint16) * 257 if "16" in encoding else grey
    assert np.array_equal(
        decode_image(messages.make_image(samples, encoding)), np.dstack([grey] * 3)
    )


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_decode_image_scales_by_the_used_bit_depth(messages, sample_image, bits):
    samples = np.rint(sample_image[..., 1] * ((2**bits - 1) / 255)).astype(np.uint16)
    assert np.array_equal(
        decode_image(messages.make_image(samples, "mono16"))[..., 0], sample_image[..., 1]
    )
    shifted = decode_image(
        messages.make_image(sample_image[..., 1].astype(np.uint16) << bits - 8, "mono16")
    )
    assert np.abs(shifted[..., 0].astype(int) - sample_image[..., 1]).max() <= 1


@pytest.mark.parametrize("ambient", [7900, 29300])
def test_decode_image_stretches_thermal_contrast_but_not_noise(messages, ambient):
    samples = np.random.default_rng(0).normal(ambient, 4, (120, 160)).astype(np.uint16)
    assert decode_image(messages.make_image(samples, "mono16")).std() < 2
    samples[40:80, 60:90] += 1200
    rgb = decode_image(messages.make_image(samples, "mono16"))
    assert rgb[40:80, 60:90].min() > 240
    assert rgb[:40].max() < 15


def test_decode_image_keeps_dark_frame_dark_with_white_level(messages):
    message = messages.make_image(np.full((8, 8), 1003, np.uint16), "mono16")
    assert decode_image(message).max() == 250
    assert decode_image(message, IntensityScaler(4095)).max() == 62


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
@pytest.mark.parametrize("variant", ["8", "16", "png"])
def test_decode_image_demosaics_bayer_to_rgb(messages, blurred_image, pattern, variant):
    mosaic = np.empty(blurred_image.shape[:2], np.uint8)
    for index, letter in enumerate(pattern):
        cell = np.s_[index // 2 :: 2, index % 2 :: 2]
        mosaic[cell] = blurred_image[cell][..., "rgb".index(letter)]
    if variant == "png":
        message = messages.make_compressed(
            encode_image(mosaic, ".png"), f"bayer_{pattern}8; png compressed "
        )
    else:
        samples = mosaic.astype(np.uint16) * 257 if variant == "16" else mosaic
        message = messages.make_image(samples, f"bayer_{pattern}{variant}")
    assert compute_error(decode_image(message), blurred_image) < 2


def convert_to_bt601(rgb):
    matrix = [[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]
    planes = np.rint(rgb / 255 @ np.transpose(matrix) + [16, 128, 128]).astype(np.uint8)
    return planes.transpose(2, 0, 1)


@pytest.mark.parametrize("encoding", ["yuv422", "uyvy", "yuv422_yuy2", "yuyv"])
def test_decode_image_converts_packed_yuv_to_rgb(messages, blurred_image, encoding):
    y, u, v = convert_to_bt601(blurred_image)
    chroma = np.dstack([u[:, ::2], v[:, ::2]]).reshape(y.shape)
    samples = np.dstack([chroma, y] if encoding in ("yuv422", "uyvy") else [y, chroma])
    assert (
        compute_error(decode_image(messages.make_image(samples, encoding, pad=16)), blurred_image)
        < 2
    )


@pytest.mark.parametrize("encoding", ["nv12", "nv21"])
@pytest.mark.parametrize("layout", [{}, {"pad": 32}, {"step": 240}])
def test_decode_image_converts_planar_yuv_to_rgb(messages, blurred_image, encoding, layout):
    y, *chroma = convert_to_bt601(blurred_image)
    chroma = np.dstack(chroma if encoding == "nv12" else chroma[::-1])[::2, ::2]
    samples = np.vstack([y, chroma.reshape(-1, y.shape[1])])
    message = messages.make_image(samples, encoding, height=len(y), **layout)
    assert compute_error(decode_image(message), blurred_image) < 2


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tiff", ".bmp", ".webp"])
@pytest.mark.parametrize("format_name", ["", "jpeg", "mono8; png compressed "])
def test_decode_image_detects_compression_by_content(messages, blurred_image, suffix, format_name):
    message = messages.make_compressed(
        encode_image(blurred_image[..., ::-1], suffix) + bytes(5), format_name
    )
    assert compute_error(decode_image(message), blurred_image) < 2


@pytest.mark.parametrize("order", ORDERS)
def test_decode_image_uses_source_channel_order_for_tiff(messages, sample_image, order):
    payload = encode_image(reorder_channels(sample_image, order), ".tiff")
    message = messages.make_compressed(payload, f"{order}8; tiff compressed ")
    assert np.array_equal(decode_image(message), sample_image)


def test_decode_image_does_not_demosaic_bayer_converted_to_grey(messages, sample_image):
    payload = encode_image(sample_image[..., 1], ".jpg")
    message = messages.make_compressed(payload, "bayer_rggb8; jpeg compressed mono8")
    assert np.array_equal(decode_image(message), decode_image(messages.make_compressed(payload)))


def test_decode_image_accepts_16_bit_png_with_alpha(messages, sample_image):
    payload = encode_image(reorder_channels(sample_image, "bgra").astype(np.uint16) * 257, ".png")
    assert np.array_equal(decode_image(messages.make_compressed(payload)), sample_image)


@pytest.mark.parametrize(
    ("fields", "error_type", "expected_error"),
    [
        ({"data": np.zeros(0, np.uint8)}, MessageError, "data has 0 bytes"),
        ({"data": np.zeros(57599, np.uint8)}, MessageError, "needs 57600"),
        ({"step": 0}, MessageError, "step is 0"),
        ({"step": 479}, MessageError, "step is 479"),
        ({"step": 2**32 - 1}, MessageError, "data has"),
        ({"width": 0}, MessageError, "no pixels"),
        ({"encoding": "h264"}, EncodingError, "h264"),
        ({"encoding": "32FC1", "width": 120}, EncodingError, "float32"),
        ({"encoding": "8UC2"}, EncodingError, "2 channel"),
        ({"encoding": "yuyv", "width": 159}, MessageError, "even"),
        ({"encoding": "nv12", "height": 79}, MessageError, "even"),
        ({"width": 8193, "height": 8192}, TooLargeError, "over the limit"),
    ],
)
def test_decode_image_rejects_invalid_message_with_its_cause(
    messages, sample_image, fields, error_type, expected_error
):
    with pytest.raises(error_type, match=expected_error):
        decode_image(messages.make_image(sample_image, **fields))


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("fraction", [0, 0.001, 0.05, 0.5, 0.95])
def test_decode_image_rejects_truncated_payload(messages, sample_image, suffix, fraction):
    payload = encode_image(sample_image, suffix)
    with pytest.raises(PayloadError):
        decode_image(messages.make_compressed(payload[: int(fraction * len(payload))]))


@pytest.mark.parametrize("side", [8200, 30000])
@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_decode_image_rejects_huge_declared_size_without_allocating(
    messages, sample_image, suffix, side
):
    payload = bytearray(encode_image(sample_image, suffix))
    if suffix == ".png":
        struct.pack_into(">II", payload, 16, side, side)
        struct.pack_into(">I", payload, 29, zlib.crc32(payload[12:29]))
    else:
        struct.pack_into(">HH", payload, payload.index(b"\xff\xc0") + 5, side, side)
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError):
            decode_image(messages.make_compressed(payload))
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_decode_image_rejects_oversized_png_chunk_before_decoding(messages, sample_image):
    payload = bytearray(encode_image(sample_image, ".png"))
    struct.pack_into(">I", payload, payload.index(b"IDAT") - 4, 2**31 - 1)
    with pytest.raises(PayloadError, match="not a complete"):
        decode_image(messages.make_compressed(payload))


def test_decode_image_accepts_8k_frame(messages):
    message = messages.make_image(np.zeros((4320, 7680), np.uint8), "mono8")
    assert decode_image(message).shape == (4320, 7680, 3)


def try_decode(message):
    try:
        rgb = decode_image(message)
    except MessageError:
        return "rejected"
    assert (rgb.dtype, rgb.ndim, rgb.shape[2]) == (np.uint8, 3, 3)
    assert hasattr(message, "format") or rgb.shape[:2] == (message.height, message.width)
    return "decoded"


def test_decode_image_decodes_or_rejects_random_header_fields(messages):
    rng = np.random.default_rng(0)
    encodings = "rgb8 bgra16 mono16 bayer_rggb8 bayer_grbg16 yuyv nv21 8UC0 8UC9 16UC2 64F 8SC3 x"
    outcomes = set()
    for _ in range(3000):
        width, height, step = (int(rng.integers(limit)) for limit in (7, 7, 40))
        message = messages.make_image(
            rng.integers(0, 256, (1, rng.integers(300)), np.uint8),
            str(rng.choice(encodings.split())),
            width=width,
            height=height,
            step=step,
            is_bigendian=int(rng.integers(2)),
        )
        outcomes.add(try_decode(message))
    assert outcomes == {"decoded", "rejected"}


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tiff", ".bmp", ".webp"])
def test_decode_image_decodes_or_rejects_corrupt_payload(messages, sample_image, suffix):
    rng = np.random.default_rng(0)
    clean = np.frombuffer(encode_image(sample_image[:12, :16], suffix), np.uint8)
    outcomes = []
    for _ in range(200):
        payload = clean.copy()
        payload[rng.integers(len(payload), size=4)] = rng.integers(256, size=4)
        outcomes.append(try_decode(messages.make_compressed(payload)))
    assert "rejected" in outcomes


def test_decoders_agree_on_raw_and_compressed_topics_of_real_bags(data_dir):
    by_topic = {}
    for path in (data_dir / "bags").glob("*.bag"):
        with AnyReader([path]) as reader:
            for connection, _, raw in reader.messages():
                by_topic[connection.topic] = reader.deserialize(raw, connection.msgtype)
    for camera in ("hand_color", "hand_mono", "frontleft"):
        raw, jpeg = (
            by_topic[f"/spot/camera/{camera}/image{suffix}"] for suffix in ("", "/compressed")
        )
        assert decode_image(raw).std() > 10
        # Blurred, because JPEG drops the sensor's noise.
        assert (
            compute_error(*(cv2.blur(decode_image(message), (5, 5)) for message in (raw, jpeg)))
            < 1.5
        )
    metres = decode_depth(by_topic["/spot/depth/frontleft/image"]).to_metres()
    assert 0.3 < np.nanmedian(metres) < 5
    for transport in ("compressed", "compressedDepth"):
        decompressed = decode_depth(
            by_topic[f"/spot/depth/frontleft/image/{transport}"]
        ).to_metres()
        assert np.array_equal(metres, decompressed, equal_nan=True)
