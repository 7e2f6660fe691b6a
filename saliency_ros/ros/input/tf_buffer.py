"""A time-indexed TF graph for the node and for replay, which runs without tf2."""

from collections import defaultdict
from dataclasses import dataclass, field
from heapq import heappop, heappush
from math import inf, isfinite

import numpy as np

from saliency_ros.core.arrays import Array
from saliency_ros.errors import FrameError
from saliency_ros.ros.input.tf_history import MAX_REORDER_S, Sample, TfHistory, interpolate_pose
from saliency_ros.ros.message_types import Message, get_frame_id, get_stamp

MAX_EXTRAPOLATION_S = 0.1
"""Limit of extrapolation beyond the buffered transforms, for a frame that cannot wait for TF."""
_OLD_PARENT_COST = 1000
"""The path cost of a link to any but a frame's newest parent; other links cost 1."""


class TransformError(FrameError):
    """No transform between two frames is available at the requested time."""


@dataclass(eq=False)
class _Link:
    parent: str
    child: str
    priority: int
    static_transform: Array | None = None
    history: TfHistory = field(default_factory=TfHistory)

    def get_latest_stamp(self, stamp: float) -> float:
        if self.static_transform is not None:
            return inf
        return self.history.select_timeline(stamp).stamps[-1]

    def get_transform(self, stamp: float) -> Array:
        if self.static_transform is not None:
            return self.static_transform
        timeline = self.history.select_timeline(stamp)
        stamp = stamp or timeline.stamps[-1]
        if (gap := timeline.get_gap(stamp)) > MAX_EXTRAPOLATION_S:
            raise TransformError(
                f"the nearest transform from {self.parent!r} to {self.child!r} is {gap:.2f} s "
                "from the image's stamp"
            )
        return timeline.interpolate(stamp)


_Path = tuple[tuple[_Link, bool], ...]
"""Links in order from a source frame, each with whether it is traversed from child to parent."""


