"""`saliency bench`: time and memory of each stage and interface, with U²-Netp as the baseline."""

import json
import os
import re
from argparse import ArgumentTypeError, Namespace
from collections.abc import Collection
from dataclasses import asdict
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from saliency_ros.benchmark.case import INTERFACES, BenchmarkCase
from saliency_ros.cli import options
from saliency_ros.cli.console import EXIT_DIFFERENT, EXIT_FAILED, print_stderr, print_table
from saliency_ros.core.settings import MAX_PIXELS, MODELS, Settings
from saliency_ros.errors import InputError, SaliencyError, SettingError

if TYPE_CHECKING:
    from saliency_ros.benchmark.measure import Measurement
    from saliency_ros.core.arrays import Array
    from saliency_ros.offline.datasets.instance_dataset import LabelledFrame

Images = tuple["LabelledFrame", ...]
Poses = tuple["Array", ...]

JSON_VERSION = 1
DEFAULT_SIZE, DEFAULT_FRAME_COUNT, IMAGE_SAMPLE_SIZE = "640x480", 200, 40
INPUTS = ("colour", "depth", "unaligned")
DDS_INTERFACES = ("node", "find")


def add_parser(subparsers: Any) -> None:
    """Add the `bench` command to `subparsers`."""
    summary = "Measure time and memory, with U²-Netp as the baseline."
    description = "Time every combination of the listed models, interfaces, sizes and threads."
    parser = subparsers.add_parser("bench", help=summary, description=description)
    specs = Settings.get_specs()
    interfaces = "; ".join(f"{name}: {text}" for name, text in INTERFACES.items())
    parse_int = partial(options.make_range_parser, int)
    parse_interface, parse_input = (partial(_parse_choice, names) for names in (INTERFACES, INPUTS))
    for option, parse, metavar, text in (
        ("model", str, "NAME", f"{options.format_help(specs['model'])} Or all."),
        ("interface", parse_interface, "NAME", f"{interfaces}. Default: all usable."),
        ("input", parse_input, "NAME", "colour, depth or unaligned. Default: colour."),
        ("objects", parse_int(0, 200), "N", "Render N objects from the images on a conveyor."),
        ("size", _parse_size, "WxH", f"Frame size in pixels. Default: {DEFAULT_SIZE}."),
        ("threads", parse_int(0, 10**6), "N", options.format_help(specs["threads"])),
        (
            "frames",
            parse_int(1, 10**5),
            "N",
            f"Number of frames to time. Default: {DEFAULT_FRAME_COUNT}.",
        ),
    ):
        parser.add_argument(
            f"--{option}",
            dest=f"each_{option}",
            action="extend",
            type=options.make_list_parser(parse),
            metavar=f"{metavar},...",
            help=text,
        )
    add = parser.add_argument
    help_text = "An image, a directory of images, or one with images/, depth/ and camera.json."
    help_text += " Default: ECSSD in SALIENCY_DATA, else scikit-image's sample images."
    add("--photos", type=options.to_path, metavar="PATH", help=help_text)
    parse_rate = options.make_range_parser(float, 0, 10**5)
    help_text = "Frame rate for library, stream and node. Default: send after each result."
    add("--rate", type=parse_rate, default=0.0, metavar="HZ", help=help_text)
    add("--targets", action="store_true", help="Check the node's targets; exit 1 if one is missed.")
    for name, default, text in (("seconds", 20, "each rate's run"), ("soak", 600, "the soak test")):
        parse_seconds = options.make_range_parser(float, 0, 10**6)
        text = f"With --targets, the duration of {text} in seconds."
        help_text = f"{text} Default: {default}."
        add(f"--{name}", type=parse_seconds, default=default, metavar="S", help=help_text)
    add_exclusive = parser.add_mutually_exclusive_group().add_argument
    help_text = "U²-Netp as ONNX. Default: peers/u2netp.onnx next to SALIENCY_DATA, if present."
    add_exclusive("--peer", type=options.to_path, metavar="FILE", help=help_text)
    add_exclusive("--no-peer", action="store_true", help="Do not time the baseline model.")
    add("--json", action="store_true", help="Print JSON instead of the table.")
    options.add_params_file(options.add_settings(parser, skip=["model", "threads"]))
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> int:
    """Measure every case that `arguments` specify, and return the exit status."""
    from tqdm import tqdm

    data_root = Path(os.environ.get("SALIENCY_DATA", "../shared/data")).resolve()
    images, poses = _find_images(arguments.photos, data_root / "ecssd" / "images")
    default_baseline = data_root.parent / "peers/u2netp.onnx"
    baseline = None if arguments.no_peer else _find_baseline(arguments.peer, default_baseline)
    cases = _make_cases(arguments, images, poses)

    from saliency_ros.benchmark.machine import describe_machine
    from saliency_ros.benchmark.measure import measure_case

    source = f"{len(images)} from {images[0].image_path.parent}" if images else "scikit-image's"
    metadata: dict[str, str | None] = {**describe_machine(), "photos": source}
    if arguments.targets:
        _print_metadata(metadata)
        return max([_check_targets(case, arguments) for case in cases])
    metadata["peer"] = str(baseline) if baseline else None
    results, errors = [], set()
    for case in tqdm(cases, unit="case", disable=None, leave=False):
        try:
            results.append(measure_case(case, baseline))
        except SaliencyError as error:  # Keep the earlier results, which can take an hour.
            if (line := f"error: {case.settings.model}: {error}") not in errors:
                errors.add(line)
                print_stderr(line)
    if not results:
        return EXIT_FAILED
    if arguments.json:
        rows = [asdict(result) for result in results]
        print(json.dumps({"version": JSON_VERSION, **metadata, "results": rows}, indent=2))
    else:
        _print_metadata(metadata)
        print_table(_make_table(results), label_columns=5)
    return EXIT_FAILED if errors else 0


