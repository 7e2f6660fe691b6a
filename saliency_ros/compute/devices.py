"""GPU availability checks. Importing this module loads neither Numba nor the driver."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from saliency_ros.errors import DeviceError

if TYPE_CHECKING:
    from saliency_ros.compute.backend import Backend

_disabling_errors: list[DeviceError] = []


class NoDriverError(DeviceError):
    """This machine has no NVIDIA driver, which is normal on a CPU-only machine."""


@contextmanager
def disable_gpu(error: DeviceError) -> Iterator[None]:
    """Within the block, `open_cuda` raises `error` without loading the driver."""
    _disabling_errors.append(error)
    try:
        yield
    finally:
        _disabling_errors.pop()


def init_driver() -> None:
    """Load and initialise NVIDIA's driver, or raise DeviceError."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise NoDriverError("there is no NVIDIA driver (libcuda.so.1 does not load)") from error
    if status := driver.cuInit(0):
        raise DeviceError(f"the NVIDIA driver finds no usable GPU (CUDA error {status})")


def open_cuda(*, threads: int, tensorrt: bool) -> "Backend":
    """Return the CUDA back end, or raise DeviceError that names the missing component.

    `threads` is the CPU thread limit. With `tensorrt`, networks run through TensorRT.
    """
    if _disabling_errors:
        raise _disabling_errors[-1]
    init_driver()
    if find_spec("numba_cuda") is None:
        message = "numba-cuda is not installed; in the checkout, run: pip install '.[cuda]'"
        raise DeviceError(message)
    from saliency_ros.compute.cuda import CudaBackend

    return CudaBackend(threads, "tensorrt" if tensorrt else "cuda")