class TfBuffer:
    """Buffers transforms. It has no state of any camera, so several cameras can share it.

    Frame ids are compared without a leading slash. A frame may have several parents: tf2 would use
    only the last one received, which disconnects the others.
    """

    def __init__(self) -> None:
        self.has_source = False
        """Whether a topic of dynamic transforms exists, so that images wait for them."""
        self._links: dict[str, dict[str, _Link]] = {}
        """By child and then by parent, oldest first."""
        self._rejected: dict[str, tuple[str, str]] = {}
        """By child: the parent and the error message of its last transform, if that was invalid."""
        self._paths: dict[str, dict[str, _Path]] = {}
        self._dynamic_priority = 0

    def __bool__(self) -> bool:
        return bool(self._links or self._rejected)

    def add(self, message: Message, *, static: bool, priority: int = 0) -> None:
        """Store the transforms of a tf2_msgs/TFMessage; `static` ones are valid at all times.

        Robots in different namespaces may use the same frame ids, so only the highest `priority`
        counts: for each child frame, and among all dynamic transforms. As in tf2, a transform that
        is not finite and rigid is ignored.
        """
        if not static:
            self.has_source = True
            if priority < self._dynamic_priority:
                return
            if priority > self._dynamic_priority:
                self._dynamic_priority = priority
                links = [link for parents in self._links.values() for link in parents.values()]
                self._remove_links([link for link in links if link.static_transform is None])
        for stamped in message.transforms:
            child, parent = stamped.child_frame_id.lstrip("/"), get_frame_id(stamped)
            if any(link.priority > priority for link in self._links.get(child, {}).values()):
                continue
            offset, rotation = stamped.transform.translation, stamped.transform.rotation
            sample = (offset.x, offset.y, offset.z, rotation.x, rotation.y, rotation.z, rotation.w)
            if defect := _find_defect(parent, child, sample):
                error = f"the transform from {parent!r} to {child!r} is ignored, since {defect}"
                self._rejected[child] = parent, error
            else:
                self._rejected.pop(child, None)
                self._store(parent, child, priority, None if static else get_stamp(stamped), sample)

    def lookup(self, target: str, source: str, stamp: float) -> Array:
        """Return the 4×4 transform of points from `source` to `target`, or raise TransformError.

        `stamp` is in seconds; 0 selects the latest transform. Translations are in metres.
        """
        paths, pose = self._find_paths(source), np.eye(4)
        path = paths.get(target.lstrip("/"))
        try:
            if path is None:
                raise TransformError(f"TF does not join {source!r} to {target!r}")
            for link, is_upward in path:
                transform = link.get_transform(stamp)
                pose = (transform if is_upward else np.linalg.inv(transform)) @ pose
        except TransformError as error:
            frames = paths.keys() | self._find_paths(target).keys()
            causes = [
                cause
                for child, (parent, cause) in self._rejected.items()
                if child in frames or parent in frames
            ]
            raise TransformError("; ".join([str(error), *causes[:3]])) from None
        return pose

    def get_latest_stamp(self, target: str, source: str, stamp: float) -> float | None:
        """Return the time up to which `source` can be looked up in `target` without extrapolation.

        That is inf for static links, and None for frames that are not connected. After a time
        jump, the result is on the timeline of `stamp`.
        """
        path = self._find_paths(source).get(target.lstrip("/"))
        if path is None:
            return None
        return min((link.get_latest_stamp(stamp) for link, _ in path), default=inf)

    def resolve_frame(self, name: str, source: str) -> str:
        """Return the frame `name`, or the nearest PREFIX/`name` if only that is joined to `source`.

        Robots that share a TF topic prefix their frame ids, as in "robot1/odom".
        """
        name, paths = name.lstrip("/"), self._find_paths(source)
        prefixed = (frame for frame in paths if frame.endswith(f"/{name}"))
        return name if name in paths else next(prefixed, name)

    def list_conflicts(self, target: str, source: str) -> list[str]:
        """Return a message for each frame from `source` to `target` that has several parents."""
        path = self._find_paths(source).get(target.lstrip("/"), ())
        frames = dict.fromkeys(name for link, _ in path for name in (link.child, link.parent))
        return [
            f"frame {frame!r} has two parents or more ({', '.join(map(repr, parents))}), of which "
            "tf2 uses only the last one received"
            for frame in frames
            if len(parents := self._links.get(frame, {})) > 1
        ]

    def _store(
        self, parent: str, child: str, priority: int, stamp: float | None, sample: Sample
    ) -> None:
        """Store a valid `sample`, which is static if `stamp` is None."""
        parents = self._links.setdefault(child, {})
        # A parent whose transforms have stopped was replaced, as when a tool is picked up.
        self._remove_links(
            [
                link
                for link in parents.values()
                if link.priority < priority
                or (link.parent == parent and (link.static_transform is None) == (stamp is None))
                or (
                    link.parent != parent
                    and stamp is not None
                    and link.get_latest_stamp(stamp) < stamp - MAX_REORDER_S
                )
            ]
        )
        if parent not in parents:
            parents[parent] = _Link(parent, child, priority)
            self._paths.clear()
        if stamp is None:
            parents[parent].static_transform = interpolate_pose(sample, sample, 0)
        else:
            parents[parent].history.add(stamp, sample)

    def _remove_links(self, links: list[_Link]) -> None:
        for link in links:
            del self._links[link.child][link.parent]
            self._paths.clear()

    def _find_paths(self, source: str) -> dict[str, _Path]:
        """Return the cheapest path to each frame that is joined to `source`, nearest first."""
        source = source.lstrip("/")
        if source in self._paths:
            return self._paths[source]
        edges = defaultdict(list)
        for parents in self._links.values():
            for index, link in enumerate(reversed(parents.values())):
                cost = _OLD_PARENT_COST if index else 1
                edges[link.child].append((cost, link.parent, (link, True)))
                edges[link.parent].append((cost, link.child, (link, False)))
        # Dijkstra's algorithm. The previous frame breaks ties, so that paths are never compared.
        paths: dict[str, _Path] = {}
        heap: list[tuple[int, str, str, bool, _Path]] = [(0, source, "", False, ())]
        while heap:
            distance, frame, *_, path = heappop(heap)
            if frame not in paths:
                paths[frame] = path
                for cost, neighbour, step in edges[frame]:
                    heappush(heap, (distance + cost, neighbour, frame, step[1], (*path, step)))
        self._paths[source] = paths
        return paths


def _find_defect(parent: str, child: str, sample: Sample) -> str:
    """Return why tf2 would reject the transform `sample`, or "" if it is valid."""
    squared_norm = sum(q * q for q in sample[3:])
    if not (parent and child):
        return "a frame id is empty"
    if parent == child:
        return "a frame cannot be its own parent"
    if not isfinite(sum(sample)):
        return "it contains NaN or infinity"
    if not squared_norm:
        return "its quaternion is all zeros; no rotation is w = 1"
    if abs(squared_norm - 1) >= 0.02:
        return f"its quaternion is not normalised: the length is {squared_norm**0.5:.3g}"
    return ""
