"""The node's diagnostic statuses, which explain missing outputs. Imports no rclpy."""

from collections import Counter, deque
from collections.abc import Collection
from dataclasses import dataclass, field
from statistics import median
from time import monotonic
from typing import NamedTuple

from saliency_ros.ros.processor import Processor

OK, WARN, ERROR = 0, 1, 2
RATE_WINDOW_S = 3.0
NO_POSE_EFFECT = "objects are in the camera's frame, and are not mapped"
DROPPED_STALE, DROPPED_OVER_RATE = "overtaken by a newer one", "over max_rate"


class Problem(NamedTuple):
    """A condition: its constant `key`, and a `detail` that may vary while it lasts."""

    key: str
    detail: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, self))


class Status(NamedTuple):
    """One entry of /diagnostics, with the `key` and `detail` of a `Problem`."""

    level: int
    key: str
    detail: str
    values: dict[str, str]

    @property
    def message(self) -> str:
        """The text of the entry."""
        return str(Problem(self.key, self.detail))


@dataclass
class InputState:
    """The connection state and message count of one subscribed topic."""

    topic: str
    remapped: bool = False
    publisher_count: int = 0
    mismatch: Problem | None = None
    qos: str = ""
    received_count: int = 0
    last_received_time: float = field(default_factory=monotonic)

    def describe_timeout(self, timeout: float) -> Problem | None:
        """Return why no message arrives, or None if one arrived within `timeout` seconds."""
        elapsed = monotonic() - self.last_received_time
        if self.mismatch or elapsed < timeout:
            return self.mismatch
        if not self.publisher_count:
            return Problem(f"no publisher on {self.topic}")
        if self.received_count:
            return Problem("stale", f"nothing on {self.topic} for {elapsed:.0f} s")
        cause = "its publisher is idle, or its frames are too large for its DDS settings"
        return Problem(f"nothing has arrived on {self.topic}", cause)

    def get_values(self) -> dict[str, str]:
        """Return the key-value pairs of the topic's status."""
        connection = {"topic": self.topic, "publishers": str(self.publisher_count), "qos": self.qos}
        return connection | {"received": str(self.received_count)}


class _FrameTiming(NamedTuple):
    end_time: float
    duration: float
    age: float | None


class StreamHealth:
    """The frame statistics of one stream, and the statuses derived from them."""

    def __init__(self, image: InputState, depth: InputState, camera_info: InputState) -> None:
        self._image, self._depth, self._camera_info = image, depth, camera_info
        self._dropped = Counter({DROPPED_STALE: 0, DROPPED_OVER_RATE: 0})
        self._timings: deque[_FrameTiming] = deque(maxlen=1000)
        self._failure, self._failure_time, self._is_failing = "", 0.0, False
        self._frame_count, self._pair_count, self._pair_time = 0, 0, monotonic()

    def record_skip(self, cause: str, count: int = 1) -> None:
        """Count `count` frames that were dropped deliberately, under `cause`."""
        self._dropped[cause] += count

    def record_failure(self, cause: str, message: str) -> None:
        """Count an invalid frame under `cause`, and keep its error `message`."""
        self._dropped[cause] += 1
        self._failure, self._failure_time, self._is_failing = message, monotonic(), True

    def record_frame(self, duration: float, age: float | None) -> None:
        """Count a frame processed in `duration` seconds, `age` seconds after its stamp, if any."""
        self._frame_count, self._is_failing = self._frame_count + 1, False
        self._timings.append(_FrameTiming(monotonic(), duration, age))

    def get_frame_status(self, processor: Processor, *, idle: bool) -> Status:
        """Return the status of the 2D outputs; `idle` means that no output has a subscriber."""
        now, timeout = monotonic(), processor.settings.stale_after
        recent = [timing for timing in self._timings if now - timing.end_time < RATE_WINDOW_S]
        ages = [timing.age for timing in recent if timing.age is not None]
        interval = recent[-1].end_time - recent[0].end_time if recent else 0
        values = self._image.get_values() | {
            "answered": str(self._frame_count),
            **{f"dropped: {cause}": str(count) for cause, count in self._dropped.items()},
            "rate (Hz)": f"{(len(recent) - 1) / interval if interval else 0:.1f}",
            "processing (ms)": _format_median_ms([timing.duration for timing in recent]),
            "latency (ms)": _format_median_ms(ages),
            "model": processor.settings.model,
            "device": describe_devices(processor),
        }
        if cause := self._image.describe_timeout(timeout):
            return Status(ERROR, *cause, values)
        if idle:
            return Status(OK, "idle", "no output has a subscriber", values)
        if self._is_failing or (self._failure and now - self._failure_time < timeout):
            level = ERROR if self._is_failing else WARN
            return Status(level, "dropping frames", self._failure, values)
        if ages and abs(ages[-1]) > timeout:
            lag = f"{self._image.topic} is {ages[-1]:.1f} s behind the node's clock"
            remedy = "with a bag or a simulator, set use_sim_time and publish /clock"
            return Status(WARN, "stale stamps", f"{lag}; {remedy}", values)
        key = "running" if self._frame_count else "waiting for the first frame"
        return Status(OK, key, "", values)

    def get_calibration_status(self, processor: Processor, *, needed: bool) -> Status:
        """Return the status of the bearings; `needed` means that a 3D output has a subscriber."""
        state, assembler = self._camera_info, processor.assembler
        if error := assembler.calibration_error:
            return Status(WARN, "no calibration", f"{state.topic}: {error}", state.get_values())
        if text := "; ".join(assembler.calibration_warnings):
            return Status(
                WARN, "doubtful calibration", f"{state.topic}: {text}", state.get_values()
            )
        if assembler.camera_info is not None:
            return Status(OK, "calibrated", "", state.get_values())
        cause = state.describe_timeout(processor.settings.stale_after)
        expected = needed or state.remapped or state.publisher_count or self._depth.publisher_count
        level = WARN if expected and cause else OK
        return Status(level, "no calibration", str(cause or "waiting for it"), state.get_values())

    def get_depth_status(self, processor: Processor, *, needed: bool, used: bool) -> Status:
        """Return the status of the 3D outputs; `used` means that a requested output uses depth."""
        status = self._get_pairing_status(processor, needed=needed, used=used)
        warnings = "; ".join(processor.assembler.depth_aligner.warnings)
        if status.level == OK and used and warnings:
            return Status(WARN, "doubtful depth", f"{self._depth.topic}: {warnings}", status.values)
        if status.level == OK or not processor.pipeline.uses_depth:
            return status
        details = filter(None, (status.detail, "continuing from colour alone"))
        return status._replace(detail="; ".join(details))

    def _get_pairing_status(self, processor: Processor, *, needed: bool, used: bool) -> Status:
        now, state, settings = monotonic(), self._depth, processor.settings
        assembler, timeout = processor.assembler, settings.stale_after
        values = state.get_values() | {"paired": str(assembler.depth_count)}
        if assembler.depth_count != self._pair_count or not used:
            self._pair_count, self._pair_time = assembler.depth_count, now
        if cause := state.describe_timeout(timeout):
            if assembler.pose_count and not assembler.pose_error and not processor.requires_depth:
                return Status(OK, "no depth", "objects are localised by ground contact", values)
            expected = needed or state.remapped or state.publisher_count or processor.requires_depth
            return Status(WARN if expected else OK, "no depth", str(cause), values)
        if not used:
            return Status(OK, "idle", "no output that uses depth has a subscriber", values)
        if assembler.camera_info is None or assembler.calibration_error:
            level = WARN if state.received_count else OK
            return Status(level, "no 3D without a calibration", "", values)
        if assembler.depth_error:
            return Status(WARN, "unusable depth", f"{state.topic}: {assembler.depth_error}", values)
        if now - self._pair_time < timeout:
            key = "pairing" if assembler.depth_count else "waiting for a pair"
            return Status(OK, key, "", values)
        offset = assembler.queue.get_depth_offset()
        if offset is None or not self._timings or self._timings[-1].end_time < now - timeout:
            return Status(WARN, "no 3D without frames", "", values)
        detail = f"the nearest stamp on {state.topic} is {offset:+.3f} s from the image's"
        limit = f"depth_tolerance is {settings.depth_tolerance:g}"
        return Status(WARN, "depth never pairs", f"{detail}, and {limit}", values)