def _print_metadata(metadata: dict[str, str | None]) -> None:
    print(*(f"{name}: {value or 'none'}" for name, value in metadata.items()), "", sep="\n")


def _check_targets(case: BenchmarkCase, arguments: Namespace) -> int:
    from saliency_ros.benchmark.targets import check_targets

    status = 0
    title = f"{case.settings.model} from {_get_input_name(case)}"
    print(f"| {title} | Measured | Target |\n| --- | --- | --- |")
    for metric, value, passed in check_targets(case, arguments.seconds, arguments.soak):
        print(f"| {metric} | {value} | {'' if passed is None else 'met' if passed else 'MISSED'} |")
        status = EXIT_DIFFERENT if passed is False else status
    print()
    return status


def _make_cases(arguments: Namespace, images: Images, poses: Poses) -> list[BenchmarkCase]:
    explicit = options.get_explicit_settings(arguments)
    base = Settings(**explicit)
    models = arguments.each_model or [base.model]
    requested = ["node"] if arguments.targets else arguments.each_interface
    has_sweep = arguments.each_interface or arguments.each_size or arguments.each_frames
    if arguments.targets and (has_sweep or arguments.json or arguments.rate):
        message = "--targets excludes --interface, --size, --frames, --rate and --json"
        raise SettingError(message)
    # With --input, the depth interface would duplicate replay.
    interfaces = requested or [n for n in INTERFACES if n != "depth" or not arguments.each_input]
    dds_names = [name for name in interfaces if name in DDS_INTERFACES]
    if dds_names and not (find_spec("rclpy") and find_spec("saliency_ros.msg")):
        message = "timing the node needs ROS 2 and this package's colcon build, both sourced"
        if requested:
            raise SettingError(message)
        print_stderr(f"{message}; skipping {' and '.join(dds_names)}")
        interfaces = [name for name in interfaces if name not in dds_names]
    return [
        BenchmarkCase(
            interface,
            Settings(**explicit | {"model": model, "threads": threads}),
            size,
            frame_count,
            images,
            source != "colour" or interface == "depth",
            arguments.rate,
            aligned=source != "unaligned",
            poses=poses,
            object_count=object_count,
        )
        for model, size, threads, source, object_count, interface, frame_count in product(
            MODELS if "all" in models else models,
            arguments.each_size or [_parse_size(DEFAULT_SIZE)],
            arguments.each_threads or [base.threads],
            arguments.each_input or INPUTS[:1],
            arguments.each_objects or [None],
            interfaces,
            arguments.each_frames or [DEFAULT_FRAME_COUNT],
        )
        if requested or interface != "label" or model == "objects"
    ]


