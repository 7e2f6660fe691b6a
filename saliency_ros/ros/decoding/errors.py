"""Exceptions for camera messages that cannot be decoded."""

from saliency_ros.core.settings import MAX_PIXELS
from saliency_ros.errors import FrameError


class MessageError(FrameError):
    """A message that cannot be decoded. Diagnostics count these by their class's `cause`."""

    cause = "malformed"


class EncodingError(MessageError):
    """The encoding is unknown, or wrong for the topic."""

    cause = "unknown encoding"


class PayloadError(MessageError):
    """The compressed data is truncated, corrupt or not an image."""

    cause = "broken payload"


class TooLargeError(MessageError):
    """The frame's actual or declared size exceeds the limit."""

    cause = "too large"


def check_frame_size(width: int, height: int) -> None:
    """Raise MessageError if `width`×`height` is 0 or over MAX_PIXELS; call before allocating."""
    if width * height > MAX_PIXELS:
        raise TooLargeError(f"a frame of {width}×{height} is over the limit of {MAX_PIXELS} pixels")
    if width * height == 0:
        raise MessageError(f"a frame of {width}×{height} has no pixels")