def get_sensor_status(processor: Processor) -> Status:
    """Return the status of the most severe sensor fault within `stale_after` seconds."""
    log, timeout = processor.fault_log, processor.settings.stale_after
    values = {f"frames: {fault.value}": str(r.frame_count) for fault, r in log.faults.items()}
    recent = [record for record in log.faults.values() if monotonic() - record.last_time < timeout]
    if not recent:
        return Status(OK, "not blind", "", values)
    worst = max(recent, key=lambda record: (record.is_blind, record.last_time))
    level = ERROR if worst.is_blind and log.is_blind else WARN
    key = f"{'blind, ' if worst.is_blind else ''}{worst.report.fault.value}"
    return Status(level, key, worst.report.detail, values)


def get_pose_status(processor: Processor, tf_topics: Collection[str]) -> Status:
    """Return the status of the camera's pose; `tf_topics` is empty if tf2_msgs is not installed."""
    assembler, fixed = processor.assembler, processor.settings.fixed_frame
    values = {"fixed_frame": assembler.fixed_frame or fixed, "posed": str(assembler.pose_count)}
    if not fixed:
        return Status(OK, "no pose", f"fixed_frame is empty; {NO_POSE_EFFECT}", values)
    if not tf_topics:
        return Status(OK, "no pose", f"tf2_msgs is not installed; {NO_POSE_EFFECT}", values)
    if not assembler.tf_buffer:
        cause = f"no message on {' or '.join(tf_topics)}"
        return Status(OK, "no pose", f"{cause}; {NO_POSE_EFFECT}", values)
    if assembler.pose_error:
        return Status(WARN, "no pose", f"{assembler.pose_error}; {NO_POSE_EFFECT}", values)
    if assembler.pose_warnings:
        return Status(WARN, "doubtful pose", "; ".join(assembler.pose_warnings), values)
    key = "posed" if assembler.pose_count else "waiting for a calibrated frame"
    return Status(OK, key, "", values)


def describe_devices(processor: Processor) -> str:
    """Return the devices of the kernels and the networks, as one line."""
    return ", ".join(f"{name}: {device}" for name, device in processor.pipeline.devices.items())


def _format_median_ms(seconds: list[float]) -> str:
    return f"{1000 * median(seconds):.1f}" if seconds else ""
