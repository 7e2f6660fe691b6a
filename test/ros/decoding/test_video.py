import sys

import cv2
import numpy as np
import pytest

from saliency_ros.ros.decoding.errors import EncodingError, MessageError
from saliency_ros.ros.decoding.image import decode_image
from saliency_ros.ros.decoding.video import VIDEO_TYPES, KeyFrameError, VideoDecoder, is_video
from saliency_ros.ros.message_types import get_stamp
from saliency_ros.ros.typestore import make_message

ENCODERS = ["libx264", "libx265"]


@pytest.fixture(scope="module")
def frames(sample_image):
    return [np.roll(cv2.GaussianBlur(sample_image, (0, 0), 3), 6 * index, 1) for index in range(12)]


@pytest.fixture
def make_packet(messages):
    def build(index, packet, format_name="", transport="image", **fields):
        header, data = messages.make_header(index), np.frombuffer(packet, np.uint8)
        if transport == "ffmpeg":
            return make_message(
                VIDEO_TYPES[0], header=header, encoding=format_name, data=data, **fields
            )
        if transport == "foxglove":
            stamp_fields = {"timestamp": header.stamp, "frame_id": header.frame_id}
            return make_message(VIDEO_TYPES[1], **stamp_fields, format=format_name, data=data)
        return make_message(
            "sensor_msgs/msg/CompressedImage", header=header, format=format_name, data=data
        )

    return build


def decode_stream(stream, frames):
    """Return the indices of the decoded frames, each checked against `frames`, and the errors."""
    decoder, decoded, errors = VideoDecoder(make_message), [], []
    for message in stream:
        try:
            decoded += decoder.decode(message)
        except MessageError as error:
            errors.append(error)
    decoded += decoder.flush()
    for frame in decoded:
        assert frame.header.frame_id == "camera"
        assert cv2.absdiff(decode_image(frame), frames[round(get_stamp(frame))]).mean() < 4
    return [round(get_stamp(frame)) for frame in decoded], errors


@pytest.mark.parametrize(
    ("encoder", "transport", "format_name"),
    [
        ("libx264", "image", "h264"),
        ("libx264", "image", ""),
        ("libx264", "ffmpeg", "h264_nvenc"),
        ("libx264", "foxglove", "h264"),
        ("libx265", "image", "H.265"),
        ("libx265", "image", "jpeg"),
        ("libx265", "ffmpeg", "hevc;yuv420p;bgr8;bgr8"),
        ("libx265", "foxglove", "h265"),
        ("libvpx-vp9", "foxglove", "vp9"),
    ],
)
def test_decoder_returns_one_frame_per_packet_without_b_frames(
    frames, encode_video, make_packet, encoder, transport, format_name
):
    stream = [
        make_packet(*packet, format_name, transport) for packet in encode_video(frames[:4], encoder)
    ]
    assert all(map(is_video, stream))
    decoder = VideoDecoder(make_message)
    assert [len(decoder.decode(message)) for message in stream] == [1] * 4
    assert decode_stream(stream, frames) == ([0, 1, 2, 3], [])


@pytest.mark.parametrize("encoder", ENCODERS)
def test_decoder_keeps_stamps_of_reordered_frames(frames, encode_video, make_packet, encoder):
    packets = encode_video(frames, encoder, b_frames=3)
    assert packets != sorted(packets)
    assert decode_stream([make_packet(*packet) for packet in packets], frames) == (
        list(range(12)),
        [],
    )


@pytest.mark.parametrize("encoder", ENCODERS)
@pytest.mark.parametrize("is_named", [False, True])
def test_decoder_waits_for_key_frame_after_late_start(
    frames, encode_video, make_packet, encoder, is_named
):
    packets = encode_video(frames, encoder, key_every=6)[2:]
    indices, errors = decode_stream(
        [make_packet(*packet, encoder * is_named) for packet in packets], frames
    )
    assert indices == list(range(6, 12))
    assert [type(error) for error in errors] == [KeyFrameError] * 4


@pytest.mark.parametrize(
    ("encoder", "fraction"), [("libx264", 0), ("libx264", 0.5), ("libx265", 0)]
)
def test_decoder_skips_to_key_frame_after_lost_or_truncated_packet(
    frames, encode_video, make_packet, encoder, fraction
):
    packets = encode_video(frames, encoder, key_every=6)
    truncated = packets[2][1][: int(fraction * len(packets[2][1]))]
    packets[2:3] = [(2, truncated)] if truncated else []
    indices, errors = decode_stream([make_packet(*packet) for packet in packets], frames)
    assert indices == [0, 1, *range(6, 12)]
    assert errors


