"""Things: objectness from colour, by the RGB network of `scene/networks.py`."""

from pathlib import Path

import numpy as np

from saliency_ros.compute.weights import MODELS_DIRECTORY
from saliency_ros.detectors import Belief
from saliency_ros.imaging.resampling import resample_map
from saliency_ros.scene.emptiness import is_never_empty
from saliency_ros.scene.networks import predict_rgb
from saliency_ros.scene.scene import Scene

WEIGHTS = "objects.npz"
is_empty = is_never_empty


def detect(scene: Scene, weights: Path = MODELS_DIRECTORY / WEIGHTS) -> Belief:
    """Return objectness from the network in `weights`. A black or white frame has weight 0."""
    prediction = scene.shared(predict_rgb, weights)
    weight = scene.backend.upload(np.full(scene.shape, prediction.weight, np.float32))
    return Belief(resample_map(scene.backend, prediction.objectness, scene.shape), weight)
