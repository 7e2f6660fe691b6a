"""The node's targets for rate, latency and memory, and the cases that check them."""

import math
from collections.abc import Iterator
from dataclasses import replace

from saliency_ros.benchmark.case import FRAME_RATE, HD, VGA, BenchmarkCase, ReportRow
from saliency_ros.benchmark.measure import Measurement, measure_case
from saliency_ros.benchmark.soak import run_soak_test

LIBRARY_FRAMES = 120
MIN_PROCESSED = 0.97
MAX_OVERHEAD_MS, MAX_DEPTH_OVERHEAD_MS = 4.0, 5.0
MAX_MB = 400
MAX_OBJECTS_MB = 450
OVERLOAD_FACTOR, MAX_LAG_FRAMES = 10, 2


def check_targets(case: BenchmarkCase, seconds: float, soak_seconds: float) -> Iterator[ReportRow]:
    """Run the node with `case` for `seconds` at each rate, then a soak test of `soak_seconds`."""
    case = replace(case, interface="stream", size=VGA, frame_count=LIBRARY_FRAMES, rate=0)
    if seconds:
        library = measure_case(case)
        yield from _check_steady(case, library, seconds)
        yield from _check_steady(hd_case := replace(case, size=HD), measure_case(hd_case), seconds)
        yield from _check_overload(case, library.p50_ms, seconds)
    if soak_seconds:
        yield from run_soak_test(case, soak_seconds)


def _check_steady(case: BenchmarkCase, library: Measurement, seconds: float) -> Iterator[ReportRow]:
    """Measure the node at 30 Hz, reliable and best effort, against the `library` measurement."""
    name, is_vga = "×".join(map(str, case.size)), case.size == VGA
    yield f"{name}, library", _format_latency(library), None
    # CPU caches go cold between a camera's frames, with or without ROS.
    text = _format_latency(measure_case(replace(case, rate=FRAME_RATE)))
    yield (f"{name}, library with pauses", text, None)
    max_ms = MAX_DEPTH_OVERHEAD_MS if case.depth else MAX_OVERHEAD_MS
    for qos in ("reliable", "best effort"):
        run = _measure_node(FRAME_RATE, replace(case, reliable=qos == "reliable"), seconds)
        ratio, overhead = run.frames / run.sent, run.p50_ms - library.p50_ms
        yield f"{name}, {qos}: answered", f"{ratio:.1%} of {run.sent}", ratio >= MIN_PROCESSED
        text = f"{_format_latency(run)}; p50 is {overhead:.1f} ms over the library's"
        yield (f"{name}, {qos}: latency", text, overhead <= max_ms if is_vga else None)
        max_mb = MAX_OBJECTS_MB if case.settings.model == "objects" else MAX_MB
        passed = run.resident_mb < max_mb if is_vga else None
        yield f"{name}, {qos}: resident", f"{run.resident_mb:.0f} MB", passed


def _check_overload(case: BenchmarkCase, library_ms: float, seconds: float) -> Iterator[ReportRow]:
    """Measure the latency with an input rate of `OVERLOAD_FACTOR` times the model's."""
    rate = OVERLOAD_FACTOR * 1000 / library_ms
    run = _measure_node(rate, case, seconds)
    yield "overload: camera", f"{run.rate:.0f} Hz of {rate:.0f} requested", run.rate >= 0.95 * rate
    yield "overload: answered", f"{run.rate * run.frames / run.sent:.0f} Hz", None
    lag = run.p50_ms / library_ms
    text = f"{_format_latency(run)}; p50 is {lag:.2f} frames of {library_ms:.1f} ms"
    yield ("overload: latency", text, run.p50_ms < MAX_LAG_FRAMES * library_ms)


def _measure_node(rate: float, case: BenchmarkCase, seconds: float) -> Measurement:
    node_case = replace(case, interface="node", rate=rate, frame_count=math.ceil(seconds * rate))
    return measure_case(node_case)


def _format_latency(run: Measurement) -> str:
    return f"p50 {run.p50_ms:.1f} ms, p99 {run.p99_ms:.1f} ms"
