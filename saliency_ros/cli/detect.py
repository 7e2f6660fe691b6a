"""`saliency detect`: masks, overlays and regions for images, directories, videos and bags."""

from argparse import Namespace
from typing import Any

from saliency_ros.cli import options
from saliency_ros.cli.console import EXIT_FAILED
from saliency_ros.ros.parameters.settings import NodeSettings


def add_parser(subparsers: Any) -> None:
    """Add the `detect` command to `subparsers`."""
    summary = "Detect objects in images, directories, videos and bags."
    description = "Write masks/, overlays/ and regions.jsonl for images, videos and bags."
    parser = subparsers.add_parser("detect", help=summary, description=description)
    help_text = "An image, video, bag or directory."
    parser.add_argument("inputs", nargs="+", type=options.to_path, metavar="INPUT", help=help_text)
    help_text = "The output directory."
    parser.add_argument("--out", required=True, type=options.to_path, metavar="DIR", help=help_text)
    parser.add_argument("--maps", action="store_true", help="Also write saliency maps to maps/.")
    options.add_topics(parser)
    options.add_force(parser)
    options.add_params_file(options.add_settings(parser, NodeSettings, skip=options.LIVE_ONLY))
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> int:
    """Write the results for `arguments.inputs` to `arguments.out`, and return the exit status."""
    from saliency_ros.offline.detect import detect_sources, find_inputs
    from saliency_ros.offline.frame_sources import BagOptions

    settings = NodeSettings(**options.get_explicit_settings(arguments, NodeSettings))
    files = find_inputs(arguments.inputs, arguments.out)

    from saliency_ros.compute.process_settings import configure_process
    from saliency_ros.pipeline import Pipeline

    pipeline = Pipeline(**settings.to_pipeline_kwargs())
    configure_process(pipeline.settings.thread_count)
    bag_options = BagOptions(settings, options.get_explicit_topics(arguments))
    totals = detect_sources(
        pipeline, files, arguments.out, bag_options, force=arguments.force, maps=arguments.maps
    )
    print(
        f"{arguments.out}: frames {totals.frames}, regions {totals.regions}, "
        f"files skipped {len(totals.skipped)}"
    )
    # An unreadable file is an error only if it was named explicitly, not found in a directory.
    return EXIT_FAILED if set(totals.skipped) & set(arguments.inputs) else 0
