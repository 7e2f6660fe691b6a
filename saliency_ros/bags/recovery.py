"""Scans a storage file sequentially, for when rosbags cannot read it through its index.

The index may be truncated or corrupt, or the file may be valid but use a feature that rosbags does
not support. Each scanner yields the complete messages, and then raises CorruptionError if any part
of the file could not be parsed.
"""

import bz2
import sqlite3
import struct
import sys
from binascii import crc32
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from io import BytesIO
from pathlib import Path
from typing import IO, Any, NamedTuple

import lz4.frame
from rosbags.rosbag1 import ReaderError
from rosbags.rosbag1.reader import Header, RecordType, normalize
from rosbags.typesys.msg import normalize_msgtype

from saliency_ros.ros.decoding.zstd import zstd

MAX_DECOMPRESSED_BYTES = 1 << 30
"""The maximum size of one chunk or message after decompression."""

_MCAP_MAGIC = b"\x89MCAP0\r\n"
_BLOCK_BYTES = 1 << 16
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "zstd": zstd.ZstdDecompressor,
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "bz2": bz2.BZ2Decompressor,
}
_PARSE_ERRORS = (struct.error, ValueError, LookupError, ReaderError, sqlite3.DatabaseError)


class CorruptionError(Exception):
    """Part of a storage file could not be parsed."""


class Record(NamedTuple):
    """One serialised message of a bag."""

    topic: str
    typename: str
    time: int
    """The record time in nanoseconds."""
    data: bytes
    serialization: str = "cdr"
    """"cdr", "ros1", or an unsupported format such as "protobuf"."""


def to_ros2_typename(name: str) -> str:
    """Convert a `name` of ROS 1 or early ROS 2: sensor_msgs/Image to sensor_msgs/msg/Image."""
    name = "tf2_msgs/TFMessage" if name in ("tf/tfMessage", "tf/msg/tfMessage") else name
    return normalize_msgtype(name) if name.count("/") == 1 else name


def decompress_stream(
    source: IO[bytes], target: IO[bytes], compression: str, max_bytes: int = sys.maxsize
) -> None:
    """Decompress `source` into `target`, stopping at truncated or corrupt data.

    `compression` is "zstd", "lz4" or "bz2". The output exceeds `max_bytes` by at most 1 MiB.
    """
    decompressor = _DECOMPRESSORS[compression]()
    while not decompressor.eof and max_bytes >= 0:
        block = b""
        if decompressor.needs_input and not (block := source.read(_BLOCK_BYTES)):
            return
        try:
            content = decompressor.decompress(block, max_length=16 * _BLOCK_BYTES)
        except (zstd.ZstdError, RuntimeError, OSError):
            return
        max_bytes -= target.write(content)


def _decompress_chunk(chunk: bytes, compression: str) -> BytesIO:
    if compression in ("", "none"):
        return BytesIO(chunk)
    content = BytesIO()
    decompress_stream(BytesIO(chunk), content, compression, MAX_DECOMPRESSED_BYTES)
    content.seek(0)
    return content


@contextmanager
def _collect_errors(errors: list[Exception]) -> Iterator[None]:
    try:
        yield
    except (*_PARSE_ERRORS, CorruptionError) as error:
        errors.append(error)


def _read_int(stream: IO[bytes], code: str) -> int:
    return struct.unpack(f"<{code}", stream.read(struct.calcsize(f"<{code}")))[0]


def _count_remaining(stream: IO[bytes]) -> int:
    start = stream.tell()
    end = stream.seek(0, 2)
    return end - stream.seek(start)


def _read_up_to(stream: IO[bytes], size: int) -> bytes:
    """Read at most `size` bytes, without allocating a buffer for a corrupt `size`."""
    return stream.read(min(size, _count_remaining(stream), MAX_DECOMPRESSED_BYTES))


def _read_exact(stream: IO[bytes], size: int) -> bytes:
    if size > min(_count_remaining(stream), MAX_DECOMPRESSED_BYTES):
        raise CorruptionError
    return stream.read(size)


def _read_string(stream: IO[bytes]) -> str:
    return _read_exact(stream, _read_int(stream, "I")).decode()


