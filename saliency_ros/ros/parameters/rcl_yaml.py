"""Parses a ROS 2 parameter file as rcl does.

rcl differs from a YAML loader: it infers types by C's rules, merges repeated keys and rejects
aliases. Its quirks are reproduced, so that the result agrees with a running node.
"""

import math
import re
import sys
from pathlib import Path
from typing import Any

import yaml

from saliency_ros.errors import InputError, format_error

MAX_BYTES, MAX_DEPTH, MAX_NAME_LENGTH = 1_000_000, 64, 1000
NAME_PATTERN = "[A-Za-z_][A-Za-z0-9_]*"
"""A node's name, or one part of its namespace."""

_PARAMETERS = "ros__parameters"
_SECTION_PART = re.compile(rf"{NAME_PATTERN}|\*\*?")
_BOOLEANS = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_YAML_FLOAT = re.compile(r"\.(nan|NaN|NAN)|[-+]?\.(inf|Inf|INF)")
_INTEGERS = {16: "0[xX]0*[0-9a-fA-F]{1,16}", 8: "0+([1-7][0-7]{0,21})?", 10: "[1-9][0-9]{0,18}"}
_DECIMAL = re.compile(r"[-+]?(\d+(?:\.\d*)?|\.\d+)(e[-+]?\d+)?", re.A | re.I)
_HEXADECIMAL = re.compile(r"[-+]?0x([\da-f]+(?:\.[\da-f]*)?|\.[\da-f]+)(p[-+]?\d+)?", re.A | re.I)
_NOT_FINITE = re.compile(r"[-+]?(inf|infinity|nan(\(\w*\))?)", re.A | re.I)
_TYPES = (bool, int, float, str)

_ValuesByType = dict[int, Any]
"""A parameter's last value of each type, by type index. The lowest index takes precedence."""


class _ParseError(Exception):
    """The file has an error for which rcl would not start a node."""


def read_sections(path: Path) -> dict[str, dict[str, Any]]:
    """Return each section's parameters from `path`, in order of application, or raise InputError.

    Nested parameters have dotted names, and `[]` is None.
    """
    parser, line = _EventParser(), 0
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path} is longer than the limit of {MAX_BYTES:,} bytes")
        # rcl uses libyaml too, which accepts tabs in more places than PyYAML's own parser.
        for event in yaml.parse(content, yaml.CSafeLoader):
            line = event.start_mark.line + 1 if event.start_mark else line
            parser.handle_event(event)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (yaml.YAMLError, UnicodeError) as error:
        cause = format_error(error).replace('in "<byte string>", ', "at ")
        raise InputError(f"cannot read {path}: {cause}") from error
    except _ParseError as error:
        raise InputError(f"{path}, line {line}: {error}") from error
    return {
        section: {name: slots[min(slots)] if slots else None for name, slots in values.items()}
        for section, values in parser.sections.items()
    }


def matches_node(section: str, node: str) -> bool:
    """Return whether `section` matches the fully qualified `node`; * is one part, ** any number."""
    parts = node.split("/")[1:]
    ends = {0}
    for pattern in section.removeprefix("/").split("/"):
        if pattern == "**":
            ends = set(range(min(ends, default=len(parts) + 1), len(parts) + 1))
        else:
            ends = {end + 1 for end in ends if end < len(parts) and pattern in ("*", parts[end])}
    return len(parts) in ends


class _Prefix:
    """The keys that enclose an event, joined."""

    def __init__(self, separator: str) -> None:
        self.separator, self.text, self.depth = separator, "", 0

    def enter(self, text: str) -> None:
        if len(text) > MAX_NAME_LENGTH:
            raise _ParseError(f"a name is longer than the limit of {MAX_NAME_LENGTH} characters")
        self.text, self.depth = text, self.depth + 1

    def leave(self) -> None:
        # rcl removes one part, even if the key contained several.
        self.depth = max(self.depth - 1, 0)
        self.text = self.text.rsplit(self.separator, 1)[0] if self.depth else ""


