import gzip
import struct

import numpy as np
import pytest

from saliency_ros.ros.decoding.depth import decode_depth
from saliency_ros.ros.decoding.errors import MessageError, PayloadError, TooLargeError
from saliency_ros.ros.decoding.image import decode_image
from saliency_ros.ros.decoding.zstd import zstd

COMPRESSORS = [lambda data: gzip.compress(data, mtime=0), zstd.compress]


def encode_payload(image, compress):
    fields = image.height, image.width, image.is_bigendian, image.step, len(image.encoding)
    return struct.pack("<IIBII", *fields) + image.encoding.encode() + compress(bytes(image.data))


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_zstd_round_trips_colour_and_depth(messages, sample_image, compress):
    payload = encode_payload(messages.make_image(sample_image[..., ::-1], "bgr8", pad=5), compress)
    assert np.array_equal(decode_image(messages.make_compressed(payload, "zstd")), sample_image)
    depth = messages.make_image(sample_image[..., 0] * np.uint16(9), "16UC1", big_endian=True)
    decoded = decode_depth(messages.make_compressed(encode_payload(depth, compress), "zstd"))
    assert np.array_equal(decoded.samples, sample_image[..., 0] * np.uint16(9))


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_zstd_rejects_payload_or_header_over_the_size_limit(messages, sample_image, compress):
    for fields, error in [
        ({"data": np.zeros(10**7, np.uint8)}, PayloadError),
        ({"step": 2**31}, TooLargeError),
        ({"width": 10**5, "height": 10**5}, TooLargeError),
    ]:
        with pytest.raises(error):
            decode_image(
                messages.make_compressed(
                    encode_payload(messages.make_image(sample_image, **fields), compress), "zstd"
                )
            )


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_zstd_parses_or_rejects_fuzzed_payload(messages, sample_image, run_fuzzer, compress):
    def parse(payload):
        decode_image(messages.make_compressed(payload, "zstd"))

    sample = encode_payload(messages.make_image(sample_image[:8, :8]), compress)
    assert run_fuzzer(parse, sample, MessageError, 2000, focus=24) == {"parsed", "rejected"}