def scan_mcap(path: Path) -> Iterator[Record]:
    """Yield the messages of the MCAP file `path`, whose records are opcode, length and body."""
    footer, schema, channel, message, chunk, statistics = 2, 3, 4, 5, 6, 11
    typenames: dict[int, str] = {}
    channels: dict[int, tuple[str, str, str]] = {}
    errors: list[Exception] = []
    count = 0

    def parse_chunk(body: IO[bytes]) -> Iterator[Record]:
        size, checksum = struct.unpack("<16xQI", body.read(28))
        compression = _read_string(body)
        content = _decompress_chunk(_read_up_to(body, _read_int(body, "Q")), compression)
        if _count_remaining(content) != size:
            errors.append(CorruptionError())
        elif checksum and crc32(content.getbuffer()) != checksum:
            raise CorruptionError
        while _count_remaining(content):
            opcode = _read_int(content, "B")
            yield from parse_record(opcode, BytesIO(_read_exact(content, _read_int(content, "Q"))))

    def parse_record(opcode: int, body: IO[bytes]) -> Iterator[Record]:
        nonlocal count
        if opcode == schema:
            key = _read_int(body, "H")
            typenames[key] = to_ros2_typename(_read_string(body))
        elif opcode == channel:
            key, schema_id = struct.unpack("<HH", body.read(4))
            channels[key] = _read_string(body), typenames.get(schema_id, ""), _read_string(body)
        elif opcode == message:
            key, time = struct.unpack("<H4xQ8x", body.read(22))
            if key not in channels:
                errors.append(CorruptionError())
                return
            topic, typename, serialization = channels[key]
            count += 1
            yield Record(topic, typename, time, body.read(), serialization)
        elif not opcode or (opcode == statistics and _read_int(body, "Q") != count):
            raise CorruptionError

    with path.open("rb") as file, _collect_errors(errors):
        if file.read(8) != _MCAP_MAGIC:
            raise CorruptionError
        while (opcode := _read_int(file, "B")) != footer:
            size = _read_int(file, "Q")
            if opcode == chunk:
                with _collect_errors(errors):
                    yield from parse_chunk(BytesIO(_read_up_to(file, size)))
            else:
                yield from parse_record(opcode, BytesIO(_read_exact(file, size)))
        if not file.read(36).endswith(_MCAP_MAGIC):
            raise CorruptionError
    if errors:
        raise CorruptionError from errors[0]


def scan_ros1(path: Path) -> Iterator[Record]:
    """Yield the messages of the ROS 1 bag `path`, whose records are header, length and body."""
    connections: dict[int, tuple[str, str]] = {}
    errors: list[Exception] = []
    opcodes: Counter[int] = Counter()

    def parse_header(content: bytes) -> Header:
        return Header.read(BytesIO(struct.pack("<I", len(content)) + content))

    def parse_records(stream: IO[bytes], *, is_top_level: bool) -> Iterator[Record]:
        while _count_remaining(stream):
            header = parse_header(_read_exact(stream, _read_int(stream, "I")))
            opcode, size = header.get_uint8("op"), _read_int(stream, "I")
            opcodes[opcode] += 1
            if opcode == RecordType.CHUNK and is_top_level:
                # An unfinished chunk has a size of zero.
                content = _read_up_to(stream, size or sys.maxsize)
                with _collect_errors(errors):
                    chunk = _decompress_chunk(content, header.get_string("compression"))
                    if _count_remaining(chunk) != header.get_uint32("size"):
                        errors.append(CorruptionError())
                    yield from parse_records(chunk, is_top_level=False)
                continue
            content = _read_exact(stream, size)
            if opcode == RecordType.CONNECTION:
                topic = normalize(header.get_string("topic"))
                typename = to_ros2_typename(parse_header(content).get_string("type"))
                connections[header.get_uint32("conn")] = (topic, typename)
            elif opcode == RecordType.MSGDATA:
                if connection := connections.get(header.get_uint32("conn")):
                    yield Record(*connection, header.get_time("time"), content, "ros1")
                else:
                    errors.append(CorruptionError())

    with path.open("rb") as file, _collect_errors(errors):
        if file.read(13) != b"#ROSBAG V2.0\n":
            raise CorruptionError
        yield from parse_records(file, is_top_level=True)
    # A closed bag ends with one CHUNK_INFO record for each chunk.
    if errors or not 0 < opcodes[RecordType.CHUNK] == opcodes[RecordType.CHUNK_INFO]:
        raise CorruptionError


def has_journal(path: Path) -> bool:
    """Return whether the SQLite database at `path` has a non-empty write-ahead log."""
    journal = Path(f"{path.resolve()}-wal")
    return journal.exists() and journal.stat().st_size > 0


def scan_sqlite(path: Path) -> Iterator[Record]:
    """Yield the messages of the SQLite file `path` row by row, without using an index."""
    uri = f"{path.resolve().as_uri()}?{'mode=ro' if has_journal(path) else 'immutable=1'}"
    errors: list[Exception] = []
    with _collect_errors(errors), closing(sqlite3.connect(uri, uri=True)) as database:
        # SQLite otherwise rejects a file that is shorter than the size in its header.
        database.execute("PRAGMA writable_schema = ON")
        topics = {row[0]: row[1:] for row in database.execute("SELECT id, name, type FROM topics")}
        query = (
            "SELECT id, topic_id, timestamp, data FROM messages WHERE id > ? ORDER BY id LIMIT 1"
        )
        row_id = -1
        # One query for all rows would read ahead, and lose the row before a corrupt one.
        while row := database.execute(query, [row_id]).fetchone():
            if not isinstance(row[0], int) or row[0] <= row_id:
                raise CorruptionError  # A corrupt page can point back to earlier rows.
            row_id, topic, time, data = row
            name, typename = topics[topic]
            if all(map(isinstance, (name, typename, time, data), (str, str, int, bytes))):
                yield Record(name, to_ros2_typename(typename), time, data)
            else:
                errors.append(CorruptionError())
        if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise CorruptionError
    if errors or has_journal(path):
        raise CorruptionError


SCANNERS = {"mcap": scan_mcap, "bag": scan_ros1, "db3": scan_sqlite}
