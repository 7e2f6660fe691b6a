"""Decodes H.264, H.265 and VP9 streams, whose frames reference earlier packets."""

import re
from typing import Any, NamedTuple

import numpy as np
from rosbags.image.image import convert_color

from saliency_ros.core.arrays import Array
from saliency_ros.core.settings import MAX_PIXELS
from saliency_ros.ros.decoding.errors import EncodingError, MessageError, PayloadError
from saliency_ros.ros.decoding.h264 import FrameGapDetector
from saliency_ros.ros.decoding.packet_loss import PacketLossDetector
from saliency_ros.ros.message_types import IMAGE_TYPES, Message, MessageFactory

VIDEO_TYPES = ("ffmpeg_image_transport_msgs/msg/FFMPEGPacket", "foxglove_msgs/msg/CompressedVideo")
"""The types that carry only video. A CompressedImage may carry it too."""
CAMERA_TYPES = (*IMAGE_TYPES, *VIDEO_TYPES)
"""The types that the image topic may have."""

# For each FFmpeg decoder, the codec and encoder names that messages use.
_CODEC_NAMES = {"h264": r"[hx]\.?264|avc", "hevc": r"[hx]\.?265|hevc", "vp9": "vp9"}
# The parameter sets that precede a key frame, for a stream that names no codec.
_PARAMETER_SETS = {"h264": rb"\0\0\x01[\x27\x47\x67]", "hevc": rb"\0\0\x01\x40\x01"}
# The headers of the NAL units that contain a slice.
_SLICES = {"h264": rb"\0\0\x01[\x01\x21\x41\x61\x25\x45\x65]", "hevc": rb"\0\0\x01[\x00-\x3f]"}
# Key-frame slices, or the parameter sets at a recovery point of a stream without key frames.
_KEY_FRAMES = {
    "h264": rb"\0\0\x01[\x25\x45\x65\x27\x47\x67]",
    "hevc": rb"\0\0\x01[\x20-\x2b\x40]",
    # The frame marker, each profile, and zeros for show_existing_frame and frame_type.
    "vp9": rb"\A[\x80-\x83\x90-\x93\xa0-\xa3\xb0\xb1]",
}
# FFMPEGPacket.encoding is "CODEC;PIXEL_FORMAT;ENCODING;ORIGINAL_ENCODING", or "CODEC/ENCODING".
_SINGLE_CHANNEL = re.compile(r"(?:[^;]*;[^;]*;|[^;]*/)(mono8|bayer_[rgb]{4}8)\b")
_LUMA_FORMATS = ("yuv420p", "yuvj420p", "nv12", "gray")
_START_CODES = (b"\0\0\x01", b"\0\0\0\x01")
_MAX_REORDER_DELAY = 64
"""Maximum number of packets between a frame's packet and the decoder's output of that frame."""
_MAX_PREAMBLE_BYTES = 1 << 16


class KeyFrameError(MessageError):
    """A packet references others that were lost or corrupt."""

    cause = "waiting for a key frame"


class VideoFrame(NamedTuple):
    """A decoded frame, which is converted to RGB only on demand."""

    header: Message
    frame: Any
    luma_encoding: str = ""
    """The image encoding of the luma plane, if the chroma planes are only padding."""

    @property
    def data(self) -> memoryview:
        """The luma plane, which accounts for most of the frame's memory."""
        return memoryview(self.frame.planes[0])

    def to_rgb(self) -> Array:
        """Return the frame as H×W×3 uint8 RGB."""
        if not self.luma_encoding or self.frame.format.name not in _LUMA_FORMATS:
            return self.frame.to_ndarray(format="rgb24")
        plane = self.frame.planes[0]
        luma = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)
        return convert_color(luma[: plane.height, : plane.width], self.luma_encoding, "rgb8")


def is_video(message: Message) -> bool:
    """Return whether `message` is a video packet rather than a self-contained image."""
    if hasattr(message, "pts") or hasattr(message, "timestamp"):
        return True
    if not hasattr(message, "format") or message.format == "zstd":
        return False
    is_vp9 = message.format.lower() == "vp9"
    return is_vp9 or bytes(message.data[:4]).startswith(_START_CODES)


