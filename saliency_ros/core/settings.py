"""The pipeline's settings. Importing this is cheap: it loads no kernels."""

import os
from dataclasses import dataclass

from saliency_ros.core.models import DETECTORS, LOADERS
from saliency_ros.core.setting_fields import BaseSettings, setting
from saliency_ros.errors import SettingError

MAX_PIXELS = 8192 * 8192
"""Larger frames are rejected; 8K video has half as many."""

MODELS = tuple(LOADERS)
Z_LIMITS = (-1e4, 1e4)
DS_DETECTORS = ("mbs", "mdc", "mr", "rc")
RELOAD_SETTINGS = (
    "model",
    "detectors",
    "weights",
    "model_directory",
    "device",
    "tensorrt",
    "threads",
)
"""Changing one of these reloads the model. The other settings are per stream."""


def count_cores() -> int:
    """Return how many cores this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)  # macOS has none.
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@dataclass(frozen=True)
class Settings(BaseSettings):
    """The keyword arguments of `Pipeline`."""

    model: str = setting("objects", "A fusion model, or one base detector.", choices=MODELS)
    detectors: tuple[str, ...] = setting(
        (), "The base maps that ds fuses; empty means the model's default.", choices=DETECTORS
    )
    weights: str = setting("", "A saliency train file, or shipped:NAME; empty means the default.")
    model_directory: str = setting(
        "", "The output of saliency download, to use without network; empty means the hub."
    )
    device: str = setting(
        "auto", "The compute device; auto uses a working GPU.", choices=("auto", "cpu", "cuda")
    )
    tensorrt: bool = setting(False, "On the GPU, run the networks through TensorRT.")
    threads: int = setting(1, "Maximum CPU threads; 0 means one per core.", limits=(0, 256))
    threshold: float = setting(
        0.5, "Minimum map value of a mask pixel; rules ignores it.", limits=(0.01, 0.99)
    )
    min_area: float = setting(
        -1.0, "Minimum region area as a frame fraction; -1 means the model's.", limits=(-1.0, 1.0)
    )
    smoothing: float = setting(0.6, "Temporal filter strength; 0 disables it.", limits=(0.0, 0.9))
    track_gap: float = setting(0.5, "Seconds until a lost region's id expires.", limits=(0.0, 60.0))
    max_points: int = setting(10000, "Maximum points in a cloud.", limits=(100, 40000))
    max_range: float = setting(
        100.0, "Regions beyond this range in metres give no object or points.", limits=(0.1, 1e4)
    )
    min_height: float = setting(
        -1000.0, "Boxes wholly below this fixed-frame z give no object or points.", limits=Z_LIMITS
    )
    max_height: float = setting(
        1000.0, "Boxes wholly above this fixed-frame z give no object or points.", limits=Z_LIMITS
    )
    min_size: float = setting(
        0.0, "Minimum longest box side, in metres, for an object or points.", limits=(0.0, 1e4)
    )
    max_size: float = setting(
        1000.0, "Maximum longest box side, in metres, for an object or points.", limits=(0.0, 1e4)
    )
    ground_height: float = setting(
        0.0, "The ground's z in the fixed frame, for a camera without depth.", limits=Z_LIMITS
    )
    forget_after: float = setting(
        600.0, "Seconds until an unobserved object is deleted, unless near.", limits=(0.0, 1e6)
    )
    ignore_mask: str = setting(
        "", "An image that is white on the robot itself; scaled to the frame."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("height", "size"):
            if (low := getattr(self, f"min_{name}")) >= (high := getattr(self, f"max_{name}")):
                raise SettingError(f"min_{name} ({low}) must be less than max_{name} ({high})")

    @property
    def thread_count(self) -> int:
        """`threads`, with 0 as the number of cores."""
        return self.threads or count_cores()

    def list_reload_changes(self, previous: "Settings") -> list[str]:
        """Return the names in `RELOAD_SETTINGS` whose values differ from those of `previous`."""
        return [name for name in RELOAD_SETTINGS if getattr(self, name) != getattr(previous, name)]
