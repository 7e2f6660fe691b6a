"""The package's exceptions. Each message is one line that names the cause."""


class SaliencyError(Exception):
    """Base class of every error that the package raises."""


class SettingError(SaliencyError, ValueError):
    """A setting has an unknown name or an invalid value."""


class FrameError(SaliencyError, ValueError):
    """One frame is invalid; the stream can continue with the next."""


class InputError(SaliencyError):
    """An image file, video, data set, bag or output path is invalid or inaccessible."""


class OutputError(SaliencyError):
    """An output cannot be written completely."""


class ChildError(SaliencyError):
    """A subprocess exited without returning a result."""


class WeightsError(SaliencyError):
    """A rule or weights file is missing, corrupt or made for another model."""


class DeviceError(SaliencyError):
    """The GPU was requested and is unavailable or failed its self-test."""


def format_error(error: Exception) -> str:
    """Return the message of `error` on one line, for use inside another message."""
    return " ".join(str(error).split())
