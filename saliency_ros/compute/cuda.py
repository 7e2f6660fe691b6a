"""The CUDA back end: a grid of short column spans on one stream, replayed as CUDA graphs.

A frame has over a hundred small launches, whose Python overhead exceeds their GPU time. Launches
are therefore queued until the host needs a result. Frames of one size use the same buffers in the
same order, so the queue repeats; from its second occurrence it is one graph launch.
"""

import warnings
from collections.abc import Hashable
from functools import cache
from typing import Any

import numpy as np
from numba import cuda
from numpy.typing import DTypeLike

from saliency_ros.compute.backend import Backend, Shape
from saliency_ros.compute.cuda_graph import CudaGraph
from saliency_ros.compute.kernel import Buffer, Kernel, KernelFunction
from saliency_ros.core.arrays import Array

BLOCK_SIZE = 128
MAX_GRAPHS = 256
SIMULATED = bool(cuda.config.ENABLE_CUDASIM)

_LAUNCHER_TEMPLATE = """
def launch(row_count, column_count, span, {arguments}):
    span_count = (column_count + span - 1) // span
    thread = cuda.grid(1)
    if thread < row_count * span_count:
        start = thread % span_count * span
        kernel(thread // span_count, start, min(start + span, column_count), {arguments})
"""

Launch = tuple[Kernel, Shape, tuple[Any, ...]]


def _atomic_add(totals: Array, index: Any, amount: Any) -> None:
    cuda.atomic.add(totals, index, amount)


def _jit_inline(func: KernelFunction) -> Any:
    if SIMULATED:
        # The simulator finds thread-local state through the `cuda` of a function's globals.
        return cuda.jit(func, device=True) if func is _atomic_add else func
    return cuda.jit(func, device=True, inline="always")


def make_grid_function(kernel: Kernel) -> KernelFunction:
    """Return `kernel` as the uncompiled function that one GPU thread runs."""
    return kernel.make_launcher(_LAUNCHER_TEMPLATE, _jit_inline, cuda=cuda, add=_atomic_add)


@cache
def _compile_kernel(kernel: Kernel) -> Any:
    return cuda.jit(make_grid_function(kernel), cache=True)


class CudaBackend(Backend):
    """Buffers are device arrays. `span` is the number of columns per GPU thread."""

    name = "cuda"

    def __init__(self, threads: int = 1, network_device: str = "cuda", *, span: int = 1) -> None:
        super().__init__(threads, network_device)
        self._span = span
        self._stream = cuda.stream()
        self.stream = None if SIMULATED else int(self._stream.handle)

    def _init_buffers(self) -> None:
        super()._init_buffers()
        self._queue: list[Launch] = []
        self._graphs: dict[Hashable, CudaGraph | None] = {}
        self._staging: dict[int, Array] = {}

    def start_frame(self, shape: Shape) -> None:
        cuda.current_context()  # Binds the calling thread, which may be new, to the device.
        self._queue.clear()  # A frame that failed may have left launches.
        super().start_frame(shape)

    def _release_buffers(self, live_keys: set[Hashable]) -> None:
        self._stream.synchronize()
        self._graphs.clear()
        self._staging.clear()
        super()._release_buffers(live_keys)

    def allocate(self, shape: Shape, dtype: DTypeLike) -> Buffer:
        return cuda.device_array(shape, dtype, stream=self._stream)

    def upload_persistent(self, array: Array) -> Buffer:
        return cuda.to_device(array, stream=self._stream)

    def upload(self, array: Array) -> Buffer:
        # No queued launch uses a new buffer, so the copy may precede the queued launches.
        buffer = self.empty(array.shape, array.dtype)
        pinned = self._get_pinned_array(buffer)
        pinned[...] = array
        buffer.copy_to_device(pinned, stream=self._stream)
        return buffer

    def download(self, buffer: Buffer) -> Array:
        self.flush()
        pinned = self._get_pinned_array(buffer)
        buffer.copy_to_host(pinned, stream=self._stream)
        self._stream.synchronize()
        return np.array(pinned)

    def _get_pinned_array(self, buffer: Buffer) -> Array:
        if id(buffer) not in self._staging:
            self._staging[id(buffer)] = cuda.pinned_array(buffer.shape, buffer.dtype)
        return self._staging[id(buffer)]

    def get_address(self, buffer: Buffer) -> int:
        return buffer.ctypes.data if SIMULATED else buffer.__cuda_array_interface__["data"][0]

    def run(self, kernel: Kernel, extent: Shape, *arguments: Any) -> None:
        self._queue.append((kernel, extent, arguments))

    def flush(self) -> None:
        queue, self._queue = self._queue, []
        if not queue:
            return
        key = tuple(
            (kernel, extent, *(a if isinstance(a, int) else id(a) for a in arguments))
            for kernel, extent, arguments in queue
        )
        if key not in self._graphs or self.stream is None:
            # Kernels compile and load on this first run, which a capture would not allow.
            self._launch(queue)
            if len(self._graphs) < MAX_GRAPHS:
                self._graphs[key] = None
            return
        graph = self._graphs[key] or CudaGraph(
            self.stream, lambda: self._launch(queue), keep_alive=queue
        )
        self._graphs[key] = graph
        graph.launch()

    def _launch(self, queue: list[Launch]) -> None:
        for kernel, (rows, columns), arguments in queue:
            threads = rows * -(-columns // self._span)
            block = min(threads, BLOCK_SIZE)
            with warnings.catch_warnings():  # Sweeps and reductions have few threads by design.
                warnings.filterwarnings("ignore", r".*Grid size \d+ will likely result in GPU")
                launcher = _compile_kernel(kernel)[-(-threads // block), block, self._stream]
                launcher(rows, columns, self._span, *arguments)
