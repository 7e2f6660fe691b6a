"""The CPU back end: a compiled loop over rows, split among threads for large launches."""

import inspect
import math
import sys
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted
from numpy.typing import DTypeLike

from saliency_ros.compute.backend import Backend, Shape
from saliency_ros.compute.kernel import Buffer, Kernel, KernelFunction
from saliency_ros.core.arrays import Array
from saliency_ros.core.settings import count_cores

CACHE_LINE_BYTES = 64
MIN_PARALLEL_ELEMENTS = 100_000
"""A launch over fewer elements runs on one thread."""
BYTES_PER_THREAD = 2 << 20
"""Waking a thread costs about as much as a pass over this much memory."""

_LAUNCHER_TEMPLATE = """
def launch(first_row, last_row, column_count, {arguments}):
    for row in range(max(first_row, 0), last_row):
        kernel(row, 0, column_count, {arguments})
"""


def host_function(func: KernelFunction) -> Any:
    """Compile `func`, sequential code on small arrays, for the CPU on either back end.

    It must return at most one array: SIGINT while Numba returns a tuple of arrays may crash.
    """
    # Numba's disk cache is keyed by name, and would miss changes to imported dependencies.
    dependencies = [
        (obj.py_func.__qualname__, _hash_module(obj.__module__)) if is_jitted(obj) else obj
        for obj in func.__globals__.values()
        if isinstance(obj, int | float) or (is_jitted(obj) and obj.__module__ != func.__module__)
    ]
    func.__qualname__ += f"_{zlib.crc32(repr(dependencies).encode()):08x}"
    return numba.njit(func, cache=True, nogil=True, fastmath={"reassoc", "contract"})


@cache
def _hash_module(module: str) -> int:
    return zlib.crc32(Path(inspect.getfile(sys.modules[module])).read_bytes())


def _jit_inline(func: KernelFunction) -> Any:
    return numba.njit(func, inline="always")


@cache
def compile_kernel(kernel: Kernel) -> Any:
    """Return the row loop of `kernel`. The first call compiles it or loads it from disk."""
    loop = kernel.make_launcher(_LAUNCHER_TEMPLATE, _jit_inline)
    # Kernels allocate nothing, and reference counting in their loops would prevent vectorisation.
    return numba.njit(loop, cache=True, nogil=True, fastmath=True, error_model="numpy", _nrt=False)


class CpuBackend(Backend):
    """Buffers are NumPy arrays. Results do not depend on `threads`."""

    name = "cpu"

    def __init__(self, threads: int = 1) -> None:
        super().__init__(threads, "cpu")
        self._executor = ThreadPoolExecutor(max(threads - 1, 1), "saliency")
        self._uses_all_cores = 1 < count_cores() <= threads

    def run_concurrently(
        self, run_network: Callable[[], object], concurrent_work: Callable[[], object]
    ) -> None:
        # The network uses all `threads`, so extra work on an idle core would exceed the limit.
        if not self._uses_all_cores:
            return super().run_concurrently(run_network, concurrent_work)
        future = self._executor.submit(run_network)
        try:
            concurrent_work()
        finally:
            future.result()

    def allocate(self, shape: Shape, dtype: DTypeLike) -> Buffer:
        # Align to a cache line, so that no SIMD vector spans two lines.
        size = math.prod(shape) * np.dtype(dtype).itemsize
        memory = np.empty(size + CACHE_LINE_BYTES, np.uint8)
        return memory[-memory.ctypes.data % CACHE_LINE_BYTES :][:size].view(dtype).reshape(shape)

    def allocate_result(self, shape: Shape) -> Buffer:
        return self.image_pool.acquire(shape)

    def upload_persistent(self, array: Array) -> Buffer:
        return array

    def upload(self, array: Array) -> Buffer:
        return array

    def download(self, buffer: Buffer) -> Array:
        return buffer

    def get_address(self, buffer: Buffer) -> int:
        return buffer.ctypes.data

    def flush(self) -> None:
        """Do nothing: `run` is synchronous on the CPU."""

    def run(self, kernel: Kernel, extent: Shape, *arguments: Any) -> None:
        rows, columns = extent
        loop = compile_kernel(kernel)
        if rows * columns < MIN_PARALLEL_ELEMENTS or self.threads == 1 or kernel.uses_atomics:
            loop(0, rows, columns, *arguments)
            return
        byte_count = sum(argument.nbytes for argument in arguments if not isinstance(argument, int))
        count = max(min(self.threads, rows, byte_count // BYTES_PER_THREAD), 1)
        first_chunk, *chunks = pairwise(rows * index // count for index in range(count + 1))
        futures = [self._executor.submit(loop, *chunk, columns, *arguments) for chunk in chunks]
        loop(*first_chunk, columns, *arguments)
        for future in futures:
            future.result()
