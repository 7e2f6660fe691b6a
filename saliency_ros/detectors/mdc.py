"""MDC: minimum directional contrast (Huang and Zhang, TIP 2017)."""

import math

from numpy import float32, int32, uint8, uint16

from saliency_ros.compute.kernel import Buffer, Inline, Kernel, add, clamp, exp_negative
from saliency_ros.core.arrays import Array
from saliency_ros.imaging import path_propagation
from saliency_ros.imaging.colour_spaces import lab_to_uint8
from saliency_ros.imaging.path_propagation import get_sweep_rows
from saliency_ros.imaging.resampling import halve_planes, read_block
from saliency_ros.scene import levels
from saliency_ros.scene.levels import to_uint8
from saliency_ros.scene.scene import Scene

BINS = 24
_COLOUR_COUNT = 11 * BINS**2
"""L has a maximum of 100, so it uses only the first 11 bins."""
BORDER_PENALTY = 8.0
BORDER_DIVISOR = 20
"""The border strip's width is the long side divided by this."""


def detect(scene: Scene) -> Buffer:
    """Return a map that is high where a pixel contrasts with all four quadrants around it."""
    contrast = levels.normalised(scene.backend, compute_directional_contrast(scene))
    return _enhance_by_watershed(scene, _smooth_by_colour(scene, contrast))


def compute_directional_contrast(scene: Scene) -> Buffer:
    """Return the minimum directional contrast of `scene.lab`, as h×w float32.

    It is the square root of the smallest of a pixel's four per-quadrant sums of squared Lab
    distances.
    """
    backend, (height, width) = scene.backend, scene.shape
    integrals = backend.empty((4, height, width))
    backend.run(_integrate_y, (1, width), integrals, scene.lab)
    backend.run(_integrate_x, (height, 1), integrals)
    return backend.make(_compute_min_contrast, scene.shape, float32, integrals, scene.lab)


def _smooth_by_colour(scene: Scene, contrast: Buffer) -> Buffer:
    backend = scene.backend
    bins = backend.make(_bin_colours, scene.shape, uint16, scene.lab)
    sums = backend.zeros((3, _COLOUR_COUNT), int32)
    margin = max(scene.shape) // BORDER_DIVISOR
    backend.run(_sum_bins, scene.shape, sums, bins, contrast, margin)
    means = backend.make(_average_bins, (1, _COLOUR_COUNT), float32, sums, margin)
    return backend.make(_blend_with_bin, scene.shape, float32, contrast, bins, means)


