"""Runs frames through each interface. Imports are lazy, because they add to the measured memory."""

import json
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from time import perf_counter, sleep
from typing import NamedTuple

from saliency_ros.benchmark.case import FRAME_RATE, BenchmarkCase
from saliency_ros.benchmark.frames import INPUT_TYPES, generate_frames
from saliency_ros.errors import SaliencyError


class FrameTiming(NamedTuple):
    """The total and per-stage times of one frame in seconds, and its number of regions if known."""

    seconds: float | None
    """None if the frame produced no result."""
    stages: dict[str, float]
    regions: int | None = None


Callback = Callable[[FrameTiming], None]
"""Receives each frame's timing. It can block, so it must be called outside the timed code."""


def write_input_files(case: BenchmarkCase, count: int, directory: Path) -> None:
    """Write `count` frames to `directory`/in, if the interface of `case` reads files."""
    if case.interface == "label":
        from saliency_ros.offline.labelling.run import SAMPLE_PERIOD_S

        _write_bag(case, count, directory / "in", 1 / SAMPLE_PERIOD_S)  # The rate that it samples.
    elif case.interface == "detect" and case.aligned:
        _write_images(case, count, directory / "in")
    elif DRIVERS[case.interface] in (_run_replay, _run_detect):
        _write_bag(case, count, directory / "in", FRAME_RATE)


def _write_bag(case: BenchmarkCase, count: int, directory: Path, rate: float) -> None:
    from saliency_ros.bags.writer import write_bag
    from saliency_ros.ros.typestore import make_header, make_message

    # Topic selection looks for camera_info in the image topic's namespace.
    topics = {name: f"/{name}" for name in INPUT_TYPES}
    topics |= {"depth": "/depth/image", "depth_camera_info": "/depth/camera_info"}
    first_frame = next(generate_frames(case, 1))
    names = first_frame.build_messages(make_message, make_header(0).stamp, tf=True)
    types = {topics[name]: INPUT_TYPES[name] for name in names}
    with write_bag(directory, types, compress=False) as write:
        for index, frame in enumerate(generate_frames(case, count), 1):
            time_ns = round(index * 1e9 / rate)
            messages = frame.build_messages(make_message, make_header(time_ns).stamp, tf=True)
            for name, message in messages.items():
                write(topics[name], time_ns, message)


def _write_images(case: BenchmarkCase, count: int, directory: Path) -> None:
    from saliency_ros.io.images import write_image

    for index, frame in enumerate(generate_frames(case, count)):
        write_image(directory / f"images/{index}.jpg", frame.rgb)
        if frame.camera and frame.depth is not None:
            write_image(directory / f"depth/{index}.png", frame.depth)
            (directory / "camera.json").write_text(json.dumps(asdict(frame.camera)))


def _run_library(
    case: BenchmarkCase, count: int, directory: Path, record: Callback, *, stream: bool = False
) -> None:
    from saliency_ros.pipeline import Pipeline

    pipeline = Pipeline(**asdict(case.settings))
    start = 0.0
    for index, frame in enumerate(generate_frames(case, count)):
        if case.rate:
            sleep(max(0, start + 1 / case.rate - perf_counter()))
        start, stamp = perf_counter(), index / FRAME_RATE if stream else None
        depth = frame.get_aligned_depth()
        result = pipeline(frame.rgb, stamp, depth=depth, camera=frame.camera, pose=frame.pose)
        record(FrameTiming(perf_counter() - start, result.timings, len(result.regions)))


def _run_node(case: BenchmarkCase, count: int, _: Path, record: Callback) -> dict[str, float]:
    from saliency_ros.benchmark.node import time_find, time_node

    run = time_node if case.interface == "node" else time_find
    return run(case, count, lambda seconds, regions: record(FrameTiming(seconds, {}, regions)))


def _run_replay(case: BenchmarkCase, count: int, directory: Path, record: Callback) -> None:
    from saliency_ros.bags.replay.run import replay_bag
    from saliency_ros.bags.replay.task import ReplayTask
    from saliency_ros.ros.parameters.settings import NodeSettings

    task = ReplayTask(directory / "in", directory / "out", NodeSettings(**asdict(case.settings)))
    manifest = replay_bag(task, lambda _, times: record(FrameTiming(sum(times.values()), times)))
    if case.depth and manifest.with_depth < count:
        raise SaliencyError(f"only {manifest.with_depth} of {count} frames were paired with depth")


def _run_detect(case: BenchmarkCase, count: int, directory: Path, record: Callback) -> None:
    from saliency_ros.core.result import Result
    from saliency_ros.offline.detect import detect_sources, find_inputs
    from saliency_ros.pipeline import Pipeline

    pipeline = Pipeline(**asdict(case.settings))
    files = find_inputs([directory / "in"], directory / "out")
    start = perf_counter()

    def on_result(result: Result) -> None:
        nonlocal start
        seconds, pipeline_s = perf_counter() - start, sum(result.timings.values())
        stages = {"pipeline": pipeline_s, "files": seconds - pipeline_s}
        record(FrameTiming(seconds, stages, len(result.regions)))
        start = perf_counter()

    detect_sources(pipeline, files, directory / "out", on_frame=on_result)


def _run_label(case: BenchmarkCase, count: int, directory: Path, record: Callback) -> None:
    from saliency_ros.offline.frame_sources import BagOptions, find_sources
    from saliency_ros.offline.labelling.run import label_sources
    from saliency_ros.pipeline import Pipeline
    from saliency_ros.ros.parameters.settings import NodeSettings

    settings = asdict(replace(case.settings, smoothing=0))
    pipeline, bag_options = Pipeline(**settings), BagOptions(NodeSettings(**settings))
    pipeline.warm_up()
    start = perf_counter()
    sources = find_sources(directory / "in")
    summary = label_sources(pipeline, sources, directory / "out", bag_options, max_frames=count)
    # The dataset is written at the end, so each frame is assigned the mean time.
    seconds = (perf_counter() - start) / summary.input_frames
    for _ in range(summary.input_frames):
        record(FrameTiming(seconds, {}))


DRIVERS: dict[str, Callable[[BenchmarkCase, int, Path, Callback], dict[str, float] | None]] = {
    "library": _run_library,
    "stream": partial(_run_library, stream=True),
    "node": _run_node,
    "find": _run_node,
    "replay": _run_replay,
    "depth": _run_replay,
    "detect": _run_detect,
    "label": _run_label,
}
"""By interface. A driver that runs a node returns that process's fields of `Measurement`."""
