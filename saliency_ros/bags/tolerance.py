"""The tolerances of a comparison between two replays. This module imports quickly."""

from dataclasses import dataclass

from saliency_ros.core.setting_fields import BaseSettings, setting


@dataclass(frozen=True)
class Tolerance(BaseSettings):
    """The limits of `saliency compare`."""

    min_iou: float = setting(0.98, "Minimum mask IoU of each frame.", limits=(0.0, 1.0))
    max_region_changes: int = setting(
        0, "Maximum number of regions gained or lost, over all frames.", limits=(0, 10**9)
    )
    max_missing: int = setting(0, "Maximum number of unmatched frames.", limits=(0, 10**9))
    max_id_changes: int = setting(
        0, "Maximum number of region id changes in only one replay.", limits=(0, 10**9)
    )
    max_shift: float = setting(
        0.05, "Maximum displacement of a 3D box or cloud, in metres.", limits=(0.0, 1000.0)
    )
    max_3d_changes: int = setting(
        0, "Maximum number of 3D results lost, gained or moved over max_shift.", limits=(0, 10**9)
    )
    max_bad_share: float = setting(
        0.05, "Maximum fraction of a bag's frames skipped as invalid.", limits=(0.0, 1.0)
    )
    allow_damaged: bool = setting(False, "Accept replays of a truncated or corrupt bag.")
