"""Process-wide settings. The library changes them temporarily, and only programs permanently."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from threading import Lock
from typing import Any

import cv2
import scipy.linalg  # noqa: F401  SciPy's own BLAS must be loaded to be found.
from numba.core import event
from threadpoolctl import ThreadpoolController

from saliency_ros.compute.memory import configure_allocator

_BLAS_LIBRARIES = ThreadpoolController().select(user_api="blas").lib_controllers
_LOCK = Lock()
_saved_thread_counts: list[list[int]] = []


def configure_process(threads: int) -> None:
    """Set OpenCV's thread count to `threads` and tune glibc's allocator, permanently.

    The node and the commands call this; the library does not.
    """
    cv2.setNumThreads(threads)
    configure_allocator()


class _CompileListener(event.Listener):
    has_logged = False

    def on_start(self, start: Any) -> None:
        if not self.has_logged and start.data["dispatcher"].__module__.startswith("saliency_ros"):
            self.has_logged = True
            logging.getLogger("saliency_ros").info("Compiling kernels; later starts are quick.")

    def on_end(self, end: Any) -> None:
        pass


_COMPILE_LISTENER = _CompileListener()


def log_compilation() -> AbstractContextManager[Any]:
    """Return a context manager that logs the process's first kernel compilation."""
    return event.install_listener("numba:compile", _COMPILE_LISTENER)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, and restore its limit when the last caller leaves the block.

    The matrices are too small to benefit from more threads, which would also change the rounding.
    """
    with _LOCK:
        _saved_thread_counts.append([library.get_num_threads() for library in _BLAS_LIBRARIES])
        _set_blas_threads([1] * len(_BLAS_LIBRARIES))
    try:
        yield
    finally:
        with _LOCK:
            _set_blas_threads(_saved_thread_counts.pop())


def _set_blas_threads(counts: list[int]) -> None:
    for library, count in zip(_BLAS_LIBRARIES, counts, strict=True):
        library.set_num_threads(count)