def _enhance_by_watershed(scene: Scene, saliency: Buffer) -> Buffer:
    # The watershed runs on 2×2 blocks. Requiring all four pixels to agree erodes the markers.
    backend, blocks = scene.backend, (scene.shape[0] // 2, scene.shape[1] // 2)
    histogram = levels.compute_histogram(backend, levels.quantise_map(backend, saliency))
    threshold = levels.compute_otsu_threshold(histogram)
    bounds = backend.numbers(clamp(1.6 * threshold, 0.3, 0.9), clamp(0.4 * threshold, 0.1, 0.3))
    costs = backend.make(_set_markers, (2, *blocks), uint8, saliency, bounds)
    colours = lab_to_uint8(backend, halve_planes(backend, scene.lab, blocks[0]))
    gradient_y = backend.make(_differentiate, (1, *blocks), uint8, colours, 1, 0)
    gradient_x = backend.make(_differentiate, (1, *blocks), uint8, colours, 0, 1)
    guides = (gradient_y, path_propagation.transpose_planes(backend, gradient_x))
    costs = path_propagation.propagate_paths(backend, _flood_markers, costs, guides, 3)
    output = backend.empty(scene.shape)
    backend.run(_apply_watershed, (scene.shape[0], blocks[1]), output, saliency, costs, bounds)
    return output


@Kernel
def _integrate_y(_: int, start: int, stop: int, integrals: Array, lab: Array) -> None:
    # Subtracting one pixel's colour keeps float32 exact on uniform images.
    base = (lab[0, 0, 0], lab[1, 0, 0], lab[2, 0, 0])
    for y in range(lab.shape[1]):
        for x in range(start, stop):
            dl, da, db = lab[0, y, x] - base[0], lab[1, y, x] - base[1], lab[2, y, x] - base[2]
            integrals[0, y, x], integrals[1, y, x], integrals[2, y, x] = dl, da, db
            integrals[3, y, x] = dl * dl + da * da + db * db
        # Without the casts, LLVM tests whole planes for overlap, and so never vectorises.
        row, above = uint16(y), uint16(max(y - 1, 0))
        for plane in range(4 if y else 0):
            for x in range(start, stop):
                integrals[plane, row, x] += integrals[plane, above, x]


@Kernel
def _integrate_x(y: int, start: int, stop: int, integrals: Array) -> None:
    sum_l = sum_a = sum_b = squares = 0.0
    for x in range(integrals.shape[2]):
        sum_l, sum_a = sum_l + integrals[0, y, x], sum_a + integrals[1, y, x]
        sum_b, squares = sum_b + integrals[2, y, x], squares + integrals[3, y, x]
        integrals[0, y, x], integrals[1, y, x] = sum_l, sum_a
        integrals[2, y, x], integrals[3, y, x] = sum_b, squares


@Inline
def _sum_contrast(integrals: Array, y: int, x: int, colour: tuple[float, ...]) -> float:
    dl, da, db = colour
    products = dl * integrals[0, y, x] + da * integrals[1, y, x] + db * integrals[2, y, x]
    area = float32(y + 1) * float32(x + 1)
    return integrals[3, y, x] - 2.0 * products + area * (dl * dl + da * da + db * db)


@Kernel
def _compute_min_contrast(
    y: int, start: int, stop: int, output: Array, integrals: Array, lab: Array
) -> None:
    bottom, right = max(output.shape[0] - 1, 0), max(output.shape[1] - 1, 0)
    l0, a0, b0 = lab[0, 0, 0], lab[1, 0, 0], lab[2, 0, 0]
    for x in range(start, stop):
        colour = (lab[0, y, x] - l0, lab[1, y, x] - a0, lab[2, y, x] - b0)
        corner = _sum_contrast(integrals, y, x, colour)
        above = _sum_contrast(integrals, y, right, colour)
        left = _sum_contrast(integrals, bottom, x, colour)
        total = _sum_contrast(integrals, bottom, right, colour)
        min_top = min(corner, above - corner)
        min_bottom = min(left - corner, total - above - left + corner)
        output[y, x] = math.sqrt(max(min(min_top, min_bottom), 0.0))


@Inline
def _to_bin(value: float) -> int:
    return int32(clamp(value * (float32(BINS) / 256.0), 0.0, float32(BINS - 1)))  # type: ignore[return-value]


@Kernel
def _bin_colours(y: int, start: int, stop: int, bins: Array, lab: Array) -> None:
    for x in range(start, stop):
        l_bin, a_bin = _to_bin(lab[0, y, x] + 16.0), _to_bin(lab[1, y, x] + 132.0)
        bins[y, x] = (l_bin * BINS + a_bin) * BINS + _to_bin(lab[2, y, x] + 132.0)


@Kernel
def _sum_bins(
    y: int, start: int, stop: int, sums: Array, bins: Array, contrast: Array, margin: int
) -> None:
    for x in range(start, stop):
        colour, intensity = bins[y, x], int32(to_uint8(contrast[y, x]))
        add(sums, (0, colour), int32(1))
        add(sums, (1, colour), intensity)
        # Objects often touch the bottom border, so it is not evidence of background.
        if y < margin or x < margin or x >= bins.shape[1] - margin:
            add(sums, (2, colour), int32(1))


@Kernel
def _average_bins(_: int, start: int, stop: int, means: Array, sums: Array, margin: int) -> None:
    for colour in range(start, stop):
        count = float32(max(sums[0, colour], int32(1)))
        on_border = float32(sums[2, colour]) / (float32(margin) * math.sqrt(count))
        mean = float32(sums[1, colour]) / (255.0 * count)
        means[0, colour] = mean * exp_negative(BORDER_PENALTY * on_border)


@Kernel
def _blend_with_bin(
    y: int, start: int, stop: int, output: Array, contrast: Array, bins: Array, means: Array
) -> None:
    for x in range(start, stop):
        output[y, x] = 0.5 * (contrast[y, x] + means[0, bins[y, x]])


@Kernel
def _set_markers(y: int, start: int, stop: int, costs: Array, values: Array, bounds: Array) -> None:
    high, low = bounds[0], bounds[1]
    for x in range(start, stop):
        a, b, c, d = read_block(values, y, x)
        costs[0, y, x] = 0 if min(min(a, b), min(c, d)) > high else 255
        costs[1, y, x] = 0 if max(max(a, b), max(c, d)) < low else 255


@Inline
def _abs_diff(a: int, b: int) -> int:
    return uint8(max(a, b) - min(a, b))  # type: ignore[return-value]


@Kernel
def _differentiate(
    y: int, start: int, stop: int, gradient: Array, lab: Array, dy: int, dx: int
) -> None:
    # The colour difference to the pixel at offset (dy, dx). The last column has none in x.
    row, shift = max(min(y + dy, lab.shape[1] - 1), 0), max(dx, 0)
    for x in range(start, min(stop, lab.shape[2] - shift)):
        dl = _abs_diff(lab[0, y, x], lab[0, row, x + shift])
        da = _abs_diff(lab[1, y, x], lab[1, row, x + shift])
        db = _abs_diff(lab[2, y, x], lab[2, row, x + shift])
        gradient[0, y, x] = min(uint16((dl >> 2) + da + db), uint16(254))


@Kernel
def _flood_markers(_: int, start: int, stop: int, costs: Array, gradient: Array) -> None:
    # Watershed: a marker's cost at a pixel is the maximum gradient along the best path.
    height = gradient.shape[1]
    for marker in range(2):
        for step in range(2 * height - 2):
            y, previous = get_sweep_rows(step, height)
            for x in range(start, stop):
                path_cost = max(costs[marker, previous, x], gradient[0, min(y, previous), x])
                costs[marker, y, x] = min(costs[marker, y, x], path_cost)


@Inline
def _enhance_value(value: float, fg_cost: int, bg_cost: int, high: float, low: float) -> float:
    # A pixel that is confidently of the other class does not take its block's label.
    boosted = 0.95 + 0.05 * value if (fg_cost < bg_cost) & (value >= low) else value
    return 0.2 * value if (bg_cost < fg_cost) & (value <= high) else boosted


@Kernel
def _apply_watershed(
    y: int, start: int, stop: int, output: Array, saliency: Array, costs: Array, bounds: Array
) -> None:
    high, low = bounds[0], bounds[1]
    for x in range(start, stop):
        fg_cost, bg_cost = costs[0, y >> 1, x], costs[1, y >> 1, x]
        left = _enhance_value(saliency[y, 2 * x], fg_cost, bg_cost, high, low)
        right = _enhance_value(saliency[y, 2 * x + 1], fg_cost, bg_cost, high, low)
        output[y, 2 * x], output[y, 2 * x + 1] = left, right
