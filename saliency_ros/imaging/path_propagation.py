"""Path propagation by directional raster sweeps, and morphology that is built on it.

A sweep updates each row from the previous row, so its columns are independent: they vectorise on
the CPU and take one thread each on the GPU. Horizontal sweeps run on the transposed image.
"""

from numpy import uint8

from saliency_ros.compute.backend import Backend
from saliency_ros.compute.kernel import Buffer, Inline, Kernel, clamp
from saliency_ros.core.arrays import Array

Guides = tuple[Buffer, Buffer]
"""A sweep's guide image and its transpose: C×h×w and C×w×h."""


def transpose_planes(backend: Backend, planes: Buffer) -> Buffer:
    """Return `planes`, C×h×w uint8, as C×w×h."""
    plane_count, height, width = planes.shape
    return backend.make(_transpose_planes, (plane_count, width, height), uint8, planes)


def propagate_paths(
    backend: Backend, sweep: Kernel, state: Buffer, guides: Guides, pass_count: int
) -> Buffer:
    """Run the kernel `sweep(state, guide)` in alternating vertical and horizontal passes.

    `state` is C×h×w uint8, and may be overwritten. `pass_count` must be odd, so that the returned
    state has the same shape. Each launch has one row, and the state's number of columns.
    """
    for pass_index in range(pass_count):
        state = transpose_planes(backend, state) if pass_index else state
        backend.run(sweep, (1, state.shape[2]), state, guides[pass_index % 2])
    return state


@Inline
def get_sweep_rows(step: int, height: int) -> tuple[int, int]:
    """Return the row to update and its predecessor, for 0 <= `step` < 2 (`height` - 1)."""
    row = step + 1 if step < height - 1 else 2 * height - 3 - step
    return max(row, 0), max(row - 1 if step < height - 1 else row + 1, 0)


def erode_planes(backend: Backend, planes: Buffer, radius: int) -> Buffer:
    """Erode `planes`, C×h×w uint8, with a square of side 2 `radius` + 1 pixels."""
    scalars = backend.numbers(radius)
    eroded_y = backend.make(_erode_y, planes.shape, uint8, planes, scalars)
    return backend.make(_erode_x, planes.shape, uint8, eroded_y, scalars)


def invert_planes(backend: Backend, planes: Buffer) -> Buffer:
    """Return 255 - `planes`, for C×h×w uint8."""
    return backend.make(_invert_planes, planes.shape, uint8, planes)


def open_by_reconstruction(backend: Backend, image: Buffer, radius: int) -> Buffer:
    """Return the opening by reconstruction of `image`, 1×h×w uint8.

    It removes peaks narrower than a square of side 2 `radius` + 1 pixels, and keeps other edges.
    """
    marker, transposed = erode_planes(backend, image, radius), transpose_planes(backend, image)
    return propagate_paths(backend, _dilate_geodesic, marker, (image, transposed), 3)


@Kernel
def _transpose_planes(y: int, start: int, stop: int, output: Array, planes: Array) -> None:
    for plane in range(planes.shape[0]):
        for x in range(start, stop):
            output[plane, y, x] = planes[plane, x, y]


@Kernel
def _invert_planes(y: int, start: int, stop: int, output: Array, planes: Array) -> None:
    for plane in range(planes.shape[0]):
        for x in range(start, stop):
            output[plane, y, x] = 255 - planes[plane, y, x]


@Kernel
def _erode_y(y: int, start: int, stop: int, output: Array, planes: Array, scalars: Array) -> None:
    radius = int(scalars[0])
    for plane in range(planes.shape[0]):
        for x in range(start, stop):
            output[plane, y, x] = 255
        for offset in range(2 * radius + 1):
            row = clamp(y + offset - radius, 0, planes.shape[1] - 1)
            for x in range(start, stop):
                output[plane, y, x] = min(output[plane, y, x], planes[plane, row, x])


@Kernel
def _erode_x(y: int, start: int, stop: int, output: Array, planes: Array, scalars: Array) -> None:
    for plane in range(planes.shape[0]):
        for x in range(start, stop):
            output[plane, y, x] = planes[plane, y, x]
        for offset in range(-int(scalars[0]), int(scalars[0]) + 1):
            first = max(start, -offset)
            source, last = max(first + offset, 0), min(stop, planes.shape[2] - offset)
            for step in range(last - first):
                neighbour = planes[plane, y, source + step]
                output[plane, y, first + step] = min(output[plane, y, first + step], neighbour)


@Kernel
def _dilate_geodesic(_: int, start: int, stop: int, marker: Array, mask: Array) -> None:
    height = mask.shape[1]
    for step in range(2 * height - 2):
        y, previous = get_sweep_rows(step, height)
        for x in range(start, stop):
            marker[0, y, x] = min(max(marker[0, y, x], marker[0, previous, x]), mask[0, y, x])
