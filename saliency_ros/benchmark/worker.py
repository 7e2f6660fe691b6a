"""The measured subprocess, whose peak memory is independent of the caller's."""

from collections.abc import Collection
from dataclasses import asdict
from multiprocessing.connection import Connection
from pathlib import Path

from saliency_ros.benchmark.case import BenchmarkCase
from saliency_ros.benchmark.interfaces import DRIVERS, FrameTiming
from saliency_ros.benchmark.machine import read_memory_usage
from saliency_ros.compute.process_settings import configure_process
from saliency_ros.core.settings import Settings


def fill_kernel_cache(pipe: Connection, settings: Settings) -> dict[str, str]:
    """Compile the kernels, so that compilation adds no measured memory; return the devices used."""
    from saliency_ros.pipeline import Pipeline

    pipeline = Pipeline(**asdict(settings))
    pipeline.warm_up()
    return pipeline.devices


def run_frames(
    pipe: Connection, case: BenchmarkCase, count: int, pauses: Collection[int], directory: Path
) -> tuple[list[FrameTiming], dict[str, float]]:
    """Run `count` frames of `case`, and return their timings and the memory usage.

    After each frame count in `pauses`, notify the parent through `pipe` and wait for its reply.
    `directory` holds the input and output files.
    """
    configure_process(case.settings.thread_count)
    timings: list[FrameTiming] = []

    def record(timing: FrameTiming) -> None:
        timings.append(timing)
        if len(timings) in pauses:
            pipe.send(None)
            pipe.recv()

    return timings, DRIVERS[case.interface](case, count, directory, record) or read_memory_usage()
