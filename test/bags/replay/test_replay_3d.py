"""TF, tracked objects and sensor faults in a replay."""

import json
from dataclasses import replace

import cv2
import numpy as np
import yaml

from saliency_ros.bags.compare import compare
from saliency_ros.bags.reader import open_bag
from saliency_ros.ros.typestore import make_message


def make_mount_tf(camera, x=0.0):
    """Return /tf_static for a camera at `x`, 0.5 m above the ground and pitched down by 30°."""
    rotation = make_message(
        "geometry_msgs/msg/Quaternion", x=-0.6124, y=0.6124, z=-0.3536, w=0.3536
    )
    translation = make_message("geometry_msgs/msg/Vector3", x=x, z=0.5)
    stamped = make_message(
        "geometry_msgs/msg/TransformStamped",
        header=camera.make_header(0, "odom"),
        child_frame_id="camera",
        transform=make_message(
            "geometry_msgs/msg/Transform", translation=translation, rotation=rotation
        ),
    )
    ((_, time, _),) = camera.make_calibration()
    return [("/tf_static", time, make_message("tf2_msgs/msg/TFMessage", transforms=[stamped]))]


def read_messages(directory, topic):
    with open_bag(directory) as reader:
        return [reader.deserialise(record) for record in reader.iter_records([topic])]


def test_replay_of_rgb_bag_with_tf_writes_viewable_comparable_objects(camera, run_replay, tmp_path):
    images = camera.make_images(6)
    topic, time, last = images[-1]
    images[-1] = topic, time, replace(last, data=0 * last.data)
    for name, x in (("old", 0.0), ("new", 0.3)):
        bag = camera.write_bag(
            tmp_path / name / "bag", images + camera.make_calibration() + make_mount_tf(camera, x)
        )
        assert run_replay(bag, "--out", tmp_path / name / "out", "--outputs", "all") == 0
    old, new = (tmp_path / name / "out" / "bag" for name in ("old", "new"))
    assert (
        len(read_messages(old, "/saliency/points"))
        == len(read_messages(old, "/saliency/clearing"))
        == 5
    )
    (warning,) = json.loads((old / "replay.json").read_text())["warnings"]
    assert "blind frames, with no cloud: 1; black frame" in warning

    objects, detections = (
        read_messages(old, f"/saliency/{n}")[4] for n in ("objects", "detections_3d")
    )
    (tracked,), (detection,) = objects.objects, detections.detections
    assert (objects.header.frame_id, detections.header.frame_id) == ("odom", "odom")
    assert (detection.id, detection.bbox.center) == (str(tracked.id), tracked.pose)
    assert abs(tracked.pose.position.z - tracked.size.z / 2) < 0.01
    assert 0.5 < tracked.pose.position.x < 0.9
    jpeg = read_messages(old, "/saliency/overlay/compressed")[0].data
    assert np.argmax(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)[60, 50]) == 2

    assert read_messages(old, "/tf_static")[0].transforms[0].child_frame_id == "camera"
    metadata = yaml.safe_load((old / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    topics = {t["topic_metadata"]["name"]: t for t in metadata["topics_with_message_count"]}
    (offered,) = yaml.safe_load(topics["/tf_static"]["topic_metadata"]["offered_qos_profiles"])
    assert offered["durability"] == 1  # Transient local.

    assert not compare(old, old).failures()
    distances = compare(old, new).distances
    for name in ("objects", "detections_3d"):
        assert round(distances[f"{name} box"].max_m, 1) == 0.3
    assert run_replay(bag, "--out", new.parent, "--force") == 0
