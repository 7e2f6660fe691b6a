"""Times the pipeline and the baseline model in alternating rounds, under the same machine load."""

from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path
from time import perf_counter

import numpy as np

from saliency_ros.benchmark.baseline_model import BaselineModel
from saliency_ros.benchmark.case import BenchmarkCase
from saliency_ros.benchmark.frames import FRAMES_PER_IMAGE, generate_frames
from saliency_ros.benchmark.interfaces import FrameTiming, write_input_files
from saliency_ros.benchmark.worker import fill_kernel_cache, run_frames
from saliency_ros.core.arrays import Array
from saliency_ros.core.settings import Settings
from saliency_ros.errors import SaliencyError
from saliency_ros.runtime.signals import temporary_directory
from saliency_ros.runtime.subprocesses import run_in_subprocess

FRAMES_PER_ROUND = 25
MAX_ROUNDS = 8
BASELINE_ROUND_S = 0.2
"""In each round, the baseline model runs repeatedly until this time has elapsed."""


@dataclass(frozen=True)
class Measurement:
    """The statistics of one case. The field names are the JSON keys of `saliency bench`.

    `peer_p50_ms` and `times_faster` are None without a baseline model.
    """

    model: str
    interface: str
    depth: bool
    aligned: bool
    objects: int | None
    regions: int | None
    """The median number of regions, if the interface reports it."""
    width: int
    height: int
    threads: int
    devices: dict[str, str]
    sent: int
    frames: int
    """The number of frames with a result; the times cover only these."""
    rate: float
    """The measured input rate of the node in Hz, or 0."""
    p50_ms: float
    p99_ms: float
    mean_ms: float
    peak_mb: float
    resident_mb: float
    """At the end of the run."""
    stages: dict[str, dict[str, float]]
    """The p50_ms, p99_ms and mean_ms of each stage."""
    peer_p50_ms: float | None
    times_faster: float | None
    replay_overhead: float | None
    """For replay, the ratio of the total time to the time without writing."""


def measure_case(case: BenchmarkCase, baseline_path: Path | None = None) -> Measurement:
    """Measure `case`, alternating with the ONNX model at `baseline_path` if that is set."""
    settings, devices = case.settings, _query_devices(case.settings)
    baseline = None
    if baseline_path:
        device = "tensorrt" if settings.tensorrt else "cuda"
        device = "cpu" if devices["kernels"] == "cpu" else device
        baseline = BaselineModel(baseline_path, device=device, threads=settings.thread_count)
    sent, baseline_times, process_stats = _run_rounds(case, baseline)
    completed = [(seconds, stages) for seconds, stages, _ in sent if seconds is not None]
    if not completed:
        raise SaliencyError(f"{case.interface} produced no result for any frame")
    times = _summarise_ms([seconds for seconds, _ in completed])
    names = dict.fromkeys(name for _, stages in completed for name in stages)
    stages = {name: _summarise_ms([s.get(name, 0) for _, s in completed]) for name in names}
    baseline_ms = _summarise_ms(baseline_times)["p50_ms"] if baseline else None
    regions = [timing.regions for timing in sent if timing.regions is not None]
    overhead = None
    if "write" in stages:
        overhead = times["mean_ms"] / (times["mean_ms"] - stages["write"]["mean_ms"])
    return Measurement(
        model=settings.model,
        interface=case.interface,
        depth=case.depth,
        aligned=case.aligned,
        objects=case.object_count,
        regions=round(np.median(regions)) if regions else None,
        width=case.size[0],
        height=case.size[1],
        threads=settings.threads,
        devices=devices,
        sent=len(sent),
        frames=len(completed),
        **times,
        **process_stats,
        stages=stages,
        peer_p50_ms=baseline_ms,
        times_faster=baseline_ms and baseline_ms / times["p50_ms"],
        replay_overhead=overhead,
    )


@cache
def _query_devices(settings: Settings) -> dict[str, str]:
    with run_in_subprocess(fill_kernel_cache, settings) as process:
        return process.receive()


def _run_rounds(
    case: BenchmarkCase, baseline: BaselineModel | None
) -> tuple[list[FrameTiming], list[float], dict[str, float]]:
    round_count = min(max(case.frame_count // FRAMES_PER_ROUND, 1), MAX_ROUNDS)
    sizes = [len(part) for part in np.array_split(range(case.frame_count), round_count)]
    # Each round starts with untimed frames, because the baseline has evicted the CPU caches.
    ends = list(accumulate([sizes[0] + FRAMES_PER_IMAGE, *(size + 1 for size in sizes[1:])]))
    baseline_times: list[float] = []
    with temporary_directory() as directory:
        write_input_files(case, ends[-1], directory)
        with run_in_subprocess(run_frames, case, ends[-1], ends, directory) as process:
            for frame in generate_frames(case, round_count):
                if process.receive() is not None:
                    raise SaliencyError(f"{case.interface} skipped some of its frames")
                baseline_times += _time_baseline(baseline, frame.rgb) if baseline else []
                process.pipe.send(None)
            timings, process_stats = process.receive()
    rounds = zip(sizes, ends, strict=True)
    counted = [timing for size, end in rounds for timing in timings[end - size : end]]
    return counted, baseline_times, {"rate": 0.0} | process_stats


def _time_baseline(baseline: BaselineModel, rgb: Array) -> list[float]:
    seconds: list[float] = []
    while sum(seconds) < BASELINE_ROUND_S:
        start = perf_counter()
        baseline(rgb)
        seconds.append(perf_counter() - start)
    return seconds


def _summarise_ms(seconds: list[float]) -> dict[str, float]:
    p50, p99 = np.percentile(seconds, [50, 99]).tolist()
    return {"p50_ms": 1e3 * p50, "p99_ms": 1e3 * p99, "mean_ms": 1e3 * float(np.mean(seconds))}
