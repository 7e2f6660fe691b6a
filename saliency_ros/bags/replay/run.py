"""Runs every frame of one bag through the node's processor, and writes the outputs to a bag."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from posixpath import join
from time import perf_counter

from saliency_ros.bags.playback import Playback
from saliency_ros.bags.reader import open_bag
from saliency_ros.bags.replay.output_selection import select_outputs
from saliency_ros.bags.replay.task import VIDEO_FILE, ReplayManifest, ReplayTask
from saliency_ros.bags.writer import WriteMessage, write_bag
from saliency_ros.compute.process_settings import configure_process
from saliency_ros.io.video import VideoWriter
from saliency_ros.ros.input.frame_queue import PendingFrame
from saliency_ros.ros.message_types import TF_TYPES
from saliency_ros.ros.parameters.parameter_file import NODE_NAME
from saliency_ros.ros.processor import Output
from saliency_ros.visualisation.overlay import draw_result

OnFrame = Callable[[int, dict[str, float]], object]
"""Called after each frame with the bag's frame count and each stage's duration in seconds."""


def replay_bag(task: ReplayTask, on_frame: OnFrame = lambda *_: None) -> ReplayManifest:
    """Run `task`, calling `on_frame` after each frame. The output is written atomically."""
    configure_process(task.settings.thread_count)
    config = task.get_config()
    with open_bag(task.bag) as reader:
        playback = Playback(reader, task.inputs, task.settings)
        inputs, processor = playback.inputs, playback.processor
        has_3d = bool(inputs.depth or playback.tf_topics)
        outputs = select_outputs(task.outputs, processor.topics, has_3d=has_3d)
        topics = {_to_topic(name): typename for name, typename in outputs.items()}
        topics |= dict.fromkeys(playback.tf_topics.values(), TF_TYPES[0])
        manifest = ReplayManifest(str(task.bag.absolute()), asdict(inputs), config)
        with task.stage_output() as staging:
            directory = staging / task.output_directory.name
            with write_bag(directory, topics) as write:
                runner = _Runner(playback, set(outputs), write)
                runner.play(directory / VIDEO_FILE if task.video else None, on_frame)
            manifest.warnings = playback.list_warnings()
            manifest.frames = playback.frame_count
            manifest.skipped = playback.error_counts[inputs.image]
            manifest.with_depth = processor.assembler.depth_count
            manifest.damaged = bool(reader.corruption)
            manifest.save(directory)
    return manifest


class _Runner:
    def __init__(self, playback: Playback, requested: set[str], write: WriteMessage) -> None:
        self._playback, self._processor = playback, playback.processor
        self._requested, self._write = requested, write
        self._video: VideoWriter | None = None
        self._timings: dict[str, float] = {}
        self._checkpoint = perf_counter()

    def play(self, video_path: Path | None, on_frame: OnFrame) -> None:
        if video_path is None:
            return self._process_frames(on_frame)
        with VideoWriter(video_path, self._playback.estimate_rate()) as self._video:
            return self._process_frames(on_frame)

    def _process_frames(self, on_frame: OnFrame) -> None:
        playback, self._checkpoint = self._playback, perf_counter()
        for pending in playback.iter_pending(lambda: self._end_stage("read"), self._write_outputs):
            with playback.skip_frame_errors(playback.inputs.image):
                self._process_frame(pending)
            self._end_stage("write")
            on_frame(playback.message_count, self._timings)
            self._timings, self._checkpoint = {}, perf_counter()

    def _process_frame(self, pending: PendingFrame) -> None:
        latest = self._processor.detect(pending, self._requested)
        self._end_stage("decode+pipeline")
        self._write_outputs(self._processor.iter_outputs(pending, latest), pending.time)
        latest = self._processor.last_result or latest
        box_seconds = latest.result.timings.get("boxes", 0)  # Computed between two outputs.
        self._timings["decode+pipeline"] += box_seconds
        self._timings["write"] -= box_seconds
        if self._video:
            self._video.write_frame(draw_result(latest.frame, latest.result))
        self._playback.record_frame(latest.frame)

    def _end_stage(self, stage: str) -> None:
        start, self._checkpoint = self._checkpoint, perf_counter()
        self._timings[stage] = self._timings.get(stage, 0) + self._checkpoint - start

    def _write_outputs(self, outputs: Iterable[Output], time: int) -> None:
        for name, message in outputs:
            self._write(_to_topic(name), time, message)
        self._end_stage("write")


def _to_topic(name: str) -> str:
    return join("/", NODE_NAME, name)  # TF topic names are already absolute.
