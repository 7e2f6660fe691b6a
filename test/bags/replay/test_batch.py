import socket

import psutil
import pytest

from saliency_ros.bags.replay import batch
from saliency_ros.bags.replay.task import ReplayTask
from saliency_ros.ros.parameters.settings import NodeSettings


@pytest.fixture(scope="module")
def bags_directory(tmp_path_factory, camera):
    """Two bags with the same name in different directories, and one corrupt file."""
    directory = tmp_path_factory.mktemp("fleet")
    camera.write_bag(directory / "front" / "run", camera.make_images(3))
    camera.write_bag(directory / "rear" / "run", camera.make_images(2, shift=20), "db3")
    (directory / "a corrupt.mcap").write_text("not a bag")
    return directory


@pytest.fixture
def assert_matches_sequential(tmp_path, bags_directory, run_replay, read_bag, capsys):
    """Return a function that asserts that a replay with `options` equals a sequential one."""

    def replay_and_compare(*options):
        for name, extra in (("sequential", ()), ("parallel", options)):
            assert run_replay(bags_directory, "--out", tmp_path / name, *extra) == 2
            errors = capsys.readouterr().err
            assert "a corrupt.mcap contains no messages" in errors
            assert "1 of 3 bags failed" in errors
        for bag_name, frame_count in (("front-run", 3), ("rear-run", 2)):
            assert len(read_bag(tmp_path / "parallel" / bag_name, "/saliency/mask")) == frame_count
            assert read_bag(tmp_path / "parallel" / bag_name) == read_bag(
                tmp_path / "sequential" / bag_name
            )
        run_replay(bags_directory, "--out", tmp_path / "parallel", *options)
        assert capsys.readouterr().out.count("finished before") == 2

    return replay_and_compare


def test_replay_with_jobs_matches_sequential_replay(assert_matches_sequential):
    assert_matches_sequential("--jobs", 2)


def test_replay_on_dask_cluster_matches_sequential_replay(assert_matches_sequential):
    distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        # Without this, the scheduler serves its health pages on every interface.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    ) as cluster:
        assert_matches_sequential("--scheduler", cluster.scheduler_address)


def test_replay_with_unreachable_scheduler_reports_address(
    tmp_path, bags_directory, run_replay, capsys, monkeypatch
):
    pytest.importorskip("distributed", reason="the dask extra is not installed")
    monkeypatch.setattr(batch, "CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unlistening.getsockname()[1]}"
        assert run_replay(bags_directory, "--out", tmp_path, "--scheduler", address) == 2
    assert f"cannot reach a Dask scheduler at {address}" in capsys.readouterr().err
    assert (
        run_replay(bags_directory, "--out", tmp_path, "--scheduler", address.replace("tcp", "tpc"))
        == 2
    )
    assert "unknown address scheme 'tpc'" in capsys.readouterr().err


def test_replay_all_with_killed_worker_completes_other_tasks(tmp_path, bags_directory):
    settings = NodeSettings(model="mdc", device="cpu")
    bags = [
        bags_directory / "a corrupt.mcap",
        bags_directory / "front/run",
        bags_directory / "rear/run",
    ]
    tasks = [ReplayTask(bag, tmp_path / str(index), settings) for index, bag in enumerate(bags)]
    existing = set(psutil.Process().children())
    outcomes = batch.replay_all(tasks, jobs=2)
    assert "no messages" in next(outcomes).error
    (worker,) = set(psutil.Process().children()) - existing
    worker.kill()
    killed, finished = sorted(outcomes, key=lambda outcome: outcome.task.output_directory)
    assert "its process died" in killed.error
    assert finished.manifest.frames == 2
