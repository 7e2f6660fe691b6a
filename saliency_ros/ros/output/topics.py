"""The table of output topics. It imports no heavy dependency."""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, NamedTuple

from saliency_ros.ros import message_types
from saliency_ros.ros.message_types import IMAGE_TYPE, REGIONS_TYPE

if TYPE_CHECKING:
    from saliency_ros.core.result import Result
    from saliency_ros.ros.output.frame_result import FrameResult


class Requirement(Enum):
    """The inputs that an output needs."""

    IMAGE = auto()
    DEPTH_IF_ANY = auto()
    """Includes the 3D data that is available, and does not wait for depth."""
    DEPTH = auto()
    """Published once a calibrated frame has depth or, for a camera without depth, a pose."""


class OutputSpec(NamedTuple):
    """The message type, required inputs and builder of one output topic."""

    typename: str
    requirement: Requirement
    build: Callable[["FrameResult"], message_types.Message]
    """Returns the message, or None if there is nothing to publish."""


def _make_image_spec(get_pixels: Callable[["Result"], Any]) -> OutputSpec:
    return OutputSpec(
        IMAGE_TYPE, Requirement.IMAGE, lambda r: r.builder.build_image(get_pixels(r.result))
    )


OUTPUTS = {
    "mask": _make_image_spec(lambda result: result.mask),
    "regions": OutputSpec(
        REGIONS_TYPE, Requirement.DEPTH_IF_ANY, lambda r: r.builder.build_regions(r.result)
    ),
    "detections": OutputSpec(
        "vision_msgs/msg/Detection2DArray",
        Requirement.DEPTH_IF_ANY,
        lambda r: r.builder.build_detections(r.result.regions),
    ),
    "points": OutputSpec(
        message_types.CLOUD_TYPE,
        Requirement.DEPTH,
        lambda r: r.builder.build_cloud(r.result.points, r.result.point_ids),
    ),
    "clearing": OutputSpec(
        message_types.CLOUD_TYPE,
        Requirement.DEPTH,
        lambda r: r.builder.build_cloud(r.pipeline.compute_clearing_points(r.frame, r.result)),
    ),
    "regions_3d": OutputSpec(
        REGIONS_TYPE, Requirement.DEPTH, lambda r: r.builder.build_regions(r.result)
    ),
    "objects": OutputSpec(
        "saliency_ros/msg/TrackedObjectArray",
        Requirement.DEPTH,
        lambda r: r.builder_3d.build_objects(r.result.objects),
    ),
    "detections_3d": OutputSpec(
        "vision_msgs/msg/Detection3DArray",
        Requirement.DEPTH,
        lambda r: r.builder_3d.build_detections(r.result),
    ),
    "markers": OutputSpec(
        "visualization_msgs/msg/MarkerArray",
        Requirement.DEPTH,
        lambda r: r.builder_3d.build_markers(r.result),
    ),
    "labels": _make_image_spec(lambda result: result.labels),
    "crops": OutputSpec(
        "saliency_ros/msg/RegionCropArray",
        Requirement.IMAGE,
        lambda r: r.builder.build_crops(r.frame.rgb, r.result.regions),
    ),
    "map": _make_image_spec(lambda result: result.saliency),
    "overlay": OutputSpec(
        IMAGE_TYPE, Requirement.DEPTH_IF_ANY, lambda r: r.builder.build_overlay(r.frame, r.result)
    ),
    "overlay/compressed": OutputSpec(
        message_types.IMAGE_TYPES[1],
        Requirement.DEPTH_IF_ANY,
        lambda r: r.builder.build_compressed_overlay(r.frame, r.result),
    ),
}
"""By name, in order of publishing priority."""
OUTPUT_TYPES = {name: spec.typename for name, spec in OUTPUTS.items()}
OUTPUTS_3D = tuple(name for name, spec in OUTPUTS.items() if spec.requirement is Requirement.DEPTH)
OUTPUTS_USING_DEPTH = tuple(
    name for name, spec in OUTPUTS.items() if spec.requirement is not Requirement.IMAGE
)


def get_map_topic(detector: str) -> str:
    """Return the output name of the base map of `detector`."""
    return f"maps/{detector}"


def list_outputs(map_names: Iterable[str]) -> dict[str, OutputSpec]:
    """Return every output by name, for a model with the base maps `map_names`."""
    return OUTPUTS | {get_map_topic(name): _make_map_spec(name) for name in map_names}


def _make_map_spec(name: str) -> OutputSpec:
    return _make_image_spec(lambda result: result.maps[name])
