"""Builds the messages that contain 3D boxes."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from saliency_ros.core.arrays import Array
from saliency_ros.core.region import Box, TrackedObject
from saliency_ros.core.result import Result
from saliency_ros.geometry.rotations import matrix_to_quaternion
from saliency_ros.ros.message_types import Message, MessageFactory
from saliency_ros.visualisation.overlay import get_id_colour

CLASS_ID = "salient"
POINT_TYPE, VECTOR_TYPE = "geometry_msgs/msg/Point", "geometry_msgs/msg/Vector3"
MARKER_TYPE = "visualization_msgs/msg/Marker"
CUBE, TEXT_VIEW_FACING, DELETEALL = 1, 9, 3
MARKER_LIFETIME_S = 2
MIN_MARKER_SIZE, LABEL_HEIGHT = 0.01, 0.08
PartCache = dict[str, dict[Hashable, Any]]
"""Sub-messages of a stream's previous outputs, by output name and then by their inputs."""


def build_xyz(make: MessageFactory, typename: str, values: ArrayLike | None) -> Message:
    """Return the three `values` as a Point or Vector3, by `typename`; None gives zeros."""
    x, y, z = (0.0, 0.0, 0.0) if values is None else np.asarray(values, float).tolist()
    return make(typename, x=x, y=y, z=z)


def build_quaternion(make: MessageFactory, quaternion: Iterable[float]) -> Message:
    """Return a Quaternion message from `quaternion` in the order x, y, z, w."""
    x, y, z, w = map(float, quaternion)
    return make("geometry_msgs/msg/Quaternion", x=x, y=y, z=z, w=w)


def build_pose(
    make: MessageFactory, position: Array | None, quaternion: Iterable[float] = (0, 0, 0, 1)
) -> Message:
    """Return a Pose from `position` (metres; None is the origin) and `quaternion` (x, y, z, w)."""
    orientation = build_quaternion(make, quaternion)
    point = build_xyz(make, POINT_TYPE, position)
    return make("geometry_msgs/msg/Pose", position=point, orientation=orientation)


def build_hypothesis(make: MessageFactory, score: float, pose: Message) -> Message:
    """Return a vision_msgs/ObjectHypothesisWithPose of class CLASS_ID, with `score` and `pose`."""
    label = make("vision_msgs/msg/ObjectHypothesis", class_id=CLASS_ID, score=float(score))
    with_covariance = make("geometry_msgs/msg/PoseWithCovariance", pose=pose)
    return make("vision_msgs/msg/ObjectHypothesisWithPose", hypothesis=label, pose=with_covariance)


