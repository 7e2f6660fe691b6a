"""CUDA graphs through the driver API, since Numba does not support them."""

import weakref
from collections.abc import Callable
from typing import Any

from cuda.bindings import driver

from saliency_ros.errors import DeviceError


class CudaGraph:
    """The launches that `record` makes on `stream`. `keep_alive` references their buffers."""

    def __init__(self, stream: int, record: Callable[[], None], *, keep_alive: object) -> None:
        self._stream, self._keep_alive = driver.CUstream(stream), keep_alive
        # Relaxed mode, because the garbage collector may free device memory during the capture.
        capture_mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        _call_driver(driver.cuStreamBeginCapture, self._stream, capture_mode)
        try:
            record()
        finally:
            (graph,) = _call_driver(driver.cuStreamEndCapture, self._stream)
        (self._executable,) = _call_driver(driver.cuGraphInstantiate, graph, 0)
        _call_driver(driver.cuGraphDestroy, graph)
        weakref.finalize(self, driver.cuGraphExecDestroy, self._executable).atexit = False

    def launch(self) -> None:
        """Enqueue all captured launches on the stream."""
        _call_driver(driver.cuGraphLaunch, self._executable, self._stream)


def _call_driver(function: Callable[..., Any], *arguments: Any) -> list[Any]:
    status, *results = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise DeviceError(f"{function.__name__} failed with {status.name}")
    return results
