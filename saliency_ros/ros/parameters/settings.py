"""The node's parameters, which replay shares. It imports no heavy dependency."""

from dataclasses import dataclass
from typing import Any

from saliency_ros.core.setting_fields import setting
from saliency_ros.core.settings import Settings

READ_ONLY_SETTINGS = ("every_frame", "autostart", "format_version")
"""All other parameters can change while the node runs."""


@dataclass(frozen=True)
class NodeSettings(Settings):
    """The pipeline's settings, and those for a camera's messages."""

    max_rate: float = setting(
        0.0, "Maximum processing rate in Hz; 0 means no limit.", limits=(0.0, 1000.0)
    )
    every_frame: bool = setting(
        False, "Queue frames instead of taking the newest, and ignore max_rate; for ros2 bag play."
    )
    reliability: str = setting(
        "auto",
        "The subscriptions' QoS; auto matches the publishers.",
        choices=("auto", "reliable", "best_effort"),
    )
    white_level: int = setting(
        0, "The value of white in 16-bit images; 0 detects the range in use.", limits=(0, 65535)
    )
    rectified: bool = setting(
        False, "Treat the image and depth as rectified, whatever their topics' names."
    )
    depth_tolerance: float = setting(
        0.02, "Maximum stamp difference of an image and its depth, in seconds.", limits=(0.0, 10.0)
    )
    depth_registered: bool = setting(
        False, "Treat depth as registered to the image, regardless of its frame_id and calibration."
    )
    depth_unit: float = setting(
        0.0,
        "Metres per depth unit; 0 means millimetres for integer depth, and detects metres or "
        "millimetres for float depth.",
        limits=(0.0, 1000.0),
    )
    fixed_frame: str = setting(
        "odom", "The z-up TF frame in which the camera's pose is looked up; empty means none."
    )
    base_frame: str = setting(
        "", "The TF frame with its origin on the ground; empty means base_footprint or base_link."
    )
    tf_timeout: float = setting(
        1.2,
        "Seconds that TF may lag the images, which wait for it; 0 disables waiting.",
        limits=(0.0, 10.0),
    )
    stale_after: float = setting(
        2.0,
        "Timeout in seconds after which diagnostics report a missing input or old stamps.",
        limits=(0.1, 3600.0),
    )
    autostart: bool = setting(
        True, "Configure and activate at start; false leaves that to a lifecycle manager."
    )
    format_version: int = setting(1, "The version of the parameter file's format.", limits=(1, 1))

    def to_pipeline_kwargs(self) -> dict[str, Any]:
        """Return the keyword arguments for `Pipeline`."""
        return {name: getattr(self, name) for name in Settings.get_specs()}
