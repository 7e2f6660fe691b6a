"""Base detectors. Each is a module whose `detect(scene)` returns a map in [0, 1].

A module may also set `NEEDS`, `WEIGHTS` and `is_empty`; see `Detector`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

from saliency_ros.core.models import DETECTORS

__all__ = ["DETECTORS", "Belief", "Detector", "get_detector"]


class Belief(NamedTuple):
    """A map and its per-pixel reliability. Both are h×w float32 buffers in [0, 1]."""

    values: Any
    weight: Any = None
    """Where it is 0 the detector abstains, and `values` is 0 too. None means 1 everywhere."""


@dataclass(frozen=True)
class Detector:
    """The attributes that a detector's module declares."""

    detect: Callable[..., Any]
    """Maps a Scene to a map or a Belief of `scene.shape`."""
    needs: tuple[str, ...]
    """`NEEDS`: the required Frame fields, among depth, camera and pose."""
    weights: str
    """`WEIGHTS`: its network's shipped file. `detect` then accepts a path as `weights`."""
    is_empty: Callable[[Any], bool]
    """Returns whether a Scene is empty. By default only colour detectors are tested."""

    def compute_belief(self, scene: Any) -> Belief:
        """Return the map of `scene` with its weight."""
        result = self.detect(scene)
        return result if isinstance(result, Belief) else Belief(result)

    def __call__(self, scene: Any) -> Any:
        """Return the map of `scene`: float32 in [0, 1], of `scene.shape`."""
        return self.compute_belief(scene).values


def get_detector(name: str) -> Detector:
    """Import and return the detector `name`, one of `DETECTORS`."""
    from saliency_ros.scene.emptiness import is_empty_by_colour, is_never_empty  # This loads Numba.

    namespace = vars(import_module(f"{__name__}.{name}"))
    needs = namespace.get("NEEDS", ())
    is_empty = namespace.get("is_empty", is_never_empty if "depth" in needs else is_empty_by_colour)
    return Detector(namespace["detect"], needs, namespace.get("WEIGHTS", ""), is_empty)