class VideoDecoder:
    """One stream's decoder, which must be given every packet, in order."""

    def __init__(self, make: MessageFactory) -> None:
        self._make = make
        self._codec = self._luma_encoding = ""
        self._context: Any = None
        self._headers: dict[int, Message] = {}
        self._packet_count = 0
        self._preamble = b""
        self._has_references = False
        """Whether every frame that the next one references was decoded."""
        self._gap_detector = FrameGapDetector()
        self._pts_gaps, self._stamp_gaps = PacketLossDetector(), PacketLossDetector()

    def extract_images(self, message: Message) -> list[Message]:
        """Return `decode(message)` for a video packet, and `[message]` for an image."""
        return self.decode(message) if is_video(message) else [message]

    def decode(self, message: Message) -> list[VideoFrame]:
        """Return the frames that the packet `message` completes, or raise MessageError.

        That is one frame, unless the stream has B-frames. Each has the header of its own packet.
        """
        av = _import_pyav()
        data, self._preamble = self._preamble + bytes(message.data), b""
        self._open_codec(av, message, data)
        if not data:
            raise PayloadError("the video packet is empty")
        if self._codec in _SLICES and not re.search(_SLICES[self._codec], data):
            if not data.startswith(_START_CODES):
                raise PayloadError(f"{len(data)} bytes are not an Annex B {self._codec} packet")
            # Some encoders send their parameter sets in a message of their own.
            self._preamble = data if len(data) < _MAX_PREAMBLE_BYTES else b""
            return []
        packet = av.Packet(data)
        packet.pts = self._packet_count
        self._packet_count += 1
        if self._codec == "h264" and self._gap_detector.has_gap(data):
            self._has_references = False
        is_key_frame = bool(re.search(_KEY_FRAMES[self._codec], data))
        self._has_references |= is_key_frame
        is_suspect = self._codec == "vp9" and self._is_loss_suspected(message, is_key_frame)
        if self._has_references and not is_suspect:
            self._headers[packet.pts] = self._get_header(message)
        self._headers.pop(packet.pts - _MAX_REORDER_DELAY, None)
        had_references = self._has_references
        try:
            frames = self._attach_headers(self._context.decode(packet))
        except av.FFmpegError as error:
            self._has_references, frames = False, []
            if had_references:
                raise PayloadError(f"the {self._codec} packet is corrupt") from error
        if not frames and (is_suspect or not self._has_references):
            raise KeyFrameError(f"the {self._codec} stream cannot be decoded until a key frame")
        return frames

    def flush(self) -> list[VideoFrame]:
        """Return the frames that the decoder still buffers at the end of a stream."""
        context, self._context, self._codec = self._context, None, ""
        try:
            return self._attach_headers(context.decode(None)) if context else []
        except _import_pyav().FFmpegError:
            return []

    def _open_codec(self, av: Any, message: Message, data: bytes) -> None:
        name = message.format if hasattr(message, "format") else message.encoding
        self._luma_encoding = match[1] if (match := _SINGLE_CHANNEL.match(name)) else ""
        by_name = (codec for codec, regex in _CODEC_NAMES.items() if re.search(regex, name, re.I))
        by_content = (codec for codec, regex in _PARAMETER_SETS.items() if re.search(regex, data))
        codec = next(by_name, "") or next(by_content, self._codec)
        if not codec and data.startswith(_START_CODES):
            raise KeyFrameError("the video stream cannot be decoded until a key frame")
        if not codec:
            raise EncodingError(f"unknown video codec {name[:40]!r}")
        if codec != self._codec:
            self._codec, self._has_references = codec, False
            self._context = av.CodecContext.create(codec, "r")
            # FFmpeg would otherwise conceal errors, and its threads would delay frames.
            self._context.options = {"err_detect": "explode", "max_pixels": str(MAX_PIXELS)}
            self._context.thread_count = 1

    def _is_loss_suspected(self, message: Message, is_key_frame: bool) -> bool:
        pts, stamp = getattr(message, "pts", 0), self._get_header(message).stamp
        by_pts = self._pts_gaps.is_suspect(pts, is_key_frame=is_key_frame)
        by_stamp = self._stamp_gaps.is_suspect(
            stamp.sec * 10**9 + stamp.nanosec, is_key_frame=is_key_frame
        )
        # ffmpeg_image_transport's pts counts the encoded frames, so it has no jitter.
        return by_pts if pts else by_stamp

    def _attach_headers(self, frames: list[Any]) -> list[VideoFrame]:
        if any(frame.is_corrupt for frame in frames):
            self._has_references = False
        valid = [frame for frame in frames if frame.pts in self._headers and not frame.is_corrupt]
        return [
            VideoFrame(self._headers.pop(frame.pts), frame, self._luma_encoding) for frame in valid
        ]

    def _get_header(self, message: Message) -> Message:
        if hasattr(message, "header"):
            return message.header
        return self._make("std_msgs/msg/Header", stamp=message.timestamp, frame_id=message.frame_id)


def _import_pyav() -> Any:
    try:
        import av
    except ImportError:
        raise EncodingError('video needs PyAV; install it with pip install ".[video]"') from None
    return av
