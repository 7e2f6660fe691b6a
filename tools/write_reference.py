"""Writes config/saliency.yaml and the parameter table of docs/node.md from the setting specs.

With --check it changes nothing, and exits with 1 if either is out of date.
"""

import json
import re
import sys
import textwrap
from pathlib import Path

from saliency_ros.core.setting_fields import SettingSpec
from saliency_ros.ros.parameters.settings import READ_ONLY_SETTINGS, NodeSettings

ROOT = Path(__file__).parents[1]
TABLE_HEADER = "| Parameter | Default | Allowed | Meaning |\n| --- | --- | --- | --- |\n"
CONFIG_HEADER = """\
# The saliency node's parameters, at their defaults. Copy this file, and pass it to the launch
# file as params_file or to saliency replay.
/**:
  ros__parameters:
"""


def format_default(spec: SettingSpec) -> str:
    default = spec.default
    return json.dumps(list(default or [""]) if isinstance(default, tuple) else default)


def format_allowed(spec: SettingSpec) -> str:
    if spec.limits:
        return " to ".join(dict.fromkeys(f"{limit:g}" for limit in spec.limits))
    return ", ".join(spec.choices)


def describe_setting(name: str, spec: SettingSpec) -> str:
    return spec.description + (" Fixed at start." if name in READ_ONLY_SETTINGS else "")


def format_config() -> str:
    entries = []
    for name, spec in NodeSettings.get_specs().items():
        comment = describe_setting(name, spec)
        if values := format_allowed(spec):
            comment += f" Allowed: {values}."
        lines = textwrap.fill(comment, 100, initial_indent="    # ", subsequent_indent="    # ")
        entries.append(f"{lines}\n    {name}: {format_default(spec)}\n")
    return CONFIG_HEADER + "\n".join(entries)


def replace_table(page: str) -> str:
    table = TABLE_HEADER + "".join(
        f"| `{name}` | `{format_default(spec)}` | {format_allowed(spec)} "
        f"| {describe_setting(name, spec)} |\n"
        for name, spec in NodeSettings.get_specs().items()
    )
    before, after = re.split(re.escape(TABLE_HEADER) + r"(?:\|.*\n)*", page)
    return before + table + after


def main() -> int:
    page = ROOT / "docs" / "node.md"
    texts = {
        ROOT / "config" / "saliency.yaml": format_config(),
        page: replace_table(page.read_text("utf-8")),
    }
    stale = [path for path in texts if not path.exists() or path.read_text("utf-8") != texts[path]]
    if "--check" in sys.argv:
        for path in stale:
            print(f"{path.relative_to(ROOT)} is out of date; run: make reference")
        return int(bool(stale))
    for path in stale:
        path.write_text(texts[path], "utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main())
