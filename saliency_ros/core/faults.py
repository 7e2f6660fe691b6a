"""Sensor faults, from which `Result.blind`, `Result.warnings` and the diagnostics are formatted."""

from enum import Enum
from typing import NamedTuple


class SensorFault(Enum):
    """A type of fault. Its value is the name that the user docs and the diagnostics give."""

    ALL_IGNORED = "all ignored"
    BLACK_FRAME = "black frame"
    WHITE_OUT = "white-out"
    COVERED_LENS = "covered lens"
    BLANK_FRAME = "blank frame"
    NO_GROUND = "no ground"
    NO_DEPTH = "no depth readings"
    NO_DISTANCE = "object without a distance"
    NO_POSE = "no pose"
    FROZEN_CAMERA = "frozen camera"
    REPEATED_PIXELS = "repeated pixels"
    BAD_STAMPS = "bad stamps"

    def report(self, detail: str) -> "FaultReport":
        """Return an occurrence of this fault, with `detail` as its explanation for the user."""
        return FaultReport(self, detail)


class FaultReport(NamedTuple):
    """One occurrence of a fault. `str` gives its message."""

    fault: SensorFault
    detail: str

    def __str__(self) -> str:
        return f"{self.fault.value}: {self.detail}"
