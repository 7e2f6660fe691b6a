"""Compares two replays of the same bags, message by message."""

import heapq
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from posixpath import dirname
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from saliency_ros.bags.discovery import MANIFEST_FILE, find_bags
from saliency_ros.bags.reader import BagReader, open_bag
from saliency_ros.bags.regression import metrics
from saliency_ros.bags.regression.metrics import UNMATCHED
from saliency_ros.bags.regression.summary import Comparison, FrameChange, PackedMask, describe_frame
from saliency_ros.bags.replay.task import ReplayManifest
from saliency_ros.errors import FrameError, InputError
from saliency_ros.ros.decoding.raw_image import unpack_image
from saliency_ros.ros.message_types import Message
from saliency_ros.ros.output.topics import OUTPUT_TYPES

OLD, NEW = 0, 1
"""The index of the baseline replay and of the candidate replay."""
FRAME_OUTPUTS = ("mask", "regions")
"""The outputs that are written for every frame."""
IGNORED_OUTPUTS = ("map", "maps", "overlay", "crops", "detections", "transition_event")
"""Outputs derived from the mask and regions, and a live node's lifecycle events."""
LABELS = "labels"
MAX_PENDING = 400
"""The maximum number of unmatched messages buffered per output; depth lags by fewer frames."""
LOOP_JUMP_NS = 10**9
"""A stamp that decreases by more than this starts the next loop of a looping bag."""


class _MessageKey(NamedTuple):
    """Identifies a message within its output; `sequence_index` separates equal stamps."""

    loop_index: int
    stamp: int
    sequence_index: int


class _Item(NamedTuple):
    key: _MessageKey
    source: int
    output: str
    value: Any


def compare(old: Path | str, new: Path | str) -> Comparison:
    """Return the differences between the baseline `old` and the candidate `new`.

    Each is the path of one replay, or of a directory of replays, which are matched by name.
    """
    comparison = Comparison()
    old_paths, new_paths = _find_replays(Path(old)), _find_replays(Path(new))
    if len(old_paths) == len(new_paths) == 1:
        new_paths = dict(zip(old_paths, new_paths.values(), strict=True))
    for name in sorted(old_paths.keys() | new_paths.keys()):
        if name in old_paths and name in new_paths:
            with open_bag(old_paths[name]) as old_reader, open_bag(new_paths[name]) as new_reader:
                _ReplayPair(old_reader, new_reader, comparison).run()
        else:
            comparison.errors.append(f"{name} is missing from {new if name in old_paths else old}")
    return comparison


def _find_replays(path: Path) -> dict[str, Path]:
    bags = find_bags(path, include_replays=True)
    bags = [bag for bag in bags if (bag / MANIFEST_FILE).exists()] or bags
    return {str(bag.relative_to(path)) if path in bag.parents else bag.name: bag for bag in bags}


