"""A frame's regions packed into two arrays, so that one compiled pass processes all of them."""

from collections.abc import Sequence

import numpy as np

from saliency_ros.compute.cpu import host_function
from saliency_ros.core.arrays import Array
from saliency_ros.core.region import Region

LEFT, TOP, WIDTH, HEIGHT, AREA, FIRST, END = range(7)


def pack_regions(regions: Sequence[Region]) -> tuple[Array, Array]:
    """Return N×7 int64 boxes in pixels, and the M×3 concatenated runs of N >= 1 `regions`.

    Columns `FIRST` and `END` delimit a region's rows in the runs. A run is (y, start x, stop x).
    """
    boxes = np.array([(r.x, r.y, r.width, r.height, r.area, 0, len(r.runs)) for r in regions])
    boxes[:, END] = np.cumsum(boxes[:, END])
    boxes[1:, FIRST] = boxes[:-1, END]
    return boxes, np.concatenate([region.runs for region in regions])


@host_function
def find_row_starts(box: Array, runs: Array) -> Array:
    """Return the index in `runs` of the first run of each row of `box`, then the end index.

    `box` is one row of the boxes from `pack_regions`.
    """
    starts, run = np.empty(box[HEIGHT] + 1, np.int64), box[FIRST]
    for row in range(len(starts)):
        while run < box[END] and runs[run, 0] < box[TOP] + row:
            run += 1
        starts[row] = run
    return starts
