"""Isolates GPU driver crashes and the compiler's 130 MB of memory in subprocesses."""

import logging
import signal
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict
from multiprocessing.connection import Connection
from typing import Any

from numba.core import event

from saliency_ros.compute.devices import NoDriverError, disable_gpu
from saliency_ros.compute.process_settings import log_compilation
from saliency_ros.errors import ChildError, DeviceError, SaliencyError
from saliency_ros.pipeline import Pipeline
from saliency_ros.ros.node.gpu_self_test import run_gpu_self_test
from saliency_ros.ros.node.main import STOP_REQUESTED
from saliency_ros.runtime.subprocesses import run_in_subprocess


class _NotCachedError(Exception):
    pass


class _CompileGuard(event.Listener):
    def on_start(self, compile_event: Any) -> None:
        raise _NotCachedError

    def on_end(self, compile_event: Any) -> None:
        pass


def disable_gpu_if_faulty(settings: dict[str, Any]) -> AbstractContextManager[None]:
    """Test the GPU in a subprocess, with the Pipeline keywords `settings`.

    If the test fails, a Pipeline created inside the returned context gets the same DeviceError.
    """
    try:
        if settings["device"] != "cpu":
            _run_job(run_gpu_self_test, settings)
    except NoDriverError as error:
        return disable_gpu(error)
    except ChildError as error:
        return disable_gpu(DeviceError(f"its self-test crashed: {error}"))
    except DeviceError as error:
        return disable_gpu(DeviceError(str(error).removeprefix("cannot use the GPU: ")))
    return nullcontext()


def warm_up_pipeline(pipeline: Pipeline) -> None:
    """Load the kernels of `pipeline`. A subprocess compiles those that are not cached."""
    try:
        with log_compilation(), event.install_listener("numba:compile", _CompileGuard()):
            pipeline.warm_up()
    except _NotCachedError:
        # If the subprocess fails, the second warm-up below raises the error in this process.
        settings = asdict(pipeline.settings) | {"device": pipeline.devices["kernels"]}
        with suppress(SaliencyError):
            _run_job(_fill_kernel_cache, settings)
        pipeline.warm_up()


def _run_job(job: Callable[..., Any], *arguments: Any) -> Any:
    def check_stop() -> None:
        if STOP_REQUESTED.is_set():
            raise KeyboardInterrupt

    with run_in_subprocess(job, *arguments, stop_signal=signal.SIGKILL) as process:
        return process.receive(check_stop)


def _fill_kernel_cache(pipe: Connection, settings: dict[str, Any]) -> None:
    logging.disable()  # The node logs the same messages.
    Pipeline(**settings).warm_up()
