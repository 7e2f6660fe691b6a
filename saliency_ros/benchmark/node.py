"""Measures the latency of the installed node over DDS."""

import struct
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from importlib.util import find_spec
from itertools import islice
from typing import Any

from saliency_ros.benchmark.case import FRAME_RATE, BenchmarkCase
from saliency_ros.benchmark.frames import INPUT_TYPES, SensorFrame, cycle_ping_pong, generate_frames
from saliency_ros.benchmark.machine import read_memory_usage
from saliency_ros.benchmark.node_harness import NodeHarness, open_harness
from saliency_ros.ros.message_types import Message
from saliency_ros.ros.node.rclpy_messages import get_message_class, make_message

WARM_UP_FRAMES = 5
RESULT_TIMEOUT_S, DRAIN_TIME_S = 2.0, 1.0
PREBUILT_FRAMES = 40
"""At a fixed rate there is no time to generate frames, so this number of them is repeated."""
NAVIGATION_OUTPUTS = ("points", "clearing", "objects")
STAMP_STRUCT = struct.Struct("=4xiI")
"""The start of the CDR encoding of a message with a header, in native byte order."""

Messages = dict[str, Message]
Callback = Callable[[float | None, int | None], None]
"""Receives a frame's latency in seconds (None without a result) and its region count, if known."""


class TimedCamera:
    """Starts a node for `case`, and publishes frames with the same topics as `first` to it.

    Unless `idle`, it records the latency of each frame until its mask arrives or, with depth, all
    of `NAVIGATION_OUTPUTS`.
    """

    def __init__(
        self, harness: NodeHarness, case: BenchmarkCase, first: SensorFrame, *, idle: bool = False
    ) -> None:
        self.node = harness.start_saliency_node(asdict(case.settings), ["-r", "/tf:=tf"])
        self.has_tf = find_spec("tf2_msgs") is not None
        self.latencies: dict[float, float] = {}
        """Seconds, keyed by the frame's stamp."""
        self.latest: dict[str, bytes] = {}
        """Each output's last message as CDR. Deserialising all would take a core from the node."""
        self._harness, self._reliable = harness, case.reliable
        self._first = self.build_messages(first)
        self._outputs = () if idle else NAVIGATION_OUTPUTS if case.depth else ("mask",)
        self._pending: dict[float, tuple[float, int]] = {}
        for output in self._outputs:
            harness.subscribe(output, partial(self._on_output, output), raw=True)
        self._publishers: dict[str, Any] = {}
        self.restart()
        if not idle:
            self.warm_up()

    def build_messages(self, frame: SensorFrame) -> Messages:
        """Return the messages of `frame`, for `publish`."""
        return frame.build_messages(make_message, self._harness.make_header().stamp, tf=self.has_tf)

    def publish(self, messages: Messages, *, offset: int = 0) -> float:
        """Stamp `messages` with now plus `offset` seconds, publish them and return the stamp."""
        stamp = self._harness.make_header().stamp
        stamp.sec += offset
        seconds = stamp.sec + stamp.nanosec * 1e-9
        self._pending[seconds] = time.perf_counter(), len(self._outputs)
        for topic, message in messages.items():
            for stamped in getattr(message, "transforms", [message]):
                stamped.header.stamp = stamp
            self._publishers[topic].publish(message)
        return seconds

    def time_frame(self, messages: Messages) -> float | None:
        """Publish `messages`, and return the latency in seconds, or None after a timeout."""
        stamp, deadline = self.publish(messages), time.monotonic() + RESULT_TIMEOUT_S
        while stamp not in self.latencies and time.monotonic() < deadline:
            time.sleep(0.005)
        return self.latencies.get(stamp)

    def warm_up(self) -> None:
        """Publish until results arrive, because DDS discovery completes separately on each side."""
        for _ in range(WARM_UP_FRAMES):
            self._harness.wait_until(lambda: self.time_frame(self._first), "a result")

    def restart(self) -> None:
        """Recreate the publishers, to simulate a camera restart."""
        for publisher in self._publishers.values():
            self._harness.talker.destroy_publisher(publisher)
        for topic in self._first:
            reliable = self._reliable or topic == "tf"
            publisher = self._harness.create_publisher(topic, INPUT_TYPES[topic], reliable=reliable)
            self._publishers[topic] = publisher

    def _on_output(self, output: str, cdr: bytes) -> None:
        self.latest[output] = cdr
        sec, nanosec = STAMP_STRUCT.unpack_from(cdr)
        stamp = sec + nanosec * 1e-9
        sent_time, remaining = self._pending[stamp]
        self._pending[stamp] = sent_time, remaining - 1
        if remaining == 1:
            self.latencies[stamp] = time.perf_counter() - sent_time


def time_node(case: BenchmarkCase, count: int, record: Callback) -> dict[str, float]:
    """Pass `count` frames' latencies to `record`; return the node's memory and the input rate."""
    with open_harness() as harness:
        camera = TimedCamera(harness, case, next(generate_frames(case, 1)))
        frames, rate = map(camera.build_messages, generate_frames(case, count)), 0.0
        latencies = map(camera.time_frame, frames)
        if case.rate:
            stamps = _publish_at(case.rate, camera, list(islice(frames, PREBUILT_FRAMES)), count)
            latencies = map(camera.latencies.get, stamps)
            rate = (count - 1) / (stamps[-1] - stamps[0])
        for seconds in latencies:
            harness.check_processes()
            record(seconds, None)
        return read_memory_usage(camera.node.popen.pid) | {"rate": rate}


def time_find(case: BenchmarkCase, count: int, record: Callback) -> dict[str, float]:
    """Pass the latencies of `count` calls of ~/find to `record`; return the node's memory.

    Each request has an image or, with depth, refers to the latest frame of an idle node.
    """
    with open_harness() as harness:
        camera = TimedCamera(harness, case, next(generate_frames(case, 1)), idle=True)
        service_type = get_message_class("saliency_ros/srv/Find")
        client = harness.listener.create_client(service_type, "saliency/find")
        harness.wait_until(client.service_is_ready, "~/find")

        def call_find(messages: Messages) -> tuple[float, Message]:
            request = service_type.Request()
            end_times: list[float] = []
            if case.depth:
                camera.publish(messages)
                time.sleep(1 / FRAME_RATE)
            else:
                request.image = messages["image"]
            start, future = time.perf_counter(), client.call_async(request)
            future.add_done_callback(lambda _: end_times.append(time.perf_counter()))
            harness.wait_until(lambda: end_times, "a response from ~/find")
            return end_times[0] - start, future.result()

        first = camera.build_messages(next(generate_frames(case, 1)))
        harness.wait_until(lambda: call_find(first)[1].success, "a frame to reach ~/find")
        for frame in generate_frames(case, count):
            seconds, response = call_find(camera.build_messages(frame))
            record(seconds if response.success else None, len(response.regions.regions))
        return read_memory_usage(camera.node.popen.pid)


def _publish_at(hz: float, camera: TimedCamera, frames: list[Messages], count: int) -> list[float]:
    stamps, start = [], time.monotonic()
    for index, messages in enumerate(islice(cycle_ping_pong(frames), count)):
        time.sleep(max(0, start + index / hz - time.monotonic()))
        stamps.append(camera.publish(messages))
    time.sleep(DRAIN_TIME_S)
    return stamps
