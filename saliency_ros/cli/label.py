"""`saliency label`: a training dataset from bags, videos or directories of frames."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from saliency_ros.cli import options
from saliency_ros.cli.console import EXIT_FAILED, print_stderr
from saliency_ros.errors import InputError
from saliency_ros.ros.parameters.settings import NodeSettings

# Labelling uses the model's default thresholds, so only these settings are configurable.
_SETTINGS = (
    *("weights", "device", "threads", "ignore_mask", "fixed_frame", "white_level", "rectified"),
    *("depth_tolerance", "depth_registered", "depth_unit"),
)


def add_parser(subparsers: Any) -> None:
    """Add the `label` command to `subparsers`."""
    summary = "Create a training dataset from bags, videos or directories of frames."
    description = "Select sharp, distinct keyframes, and label them using depth and tracks."
    parser = subparsers.add_parser("label", help=summary, description=description)
    add = parser.add_argument
    input_help = "A bag, video, image or directory, which can have images/, depth/ and camera.json."
    add("inputs", nargs="+", type=options.to_path, metavar="INPUT", help=input_help)
    add("--out", required=True, type=options.to_path, metavar="DATASET", help="Output directory.")
    add("--empty", action="store_true", help="Label all frames as containing no objects.")
    parse_count = options.make_range_parser(int, 1, 1000)
    help_text = "Maximum number of keyframes. Default: 200."
    add("--frames", type=parse_count, default=200, metavar="N", help=help_text)
    options.add_topics(parser)
    options.add_force(parser)
    excluded = NodeSettings.get_specs().keys() - set(_SETTINGS)
    options.add_params_file(options.add_settings(parser, NodeSettings, skip=excluded))
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> int:
    """Write a dataset from `arguments.inputs` to `arguments.out`, and return the exit status."""
    from saliency_ros.compute.process_settings import configure_process
    from saliency_ros.offline.datasets.writer import CONTACT_SHEET_FILE
    from saliency_ros.offline.frame_sources import BagOptions, find_sources
    from saliency_ros.offline.labelling.run import label_sources
    from saliency_ros.pipeline import Pipeline

    explicit = options.get_explicit_settings(arguments, NodeSettings)
    if explicit.get("model", "objects") != "objects" and "weights" not in arguments:
        explicit.pop("weights", None)  # The parameter file's weights belong to another model.
    selected = {name: value for name, value in explicit.items() if name in _SETTINGS}
    settings = NodeSettings(model="objects", smoothing=0, **selected)
    sources = {
        path.parent.resolve() / path.name: (path, files)
        for input_path in arguments.inputs
        for path, files in find_sources(input_path, _is_dataset).items()
    }
    if any(path.is_relative_to((arguments.out / "images").resolve()) for path in sources):
        raise InputError(f"{arguments.out} contains the input frames; choose another --out")
    pipeline = Pipeline(**settings.to_pipeline_kwargs())
    configure_process(settings.thread_count)
    bag_options = BagOptions(settings, options.get_explicit_topics(arguments))
    kwargs = {"max_frames": arguments.frames, "empty": arguments.empty, "force": arguments.force}
    summary = label_sources(pipeline, dict(sources.values()), arguments.out, bag_options, **kwargs)
    print(
        f"{arguments.out}: model-labelled frames {summary.frames} of {summary.input_frames}, "
        f"with depth {summary.with_depth}, objects {summary.objects}, "
        f"not scored {summary.void_fraction:.0%}, files skipped {len(summary.skipped)}"
    )
    sheet_path = arguments.out / CONTACT_SHEET_FILE
    print_stderr(f"review {sheet_path}, and delete wrongly labelled frames from images/")
    return EXIT_FAILED if set(summary.skipped) & set(arguments.inputs) else 0


def _is_dataset(directory: Path) -> bool:
    from saliency_ros.offline.datasets.calibration_files import find_calibration_file
    from saliency_ros.offline.datasets.instance_dataset import is_rgbd_dataset

    has_images = (directory / "images").is_dir() or is_rgbd_dataset(directory)
    is_calibrated = find_calibration_file(directory) or (directory / "cameras").is_dir()
    if has_images and (directory / "depth").is_dir() and not is_calibrated:
        raise InputError(f"{directory / 'depth'} requires {directory / 'camera.json'}")
    return has_images
