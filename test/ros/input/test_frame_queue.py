"""Frame selection with depth. The camera publishes at 20 Hz, and frames are indexed from 0."""

from types import SimpleNamespace

import pytest

from saliency_ros.ros.input import frame_queue
from saliency_ros.ros.message_types import get_stamp
from saliency_ros.ros.parameters.settings import NodeSettings


@pytest.fixture
def run_queue(messages):
    def run_queue(
        depths, *, lag=0.5, offset=0.0, period=0.05, count=200, uses_depth=True, **settings
    ):
        """Return (image index, depth index or None, delay); `lag` and delay are in frames."""
        queue, released = frame_queue.FrameQueue(NodeSettings(**settings)), []
        queue.set_depth_source(available=bool(depths))
        events = [(index, False, index) for index in range(count)] + [
            (index + lag, True, index) for index in depths
        ]
        for now, is_depth, index in [*sorted(events), (count + lag, None, 0)]:
            stamp = 2000 + index * period + (offset if is_depth else 0)
            message = SimpleNamespace(
                header=messages.make_header(stamp), data=bytes(100), index=index
            )
            if is_depth is not None:
                (queue.add_depth if is_depth else queue.add_image)(message)
            for frame in queue.pop_ready(
                lambda _: [], wait_for_depth=is_depth is not None and uses_depth
            ):
                assert not frame.depth or abs(get_stamp(frame.depth) - get_stamp(frame)) < 0.021
                released.append(
                    (frame.image.index, frame.depth and frame.depth.index, now - frame.image.index)
                )
        assert len(released) + queue.pop_stale_count() == count
        assert queue.pop_stale_count() == 0
        return released

    return run_queue


@pytest.mark.parametrize("every_frame", [False, True])
@pytest.mark.parametrize("lag", [-0.5, 0.5, 3.5, 30.5])
def test_queue_releases_each_image_when_its_depth_arrives(run_queue, lag, every_frame):
    released = run_queue(range(200), lag=lag, every_frame=every_frame)
    assert released == [(index, index, max(lag, 0)) for index in range(200)]


def test_queue_matches_depth_that_lags_beyond_the_memory_limit(run_queue, monkeypatch):
    monkeypatch.setattr(frame_queue, "MAX_QUEUED_BYTES", 4000)
    released = run_queue(range(400), lag=100.5, count=400)
    assert sum(image == depth for image, depth, _ in released if 100 < image < 300) > 10


def test_queue_outputs_at_the_rate_of_slower_depth(run_queue):
    assert [entry[:2] for entry in run_queue(range(0, 200, 4))[:-1]] == [
        (index, index) for index in range(0, 200, 4)
    ]


@pytest.mark.parametrize("period", [0.05, 0])
@pytest.mark.parametrize("every_frame", [False, True])
def test_queue_releases_images_without_depth_during_an_outage(run_queue, period, every_frame):
    depths = [*range(50), *range(150, 200)]
    released = {
        index: rest for index, *rest in run_queue(depths, period=period, every_frame=every_frame)
    }
    assert all(released[index] == [None, 0] for index in range(70, 150))
    assert all(released[index][0] is not None for index in range(152, 200))


@pytest.mark.parametrize(
    "camera",
    [
        {"depths": []},
        {"depths": range(200), "lag": 5, "uses_depth": False},
        {"depths": range(200), "offset": -1000},
        {"depths": range(200), "offset": 1000},
        {"depths": range(200), "offset": 0.025},
    ],
)
def test_queue_does_not_wait_for_unusable_depth(run_queue, camera):
    released = run_queue(**camera)
    assert len(released) >= 199
    assert all(depth is None and delay <= 1 for _, depth, delay in released)


def test_queue_matches_same_depth_in_any_arrival_order_with_every_frame(run_queue):
    camera = {
        "depths": [index for index in range(200) if index % 7],
        "period": 0.03,
        "offset": 0.012,
    }
    orders = [run_queue(**camera, lag=lag, every_frame=True) for lag in (-20.5, -0.5, 0.5, 9.5)]
    expected = [
        (index, index if index % 7 else index - 1 if index else None) for index in range(200)
    ]
    assert all([entry[:2] for entry in released] == expected for released in orders)


def test_queue_configure_applies_new_tolerance_to_queued_depth(messages):
    queue = frame_queue.FrameQueue(NodeSettings(depth_tolerance=0.02))
    depth = SimpleNamespace(header=messages.make_header(1.05))
    queue.add_depth(depth)
    queue.configure(NodeSettings(depth_tolerance=0.1))
    queue.add_image(SimpleNamespace(header=messages.make_header(1.0)))
    (pending,) = queue.pop_ready(lambda _: [])
    assert pending.depth is depth
    assert queue.get_depth_offset() == pytest.approx(0.05)


@pytest.fixture
def run_tf_queue(messages):
    def run_tf_queue(tf_indices, lag, period=0.05, **settings):
        """Return each released image's delay in frames, and whether TF has reached its stamp."""
        queue, released, tf_stamp = frame_queue.FrameQueue(NodeSettings(**settings)), {}, None
        events = [(index, False, index) for index in range(100)]
        for now, is_tf, index in sorted(events + [(i + lag, True, i) for i in tf_indices]):
            header = messages.make_header(2000 + index * period)
            message = SimpleNamespace(header=header, index=index)
            tf_stamp = get_stamp(message) if is_tf else tf_stamp
            if not is_tf:
                queue.add_image(message)
            for frame in queue.pop_ready(lambda _, stamp=tf_stamp: [stamp]):
                has_pose = (tf_stamp or 0) >= get_stamp(frame)
                released[frame.image.index] = now - frame.image.index, has_pose
        return released

    return run_tf_queue


@pytest.mark.parametrize("every_frame", [False, True])
@pytest.mark.parametrize(("step", "lag"), [(1, 0.5), (1, 3.5), (4, 0.5), (20, 2.5)])
def test_queue_releases_each_image_when_tf_reaches_it(run_tf_queue, step, lag, every_frame):
    released = run_tf_queue(range(0, 101, step), lag, every_frame=every_frame)
    assert released == {index: (-index % step + lag, True) for index in range(100)}


@pytest.mark.parametrize("every_frame", [False, True])
@pytest.mark.parametrize("tf_count", [0, 30])
def test_queue_stops_waiting_for_missing_tf_after_timeout(run_tf_queue, tf_count, every_frame):
    released = run_tf_queue(range(tf_count), 0.5, every_frame=every_frame, tf_timeout=0.5)
    assert max(delay for delay, _ in released.values()) <= 10
    assert all(released[index] == (0, False) for index in range(tf_count + 11, 100))


def test_queue_waits_for_tf_when_camera_period_exceeds_timeout(run_tf_queue):
    released = run_tf_queue(range(100), 0.25, period=2)
    assert released == dict.fromkeys(range(100), (0.25, True))
