"""A Lab thumbnail of about a thousand cells, for whole-frame computations on the host."""

from numpy import float32

from saliency_ros.compute.kernel import Kernel
from saliency_ros.core.arrays import Array
from saliency_ros.scene.scene import Scene

CELL_SIZE = 4


def compute_thumbnail(scene: Scene) -> Array:
    """Return the mean of `scene.lab` in 4×4 cells, as a 3×h/4×w/4 float32 host array."""
    shape = (3, scene.shape[0] // CELL_SIZE, scene.shape[1] // CELL_SIZE)
    return scene.backend.download(scene.backend.make(_average_cells, shape, float32, scene.lab))


@Kernel
def _average_cells(y: int, start: int, stop: int, cells: Array, lab: Array) -> None:
    for channel in range(3):
        for x in range(start, stop):
            total = 0.0
            for dy in range(CELL_SIZE):
                for dx in range(CELL_SIZE):
                    total += lab[channel, CELL_SIZE * y + dy, CELL_SIZE * x + dx]
            cells[channel, y, x] = total / float32(CELL_SIZE * CELL_SIZE)
