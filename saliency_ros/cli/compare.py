"""`saliency compare`: the regression check between two replays."""

import json
from argparse import Namespace
from contextlib import nullcontext
from typing import Any

from saliency_ros.bags.tolerance import Tolerance
from saliency_ros.cli import options
from saliency_ros.cli.console import EXIT_DIFFERENT, print_stderr, print_table
from saliency_ros.errors import InputError

JSON_VERSION = 1


def add_parser(subparsers: Any) -> None:
    """Add the `compare` command to `subparsers`."""
    summary = "Check whether two replays have matching outputs."
    description = "Compare two replays, or two directories of them. Exit 1 beyond the tolerance."
    parser = subparsers.add_parser("compare", help=summary, description=description)
    add = parser.add_argument
    help_text = "The baseline replay, or a directory of replays."
    add("old", type=options.to_path, metavar="OLD", help=help_text)
    add("new", type=options.to_path, metavar="NEW", help="The candidate replay or directory.")
    help_text = "Draw the worst frames side by side."
    add("--out", type=options.to_path, metavar="FILE.png", help=help_text)
    add("--json", action="store_true", help="Print JSON instead of text.")
    options.add_force(parser)
    options.add_settings(parser, Tolerance)
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> int:
    """Compare `arguments.new` with `arguments.old`, and return the exit status."""
    from saliency_ros.bags.compare import compare
    from saliency_ros.bags.regression.contact_sheet import draw_contact_sheet, is_contact_sheet
    from saliency_ros.io.atomic_output import stage_file
    from saliency_ros.io.images import write_image

    tolerance = Tolerance(**options.get_explicit_settings(arguments, Tolerance))
    if arguments.out and arguments.out.suffix.lower() != ".png":
        raise InputError(f"--out must name a .png file, not {arguments.out}")
    staged = arguments.out and stage_file(
        arguments.out, force=arguments.force, is_replaceable=is_contact_sheet
    )
    with staged or nullcontext() as image_path:
        comparison = compare(arguments.old, arguments.new)
        if image_path:
            write_image(image_path, draw_contact_sheet(comparison.worst))
    for note in comparison.notes:
        print_stderr(note)
    summary, failures = comparison.summarise(), comparison.failures(tolerance)
    worst = [change.describe() for change in comparison.worst]
    if arguments.json:
        outcome = {"passed": not failures, "failures": failures, "worst": worst}
        print(json.dumps({"version": JSON_VERSION, **summary, **outcome}, indent=2))
    else:
        print_table([[_format_key(key), _format_value(value)] for key, value in summary.items()])
        if worst:
            hint = "" if arguments.out else " (--out FILE.png draws them)"
            print(f"\nWorst frames{hint}:", *worst, sep="\n  ")
        conclusion = "\nPast the tolerance:" if failures else "\nWithin the tolerance."
        print(conclusion, *failures, sep="\n  ")
    return EXIT_DIFFERENT if failures else 0


def _format_key(key: str) -> str:
    heading = key.replace("_", " ").replace("iou", "mask IoU").replace("3d", "3D")
    return heading.replace("shift", "shift (m)")


def _format_value(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)
