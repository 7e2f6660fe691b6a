"""`saliency replay`: converts camera bags to bags of the node's output topics."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from saliency_ros.bags.replay.output_selection import ALL_OUTPUTS, DEFAULT_OUTPUTS
from saliency_ros.cli import options
from saliency_ros.cli.console import EXIT_FAILED, print_stderr, print_stdout
from saliency_ros.ros.parameters.settings import NodeSettings


def add_parser(subparsers: Any) -> None:
    """Add the `replay` command to `subparsers`."""
    summary = "Process every frame of ROS bags, without ROS."
    description = "Write DIR/<name>, a ROS 2 bag of the node's topics, for each bag."
    parser = subparsers.add_parser("replay", help=summary, description=description)
    add = parser.add_argument
    add("bags", nargs="+", type=options.to_path, metavar="BAG", help="A bag or directory of bags.")
    add("--out", required=True, type=options.to_path, metavar="DIR", help="The output directory.")
    options.add_topics(parser)
    parse_names = options.make_list_parser(str)
    help_text = f"The topics to write, or {ALL_OUTPUTS}. Default: {','.join(DEFAULT_OUTPUTS)}."
    add("--outputs", action="extend", type=parse_names, metavar="NAME,...", help=help_text)
    add("--video", action="store_true", help="Also write a video of the overlay.")
    add_exclusive = parser.add_mutually_exclusive_group().add_argument
    parse_jobs = options.make_range_parser(int, 1, 1024)
    help_text = "Number of bags to replay in parallel on this machine."
    add_exclusive("--jobs", type=parse_jobs, default=1, metavar="N", help=help_text)
    add_exclusive("--scheduler", default="", metavar="ADDRESS", help="Replay on this Dask cluster.")
    options.add_force(parser)
    options.add_params_file(options.add_settings(parser, NodeSettings, skip=options.LIVE_ONLY))
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> int:
    """Replay `arguments.bags` into `arguments.out`, and return the exit status."""
    from saliency_ros.bags.discovery import find_bags
    from saliency_ros.bags.replay.batch import replay_all
    from saliency_ros.bags.replay.task import ReplayTask
    from saliency_ros.bags.topic_selection import InputTopics
    from saliency_ros.errors import InputError
    from saliency_ros.io.file_names import make_unique_names

    settings = NodeSettings(**options.get_explicit_settings(arguments, NodeSettings))
    error_count = 0
    bags: dict[Path, Path] = {}
    for path in arguments.bags:
        try:
            bags |= {bag.resolve(): bag for bag in find_bags(path)}
        except InputError as error:
            print_stderr(f"error: {error}")
            error_count += 1
    tasks = [
        ReplayTask(
            bag,
            arguments.out / name,
            settings,
            InputTopics(**options.get_explicit_topics(arguments)),
            tuple(dict.fromkeys(arguments.outputs or DEFAULT_OUTPUTS)),
            video=arguments.video,
            force=arguments.force,
        )
        for bag, name in zip(bags.values(), make_unique_names(list(bags.values())), strict=True)
    ]
    bag_count = error_count + len(tasks)
    for outcome in replay_all(tasks, jobs=arguments.jobs, scheduler=arguments.scheduler):
        if manifest := outcome.manifest:
            for warning in manifest.warnings:
                print_stderr(f"warning: {outcome.task.bag}: {warning}")
            print_stdout(
                f"{outcome.task.output_directory}: "
                f"{'finished before; ' if outcome.was_cached else ''}"
                f"frames {manifest.frames} of {manifest.topics['image']}, "
                f"with depth {manifest.with_depth}, skipped {manifest.skipped}"
            )
        else:
            print_stderr(f"error: {outcome.error}")
            error_count += 1
    if error_count and bag_count > 1:
        print_stderr(f"{error_count} of {bag_count} bags failed")
    return EXIT_FAILED if error_count else 0
