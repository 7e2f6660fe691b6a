"""A pytest plugin that fails skipped tests marked `ros`, for environments that must have ROS."""

from collections.abc import Generator
from importlib import import_module

import pytest


def pytest_configure() -> None:
    """Fail immediately without ROS, because a module that is skipped entirely has no marks."""
    import_module("rclpy")
    import_module("saliency_ros.msg")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Function,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Report a skipped ROS test as failed, unless it depends on the benchmark data."""
    report = yield
    if report.skipped and item.get_closest_marker("ros") and "data_dir" not in item.fixturenames:
        report.outcome = "failed"
        report.longrepr = f"a ROS test may not skip here: {report.longrepr}"
    return report