def _get_input_name(case: "BenchmarkCase | Measurement") -> str:
    return INPUTS[case.depth + (not case.aligned)]


def _find_images(explicit: Path | None, default: Path) -> tuple[Images, Poses]:
    from saliency_ros.io.discovery import find_media, is_video, natural_sort_key
    from saliency_ros.offline.datasets import instance_dataset
    from saliency_ros.offline.datasets.instance_dataset import LabelledFrame
    from saliency_ros.offline.datasets.sequence_dataset import find_pose_file, read_sequence

    if not explicit and not default.is_dir():
        return (), ()
    if explicit and instance_dataset.is_rgbd_dataset(explicit) and find_pose_file(explicit):
        sequence = read_sequence(explicit)
        return tuple(frame.files for frame in sequence), tuple(frame.pose for frame in sequence)
    if explicit and instance_dataset.is_rgbd_dataset(explicit):
        is_labelled = instance_dataset.has_instance_labels(explicit)
        frames = instance_dataset.find_frames(explicit, labelled=is_labelled)
        return tuple(sorted(frames, key=lambda frame: natural_sort_key(frame.image_path))), ()
    images = [path for path in find_media(explicit or default) if not is_video(path)]
    if not images:
        raise InputError(f"{explicit} contains no images")
    sample = images[:: max(len(images) // IMAGE_SAMPLE_SIZE, 1)]
    return tuple(LabelledFrame(frame.stem, frame) for frame in sample), ()


def _find_baseline(explicit: Path | None, default: Path) -> Path | None:
    if explicit and not explicit.is_file():
        raise InputError(f"{explicit} does not exist")
    return explicit or (default if default.is_file() else None)


def _make_table(results: list["Measurement"]) -> list[list[str]]:
    rows = [["model", "interface", "input", "size", "device", "threads", "frames", "regions"]]
    rows[0] += ["p50 ms", "p99 ms", "peak MB", "peer ms", "times faster"]
    for result in results:
        device = "+".join(dict.fromkeys(name for name in result.devices.values() if name != "none"))
        baseline = [f"{x:.1f}" if x else "-" for x in (result.peer_p50_ms, result.times_faster)]
        size = f"{result.width}x{result.height}"
        case = [result.model, result.interface, _get_input_name(result), size, device]
        stats = [f"{result.p50_ms:.2f}", f"{result.p99_ms:.2f}", f"{result.peak_mb:.0f}", *baseline]
        frames = str(result.frames) + f" of {result.sent}" * (result.frames < result.sent)
        regions = "-" if result.regions is None else str(result.regions)
        regions += "" if result.objects is None else f" of {result.objects}"
        rows.append([*case, str(result.threads or "all"), frames, regions, *stats])
        details = {
            name: (f"{times['p50_ms']:.2f}", f"{times['p99_ms']:.2f}")
            for name, times in result.stages.items()
        }
        if result.replay_overhead:
            details[f"overhead ×{result.replay_overhead:.2f}"] = ("", "")
        rows += [["", f"  {name}", *[""] * 6, *times, *[""] * 3] for name, times in details.items()]
    return rows


def _parse_choice(names: Collection[str], text: str) -> str:
    if text not in names:
        raise ArgumentTypeError(f"must be one of {', '.join(names)}; not {text!r}")
    return text


def _parse_size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9]\d{0,4})\s*[xX×]\s*([1-9]\d{0,4})", text)
    if not match or int(match[1]) * int(match[2]) > MAX_PIXELS:
        raise ArgumentTypeError(f"must be WxH, with at most {MAX_PIXELS:,} pixels; not {text!r}")
    return int(match[1]), int(match[2])
