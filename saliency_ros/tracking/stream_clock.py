"""A stream's strictly increasing time, also under invalid stamps."""

from time import monotonic

from saliency_ros.core.faults import FaultReport, SensorFault

MAX_JITTER_S = 0.3
"""A stamp that goes back further restarts the stream, as when a bag loops."""
RECOVERY_FRAMES = 60
"""The consecutive increasing stamps after which the stamps are used again."""
MIN_PERIOD_S = 1 / 60
"""The minimum step by arrival time, since frames can arrive in bursts."""
MIN_PAUSE_S = 1.5
"""A longer step between stamps is a real pause, even at a resolution of whole seconds."""
BAD_STAMPS = SensorFault.BAD_STAMPS.report("repeated, zero or decreasing; tracking by arrival time")


class StreamClock:
    """Advances by the stamps, or by arrival times while the stamps repeat or jitter."""

    def __init__(self) -> None:
        self.time, self._recovery_count = 0.0, 0
        self._last: tuple[float, float] | None = None

    @property
    def fault(self) -> FaultReport | None:
        """BAD_STAMPS while the clock uses arrival times."""
        return BAD_STAMPS if self._recovery_count else None

    def advance(self, stamp: float, arrival: float | None = None) -> bool:
        """Advance `time` to a frame, and return whether the stream restarts with it.

        `stamp` and `arrival` are in seconds; an `arrival` of None means now.
        """
        arrival = monotonic() if arrival is None else arrival
        last, self._last = self._last, (stamp, arrival)
        if last is None or (step := stamp - last[0]) < -MAX_JITTER_S:
            self._recovery_count = 0
            return True
        self._recovery_count = RECOVERY_FRAMES if step <= 0 else max(self._recovery_count - 1, 0)
        if self._recovery_count and step < MIN_PAUSE_S:
            step = max(arrival - last[1], MIN_PERIOD_S)
        self.time += step
        return False
