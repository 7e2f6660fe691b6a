"""Reading of video files and webcams, and writing of MP4 files."""

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2

from saliency_ros.core.arrays import Array
from saliency_ros.errors import InputError, OutputError
from saliency_ros.io.file_names import to_opencv_path

VIDEO_SUFFIXES = frozenset(
    (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts", ".gif")
)
_MP4_SUFFIXES = (".mp4", ".m4v", ".mov")
DEFAULT_FRAME_RATE = 30.0
"""Frames per second, for a source that reports no rate."""
_MAX_READ_FAILURES = 1000
"""The maximum number of consecutive failed reads before a file is considered ended."""


class VideoReader:
    """Reads `source`, a video file or a webcam index. Iteration yields H×W×3 uint8 RGB frames."""

    def __init__(self, source: Path | int) -> None:
        self.source = source
        with self._open_capture() as capture:
            rate = capture.get(cv2.CAP_PROP_FPS)
            self.rate: float = rate if math.isfinite(rate) and rate > 0 else DEFAULT_FRAME_RATE
            self.frame_count: int = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
            """The frame count that the file reports, or 0 if it reports none."""
        self.lost_count = 0
        """The number of corrupt or missing frames in the last complete iteration."""

    def __iter__(self) -> Iterator[Array]:
        return (rgb for _, rgb in self.iter_timed_frames())

    def iter_timed_frames(self) -> Iterator[tuple[float, Array]]:
        """Yield (seconds from the start, H×W×3 uint8 RGB) for each decodable frame."""
        count, corrupt, failures, seconds = 0, 0, 0, None
        # End of file and a corrupt frame both fail; only a later success distinguishes them.
        max_failures = 0 if isinstance(self.source, int) else _MAX_READ_FAILURES
        with self._open_capture() as capture:
            while failures <= max_failures:
                success, bgr = capture.read()
                if not success:
                    failures += 1
                    continue
                pts = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                if seconds is None:
                    seconds = pts if pts > 0 else failures / self.rate
                else:
                    # A raw stream has no timestamps, and OpenCV 4.5 loses those of the last frames.
                    seconds = pts if pts > seconds else seconds + (failures + 1) / self.rate
                count, corrupt, failures = count + 1, corrupt + failures, 0
                yield seconds, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
        if seconds is None:
            raise InputError(f"cannot read {self.source}: no frame can be decoded")
        # Other containers only estimate their length, from the duration and a rate that may vary.
        is_exact = isinstance(self.source, Path) and self.source.suffix.lower() in _MP4_SUFFIXES
        covered = count if is_exact else max(count, round(seconds * self.rate) + 1)
        missing = self.frame_count - covered
        truncated = missing if missing > 0.02 * self.frame_count + (not is_exact) else 0
        self.lost_count = max(corrupt, truncated)

    @contextmanager
    def _open_capture(self) -> Iterator[Any]:
        if isinstance(self.source, int):
            capture, message = cv2.VideoCapture(self.source), f"cannot open webcam {self.source}"
        else:
            capture = cv2.VideoCapture(to_opencv_path(self.source))
            message = f"cannot read {self.source}: it is corrupt, or not a supported video format"
        try:
            if not capture.isOpened():
                raise InputError(message)
            yield capture
        finally:
            capture.release()


class VideoWriter:
    """Writes the MP4 file `path` at `rate` frames per second, in the size of the first frame."""

    def __init__(self, path: Path, rate: float) -> None:
        self._path, self._rate = path, rate
        self._writer: Any = None
        self._size = (0, 0)

    def __enter__(self) -> "VideoWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write_frame(self, rgb: Array) -> None:
        """Append `rgb`, an H×W×3 uint8 frame, resized if necessary."""
        if self._writer is None:
            self._open(rgb)
        if (rgb.shape[1], rgb.shape[0]) != self._size:
            rgb = cv2.resize(rgb, self._size, interpolation=cv2.INTER_AREA)
        self._writer.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))

    def close(self) -> None:
        """Finalise the file. Raise OutputError if it is incomplete; OpenCV does not report that."""
        if self._writer is not None:
            self._writer.release()
            self._writer = None
            if not _is_complete_mp4(self._path):
                cause = _find_write_error(self._path)
                raise OutputError(f"cannot write {self._path.name}: {cause}")

    def _open(self, rgb: Array) -> None:
        height, width = rgb.shape[:2]
        self._size = (width + width % 2, height + height % 2)  # 4:2:0 needs even sizes.
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_bytes(b"\0")  # Raises on a full disk, unlike OpenCV.
        # MPEG-4 is the encoder that every OpenCV build has; its time base has 16 bits.
        rate = round(min(max(self._rate, 0.1), 600), 2)
        codec = cv2.VideoWriter.fourcc(*"mp4v")
        writer = cv2.VideoWriter(to_opencv_path(self._path), codec, rate, self._size)
        if not writer.isOpened():
            self._path.unlink(missing_ok=True)
            raise InputError(f"OpenCV cannot write {self._path.name} at {width}×{height}")
        self._writer = writer


def _is_complete_mp4(path: Path) -> bool:
    """Return whether the boxes of `path` span the file and include the final `moov` box."""
    size, start, box_types = path.stat().st_size, 0, set()
    with path.open("rb") as file:
        while start < size:
            file.seek(start)
            length, box_type, extended = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
            length = extended if length == 1 else length
            if length < 8:
                return False
            box_types.add(box_type)
            start += length
    return start == size and b"moov" in box_types


def _find_write_error(path: Path) -> str:
    """Return the operating system's error message for an attempt to append to `path`."""
    try:
        with path.open("ab") as file:
            file.write(bytes(1 << 20))
    except OSError as error:
        return str(error.strerror)
    return "the file is incomplete"
