"""The GPU self-test, which runs in a subprocess and exits immediately if there is no driver."""

import logging
from multiprocessing.connection import Connection
from typing import Any

from saliency_ros.compute.devices import init_driver


def run_gpu_self_test(pipe: Connection, settings: dict[str, Any]) -> None:
    """Compile and run a Pipeline with `settings` on the GPU, or raise DeviceError.

    `pipe` is the connection that `run_in_subprocess` passes; it is unused.
    """
    init_driver()
    from saliency_ros.pipeline import Pipeline

    logging.getLogger("saliency_ros").info("Testing the GPU in a subprocess.")
    Pipeline(**settings | {"device": "cuda"}).warm_up()
