"""Pixel-wise logistic fusion (Mai et al., CVPR 2013), and its text file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from numpy import float32

from saliency_ros.compute.backend import Backend
from saliency_ros.compute.kernel import Buffer, Kernel, clamp
from saliency_ros.core.arrays import Array
from saliency_ros.errors import WeightsError
from saliency_ros.fusion.text_format import check_detectors, read_lines
from saliency_ros.scene.levels import sum_weighted

FORMAT_NAME, VERSION = "saliency-pixelwise", 1
MAX_WEIGHT = 1000


@dataclass(frozen=True)
class LogisticFusion:
    """A pixel's saliency is sigmoid(`bias` + Σ `weights` × maps), with one map per detector."""

    detectors: tuple[str, ...]
    weights: tuple[float, ...]
    bias: float

    def fuse(self, backend: Backend, maps: Sequence[Buffer]) -> Buffer:
        """Fuse `maps`, one h×w float32 map in [0, 1] for each of `detectors`, into one."""
        sums = sum_weighted(backend, maps, self.weights)
        return backend.make(_apply_sigmoid, sums.shape, float32, sums, backend.numbers(self.bias))


def format_logistic(logistic: LogisticFusion, comment: str) -> str:
    """Return the file text for `logistic`, with the one-line `comment` at the top."""
    terms = zip(("bias", *logistic.detectors), (logistic.bias, *logistic.weights), strict=True)
    lines = [f"{name} {weight:.4f}" for name, weight in terms]
    return "\n".join([f"# {comment}", f"{FORMAT_NAME} {VERSION}", *lines, "end", ""])


def read_logistic(path: Path) -> LogisticFusion:
    """Read the file at `path`, or raise WeightsError that names the invalid line."""
    names, weights = [], []
    for location, line in read_lines(path, format_name=FORMAT_NAME, version=VERSION):
        name, _, value_text = line.partition(" ")
        try:
            weights.append(float(value_text))
        except ValueError as error:
            raise WeightsError(f"{location}: expected a name and a number, as 'mdc 2.5'") from error
        if not abs(weights[-1]) <= MAX_WEIGHT:
            raise WeightsError(f"{location}: a weight's magnitude must be at most {MAX_WEIGHT}")
        names.append(name)
    if names[:1] != ["bias"]:
        raise WeightsError(f"{path}: the first weight must be the bias")
    return LogisticFusion(check_detectors(str(path), names[1:]), tuple(weights[1:]), weights[0])


@Kernel
def _apply_sigmoid(y: int, start: int, stop: int, output: Array, sums: Array, bias: Array) -> None:
    for x in range(start, stop):
        output[y, x] = 1.0 / (1.0 + math.exp(clamp(-sums[y, x] - bias[0], -30.0, 30.0)))
