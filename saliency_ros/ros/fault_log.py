"""Counts of sensor faults, for the node's diagnostics and replay's warnings."""

from dataclasses import dataclass
from time import monotonic

from saliency_ros.core.faults import FaultReport, SensorFault
from saliency_ros.core.result import Result


@dataclass
class FaultRecord:
    """The history of one `SensorFault`."""

    is_blind: bool
    """Whether the fault makes a frame blind; otherwise it is a warning."""
    report: FaultReport
    """Its last occurrence."""
    frame_count: int = 0
    last_time: float = 0.0
    """The time of its last occurrence, in seconds on the monotonic clock."""


class FaultLog:
    """The faults of one stream, in order of first occurrence."""

    def __init__(self) -> None:
        self.faults: dict[SensorFault, FaultRecord] = {}
        self.is_blind = False
        """Whether the last result was blind."""

    def add(self, result: Result) -> None:
        """Count the faults of `result`."""
        self.is_blind = result.fault is not None
        for report in filter(None, (result.fault, *result.stream_faults)):
            new_record = FaultRecord(report is result.fault, report)
            record = self.faults.setdefault(report.fault, new_record)
            record.report, record.last_time = report, monotonic()
            record.frame_count += 1
