from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from saliency_ros.ros.input.tf_buffer import TfBuffer, TransformError


def make_pose(yaw=0.0, translation=(0, 0, 0), rotation=None):
    matrix = np.eye(4)
    matrix[:3, :3] = (rotation or Rotation.from_euler("z", yaw)).as_matrix()
    matrix[:3, 3] = translation
    return matrix


@pytest.fixture
def tf_buffer():
    return TfBuffer()


@pytest.fixture
def add_transform(tf_buffer, messages):
    def add_transform(parent, child, matrix, stamp=None, sign=1, priority=0):
        quaternion = sign * Rotation.from_matrix(matrix[:3, :3]).as_quat()
        transform = SimpleNamespace(
            translation=SimpleNamespace(**dict(zip("xyz", matrix[:3, 3], strict=True))),
            rotation=SimpleNamespace(**dict(zip("xyzw", quaternion, strict=True))),
        )
        header = messages.make_header(stamp or 0, parent)
        stamped = SimpleNamespace(header=header, child_frame_id=child, transform=transform)
        tf_buffer.add(
            SimpleNamespace(transforms=[stamped]), static=stamp is None, priority=priority
        )

    return add_transform


@pytest.mark.parametrize("seed", range(4))
def test_lookup_composes_transforms_between_any_two_frames(tf_buffer, add_transform, seed):
    rng, root_poses = np.random.default_rng(seed), [np.eye(4)]
    for child in range(1, 8):
        parent = rng.integers(child)
        link = make_pose(
            translation=rng.normal(size=3), rotation=Rotation.from_quat(rng.normal(size=4))
        )
        add_transform(f"/{parent}", str(child), link)
        root_poses.append(root_poses[parent] @ link)
    for target, source in rng.integers(8, size=(12, 2)):
        expected = np.linalg.inv(root_poses[target]) @ root_poses[source]
        np.testing.assert_allclose(
            tf_buffer.lookup(str(target), f"/{source}", 5), expected, atol=1e-9
        )


@pytest.mark.parametrize("stamp", [10.0, 10.03, 10.17, 10.2, 10.26])
def test_lookup_interpolates_and_extrapolates_constant_motion(tf_buffer, add_transform, stamp):
    def get_base_pose(time):
        return make_pose(3 + 2 * (time - 10), (time, -time, 0))

    for time, sign in ((10.0, 1), (10.2, 1), (10.1, -1)):
        add_transform("odom", "base", get_base_pose(time), time, sign)
    add_transform("base", "camera", mount := make_pose(1, (0.3, 0, 1)))
    np.testing.assert_allclose(
        tf_buffer.lookup("odom", "camera", stamp), get_base_pose(stamp) @ mount, atol=1e-6
    )
    assert tf_buffer.get_latest_stamp("odom", "camera", stamp) == 10.2


def test_lookup_raises_with_cause_for_unavailable_transform(tf_buffer, add_transform):
    add_transform("odom", "base", make_pose(), 10.0)
    add_transform("base", "broken", make_pose(translation=(np.nan, 0, 0)))
    add_transform("a", "b", make_pose())
    add_transform("b", "a", make_pose())
    add_transform("base", "zero", make_pose(), sign=0)
    add_transform("base", "long", make_pose(), sign=2)
    for source, stamp, cause in [
        ("base", 11, "1.00 s from"),
        ("base", 8, "2.00 s from"),
        ("broken", 10, "to 'broken' is ignored, since it contains NaN"),
        ("zero", 10, "to 'zero' is ignored, since its quaternion is all zeros"),
        ("long", 10, "not normalised: the length is 2"),
        ("a", 10, "does not join 'a' to 'odom'"),
    ]:
        with pytest.raises(TransformError, match=cause):
            tf_buffer.lookup("odom", source, stamp)


@pytest.fixture
def add_odometry(add_transform):
    def add_odometry(stamp, x, parent="odom", **options):
        add_transform(parent, "base", make_pose(translation=(x, 0, 0)), stamp, **options)

    return add_odometry


def test_buffer_uses_only_new_transforms_after_backward_time_jump(tf_buffer, add_odometry):
    for stamp in np.arange(1, 5, 0.1):
        add_odometry(stamp, 5)
    for stamp in np.arange(1.05, 6, 0.1):
        add_odometry(stamp, 0)
        assert tf_buffer.lookup("odom", "base", stamp - 0.04)[0, 3] == 0
        assert tf_buffer.get_latest_stamp("odom", "base", stamp + 0.1) == pytest.approx(stamp)


@pytest.mark.parametrize("late_stamps", [[8.5], [8.3, 8.4, 8.5, 8.6], [1.0, 8.5]])
def test_buffer_keeps_history_after_late_transforms(tf_buffer, add_odometry, late_stamps):
    for stamp in (7, 8, 9, 10, *late_stamps):
        add_odometry(stamp, stamp)
    assert tf_buffer.lookup("odom", "base", 9.7)[0, 3] == pytest.approx(9.7)
    add_odometry(11, 11)
    for stamp in (7.5, 8.7, 10.5):
        assert tf_buffer.lookup("odom", "base", stamp)[0, 3] == pytest.approx(stamp)


@pytest.mark.parametrize("is_rival_static", [False, True])
def test_frame_with_two_parents_is_joined_to_both_and_named(
    tf_buffer, add_odometry, is_rival_static
):
    for stamp in (1.0, 1.5, 2.0, 2.5):
        add_odometry(stamp, stamp)
        add_odometry(None if is_rival_static else stamp, 1, "footprint")
    assert tf_buffer.lookup("odom", "footprint", 2.2)[0, 3] == pytest.approx(1.2)
    (conflict,) = tf_buffer.list_conflicts("odom", "base")
    assert "'base' has two parents or more ('odom', 'footprint')" in conflict


def test_frame_that_changes_parent_follows_the_new_one(tf_buffer, add_transform, add_odometry):
    add_transform("odom", "lift", make_pose(translation=(10, 0, 0)))
    add_odometry(1.0, 1)
    for stamp in (1.1, 2.5):
        add_odometry(stamp, 2, "lift")
        assert tf_buffer.lookup("odom", "base", stamp)[0, 3] == 12
    assert not tf_buffer.list_conflicts("odom", "base")


def test_buffer_ignores_transforms_of_lower_priority(tf_buffer, add_transform, add_odometry):
    add_transform("base", "camera", make_pose(translation=(100, 0, 0)))
    for stamp in (1.0, 1.2):
        add_odometry(stamp + 0.1, 50)
        add_transform("other", "base", make_pose())
        add_odometry(stamp, 1, priority=1)
    assert tf_buffer.lookup("odom", "camera", 1.1)[0, 3] == 101
    assert not tf_buffer.list_conflicts("odom", "camera")


def test_resolve_frame_selects_prefix_of_own_robot(tf_buffer, add_transform):
    for robot in ("a", "b"):
        add_transform("map", f"{robot}/odom", make_pose())
        add_transform(f"{robot}/odom", f"{robot}/camera", make_pose())
    names = [tf_buffer.resolve_frame(name, "b/camera") for name in ("odom", "/map", "world")]
    assert names == ["b/odom", "map", "world"]