class MessageBuilder3D:
    """Builds box messages with `make`, each with `header`.

    `transform` is 4×4, from the boxes' frame to the header's. `up` is a unit vector in the boxes'
    frame. The map may hold hundreds of objects, so unchanged sub-messages are reused from `cache`.
    """

    def __init__(
        self, make: MessageFactory, header: Message, transform: Array, up: Array, cache: PartCache
    ) -> None:
        self._make, self._header, self._cache = make, header, cache
        self._transform, self._rotation, self._up = transform, transform[:3, :3], up

    def build_objects(self, objects: Sequence[TrackedObject]) -> Message:
        """Return `objects` as a TrackedObjectArray."""
        # Unless an object is observed or its box moves, only its age changes.
        states = [(obj.id, obj.last_seen, obj.age if obj.in_view else None) for obj in objects]
        boxes = [obj.box for obj in objects]
        entries = self._memoise("objects", states, boxes, lambda i: self._build_object(objects[i]))
        for index, obj in enumerate(objects):
            if not obj.in_view:
                entries[index] = copy(entries[index])
                entries[index].age = obj.age
        typename = "saliency_ros/msg/TrackedObjectArray"
        return self._make(typename, header=self._header, objects=entries)

    def build_detections(self, result: Result) -> Message:
        """Return the objects in view as a vision_msgs/Detection3DArray; None if `result.blind`."""
        if result.blind:
            return None
        typename = "vision_msgs/msg/Detection3DArray"
        detections = [self._build_detection(obj) for obj in result.objects if obj.in_view]
        return self._make(typename, header=self._header, detections=detections)

    def build_markers(self, result: Result) -> Message:
        """Return a MarkerArray of the labelled boxes of `result`, which replaces the previous one.

        Boxes that are not in view are more transparent.
        """
        styles = {obj.id: (obj.box, 0.2) for obj in result.objects}
        styles |= {obj.id: (obj.box, 0.5) for obj in result.regions if obj.box}
        states = [(object_id, alpha) for object_id, (_, alpha) in styles.items()]
        boxes = [box for box, _ in styles.values()]
        pairs = self._memoise(
            "markers", states, boxes, lambda i: self._build_box_markers(*states[i], boxes[i])
        )
        markers = [copy(marker) for pair in pairs for marker in pair]
        for marker in markers:
            marker.header = self._header
        identity = build_pose(self._make, None)
        delete_all = self._make(MARKER_TYPE, header=self._header, action=DELETEALL, pose=identity)
        return self._make("visualization_msgs/msg/MarkerArray", markers=[delete_all, *markers])

    def _memoise(
        self, cache_name: str, states: list[Any], boxes: list[Box], build: Callable[[int], Any]
    ) -> list[Any]:
        """Return `build(index)` for each box, or the cached part if its state and box are equal."""
        previous, prefix = self._cache.get(cache_name, {}), self._transform.tobytes()
        keys = [
            (state, prefix, box.center.tobytes(), box.size.tobytes(), box.rotation.tobytes())
            for state, box in zip(states, boxes, strict=True)
        ]
        parts = [previous.get(key) or build(index) for index, key in enumerate(keys)]
        self._cache[cache_name] = dict(zip(keys, parts, strict=True))
        return parts

    def _build_detection(self, obj: TrackedObject) -> Message:
        make, pose = self._make, self._build_box_pose(obj.box)
        size = build_xyz(make, VECTOR_TYPE, obj.box.size)
        bbox = make("vision_msgs/msg/BoundingBox3D", center=pose, size=size)
        typename, results = "vision_msgs/msg/Detection3D", [build_hypothesis(make, obj.score, pose)]
        return make(typename, header=self._header, results=results, bbox=bbox, id=str(obj.id))

    def _build_object(self, obj: TrackedObject) -> Message:
        return self._make(
            "saliency_ros/msg/TrackedObject",
            id=obj.id,
            pose=self._build_box_pose(obj.box),
            size=build_xyz(self._make, VECTOR_TYPE, obj.box.size),
            velocity=build_xyz(self._make, VECTOR_TYPE, self._rotation @ obj.velocity),
            score=obj.score,
            age=obj.age,
            last_seen=self._header.stamp if obj.in_view else self._build_time(obj.last_seen),
            in_view=obj.in_view,
            is_cut=obj.is_cut,
            descriptor=obj.descriptor,
        )

    def _build_box_markers(self, object_id: int, alpha: float, box: Box) -> list[Message]:
        size = np.maximum(box.size, MIN_MARKER_SIZE)
        label_position = box.center + self._up * (abs(self._up) @ size / 2 + LABEL_HEIGHT)
        label_pose = build_pose(self._make, self._to_frame(label_position))
        label = self._build_marker(
            object_id, label_pose, (0, 0, LABEL_HEIGHT), 1.0, f"#{object_id}"
        )
        return [self._build_marker(object_id, self._build_box_pose(box), size, alpha), label]

    def _build_box_pose(self, box: Box) -> Message:
        quaternion = matrix_to_quaternion(self._rotation @ box.rotation)
        return build_pose(self._make, self._to_frame(box.center), quaternion)

    def _to_frame(self, point: Array) -> Array:
        return self._rotation @ point + self._transform[:3, 3]

    def _build_time(self, seconds: float) -> Message:
        sec, microseconds = divmod(round(seconds * 1e6), 10**6)
        return self._make("builtin_interfaces/msg/Time", sec=sec, nanosec=1000 * microseconds)

    def _build_marker(
        self, object_id: int, pose: Message, size: ArrayLike, alpha: float, text: str = ""
    ) -> Message:
        red, green, blue = (value / 255 for value in get_id_colour(object_id))
        return self._make(
            MARKER_TYPE,
            header=self._header,
            ns="labels" if text else "boxes",
            id=int(object_id) % 2**31,
            type=TEXT_VIEW_FACING if text else CUBE,
            pose=pose,
            scale=build_xyz(self._make, VECTOR_TYPE, size),
            color=self._make("std_msgs/msg/ColorRGBA", r=red, g=green, b=blue, a=alpha),
            lifetime=self._make("builtin_interfaces/msg/Duration", sec=MARKER_LIFETIME_S),
            text=text,
        )
