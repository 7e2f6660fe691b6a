"""A depth sensor model: adds noise, quantisation, edge blur and holes to exact depth."""

import cv2
import numpy as np
from numpy.random import Generator

from saliency_ros.core.arrays import Array
from saliency_ros.offline.synthetic.sampling import sample_item, sample_log_uniform
from saliency_ros.offline.synthetic.textures import make_value_noise


def simulate_depth_sensor(rng: Generator, depth: Array, objects: Array, focal: float) -> Array:
    """Return h×w float32 metres from a random type of sensor, with 0 for no measurement.

    `depth` is exact h×w metres, about 256 pixels wide. `objects` has its h×w uint8 labels, and
    `focal` is the focal length in pixels.
    """
    sensor = sample_item(rng, ["structured"] * 9 + ["stereo"] * 8 + ["tof"] * 2 + ["exact"])
    if sensor == "exact":
        return depth
    shape, valid = depth.shape, depth > 0
    inverse = np.where(valid, 1 / np.maximum(depth, 0.05), np.float32(0.02))

    def make_noise(cell: float) -> Array:
        return make_value_noise(rng, shape, shape[0] / cell, shape[1] / cell)

    gradient = cv2.morphologyEx(inverse, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    is_steep = gradient * depth * focal > sample_log_uniform(rng, 5, 40) * (1 + 0.4 * make_noise(3))
    if sensor == "stereo":
        kernel = np.ones(rng.integers(1, 4, 2), np.uint8)
        inverse = cv2.dilate(inverse, kernel) if rng.random() < 0.6 else inverse
        smooth = cv2.GaussianBlur(inverse, (0, 0), rng.uniform(0.6, 2.2))
        is_smooth = np.abs(smooth - inverse) < sample_log_uniform(rng, 0.02, 0.4)
        inverse = np.where(is_smooth, smooth, inverse)
        fine = make_noise(sample_log_uniform(rng, 2, 7)) + 0.3 * make_noise(1.3)
        field = fine + rng.uniform(0, 1.5) * make_noise(25)
        error = sample_log_uniform(rng, 0.001, 0.012) * field * np.exp(0.3 * make_noise(50))
        inverse = inverse + error
    elif sensor == "structured":
        inverse = np.maximum(inverse, cv2.blur(inverse, (2, 2)) * (gradient < 0.03))
        amplitude = sample_log_uniform(rng, 5e-4, 3e-3)
        fine = make_noise(sample_log_uniform(rng, 1, 2.5))
        inverse = inverse + amplitude * (fine + make_noise(50))
        step = sample_item(rng, [1e-4, 0.003, sample_log_uniform(rng, 0.001, 0.005)])
        inverse = np.round(inverse / step) * step
    else:
        inverse = cv2.GaussianBlur(inverse, (3, 3), rng.uniform(0.2, 0.6))
        inverse = inverse * (1 + sample_log_uniform(rng, 0.001, 0.008) * make_noise(1))
    if sensor != "tof":
        disparity = inverse * focal * sample_log_uniform(rng, 0.01, 0.06)
        valid &= ~_find_occluded(disparity, sample_item(rng, [1, -1]))
    if rng.random() < 0.7:
        valid &= ~is_steep
    dropout = make_noise(sample_log_uniform(rng, 3, 20)) + 0.4 * make_noise(2)
    # Black, specular and transparent objects lose some or all of their depth.
    thresholds = np.where(rng.random(256) < 0.15, rng.uniform(-2, 2.5, 256), rng.uniform(1.8, 5))
    if sensor == "stereo":  # Stereo matches near the dropout threshold have large errors.
        uncertainty = np.exp(np.minimum(dropout - thresholds[objects], 0) * 1.5, dtype=np.float32)
        inverse = inverse + uncertainty * sample_log_uniform(rng, 0.005, 0.06) * make_noise(3)
    valid &= (dropout < thresholds[objects]) & (depth < sample_log_uniform(rng, 4, 20))
    result = np.where(valid, np.round(1 / np.maximum(inverse, 0.02), 3), np.float32(0))
    return _jitter_edges(rng, result.astype(np.float32), gradient)


def _find_occluded(disparity: Array, direction: int) -> Array:
    """Return where a nearer surface occludes the pixel from the projector or second camera."""
    columns = np.arange(disparity.shape[1]) + disparity[:, ::direction]
    return (columns < np.maximum.accumulate(columns, 1) - 0.3)[:, ::direction]


def _jitter_edges(rng: Generator, depth: Array, gradient: Array) -> Array:
    rows, columns = np.indices(depth.shape, np.float32)
    height, width = depth.shape
    scale = rng.uniform(0, 0.7) * (cv2.blur(gradient * depth, (3, 3)) > 0.02).astype(np.float32)
    dx, dy = (scale * make_value_noise(rng, depth.shape, height / 2, width / 2) for _ in "xy")
    return cv2.remap(
        depth, columns + dx, rows + dy, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE
    )
