import shutil
import sqlite3
import struct
from contextlib import closing, suppress
from itertools import islice

import numpy as np
import pytest
import yaml
from rosbags.rosbag2.storage_mcap import McapWriter

from saliency_ros.bags.discovery import find_bags, list_storage_files
from saliency_ros.bags.reader import open_bag
from saliency_ros.bags.recovery import CorruptionError, scan_sqlite
from saliency_ros.errors import InputError
from saliency_ros.ros.decoding.errors import MessageError
from saliency_ros.ros.output.messages_2d import MessageBuilder
from saliency_ros.ros.typestore import load_typestore, make_message

IMAGE = "/camera/image_raw"
FORMATS = [
    ("mcap", ""),
    ("mcap", "STORAGE"),
    ("mcap", "FILE"),
    ("mcap", "MESSAGE"),
    ("db3", ""),
    ("db3", "FILE"),
    ("db3", "MESSAGE"),
    ("bag", ""),
    ("bag", "LZ4"),
    ("bag", "BZ2"),
]


def read_images(bag):
    with open_bag(bag) as reader:
        records = reader.iter_records([IMAGE])
        frames = [(record.time, bytes(reader.deserialise(record).data)) for record in records]
        return frames, reader.corruption


def get_expected(messages):
    return [(time, bytes(message.data)) for _, time, message in messages]


@pytest.fixture(scope="module")
def images(camera):
    return camera.make_images(60)  # Four chunks.


@pytest.mark.parametrize(("storage", "compression"), FORMATS)
def test_reader_reads_every_format_and_recovers_truncated_file(
    tmp_path, camera, images, storage, compression
):
    bag = camera.write_bag(tmp_path / "run", images, storage, compression)
    (file,) = list_storage_files(bag)
    assert read_images(bag) == read_images(file) == (get_expected(images), [])

    file.write_bytes(file.read_bytes()[: int(0.75 * file.stat().st_size)])
    frames, corruption = read_images(bag)
    # bzip2 cannot decompress part of a truncated block, and each block has 15 frames.
    assert (30 if compression == "BZ2" else 40) <= len(frames) <= 45
    assert frames == get_expected(images)[: len(frames)]
    assert len(corruption) == 1
    assert f"{file.name} is truncated" in corruption[0]


def test_reader_with_corrupt_chunk_loses_only_that_chunk(tmp_path, camera, images):
    (file,) = list_storage_files(camera.write_bag(tmp_path / "run", images, "mcap", "STORAGE"))
    content = bytearray(file.read_bytes())
    magic = b"\x28\xb5\x2f\xfd"
    second = content.index(magic, content.index(magic) + 1)
    content[second : second + 4] = b"oops"
    file.write_bytes(content)
    frames, corruption = read_images(file)
    assert frames == get_expected(images[:19] + images[38:])
    assert "damaged" in corruption[0]


def test_reader_accepts_mcap_without_message_index(tmp_path, camera, images, monkeypatch):
    close_chunk = McapWriter.close_chunk
    monkeypatch.setattr(McapWriter, "close_chunk", lambda w: w.chunk.msgs.clear() or close_chunk(w))
    assert read_images(camera.write_bag(tmp_path / "run", images)) == (get_expected(images), [])


def test_reader_recovers_unclosed_ros1_bag(tmp_path, camera, images):
    content = bytearray(camera.write_bag(tmp_path / "run", images[:5], "bag").read_bytes())
    # It has no index yet, and the open chunk's length is still zero.
    offset = content.index(b"index_pos=") + len(b"index_pos=")
    content[offset : offset + 8] = bytes(8)
    chunk = len(b"#ROSBAG V2.0\n") + 4096
    offset = chunk + 4 + struct.unpack_from("<I", content, chunk)[0]
    (size,) = struct.unpack_from("<I", content, offset)
    content[offset : offset + 4] = bytes(4)
    (tmp_path / "run.bag.active").write_bytes(content[: offset + 4 + size - 100])
    assert read_images(tmp_path / "run.bag.active")[0] == get_expected(images[:4])


