"""Reuse of frame-sized memory, since page faults on new memory cost more than filling it."""

import ctypes
import math
import platform
import weakref

import numpy as np

from saliency_ros.core.arrays import Array

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
MMAP_THRESHOLD_BYTES = 32 << 20
"""Smaller blocks come from the heap. This is glibc's maximum, and exceeds a 4K colour frame."""
TRIM_THRESHOLD_BYTES = 256 << 20
"""The free heap memory to retain: enough for the messages of a 4K frame with every output."""
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


class ImagePool:
    """Allocates uint8 arrays, and reuses a block of memory once no view references it."""

    MAX_BLOCKS = 8

    def __init__(self) -> None:
        self._blocks: list[tuple[memoryview, weakref.ref[Array]]] = []

    def acquire(self, shape: tuple[int, ...]) -> Array:
        """Return an uninitialised uint8 array of `shape` that shares memory with no live array."""
        size = math.prod(shape)
        for index, (memory, base_ref) in enumerate(self._blocks):
            if base_ref() is None and len(memory) == size:
                del self._blocks[index]
                break
        else:
            memory = np.empty(size, np.uint8).data
        # Every view has this array as its base, since NumPy's base chain stops at a memoryview.
        base = np.frombuffer(memory, np.uint8)
        self._blocks = [*self._blocks[1 - self.MAX_BLOCKS :], (memory, weakref.ref(base))]
        return base.reshape(shape)


def configure_allocator() -> None:
    """Make glibc retain freed memory for the next frame. This affects the whole process."""
    if _GLIBC:
        _GLIBC.mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES)
        _GLIBC.mallopt(M_TRIM_THRESHOLD, TRIM_THRESHOLD_BYTES)


def trim_memory() -> None:
    """Return to the system the heap memory that model loading or compilation has freed."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
