from fractions import Fraction

import av
import numpy as np
import pytest

from saliency_ros.io.video import VideoReader, VideoWriter, _is_complete_mp4


def write_video(path, milliseconds, codec, corrupt_indices=()):
    """Write a frame of intensity 10 × index at each of `milliseconds`, and return a reader."""
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, rate=25)
        context = stream.codec_context
        context.width, context.height = 64, 48
        context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        context.time_base = Fraction(1, 25 if path.suffix == ".avi" else 1000)
        context.gop_size = 1 if corrupt_indices else 5
        packets = []
        for index, time in enumerate(milliseconds):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 10 * index, np.uint8), "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            packets += stream.encode(frame)
        for index, packet in enumerate(packets + stream.encode(None)):
            if index in corrupt_indices:
                packet.update(b"\x55" * packet.size)
            file.mux(packet)
    return VideoReader(path)


def read_timed_frames(video):
    return [
        (round(rgb.mean() / 10), round(1000 * seconds))
        for seconds, rgb in video.iter_timed_frames()
    ]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_video_reader_with_variable_rate_yields_frame_timestamps(tmp_path, name):
    times = [*range(0, 400, 40), 970, 3000, 5170, 5210]
    video = write_video(tmp_path / name, times, "mpeg4")
    assert read_timed_frames(video) == list(enumerate(times))
    assert video.lost_count == 0


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "mjpeg"), ("a.mp4", "libx264")])
@pytest.mark.parametrize("corrupt_indices", [[4], [0], [5, 6, 7]])
def test_video_reader_skips_and_counts_corrupt_frames(tmp_path, name, codec, corrupt_indices):
    video = write_video(tmp_path / name, range(0, 480, 40), codec, corrupt_indices)
    expected = [(index, 40 * index) for index in range(12) if index not in corrupt_indices]
    assert read_timed_frames(video) == expected
    assert video.lost_count == len(corrupt_indices)


def test_is_complete_mp4_is_false_for_every_truncation(tmp_path):
    path = tmp_path / "a.mp4"
    with VideoWriter(path, 30) as writer:
        writer.write_frame(np.zeros((16, 16, 3), np.uint8))
    content = path.read_bytes()
    assert _is_complete_mp4(path)
    for length in range(len(content)):
        path.write_bytes(content[:length])
        assert not _is_complete_mp4(path), length
