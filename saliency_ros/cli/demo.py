"""Runs a camera node and the saliency node, prints the regions and saves overlays."""

import argparse
import logging
import sys
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import asdict
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from saliency_ros.errors import SaliencyError
from saliency_ros.examples.camera_source import CameraSettings, iter_camera_frames
from saliency_ros.io.images import write_image
from saliency_ros.offline.synthetic.samples import SEEDS
from saliency_ros.ros import typestore
from saliency_ros.ros.decoding.image import decode_image
from saliency_ros.ros.message_types import Message, get_stamp
from saliency_ros.ros.parameters.settings import NodeSettings
from saliency_ros.ros.processor import Processor
from saliency_ros.runtime.signals import exit_on_signals


class DemoResult(NamedTuple):
    """The output messages of one frame, and the `time.monotonic()` of their arrival."""

    regions: Message
    overlay: Message
    time: float


ResultStream = Generator[DemoResult, None, None]


def run_over_dds(camera: CameraSettings, settings: NodeSettings) -> ResultStream:
    """Start the camera node and the saliency node, and yield the results indefinitely."""
    from saliency_ros.benchmark.node_harness import open_harness

    with open_harness() as harness:
        regions: dict[float, Message] = {}
        overlays: dict[float, tuple[Message, float]] = {}
        harness.subscribe("regions", lambda m: regions.update({get_stamp(m): m}))
        harness.subscribe("overlay", lambda m: overlays.update({get_stamp(m): (m, monotonic())}))
        print(f"Starting the node with {settings.model}; a first start compiles its kernels.")
        harness.start_saliency_node({"model": settings.model})
        harness.start_node("demo_camera", asdict(camera))
        while True:
            stamps = harness.wait_until(lambda: regions.copy().keys() & overlays.copy(), "a result")
            stamp = min(stamps)
            yield DemoResult(regions.pop(stamp), *overlays.pop(stamp))


def run_in_process(camera: CameraSettings, settings: NodeSettings) -> ResultStream:
    """Process the frames of `camera` without ROS, and yield the results indefinitely."""
    make = typestore.make_message
    processor = Processor(settings, make)
    processor.pipeline.warm_up()
    for index, frame in enumerate(iter_camera_frames(camera)):
        header = typestore.make_header(round(index / camera.rate * 1e9))
        inputs = frame.build_messages(make, header)
        if "depth" in inputs:
            processor.add_camera_info(inputs["camera_info"])
            processor.add_depth(inputs["depth"])
        outputs = dict(processor.process(inputs["image"], ("regions", "overlay")))
        yield DemoResult(outputs["regions"], outputs["overlay"], monotonic())


def report_results(results: Iterator[DemoResult], seconds: int, output_directory: Path) -> None:
    """Print and save one frame per second of stamps for `seconds`, then print the frame rate."""
    first = next(results)
    saved_count = 0
    for count, result in enumerate(results, 1):
        if get_stamp(result.regions) - get_stamp(first.regions) < saved_count + 0.5:
            continue
        saved_count += 1
        path = output_directory / f"overlay-{saved_count}.png"
        write_image(path, decode_image(result.overlay))
        print(f"{path}: {len(result.regions.regions)} region(s)")
        for region in islice(result.regions.regions, 5):
            roi = region.roi
            box = f"{roi.width}×{roi.height} at ({roi.x_offset}, {roi.y_offset})"
            if region.has_box:
                size = "×".join(f"{100 * getattr(region.size, axis):.0f}" for axis in "xyz")
                box += f", {size} cm, {region.center.z:.2f} m ahead"
            print(f"  #{region.id:<3} score {region.score:.2f}  {box}")
        if saved_count >= seconds:
            print(f"{count + 1} frames processed, at {count / (result.time - first.time):.1f} Hz.")
            return


@exit_on_signals()
def main() -> int:
    """Run the demo and return its exit status."""
    parser = argparse.ArgumentParser(prog="make demo ARGS=", description=__doc__)
    source_help = CameraSettings.get_specs()["source"].description
    parser.add_argument("source", nargs="?", default="", help=source_help)
    parser.add_argument("--model", default=NodeSettings.model, help="default: %(default)s")
    parser.add_argument("--seconds", type=int, default=len(SEEDS), help="default: %(default)s")
    parser.add_argument("--out", type=Path, default=Path("out/demo"), help="default: %(default)s")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    has_ros = find_spec("rclpy") is not None
    if not has_ros:
        print("Found no rclpy, so frames are processed by the library instead of over DDS.")
    try:
        camera, settings = CameraSettings(arguments.source), NodeSettings(model=arguments.model)
        next(iter_camera_frames(camera))
        with closing((run_over_dds if has_ros else run_in_process)(camera, settings)) as results:
            report_results(results, arguments.seconds, arguments.out)
    except (SaliencyError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
