"""Selects the node outputs that a replay writes. This module imports quickly."""

from collections.abc import Collection, Mapping

from saliency_ros.errors import SettingError
from saliency_ros.ros.output.topics import OUTPUTS_3D

ALL_OUTPUTS = "all"
DEFAULT_OUTPUTS = ("mask", "map", "regions", "detections", *OUTPUTS_3D)
"""The other outputs are images that would make the bag several times larger."""


def select_outputs(
    requested: Collection[str], available: Mapping[str, str], *, has_3d: bool
) -> dict[str, str]:
    """Return the `requested` entries of `available`, which maps output names to message types.

    3D outputs are omitted unless `has_3d`. Raise SettingError for an unknown name or an empty
    selection.
    """
    for name in requested:
        if name != ALL_OUTPUTS and name not in available:
            raise SettingError(f"there is no output {name!r}; choose from {', '.join(available)}")
    selected = {
        name: typename
        for name, typename in available.items()
        if (ALL_OUTPUTS in requested or name in requested) and (has_3d or name not in OUTPUTS_3D)
    }
    if not selected:
        raise SettingError(f"{', '.join(requested)} requires a calibration, and depth or TF")
    return selected