class _EventParser:
    """Consumes YAML events as rcl does, without building a tree."""

    def __init__(self) -> None:
        self.sections: dict[str, dict[str, _ValuesByType]] = {}
        self._node, self._group = _Prefix("/"), _Prefix(".")
        self._section: dict[str, _ValuesByType] | None = None
        self._name = ""
        self._list: list[Any] | None = None
        self._depth = self._nesting = 0
        self._expects_key, self._opens_group = True, False

    def handle_event(self, event: yaml.Event) -> None:
        self._nesting += isinstance(event, yaml.CollectionStartEvent)
        self._nesting -= isinstance(event, yaml.CollectionEndEvent)
        if self._nesting > MAX_DEPTH:
            raise _ParseError(f"nested deeper than the limit of {MAX_DEPTH}")
        match event:
            case yaml.AliasEvent():
                raise _ParseError("ROS 2 supports no aliases; repeat the value")
            case yaml.ScalarEvent() if self._expects_key:
                self._handle_key(event.value)
            case yaml.ScalarEvent():
                self._handle_value(event)
            case yaml.SequenceStartEvent():
                if self._expects_key or self._section is None:
                    raise _ParseError(f"a list must be a parameter's value, under {_PARAMETERS}")
                self._list = []
            case yaml.SequenceEndEvent():
                self._list, self._expects_key = None, True
            case yaml.MappingStartEvent():
                self._depth += 1
                self._expects_key = True
                self._opens_group = self._section is None or self._depth != self._node.depth + 3
            case yaml.MappingEndEvent():
                self._end_mapping()

    def _handle_key(self, key: str) -> None:
        if not key:
            raise _ParseError(f"a name is missing; start the file with /**: and {_PARAMETERS}:")
        self._expects_key = False
        if self._section is not None:
            if self._opens_group:
                self._group.enter(self._name)
                self._opens_group = False
            group = self._group.text
            self._name = f"{group}.{key}" if group else key
            if group:
                self._section[self._name] = self._section.pop(group, {})
            self._section.setdefault(self._name, {})
        elif key.startswith(_PARAMETERS):
            name = self._node.text
            if not all(map(_SECTION_PART.fullmatch, name.removeprefix("/").split("/"))):
                message = f"{_PARAMETERS} needs a node's name or /** as parent, not {name!r}"
                raise _ParseError(message)
            self._section = self.sections.setdefault(name, {})
            self._node.leave()
        else:
            parent = self._node.text
            self._node.enter(f"{parent.removesuffix('/')}/{key}" if parent else key)

    def _handle_value(self, event: yaml.ScalarEvent) -> None:
        if self._section is None:
            message = f"a value must be under a node's name or /**, and then {_PARAMETERS}"
            raise _ParseError(message)
        if self._name not in self._section:
            raise _ParseError(f"{_PARAMETERS} must hold names with values")
        is_quoted = event.style in ("'", '"')
        if not event.value and not is_quoted:
            raise _ParseError(f'{self._name} has no value; an empty string is written ""')
        text = event.value.partition("\0")[0]
        value = text if is_quoted or event.tag == "tag:yaml.org,2002:str" else _parse_scalar(text)
        slots, type_index = self._section[self._name], _TYPES.index(type(value))
        if self._list is None:
            slots[type_index], self._expects_key = value, True
            return
        if self._list and type(value) is not type(self._list[0]):
            raise _ParseError(f"the items of {self._name} must be of one type")
        self._list.append(value)
        slots[len(_TYPES) + type_index] = self._list

    def _end_mapping(self) -> None:
        if self._section is None:
            if self._depth == self._node.depth + 1:
                self._node.leave()
        elif self._group.depth:
            self._group.leave()
        else:
            self._section = None
        self._depth -= 1


def _parse_scalar(text: str) -> bool | int | float | str:
    """Parse an unquoted scalar as a boolean, then as strtoll and strtod do, else as a string."""
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    if _YAML_FLOAT.fullmatch(text):
        return float(text.replace(".", ""))
    number = text.lstrip(" \t\n\v\f\r")
    for base, digits in _INTEGERS.items():
        if re.fullmatch(f"[-+]?{digits}", number) and -(2**63) <= int(number, base) < 2**63:
            return int(number, base)
    if _NOT_FINITE.fullmatch(number):
        return float(number.partition("(")[0])
    for pattern, parse in ((_DECIMAL, float), (_HEXADECIMAL, float.fromhex)):
        if match := pattern.fullmatch(number):
            try:
                value = parse(number)
            except OverflowError:
                break
            if sys.float_info.min <= abs(value) < math.inf or not match[1].strip("0."):
                return value
    return text
