"""The pipeline's output for one frame."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.core.faults import FaultReport
from saliency_ros.core.region import Region, TrackedObject


@dataclass(frozen=True)
class LocalisationContext:
    """What `Pipeline.locate` needs of an image, which may be released before its depth arrives."""

    luma: Array
    """h×w int16 in 0-255: the subsampled image."""
    ground: Array | None = None
    """The model's low-resolution free-ground probability, for a frame without depth."""
    time: float | None = None
    """Seconds on the stream's strictly increasing clock; None for an unstamped frame."""


@dataclass(frozen=True)
class Result:
    """The maps, regions, objects and obstacle points of one frame. Later calls do not change it."""

    saliency: Array
    """H×W uint8, 0-255."""
    mask: Array
    """H×W uint8, 255 on the regions' pixels and 0 elsewhere."""
    regions: list[Region]
    """In descending order of score."""
    maps: dict[str, Array]
    """The requested base maps, each H×W uint8."""
    timings: dict[str, float]
    """Seconds for each processing step."""
    points: Array | None = None
    """N×3 float32 metres in the optical frame, on the regions and on nearby objects of the map.

    Empty if there is no obstacle. None while blind, or without a camera and depth or a pose.
    """
    point_ids: Array | None = None
    """N uint32: the id of each point's region or object, or 0 for a near-field point."""
    objects: list[TrackedObject] = field(default_factory=list)
    """The confirmed objects of a stream, whether in view or not."""
    fault: FaultReport | None = None
    """The fault that makes this frame blind."""
    stream_faults: tuple[FaultReport, ...] = ()
    """Faults that do not make it blind, such as invalid stamps."""
    context: LocalisationContext | None = field(default=None, repr=False)

    @property
    def blind(self) -> str:
        """The message of `fault`, or "" if there is none."""
        return str(self.fault or "")

    @property
    def warnings(self) -> tuple[str, ...]:
        """The messages of `stream_faults`."""
        return tuple(map(str, self.stream_faults))

    @cached_property
    def labels(self) -> Array:
        """H×W uint16: 0, or 1 + the region's index in `regions`. Computed on first access."""
        labels = np.zeros(self.mask.shape, np.uint16)
        for label, region in enumerate(self.regions, 1):
            box = labels[region.y : region.y + region.height, region.x : region.x + region.width]
            np.copyto(box, np.uint16(label), where=region.mask > 0)
        return labels

    def without_images(self) -> "Result":
        """Return a copy with broadcast zeros as `saliency` and `mask`, and no `maps`."""
        blank = np.broadcast_to(np.uint8(0), self.mask.shape)
        return replace(self, saliency=blank, mask=blank, maps={})
