"""Command-line options, generated from the setting specifications."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

from saliency_ros.core.setting_fields import BaseSettings, SettingSpec
from saliency_ros.core.settings import Settings

T = TypeVar("T")

LIVE_ONLY = ("max_rate", "every_frame", "reliability", "stale_after", "autostart", "format_version")
"""Node settings that commands omit: they process every frame, with no subscriptions or lifecycle.
"""
_TOPIC_HELP = {
    "image": "The image topic, if the bag has several cameras.",
    "depth": "The depth topic, or none.",
    "camera_info": "The image's CameraInfo topic, or none.",
    "depth_camera_info": "The depth's CameraInfo topic, or none.",
}


def add_settings(
    parser: ArgumentParser,
    settings_class: type[BaseSettings] = Settings,
    *,
    skip: Collection[str] = (),
) -> Any:
    """Add an option for each setting of `settings_class` not in `skip`, and return the group.

    An option that is not passed is absent from the parsed arguments.
    """
    group = parser.add_argument_group("settings")
    for name, spec in settings_class.get_specs().items():
        if name in skip:
            continue
        kwargs: dict[str, Any]
        if isinstance(spec.default, bool):
            kwargs = {"action": BooleanOptionalAction}
        elif isinstance(spec.default, tuple):
            kwargs = {"nargs": "+", "type": make_list_parser(str), "metavar": "NAME"}
        else:
            value_type = type(spec.default)
            kwargs = {"type": value_type, "metavar": {int: "N", float: "X"}.get(value_type)}
        option = f"--{name.replace('_', '-')}"
        group.add_argument(option, default=SUPPRESS, help=format_help(spec), **kwargs)
    return group


def add_params_file(group: Any) -> None:
    """Add the options that read settings from the node's parameter file to `group`."""
    help_text = "The node's parameter file. Options take precedence over it."
    group.add_argument("--params-file", type=to_path, metavar="FILE", help=help_text)
    help_text = "The node's namespace, which selects the sections of the parameter file."
    group.add_argument("--namespace", default="", metavar="NS", help=help_text)
    help_text = "The node's name, if it is not saliency."
    group.add_argument("--node-name", metavar="NAME", help=help_text)


def get_explicit_settings(
    arguments: Namespace, settings_class: type[BaseSettings] = Settings
) -> dict[str, Any]:
    """Return by name the settings that `arguments` or their parameter file set explicitly.

    Only settings of `settings_class` are returned. Options take precedence over the file.
    """
    explicit = {}
    if file := getattr(arguments, "params_file", None):
        from saliency_ros.ros.parameters.parameter_file import NODE_NAME, read_parameter_file

        values = read_parameter_file(file, arguments.namespace, arguments.node_name or NODE_NAME)
        explicit = {name: values[name] for name in settings_class.get_specs() if name in values}
    for name, spec in settings_class.get_specs().items():
        if name in arguments:
            value = getattr(arguments, name)
            if isinstance(spec.default, tuple):
                value = [item for items in value for item in items]
            explicit[name] = spec.validate(name, value)
    return explicit


def add_topics(parser: ArgumentParser) -> None:
    """Add the options that name a bag's input topics to `parser`."""
    for name, text in _TOPIC_HELP.items():
        parser.add_argument(f"--{name.replace('_', '-')}", default="", metavar="TOPIC", help=text)


def get_explicit_topics(arguments: Namespace) -> dict[str, str]:
    """Return the topic options in `arguments`, as keyword arguments for `InputTopics`."""
    return {name: getattr(arguments, name) for name in _TOPIC_HELP}


def format_help(spec: SettingSpec) -> str:
    """Return the argparse help text of `spec`, with its choices, range and default."""
    text = spec.description
    if spec.choices:
        text += f" Choices: {', '.join(spec.choices)}."
    if spec.limits:
        text += " Range: {} to {}.".format(*spec.limits)
    if spec.default not in ("", ()):
        default = " ".join(spec.default) if isinstance(spec.default, tuple) else spec.default
        text += f" Default: {default}."
    return text.replace("%", "%%")


def add_force(parser: ArgumentParser) -> None:
    """Add `--force`, which allows existing results to be replaced, to `parser`."""
    parser.add_argument("--force", action="store_true", help="Replace an existing result.")


def to_path(text: str) -> Path:
    """Parse `text` as a path, expanding `~/`, which the shell leaves in `--out=~/x`."""
    if not text:
        raise ArgumentTypeError("the path is empty")
    return Path(text).expanduser() if text.startswith("~/") else Path(text)


def make_list_parser(parse: Callable[[str], T]) -> Callable[[str], list[T]]:
    """Return a parser of comma-separated values that applies `parse` to each."""
    return lambda text: [parse(item.strip()) for item in text.strip(", ").split(",")]


def make_range_parser(value_type: type[Any], low: float, high: float) -> Callable[[str], Any]:
    """Return a parser of a `value_type` (int or float) in the range [`low`, `high`]."""

    def parse(text: str) -> Any:
        try:
            if low <= (value := value_type(text)) <= high:
                return value
        except ValueError:
            pass
        expected = "an integer" if value_type is int else "a number"
        raise ArgumentTypeError(f"must be {expected} from {low:,} to {high:,}, not {text!r}")

    return parse
