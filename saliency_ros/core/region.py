"""Image regions, 3D boxes and tracked objects."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from saliency_ros.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Box:
    """An oriented 3D box in metres."""

    center: Array
    """(x, y, z)."""
    size: Array
    """The lengths of its three sides."""
    rotation: Array = field(default_factory=lambda: np.eye(3))
    """3×3, with the direction of each side as a column."""

    def transform(self, pose: Array) -> "Box":
        """Return the box in another coordinate frame; `pose` is 4×4, from the box's to that."""
        rotation = pose[:3, :3]
        return Box(rotation @ self.center + pose[:3, 3], self.size, rotation @ self.rotation)


@dataclass(frozen=True)
class Region:
    """One segmented instance: its bounding box in pixels, its mask and its optional 3D geometry."""

    id: int
    """From 1. In a stream it is the track's id; for an unstamped frame it is the rank by score."""
    x: int
    y: int
    width: int
    height: int
    area: int
    score: float
    """The mean of the map over the region's pixels, in 0-1."""
    centroid: tuple[float, float]
    """(x, y) in pixels; the centre of the top left pixel is (0, 0)."""
    runs: Array = field(repr=False, compare=False)
    """N×3: the row, first column and exclusive end column of each run of the region's pixels."""
    is_cut: bool = False
    """Whether it touches the image border, so that the object may be truncated."""
    descriptor: Array = field(default_factory=lambda: np.zeros(0), repr=False, compare=False)
    """float32 of unit length. The dot product of two is their cosine similarity in appearance."""
    bearing: Array | None = field(default=None, compare=False)
    """The unit vector towards the centroid, in the optical frame. None without a camera."""
    box: Box | None = field(default=None, compare=False)
    """Given a pose, upright in the fixed frame and on its support; else `optical_box`."""
    optical_box: Box | None = field(default=None, repr=False, compare=False)
    """The axis-aligned bounding box of the visible surface, always in the optical frame."""
    points: Array | None = field(default=None, repr=False, compare=False)
    """N×3 float32 metres in the optical frame: its surface, and any occluder inside its mask."""

    def copy_with(self, **fields: Any) -> "Region":
        """Return a copy with `fields` replaced. Several times faster than `dataclasses.replace`.

        The cached `mask` is shared, so `fields` must not change the region's pixels.
        """
        region = object.__new__(Region)
        vars(region).update(vars(self), **fields)
        return region

    @cached_property
    def mask(self) -> Array:
        """height×width uint8: 255 on the region's pixels within its bounding box, else 0."""
        rows, starts, stops = (self.runs - [self.y, self.x, self.x]).T
        # In row-major order, gaps and runs alternate.
        ends = np.column_stack([starts, stops]) + self.width * rows[:, None]
        lengths = np.diff(ends.ravel(), prepend=0, append=self.height * self.width)
        values = (255 * (np.arange(len(lengths)) & 1)).astype(np.uint8)
        return values.repeat(lengths).reshape(self.height, self.width)


@dataclass(frozen=True, eq=False)
class TrackedObject:
    """A confirmed track of the object map, in the same coordinate frame as `Region.box`."""

    id: int
    """Equal to `Region.id` of its observations."""
    box: Box
    velocity: Array
    """(x, y, z) in metres a second."""
    descriptor: Array = field(repr=False)
    """The descriptor of its observation with the highest view quality."""
    score: float
    age: float
    """Seconds since its first observation."""
    last_seen: float
    """The stamp of its last observation, in seconds."""
    in_view: bool
    """Whether it is observed in this frame."""
    is_cut: bool
    """Whether the image border or the self mask truncates that observation."""
