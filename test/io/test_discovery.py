from pathlib import Path

import numpy as np
import pytest

from saliency_ros.errors import InputError
from saliency_ros.io.discovery import find_media, read_frames
from saliency_ros.io.file_names import make_unique_names
from saliency_ros.io.images import write_image
from saliency_ros.io.video import VideoReader, VideoWriter


def make_red_image(intensity, shape=(48, 64)):
    return np.full((*shape, 3), (intensity, 0, 0), np.uint8)


def test_read_frames_yields_images_and_videos_in_natural_order(tmp_path):
    write_image(tmp_path / "2.png", make_red_image(50))
    write_image(tmp_path / "10.PNG", make_red_image(100))
    with VideoWriter(tmp_path / "11 фильм.MP4", 12.5) as writer:
        writer.write_frame(make_red_image(150))
        writer.write_frame(make_red_image(200, (31, 33)))
    (tmp_path / "notes.txt").write_text("x")
    (tmp_path / "loop").symlink_to(tmp_path)
    means = [frame.mean(axis=(0, 1)) for frame in read_frames(tmp_path)]
    np.testing.assert_allclose(
        means, [(intensity, 0, 0) for intensity in (50, 100, 150, 200)], atol=6
    )
    video = VideoReader(tmp_path / "11 фильм.MP4")
    assert (video.rate, video.frame_count) == (12.5, 2)


def test_find_media_and_video_reader_name_invalid_path(tmp_path):
    with pytest.raises(InputError, match="contains no images or videos"):
        find_media(tmp_path)
    with pytest.raises(InputError, match="missing does not exist"):
        find_media(tmp_path / "missing")
    (tmp_path / "a.mp4").write_text("not a video")
    with pytest.raises(InputError, match=r"a\.mp4: it is corrupt"):
        VideoReader(tmp_path / "a.mp4")


def test_make_unique_names_uses_stems_unless_they_collide():
    paths = ["/x/a.jpg", "/x/a.png", "/y/A.jpg", "/z/x/a.jpg", "/x/b.jpg", "/x/x-a.png.png"]
    names = ["x-a.jpg", "x-a.png-2", "y-A.jpg", "x-a.jpg-2", "b", "x-a.png"]
    assert make_unique_names([Path(path) for path in paths]) == names