@pytest.mark.parametrize("transport", ["image", "foxglove", "ffmpeg"])
@pytest.mark.parametrize("lost", [[0], [2], [3, 4], [6]])
def test_vp9_decoder_skips_to_key_frame_after_lost_packet(
    frames, encode_video, make_packet, transport, lost
):
    stream = [
        make_packet(index, packet, "vp9", transport, pts=index)
        for index, packet in encode_video(frames, "libvpx-vp9", key_every=6)
        if index not in lost
    ]
    indices, errors = decode_stream(stream, frames)
    assert indices == [index for index in range(12) if not lost[0] <= index < lost[0] // 6 * 6 + 6]
    assert {type(error) for error in errors} == {KeyFrameError}


@pytest.mark.parametrize(("transport", "dropped"), [("foxglove", [4]), ("ffmpeg", [])])
def test_vp9_decoder_continues_after_stamp_jitter(
    frames, encode_video, make_packet, transport, dropped
):
    stream = [
        make_packet(index + {3: -0.3, 4: 0.4}.get(index, 0), packet, "vp9", transport, pts=index)
        for index, packet in encode_video(frames, "libvpx-vp9")
    ]
    assert set(decode_stream(stream, frames)[0]) >= set(range(12)) - set(dropped)


@pytest.mark.parametrize("template", ["h264;yuv420p;{0};{0}", "h264/{0}"])
@pytest.mark.parametrize("encoding", ["mono8", "bayer_rggb8", "bayer_grbg8"])
def test_decoder_reads_single_channel_image_from_luma_plane(
    frames, encode_video, make_packet, messages, template, encoding
):
    channels = {"mono8": [1] * 4, "bayer_rggb8": [0, 1, 1, 2], "bayer_grbg8": [1, 0, 2, 1]}[
        encoding
    ]
    mosaic = np.tile(np.reshape(channels, (2, 2)), (60, 80))
    samples = np.take_along_axis(frames[0], mosaic[..., None], 2)[..., 0]
    # As in ffmpeg_encoder_decoder, the chroma planes are zeros.
    ((_, packet),) = encode_video([np.vstack([samples, 0 * samples[:60]])])
    message = make_packet(0, packet, template.format(encoding), "ffmpeg")
    (frame,) = VideoDecoder(make_message).decode(message)
    expected = decode_image(messages.make_image(samples, encoding))
    assert cv2.absdiff(decode_image(frame), expected).mean() < 2


@pytest.mark.parametrize("b_frames", [0, 3])
def test_decoder_drops_nothing_when_frame_num_wraps(frames, encode_video, make_packet, b_frames):
    packets = encode_video(frames * 6, b_frames=b_frames)
    assert decode_stream([make_packet(*packet) for packet in packets], frames * 6) == (
        list(range(72)),
        [],
    )


def test_decoder_accepts_parameter_sets_in_separate_message(frames, encode_video, make_packet):
    (_, first), *rest = encode_video(frames[:3])
    slice_start = first.index(b"\0\0\x01\x65")
    packets = [(0, first[:slice_start]), (0, first[slice_start:]), *rest]
    assert decode_stream([make_packet(*packet, "h264") for packet in packets], frames) == (
        [0, 1, 2],
        [],
    )


def test_decoder_reports_unknown_codec_and_missing_pyav(
    frames, encode_video, make_packet, monkeypatch
):
    with pytest.raises(EncodingError, match="unknown video codec 'theora'"):
        VideoDecoder(make_message).decode(make_packet(0, b"abcd", "theora", "ffmpeg"))
    message = make_packet(*encode_video(frames[:1])[0])
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(EncodingError, match=r"\[video\]"):
        VideoDecoder(make_message).decode(message)


@pytest.mark.parametrize("encoder", ENCODERS)
def test_decoder_parses_or_rejects_fuzzed_packet(
    frames, encode_video, make_packet, run_fuzzer, encoder
):
    def parse(packet):
        for frame in VideoDecoder(make_message).decode(make_packet(0, packet)):
            decode_image(frame)

    sample = encode_video([frames[0][:64, :64].copy()], encoder)[0][1]
    assert run_fuzzer(parse, sample, MessageError, 200) == {"parsed", "rejected"}
