"""`saliency download`: fetches pretrained models, for use without a network."""

import filecmp
import shutil
from argparse import Namespace
from pathlib import Path
from typing import Any

from saliency_ros.cli import options
from saliency_ros.compute.hub import MODELS_BY_PURPOSE
from saliency_ros.core.setting_fields import SettingSpec
from saliency_ros.io.atomic_output import stage_file

PURPOSES = SettingSpec(
    ("large", "recognition"), "What the models are needed for.", choices=tuple(MODELS_BY_PURPOSE)
)


def add_parser(subparsers: Any) -> None:
    """Add the `download` command to `subparsers`."""
    summary = "Download pretrained models, for a robot with no network."
    parser = subparsers.add_parser("download", help=summary, description=summary)
    parser.add_argument(
        "purposes", nargs="*", metavar="PURPOSE", help=options.format_help(PURPOSES)
    )
    help_text = "Copy the models from the hub's cache to this directory, for model_directory."
    parser.add_argument("--out", type=options.to_path, metavar="DIRECTORY", help=help_text)
    options.add_force(parser)
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    """Download the models for `arguments.purposes`, and print the directory of each."""
    purposes = PURPOSES.validate("PURPOSE", arguments.purposes) or PURPOSES.default
    for model in dict.fromkeys(model for name in purposes for model in MODELS_BY_PURPOSE[name]):
        directory = cache_directory = model.locate()
        if arguments.out:
            directory = arguments.out / model.repository
            for name in model.files:
                _copy_file(cache_directory / name, directory / name, force=arguments.force)
        print(f"{model.repository}: {directory}")


def _copy_file(source: Path, target: Path, *, force: bool) -> None:
    if not (target.is_file() and filecmp.cmp(source, target, shallow=False)):
        with stage_file(target, force=force, is_replaceable=Path.is_file) as staged:
            shutil.copyfile(source, staged)
