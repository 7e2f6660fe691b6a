"""The interface of the CPU and CUDA back ends, and their shared buffer pool."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from saliency_ros.compute.kernel import Buffer, Kernel
from saliency_ros.compute.memory import ImagePool
from saliency_ros.core.arrays import Array

Shape = tuple[int, ...]
MAX_CACHED_SIZES = 4
"""The number of frame sizes whose buffers stay cached, for programs that alternate cameras."""


class Backend(ABC):
    """Runs kernels in submission order. Pooled buffers are valid until the next `start_frame`.

    `threads` is the CPU thread limit. `network_device` is cpu, cuda or tensorrt.
    """

    name: str
    stream: int | None = None
    """The CUDA stream that kernels and networks share."""

    def __init__(self, threads: int, network_device: str) -> None:
        self.threads, self.network_device = threads, network_device
        self.networks: dict[Hashable, Any] = {}
        """The networks that are open on this back end, keyed by class and weights path."""
        self._init_buffers()

    def fork(self) -> "Backend":
        """Return a back end for another stream, with shared networks and threads but no buffers."""
        forked = copy(self)
        forked._init_buffers()
        return forked

    def _init_buffers(self) -> None:
        self.image_pool = ImagePool()
        """Allocates the result images, which outlive the frame."""
        self._frame_shape: Shape = ()
        self._pool: dict[Hashable, list[Buffer]] = {}
        self._use_counts: dict[Hashable, int] = {}
        self._constants: dict[Hashable, Buffer] = {}
        self._keys_by_size: dict[Shape, set[Hashable]] = {}

    def start_frame(self, shape: Shape) -> None:
        """Recycle the pooled buffers for a frame of `shape` (H, W).

        Beyond `MAX_CACHED_SIZES` frame sizes, the least recently used one's buffers are released.
        """
        sizes = self._keys_by_size
        sizes[self._frame_shape] = sizes.pop(self._frame_shape, set()).union(self._use_counts)
        self._use_counts.clear()
        self._frame_shape = shape
        if shape not in sizes and len(sizes) >= MAX_CACHED_SIZES:
            del sizes[next(iter(sizes))]
            self._release_buffers(set().union(*sizes.values()))

    def _release_buffers(self, live_keys: set[Hashable]) -> None:
        self._pool = {key: self._pool[key] for key in live_keys & self._pool.keys()}
        self._constants = {key: self._constants[key] for key in live_keys & self._constants.keys()}

    def empty(self, shape: Shape, dtype: DTypeLike = np.float32) -> Buffer:
        """Return an uninitialised buffer of `shape` and `dtype`, unique within this frame."""
        key: Any = (shape, dtype)
        buffers, use_count = self._pool.setdefault(key, []), self._use_counts.get(key, 0)
        if use_count == len(buffers):
            buffers.append(self.allocate(shape, dtype))
        self._use_counts[key] = use_count + 1
        return buffers[use_count]

    def zeros(self, shape: Shape, dtype: DTypeLike = np.float32) -> Buffer:
        """Return a zero-filled buffer of `dtype`. `shape` is two-dimensional."""
        return self.make(_fill_zeros, shape, dtype)

    def make(self, kernel: Kernel, shape: Shape, dtype: DTypeLike, *arguments: Any) -> Buffer:
        """Return a new buffer of `shape` and `dtype`, filled by `kernel`.

        The kernel runs over the last two axes, and receives the buffer and then `arguments`.
        """
        output = self.empty(shape, dtype)
        self.run(kernel, shape[-2:], output, *arguments)
        return output

    def get_constant(self, factory: Callable[..., Array], *arguments: Hashable) -> Buffer:
        """Return `factory(*arguments)` as a buffer, computed and uploaded once per stream."""
        key = (factory, arguments)
        self._use_counts[key] = 1
        if key not in self._constants:
            self._constants[key] = self.upload_persistent(np.ascontiguousarray(factory(*arguments)))
        return self._constants[key]

    def numbers(self, *values: float) -> Buffer:
        """Return `values`, scalars that change between frames, as a 1-D float32 buffer.

        A CUDA graph would capture plain scalar arguments as constants.
        """
        return self.upload(np.array(values, np.float32))

    def allocate_result(self, shape: Shape) -> Buffer:
        """Return a uint8 buffer of `shape` whose download stays valid after later frames."""
        return self.empty(shape, np.uint8)

    def run_concurrently(
        self, run_network: Callable[[], object], concurrent_work: Callable[[], object]
    ) -> None:
        """Call `run_network` and `concurrent_work`, in parallel if the back end benefits.

        `concurrent_work` must not read the network's outputs.
        """
        run_network()
        concurrent_work()

    @abstractmethod
    def allocate(self, shape: Shape, dtype: DTypeLike) -> Buffer:
        """Return an uninitialised buffer of `shape` and `dtype` that outlives the frame."""

    @abstractmethod
    def upload_persistent(self, array: Array) -> Buffer:
        """Return the C-contiguous `array` as a buffer that outlives the frame."""

    @abstractmethod
    def upload(self, array: Array) -> Buffer:
        """Return the C-contiguous `array` as a buffer that this frame's kernels can read."""

    @abstractmethod
    def download(self, buffer: Buffer) -> Array:
        """Return `buffer` as a host array, after all submitted kernels have finished."""

    @abstractmethod
    def get_address(self, buffer: Buffer) -> int:
        """Return the address of `buffer` in its device's memory."""

    @abstractmethod
    def flush(self) -> None:
        """Launch every kernel that `run` has queued."""

    @abstractmethod
    def run(self, kernel: Kernel, extent: Shape, *arguments: Any) -> None:
        """Launch `kernel` over `extent` (rows, columns). `arguments` are buffers and integers."""


@Kernel
def _fill_zeros(y: int, start: int, stop: int, output: Array) -> None:
    for x in range(start, stop):
        output[y, x] = 0
