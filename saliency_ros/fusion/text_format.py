"""The syntax that rule and logistic files share: a format name, a version and detector names."""

from pathlib import Path

from saliency_ros.detectors import DETECTORS
from saliency_ros.errors import WeightsError

MAX_BYTES = 4_000_000


def read_lines(path: Path, *, format_name: str, version: int) -> list[tuple[str, str]]:
    """Return (location, text) for each line of `path` between the header and `end`.

    The header must be `format_name` and `version`. The text is in lower case, without comments. The
    location is the path and line number, for error messages.
    """
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise WeightsError(f"{path}: {error.strerror}") from error
    lines = [
        (f"{path}, line {line_number}", " ".join(tokens))
        for line_number, line in enumerate(text.lower().split("\n"), 1)
        if (tokens := line.partition("#")[0].split())
    ]
    actual_name, _, actual_version = lines[0][1].partition(" ") if lines else ("", "", "")
    if actual_name != format_name:
        raise WeightsError(f"{path}: not UTF-8 text that starts with '{format_name} {version}'")
    if actual_version != str(version):
        message = f"{path}: format version {actual_version!r}; this release reads {version}"
        raise WeightsError(message)
    if len(text) > MAX_BYTES:
        raise WeightsError(f"{path}: longer than {MAX_BYTES:,} characters")
    if lines[-1][1] != "end":
        raise WeightsError(f"{path}: the last line must be 'end'; the file may be truncated")
    return lines[1:-1]


def check_detectors(location: str, names: list[str]) -> tuple[str, ...]:
    """Return `names` if they are distinct detectors, or raise WeightsError with `location`."""
    for name in names:
        if name not in DETECTORS:
            raise WeightsError(f"{location}: {name!r} is not one of {', '.join(DETECTORS)}")
        if names.count(name) > 1:
            raise WeightsError(f"{location}: {name} is named twice")
    if not names:
        raise WeightsError(f"{location}: no detector is named")
    return tuple(names)
