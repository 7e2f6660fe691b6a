"""Temporal smoothing of a stream's maps, to reduce flicker."""

from numpy import float32

from saliency_ros.compute.kernel import Buffer, Kernel, clamp
from saliency_ros.core.arrays import Array
from saliency_ros.scene.scene import Scene

RGB_SCALE = 24.0
"""The RGB distance between frames at which the previous map's weight is halved."""


class TemporalFilter:
    """Blends each map with the previous output, where the pixel colours are unchanged.

    `strength` is the previous output's maximum weight, in [0, 1]. Colours change where an object
    appears or disappears, so such a change has no lag.
    """

    def __init__(self, strength: float) -> None:
        self.strength = strength
        self._state: Buffer = None

    def __call__(self, scene: Scene, values: Buffer, motion: tuple[float, float] | None) -> Buffer:
        """Return the filtered `values`, h×w float32 in [0, 1].

        `motion` is the image translation (x, y) from `CameraMotion`, as fractions of the width and
        height. None resets the filter.
        """
        backend, (height, width) = scene.backend, values.shape
        if not self.strength:
            return values
        rgb = scene.rgb_at(values.shape)
        if motion is not None:
            scalars = [round(motion[0] * width), round(motion[1] * height), self.strength]
            arguments = (values, rgb, self._state, backend.numbers(*scalars))
            values = backend.make(_blend_previous, values.shape, float32, *arguments)
        elif self._state is None or self._state.shape[1:] != values.shape:
            self._state = backend.allocate((4, height, width), float32)
        backend.run(_store_previous, values.shape, self._state, values, rgb)
        return values


@Kernel
def _blend_previous(
    y: int, start: int, stop: int, output: Array, new: Array, rgb: Array, old: Array, args: Array
) -> None:
    row = clamp(y - int(args[1]), 0, output.shape[0] - 1)
    for x in range(start, stop):
        column = clamp(x - int(args[0]), 0, output.shape[1] - 1)
        squared_sum = 0.0
        for channel in range(3):
            difference = (rgb[channel, y, x] - old[channel, row, column]) / RGB_SCALE
            squared_sum += difference * difference
        weight = args[2] / (1.0 + squared_sum * squared_sum)
        output[y, x] = new[y, x] + weight * (old[3, row, column] - new[y, x])


@Kernel
def _store_previous(y: int, start: int, stop: int, state: Array, values: Array, rgb: Array) -> None:
    for channel in range(3):
        for x in range(start, stop):
            state[channel, y, x] = rgb[channel, y, x]
    for x in range(start, stop):
        state[3, y, x] = values[y, x]
