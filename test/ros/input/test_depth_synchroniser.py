from types import SimpleNamespace

import pytest

from saliency_ros.ros.input.depth_synchroniser import DepthSynchroniser


@pytest.fixture
def make_depth(messages):
    return lambda stamp, name="": SimpleNamespace(header=messages.make_header(stamp), name=name)


@pytest.fixture
def synchroniser():
    return DepthSynchroniser(tolerance=0.02, capacity=4, max_pending=4)


def test_match_depth_returns_nearest_depth_within_tolerance(synchroniser, make_depth):
    for stamp in (0.985, 1.005, 1.015, 1.1):
        synchroniser.add_depth(make_depth(stamp))
    assert synchroniser.match_depth(1.0) == make_depth(1.005)
    assert synchroniser.match_depth(1.07) is None
    assert synchroniser.offset == pytest.approx(0.03)


def test_add_depth_returns_each_pending_frame_once(synchroniser, make_depth):
    for stamp, name in ((1.0, "lost"), (1.1, "a"), (1.2, "b")):
        assert synchroniser.match_depth(stamp) is None
        synchroniser.add_pending(stamp, name)
    assert [synchroniser.add_depth(make_depth(stamp)) for stamp in (1.1, 1.11, 1.2)] == [
        ["a"],
        [],
        ["b"],
    ]


def test_synchroniser_drops_oldest_entries_over_capacity(synchroniser, make_depth):
    for stamp in range(10):
        synchroniser.add_pending(stamp, stamp)
    assert [synchroniser.add_depth(make_depth(stamp)) for stamp in (5, 6)] == [[], [6]]
    for stamp in range(20, 30):
        synchroniser.add_depth(make_depth(stamp))
    assert [synchroniser.match_depth(stamp) for stamp in (25, 26)] == [None, make_depth(26)]


@pytest.mark.parametrize("depth_first", [True, False])
def test_synchroniser_matches_within_each_loop_of_a_bag(synchroniser, make_depth, depth_first):
    for loop in "abc":
        for stamp in (1.0, 1.1, 1.2):
            if depth_first:
                synchroniser.add_depth(make_depth(stamp, loop))
                assert synchroniser.match_depth(stamp) == make_depth(stamp, loop)
            else:
                assert synchroniser.match_depth(stamp) is None
                synchroniser.add_pending(stamp, loop)
                assert synchroniser.add_depth(make_depth(stamp, loop)) == [loop]


def test_match_depth_uses_arrival_order_once_for_zero_stamps(synchroniser, make_depth):
    for name in "abc":
        synchroniser.add_depth(make_depth(0, name))
        assert synchroniser.match_depth(0).name == name
    assert synchroniser.match_depth(0) is None
