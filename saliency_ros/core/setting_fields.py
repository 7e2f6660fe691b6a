"""Setting declarations, from which ROS parameters, options and the docs' tables are generated."""

from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from numbers import Integral, Real
from os import PathLike, fspath
from typing import Any

from saliency_ros.errors import SettingError


@dataclass(frozen=True)
class SettingSpec:
    """One setting. Its type is its default's: bool, int, float, str or a tuple of str."""

    default: Any
    description: str
    limits: tuple[float, float] | None = None
    """The inclusive minimum and maximum."""
    choices: tuple[str, ...] = ()

    def validate(self, name: str, value: Any) -> Any:
        """Return `value` converted to the setting's type, or raise a SettingError for `name`."""
        if isinstance(self.default, tuple):
            if not isinstance(value, list | tuple):
                raise SettingError(f"{name} must be a list of names, not {value!r}")
            # ROS parameter files cannot hold an empty list, so [""] represents one.
            return tuple(self._validate_item(name, item, str) for item in value if item != "")
        return self._validate_item(name, value, type(self.default))

    def _validate_item(self, name: str, value: Any, item_type: type) -> Any:
        value = fspath(value) if isinstance(value, PathLike) else value
        accepted: type = {int: Integral, float: Real}.get(item_type, item_type)
        if not isinstance(value, accepted) or isinstance(value, bool) != (item_type is bool):
            raise SettingError(f"{name} must be of type {item_type.__name__}, not {value!r}")
        converted = item_type(value)
        if self.limits and not self.limits[0] <= converted <= self.limits[1]:
            low, high = self.limits
            raise SettingError(f"{name} must be from {low} to {high}, not {value!r}")
        if self.choices and converted not in self.choices:
            raise SettingError(f"{name} must be one of {', '.join(self.choices)}; not {value!r}")
        return converted


def setting(default: Any, description: str, **constraints: tuple[Any, ...]) -> Any:
    """Declare a field of a `BaseSettings` dataclass; `constraints` are `limits` or `choices`."""
    spec = SettingSpec(default, description, **constraints)
    return field(default=default, metadata={"spec": spec})


@dataclass(frozen=True)
class BaseSettings:
    """Base class of frozen dataclasses whose `setting` fields are validated on construction."""

    def __post_init__(self) -> None:
        for name, spec in self.get_specs().items():
            object.__setattr__(self, name, spec.validate(name, getattr(self, name)))

    @classmethod
    def get_specs(cls) -> dict[str, SettingSpec]:
        """Return the spec of every setting by name, in declaration order."""
        return {entry.name: entry.metadata["spec"] for entry in fields(cls)}

    @classmethod
    def check_names(cls, names: Any) -> None:
        """Raise SettingError for the first of `names` that is not a setting."""
        valid = list(cls.get_specs())
        for name in names:
            if name not in valid:
                hint = "".join(f"; did you mean {m}?" for m in get_close_matches(name, valid, 1))
                raise SettingError(f"there is no setting called {name!r}{hint}")
