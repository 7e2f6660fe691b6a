"""The parameters of one measurement. This module imports no heavy library."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from saliency_ros.core.settings import Settings

if TYPE_CHECKING:
    from saliency_ros.core.arrays import Array
    from saliency_ros.offline.datasets.instance_dataset import LabelledFrame

INTERFACES = {
    "library": "from a single frame to its regions",
    "stream": "as library, with a stamp, which enables smoothing and tracking",
    "node": "from publishing a frame to receiving its mask or, with depth, its clouds and objects",
    "find": "from calling ~/find to its response",
    "replay": "one frame from the input bag to the output bag",
    "depth": "replay with depth, regardless of --input",
    "detect": "a JPEG file to its mask, overlay and regions on disk",
    "label": "from a bag to a training dataset, per sampled frame",
}
FRAME_RATE = 30
"""The rate of the generated frames' stamps, in Hz."""
VGA, HD = (640, 480), (1280, 720)
ReportRow = tuple[str, str, bool | None]
"""The metric's name, its formatted value, and whether it meets its target (None if it has none)."""


@dataclass(frozen=True)
class BenchmarkCase:
    """An interface with its settings, and the description of its input frames."""

    interface: str
    settings: Settings
    size: tuple[int, int]
    """Width and height in pixels."""
    frame_count: int
    images: tuple["LabelledFrame", ...] = ()
    """The source images; if empty, scikit-image's sample images are used."""
    depth: bool = False
    """Whether frames have depth and a calibration."""
    rate: float = 0
    """Input rate in Hz for the library and the node; 0 sends each frame after the last result."""
    reliable: bool = True
    """Whether the camera publishes with reliable QoS, or else best effort."""
    aligned: bool = True
    """If False, depth comes from a separate camera, and its registration is timed too."""
    poses: tuple["Array", ...] = ()
    """One 4×4 optical-to-world pose per image, or none. Used only with `depth`."""
    object_count: int | None = None
    """If set, frames show a conveyor with this number of objects cut out of `images`."""