class _ReplayPair:
    """Compares the baseline and the candidate replay of one bag."""

    def __init__(self, old: BagReader, new: BagReader, comparison: Comparison) -> None:
        self._readers, self._comparison = (old, new), comparison
        self._outputs = _find_output_topics(old), _find_output_topics(new)
        self._partial_frames: dict[_MessageKey, dict[tuple[int, str], Any]] = {}
        self._pending: dict[str, dict[_MessageKey, _Item]] = defaultdict(dict)
        self._evicted: list[_Item] = []
        self._id_matches: dict[tuple[int, int], int] = {}

    def run(self) -> None:
        common = self._outputs[OLD].keys() & self._outputs[NEW].keys()
        decoded, functions = (*FRAME_OUTPUTS, LABELS), metrics.DISTANCE_FUNCTIONS
        outputs = {name for name in common if name in decoded or self._get_type(name) in functions}
        total = sum(self._get_count(source, name) for source in (OLD, NEW) for name in outputs)
        streams = (self._iter_items(source, outputs) for source in (OLD, NEW))
        items = heapq.merge(*streams, key=lambda item: item.key)
        for item in tqdm(items, self._readers[NEW].path.name, total, disable=None, leave=False):
            if item.output in FRAME_OUTPUTS:
                self._add_frame_item(item)
            else:
                self._add_other_item(item)
        self._count_unmatched(outputs)
        for source in (OLD, NEW):
            self._check_integrity(source)

    def _get_type(self, output: str) -> str:
        return self._readers[OLD].topics[self._outputs[OLD][output]].typename

    def _get_count(self, source: int, output: str) -> int:
        topic = self._outputs[source].get(output)
        return self._readers[source].topics[topic].count if topic else 0

    def _iter_items(self, source: int, outputs: Collection[str]) -> Iterator[_Item]:
        reader = self._readers[source]
        names = {self._outputs[source][output]: output for output in outputs}
        loop = previous = 0
        counts: Counter[tuple[str, int, int]] = Counter()
        for record in reader.iter_records(names):
            output = names[record.topic]
            try:
                value = message = reader.deserialise(record)
                if output == "mask":
                    mask = unpack_image(message)
                    bits = zlib.compress(np.packbits(mask).data, 1)
                    value = PackedMask(mask.shape, bits, record.time)
            except FrameError as error:
                raise InputError(f"{reader.path}: {record.topic}: {error}") from error
            # A zero header stamp falls back to the record time.
            stamp = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec or record.time
            # Only FRAME_OUTPUTS start a loop, since the outputs that wait for depth are delayed.
            if output in FRAME_OUTPUTS:
                loop, previous = loop + (stamp < previous - LOOP_JUMP_NS), stamp
            counts[output, loop, stamp] += 1
            key = _MessageKey(loop, stamp, counts[output, loop, stamp])
            yield _Item(key, source, output, value)

    def _add_frame_item(self, item: _Item) -> None:
        frame = self._partial_frames.setdefault(item.key, {})
        frame[item.source, item.output] = item.value
        if len(frame) < 2 * len(FRAME_OUTPUTS):
            return
        del self._partial_frames[item.key]
        replay, stamp = self._readers[NEW].path, item.key.stamp
        masks = frame[OLD, "mask"], frame[NEW, "mask"]
        old, new = frame[OLD, "regions"].regions, frame[NEW, "regions"].regions
        pairs, iou = metrics.match_regions(old, new), masks[OLD].compute_iou(masks[NEW])
        gained, lost = len(new) - len(pairs), len(old) - len(pairs)
        self._comparison.add_frame(FrameChange(replay, stamp, iou, gained, lost, masks, (old, new)))
        self._count_id_changes(pairs, self._describe(item))
        for metric, distance in metrics.iter_region_distances(pairs):
            self._comparison.add_distance(f"regions {metric}", distance, self._describe(item))

    def _count_id_changes(self, pairs: list[tuple[Message, Message]], location: str) -> None:
        """Count the matches that break the one-to-one mapping between old and new region ids."""
        comparison = self._comparison
        for old, new in pairs:
            matches = {(OLD, old.id): new.id, (NEW, new.id): old.id}
            if any(self._id_matches.get(key, id_) != id_ for key, id_ in matches.items()):
                comparison.id_changes += 1
                comparison.first_id_change = comparison.first_id_change or location
            self._id_matches |= matches

    def _add_other_item(self, item: _Item) -> None:
        output, pending, comparison = item.output, self._pending[item.output], self._comparison
        if (match := pending.pop(item.key, None)) is None:
            pending[item.key] = item
            if len(pending) > MAX_PENDING:
                self._evicted.append(pending.pop(next(iter(pending)))._replace(value=None))
            return
        old, new = (match.value, item.value) if item.source == NEW else (item.value, match.value)
        try:
            if output == LABELS:
                iou = metrics.compute_label_iou(unpack_image(old), unpack_image(new))
                comparison.min_label_iou = min(comparison.min_label_iou, iou)
            elif old.header.frame_id != new.header.frame_id:
                comparison.add_distance(f"{output} frame_id", UNMATCHED, self._describe(item))
            else:
                for metric, value in metrics.DISTANCE_FUNCTIONS[self._get_type(output)](old, new):
                    comparison.add_distance(f"{output} {metric}", value, self._describe(item))
        except FrameError as error:
            raise InputError(f"{self._describe(item)}: {output}: {error}") from error

    def _count_unmatched(self, compared: Collection[str]) -> None:
        """Count the frames that only one replay has, and unmatched messages of other frames."""
        comparison, name = self._comparison, self._readers[NEW].path.name
        for frame in self._partial_frames.values():
            counts = Counter(source for source, _ in frame)
            comparison.baseline_only += counts[OLD] >= counts[NEW]
            comparison.candidate_only += counts[OLD] < counts[NEW]
        remaining = [item for pending in self._pending.values() for item in pending.values()]
        for item in self._evicted + remaining:
            if item.key not in self._partial_frames:
                comparison.add_distance(f"{item.output} message", UNMATCHED, self._describe(item))
        for output in sorted(self._outputs[OLD].keys() - {*compared, LABELS}):
            missing = abs(self._get_count(OLD, output) - self._get_count(NEW, output))
            missing -= len(self._partial_frames)
            for _ in range(max(missing, output not in self._outputs[NEW])):
                comparison.add_distance(f"{output} message", UNMATCHED, name)
        if added := sorted(self._outputs[NEW].keys() - self._outputs[OLD].keys()):
            comparison.notes.append(f"{name}: only the new replay has {', '.join(added)}")

    def _check_integrity(self, source: int) -> None:
        comparison, path = self._comparison, self._readers[source].path
        comparison.errors += [f"{path}: {line}" for line in self._readers[source].corruption]
        file = (path if path.is_dir() else path.parent) / MANIFEST_FILE
        if not file.exists():
            return  # A recording of the live node.
        manifest, count = ReplayManifest.load(file.parent), self._get_count(source, "mask")
        if manifest is None:
            comparison.errors.append(f"{file} is corrupt, or from a later release")
            return
        if count != manifest.frames:
            comparison.errors.append(f"{path} contains {count} of its {manifest.frames} frames")
        if manifest.damaged:
            comparison.corrupt_sources.append(f"{path} was made from a damaged bag")
        if manifest.skipped:
            comparison.bad_frames[path] = manifest.skipped, manifest.skipped + manifest.frames

    def _describe(self, item: _Item) -> str:
        return describe_frame(self._readers[NEW].path, item.key.stamp)


def _find_output_topics(reader: BagReader) -> dict[str, str]:
    """Return the topic of each compared output, by output name."""
    nodes = [
        dirname(name)
        for name, topic in reader.topics.items()
        if topic.typename == OUTPUT_TYPES["regions"]
        and name.endswith("/regions")
        and f"{dirname(name)}/mask" in reader.topics
    ]
    if len(nodes) != 1:
        raise InputError(
            f"{reader.path} must contain the mask and regions of one node, as saliency replay "
            f"writes them; it has {', '.join(list(reader.topics)[:20])}"
        )
    prefix = f"{nodes[0]}/"
    names = [topic.removeprefix(prefix) for topic in reader.topics if topic.startswith(prefix)]
    return {name: prefix + name for name in names if name.split("/")[0] not in IGNORED_OUTPUTS}
