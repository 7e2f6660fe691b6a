"""A soak test of the node on a conveyor scene, with injected faults."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, takewhile
from statistics import median

import numpy as np
from rclpy.serialization import deserialize_message

from saliency_ros.benchmark.case import FRAME_RATE, HD, VGA, BenchmarkCase, ReportRow
from saliency_ros.benchmark.conveyor_scene import ConveyorScene
from saliency_ros.benchmark.frames import SensorFrame, adapt_to_case, render_conveyor_frame
from saliency_ros.benchmark.machine import read_memory_usage
from saliency_ros.benchmark.node import Messages, TimedCamera
from saliency_ros.benchmark.node_harness import open_harness
from saliency_ros.ros.node.rclpy_messages import get_message_class
from saliency_ros.ros.output.topics import OUTPUT_TYPES

SIZES = (VGA, VGA, HD, (321, 243))
OBJECTS_IN_VIEW, CROSSING_TIME_S = 25, 2
"""The number of objects in view, and the time that each takes to cross it."""
FAULT_PROBABILITY = 0.05
CORRUPT_FIELDS = {"step": 1, "encoding": "h264", "height": 10**9, "width": 0}
MAX_GROWTH, MAX_SLOWDOWN = 0.05, 0.1


def run_soak_test(case: BenchmarkCase, seconds: float) -> Iterator[ReportRow]:
    """Run `case` for `seconds`; check that memory and latency are stable after the first fifth."""
    rng = np.random.default_rng(0)
    scenes = {size: ConveyorScene(case.images, OBJECTS_IN_VIEW, size) for size in SIZES}
    with open_harness() as ros:
        camera = TimedCamera(ros, case, adapt_to_case(render_conveyor_frame(scenes[VGA], 0), case))
        for output in ("regions", "crops", "map", "overlay"):
            ros.subscribe(output, lambda _: None, raw=True)
        memory, sent, offset, start = [], [], 0, time.monotonic()
        ids, max_count = set[int](), 0
        # Each iteration publishes one second of frames of one size.
        for second in takewhile(lambda _: time.monotonic() < start + seconds, count()):
            size = SIZES[second % len(SIZES)]
            if second % 7 == 6:
                camera.restart()
            # A stamp jump clears the object map, so jumps leave time for it to refill.
            if second and (second < seconds / 10 or second == seconds // 2):
                offset += int(rng.choice([-5, -1000, 1000]))
            for step in range(FRAME_RATE):
                deadline = time.monotonic() + 1 / FRAME_RATE
                position = (second + step / FRAME_RATE) / CROSSING_TIME_S
                frame = adapt_to_case(render_conveyor_frame(scenes[size], position), case)
                if rng.random() < FAULT_PROBABILITY:
                    camera.publish(_inject_fault(camera, frame, rng), offset=offset)
                else:
                    sent.append((size, camera.publish(camera.build_messages(frame), offset=offset)))
                time.sleep(max(deadline - time.monotonic(), 0))
            ros.check_processes()
            if case.depth:
                message_type = get_message_class(OUTPUT_TYPES["objects"])
                objects = deserialize_message(camera.latest["objects"], message_type).objects
                ids, max_count = ids | {track.id for track in objects}, max(max_count, len(objects))
            memory.append(read_memory_usage(camera.node.popen.pid)["resident_mb"])
        camera.warm_up()
        status, clean = camera.node.stop(), "Traceback" not in camera.node.log
    processed = sum(stamp in camera.latencies for _, stamp in sent)
    yield "soak: frames", f"{processed} of {len(sent)} valid frames processed", None
    if case.depth:
        tf = "with" if camera.has_tf else "without"
        object_stats = f"{len(ids)} tracked, {tf} TF; at most {max_count} at once"
        yield "soak: objects", object_stats, None
    yield "soak: exit", f"status {status}, {'no' if clean else 'a'} traceback", clean and not status
    steady = memory[len(memory) // 5 :]
    growth = max(steady) / steady[0] - 1
    resident = f"{steady[0]:.0f} MB after warm-up, at most {growth:+.1%}"
    yield "soak: resident", f"{resident}, {steady[-1]:.0f} at the end", growth <= MAX_GROWTH
    times = [camera.latencies[t] for size, t in sent if size == VGA and t in camera.latencies]
    fifths = [1e3 * median(part) for part in np.array_split(times, 5) if len(part)]
    latencies = f"p50 {', '.join(f'{fifth:.1f}' for fifth in fifths)} ms in each fifth"
    is_flat = len(fifths) == 5 and fifths[-1] <= (1 + MAX_SLOWDOWN) * fifths[1]
    yield ("soak: latency at 640×480", latencies, is_flat)


def _inject_fault(camera: TimedCamera, frame: SensorFrame, rng: np.random.Generator) -> Messages:
    """Return the messages of `frame` with a black image, no depth, or one missing or corrupt."""
    fault = rng.choice(["black", "no depth", "lost", "short", *CORRUPT_FIELDS])
    if fault == "black":
        frame = replace(frame, rgb=np.zeros_like(frame.rgb))
    elif fault == "no depth" and frame.depth is not None:
        frame = replace(frame, depth=np.zeros_like(frame.depth))
    messages = camera.build_messages(frame)
    image = messages[rng.choice([name for name in ("image", "depth") if name in messages])]
    if fault == "lost":
        del messages[rng.choice(list(messages))]
    elif fault == "short":
        image.data = image.data[:999]
    elif fault in CORRUPT_FIELDS:
        setattr(image, fault, CORRUPT_FIELDS[fault])
    return messages
