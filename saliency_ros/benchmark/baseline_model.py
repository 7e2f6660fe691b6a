"""The baseline model: U²-Netp, with the pre- and post-processing that a node would need."""

from pathlib import Path

import cv2
import numpy as np

from saliency_ros.compute.onnx_session import open_session
from saliency_ros.core.arrays import Array
from saliency_ros.errors import SaliencyError, WeightsError

INPUT_SIZE = 320
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_STD = np.array([0.229, 0.224, 0.225], np.float32)


class BaselineModel:
    """U²-Netp, or the ONNX network at `path` if it has the same input and output shapes."""

    def __init__(self, path: Path, *, device: str, threads: int) -> None:
        cv2.setNumThreads(threads)
        try:
            self._session = open_session(path, device=device, threads=threads)
            for _ in range(2):  # The second run still allocates memory.
                self(np.zeros((INPUT_SIZE, INPUT_SIZE, 3), np.uint8))
        except SaliencyError:
            raise
        except Exception as error:  # ONNX Runtime's exceptions share no base class.
            raise WeightsError(f"{path} is not compatible with U²-Netp: {error}") from error

    def __call__(self, rgb: Array) -> Array:
        """Return the H×W uint8 map of H×W×3 uint8 `rgb`, without extracting a mask or regions."""
        resized = cv2.resize(rgb, (INPUT_SIZE, INPUT_SIZE)).astype(np.float32)
        batch = ((resized / max(resized.max(), 1) - _MEAN) / _STD).transpose(2, 0, 1)[None]
        inputs = {self._session.get_inputs()[0].name: np.ascontiguousarray(batch, np.float32)}
        (output,) = self._session.run([self._session.get_outputs()[0].name], inputs)
        saliency = cv2.normalize(output[0, 0], None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
        return cv2.resize(saliency, rgb.shape[1::-1])
