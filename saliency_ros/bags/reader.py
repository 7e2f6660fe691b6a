"""Reads a bag as one stream of messages: ROS 1 or 2, split, compressed or truncated."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.serde import SerdeError

from saliency_ros.bags import realsense_viewer, recovery
from saliency_ros.bags.discovery import get_storage_format, list_storage_files
from saliency_ros.bags.recovery import Record, to_ros2_typename
from saliency_ros.errors import InputError
from saliency_ros.ros.decoding.errors import MessageError
from saliency_ros.ros.decoding.zstd import ZSTD_MAGIC, zstd
from saliency_ros.ros.message_types import Message
from saliency_ros.ros.typestore import load_typestore
from saliency_ros.runtime.signals import temporary_directory


@dataclass(frozen=True)
class TopicInfo:
    """A topic's ROS 2 message type and message count."""

    typename: str
    count: int


class BagReader:
    """Reads the bag at `path`, decompressing files into `temp_directory`; see `open_bag`."""

    def __init__(self, path: Path, temp_directory: Path) -> None:
        self.path = path
        self.corruption: list[str] = []
        """One line for each missing or corrupt file detected so far."""
        self._files = []
        for index, file in enumerate(list_storage_files(path)):
            if file.exists():
                self._files.append(_StorageFile(file, temp_directory / str(index), self.corruption))
            else:
                self.corruption.append(f"{file.name} is missing")
        counts = sum((file.counts for file in self._files), Counter())
        self.topics = {
            name: TopicInfo(typename, count) for (name, typename), count in sorted(counts.items())
        }
        """The topics that have messages, by name."""
        if not self.topics:
            raise InputError("; ".join([f"{path} contains no messages", *self.corruption[:1]]))

    def iter_records(self, topics: Collection[str]) -> Iterator[Record]:
        """Yield the serialised messages of `topics` in recording order."""
        for file in self._files:
            if any(topic in topics for topic, _ in file.counts):
                yield from file.iter_records(topics)

    def deserialise(self, record: Record) -> Message:
        """Return `record` as a ROS 2 message, or raise MessageError."""
        data: bytes | memoryview = record.data
        try:
            if record.serialization == "ros1":
                stripped = realsense_viewer.strip_depth_unit(record)
                data = load_typestore().ros1_to_cdr(stripped, record.typename)
            elif record.data.startswith(ZSTD_MAGIC):  # No CDR header has this prefix.
                data = zstd.ZstdDecompressor().decompress(data, recovery.MAX_DECOMPRESSED_BYTES)
            message = load_typestore().deserialize_cdr(data, record.typename)
            return realsense_viewer.normalise_message(record, message)
        # rosbags validates some fields with assert.
        except (SerdeError, zstd.ZstdError, AssertionError, LookupError, ValueError) as error:
            raise MessageError(f"cannot deserialise the data as {record.typename}") from error

    def read_depth_unit(self, topic: str) -> float:
        """Return the metres per depth value of `topic`, or 0 if the bag does not store it."""
        names = realsense_viewer.find_unit_topics(topic, list(self.topics))
        records = (record for name in names for record in islice(self.iter_records([name]), 1))
        return next(filter(None, map(realsense_viewer.parse_depth_unit, records)), 0.0)


@contextmanager
def open_bag(path: Path) -> Iterator[BagReader]:
    """Yield a reader for `path`, a bag directory or file, or raise InputError."""
    with temporary_directory() as temp_directory:
        yield BagReader(path, temp_directory)


class _StorageFile:
    """One storage file, read by rosbags through its index, or else by a sequential scan.

    For a corrupt file, rosbags and its decompressors raise many exception types. They also raise
    for a valid file with an unsupported topic type, so only the scan can detect corruption.
    """

    def __init__(self, file: Path, temp_directory: Path, corruption: list[str]) -> None:
        self._name, self._corruption = file.name, corruption
        self._format = str(get_storage_format(file))
        # rosbags selects the format by suffix, and puts a database's path in a URI unquoted.
        self._path = temp_directory.with_suffix(f".{self._format}")
        with file.open("rb") as source:
            if file.suffix.lower() == ".zstd":
                with self._path.open("wb") as target:
                    recovery.decompress_stream(source, target, "zstd")
            else:
                self._path.symlink_to(file.absolute())
        self._has_index = True
        self.counts: Counter[tuple[str, str]] = Counter()
        try:
            with self._open_reader() as reader:
                for entry in reader.connections:
                    typename = _qualify_typename(entry.msgtype, self._get_serialization(entry))
                    self.counts[str(entry.topic), typename] += entry.msgcount
        except Exception as error:
            self._has_index = False
            self.counts.clear()
            try:
                for record in recovery.SCANNERS[self._format](self._path):
                    typename = _qualify_typename(record.typename, record.serialization)
                    self.counts[record.topic, typename] += 1
            except recovery.CorruptionError:
                cause = str(error).replace(str(self._path), self._name).rstrip(".")
                self._report_corruption(cause or type(error).__name__)

    def iter_records(self, topics: Collection[str]) -> Iterator[Record]:
        remaining = sum(count for (topic, _), count in self.counts.items() if topic in topics)
        positions: dict[str, tuple[int, int]] = {}
        if self._has_index:
            with suppress(Exception), self._open_reader() as reader:
                selected = [entry for entry in reader.connections if entry.topic in topics]
                for connection, time, data in reader.messages(selected):
                    last_time, tie_count = positions.get(connection.topic, (time, 0))
                    positions[connection.topic] = time, (tie_count if time == last_time else 0) + 1
                    remaining -= 1
                    typename = to_ros2_typename(connection.msgtype)
                    serialization = self._get_serialization(connection)
                    yield Record(connection.topic, typename, time, data, serialization)
        # A valid file may need the scan too: rosbags skips chunks that have no message index.
        if remaining > 0:
            with suppress(recovery.CorruptionError):
                for record in _resume_scan(positions, recovery.SCANNERS[self._format](self._path)):
                    if record.topic in topics:
                        remaining -= 1
                        yield record
        if remaining > 0:
            self._report_corruption("some indexed messages cannot be read")

    def _open_reader(self) -> rosbag1.Reader | rosbag2.Reader:
        if recovery.has_journal(self._path):
            raise rosbag2.ReaderError("its write-ahead log was never merged")
        return (rosbag1.Reader if self._format == "bag" else rosbag2.Reader)(self._path)

    def _get_serialization(self, connection: Any) -> str:
        return "ros1" if self._format == "bag" else connection.ext.serialization_format

    def _report_corruption(self, cause: str) -> None:
        if (line := f"{self._name} is truncated or damaged ({cause})") not in self._corruption:
            self._corruption.append(line)


def _qualify_typename(name: str, serialization: str) -> str:
    """Return the ROS 2 type name, with a suffix if `serialization` is unsupported, as JSON is."""
    is_supported = serialization in ("cdr", "ros1", "")
    return to_ros2_typename(name) if is_supported else f"{name} as {serialization}"


def _resume_scan(positions: dict[str, tuple[int, int]], scan: Iterator[Record]) -> Iterator[Record]:
    """Skip each topic's records up to its position: a time, and a count of records at that time."""
    for record in scan:
        last_time, tie_count = positions.get(record.topic, (-1, 0))
        if record.time == last_time and tie_count:
            positions[record.topic] = last_time, tie_count - 1
        elif record.time >= last_time:
            positions.pop(record.topic, None)
            yield record