def test_reader_includes_messages_in_write_ahead_log(tmp_path, camera, images):
    (file,) = list_storage_files(camera.write_bag(tmp_path / "run", images[:1], "db3"))
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("INSERT INTO messages SELECT 2, 1, timestamp + 1, data FROM messages")
        database.commit()
        shutil.copytree(file.parent, tmp_path / "killed")
    assert len(read_images(tmp_path / "killed")[0]) == 2


def test_reader_accepts_database_without_definitions_and_with_special_name(
    tmp_path, camera, images
):
    (file,) = list_storage_files(camera.write_bag(tmp_path / "run", images[:2], "db3"))
    with closing(sqlite3.connect(file)) as database:
        database.executescript("DROP TABLE message_definitions; DROP TABLE schema")
    renamed = file.rename(tmp_path / "проезд #1? 50%25.DB3")
    assert read_images(renamed) == (get_expected(images[:2]), [])


@pytest.mark.parametrize("storage", ["mcap", "db3"])
def test_reader_joins_split_bag_with_and_without_metadata(tmp_path, camera, images, storage):
    bag = tmp_path / "run"
    bag.mkdir()
    names = [f"run_{index}.{storage}" for index in range(12)]
    for index, name in enumerate(names):
        split_bag = camera.write_bag(tmp_path / str(index), images[index : index + 1], storage)
        list_storage_files(split_bag)[0].rename(bag / name)
    assert find_bags(bag) == [bag]
    assert read_images(bag) == (get_expected(images[:12]), [])

    metadata = {"rosbag2_bagfile_information": {"relative_file_paths": names}}
    (bag / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    (bag / names[3]).unlink()
    assert read_images(bag) == (get_expected(images[:3] + images[4:12]), [f"{names[3]} is missing"])


def test_find_bags_searches_subdirectories(tmp_path, camera, images):
    bags = [
        camera.write_bag(tmp_path / "a", images[:1]),
        camera.write_bag(tmp_path / "old" / "run_1", images[:1], "bag"),
        camera.write_bag(tmp_path / "old" / "run_2", images[:1], "bag"),
    ]
    assert find_bags(tmp_path) == bags
    assert find_bags(tmp_path / "a" / "metadata.yaml") == bags[:1]


@pytest.mark.parametrize("name", ["x.mcap", "x.db3", "x.bag", "x.db3.zstd"])
@pytest.mark.parametrize("content", [b"", b"not a rosbag. " * 100])
def test_reader_with_non_bag_file_raises_error_naming_it(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name} contains no messages"):
        read_images(tmp_path / name)


def write_minimal_mcap(path, profile, channels, messages):
    """Write an MCAP file with no index. Each channel is (topic, schema, serialization)."""

    def pack_record(opcode, *parts):
        return struct.pack("<BQ", opcode, len(b"".join(parts))) + b"".join(parts)

    def pack_strings(*texts):
        texts = [text if isinstance(text, bytes) else text.encode() for text in texts]
        return b"".join(struct.pack("<I", len(text)) + text for text in texts)

    content = pack_record(1, pack_strings(profile, "test"))
    for key, (topic, schema, serialization) in enumerate(channels, 1):
        content += pack_record(3, struct.pack("<H", key), pack_strings(*schema))
        content += pack_record(
            4, struct.pack("<HH", key, key), pack_strings(topic, serialization, "")
        )
    for key, time, data in messages:
        content += pack_record(5, struct.pack("<HIQQ", key, 0, time, time), bytes(data))
    magic = b"\x89MCAP0\r\n"
    path.write_bytes(
        magic + content + pack_record(15, bytes(4)) + pack_record(2, bytes(20)) + magic
    )
    return path


def serialise_images(images):
    return [
        (1, time, load_typestore().serialize_cdr(entry, entry.__msgtype__))
        for _, time, entry in images
    ]


def test_reader_decodes_ros1_messages_in_mcap(tmp_path, images):
    messages = [
        (key, time, load_typestore().cdr_to_ros1(data, "sensor_msgs/msg/Image"))
        for key, time, data in serialise_images(images[:3])
    ]
    channel = IMAGE, ("sensor_msgs/Image", "ros1msg", ""), "ros1"
    file = write_minimal_mcap(tmp_path / "a.mcap", "ros1", [channel], messages)
    assert read_images(file) == (get_expected(images[:3]), [])
    file.write_bytes(file.read_bytes()[:-9])
    assert "truncated" in read_images(file)[1][0]


@pytest.mark.parametrize("profile", ["ros2", ""])
@pytest.mark.parametrize(
    ("schema", "serialization"),
    [
        (("foxglove.Log", "protobuf", b"\xff\xfe"), "protobuf"),
        (("sensor_msgs/msg/Image", "jsonschema", "{}"), "json"),
        (("own/msg/Status", "unknown", ""), "cdr"),
    ],
)
def test_reader_with_unsupported_topic_type_reports_no_corruption(
    tmp_path, images, profile, schema, serialization
):
    channels = [(IMAGE, ("sensor_msgs/msg/Image", "ros2msg", ""), "cdr")]
    channels += [("/other", schema, serialization)]
    messages = [(2, 1, b"{}"), *serialise_images(images[:3])]
    file = write_minimal_mcap(tmp_path / "a.mcap", profile, channels, messages)
    assert read_images(file) == (get_expected(images[:3]), [])
    with open_bag(file) as reader:
        assert reader.topics["/other"].typename != "sensor_msgs/msg/Image"


@pytest.mark.parametrize(
    "script",
    [
        "UPDATE message_definitions SET encoding = 'unknown'",
        "UPDATE topics SET offered_qos_profiles = '- history: what'",
        # The schemas of Dashing and of Crystal.
        "DROP TABLE schema; CREATE TABLE old AS SELECT id, name, type, serialization_format "
        "FROM topics; DROP TABLE topics; ALTER TABLE old RENAME TO topics",
        "DROP TABLE schema; CREATE TABLE old AS SELECT id, name, 'sensor_msgs/Image' AS type "
        "FROM topics; DROP TABLE topics; ALTER TABLE old RENAME TO topics",
    ],
)
def test_reader_with_old_or_unusual_schema_reports_no_corruption(tmp_path, camera, images, script):
    (file,) = list_storage_files(camera.write_bag(tmp_path / "run", images[:2], "db3"))
    with closing(sqlite3.connect(file)) as database:
        database.executescript(script)
    assert read_images(file) == (get_expected(images[:2]), [])


def test_reader_with_non_utf8_ros1_definition_reports_no_corruption(tmp_path, camera, images):
    file = camera.write_bag(tmp_path / "run", images[:2], "bag")
    file.write_bytes(file.read_bytes().replace(b"uint32 step", b"uint32 st\xe9p"))
    assert read_images(file) == (get_expected(images[:2]), [])


@pytest.mark.parametrize(("storage", "compression"), FORMATS)
def test_reader_with_fuzzed_bag_parses_or_raises_input_error(
    tmp_path, camera, run_fuzzer, storage, compression
):
    tiny = MessageBuilder(make_message, camera.make_header(0, "camera")).build_image(
        np.zeros((4, 4), np.uint8)
    )
    messages = [(IMAGE, time, tiny) for time in range(1, 9)]
    (file,) = list_storage_files(camera.write_bag(tmp_path / "run", messages, storage, compression))

    def parse(content):
        file.write_bytes(content)
        with open_bag(file) as reader:
            for record in reader.iter_records(reader.topics):
                with suppress(MessageError):
                    reader.deserialise(record)

    outcomes = run_fuzzer(parse, file.read_bytes(), InputError, 100, focus=5000)
    assert outcomes == {"parsed", "rejected"}


def test_scan_sqlite_with_cyclic_pages_raises_corruption_error(tmp_path, camera):
    tiny = MessageBuilder(make_message, camera.make_header(0, "camera")).build_image(
        np.zeros((4, 4), np.uint8)
    )
    messages = [(IMAGE, time, tiny) for time in range(1, 400)]
    (file,) = list_storage_files(camera.write_bag(tmp_path / "run", messages, "db3"))
    with closing(sqlite3.connect(file)) as database:
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'messages'"
        start = 4096 * (database.execute(query).fetchone()[0] - 1)
    content = bytearray(file.read_bytes())
    # Point the right-most child of the table's root page at its first leaf.
    first = start + struct.unpack_from(">H", content, start + 12)[0]
    content[start + 8 : start + 12] = content[first : first + 4]
    file.write_bytes(content)
    with pytest.raises(CorruptionError):
        list(islice(scan_sqlite(file), 400))
