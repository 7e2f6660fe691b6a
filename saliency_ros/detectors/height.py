"""Height: objectness from depth, by the depth network of `scene/networks.py`."""

from pathlib import Path

from saliency_ros.compute.weights import MODELS_DIRECTORY
from saliency_ros.detectors import Belief
from saliency_ros.imaging.resampling import resample_map
from saliency_ros.scene.networks import predict_depth
from saliency_ros.scene.scene import Scene

NEEDS = ("depth", "camera")
WEIGHTS = "objects.npz"


def detect(scene: Scene, weights: Path = MODELS_DIRECTORY / WEIGHTS) -> Belief:
    """Return objectness from the network in `weights`. Invalid or noisy depth has low weight."""
    prediction = scene.shared(predict_depth, weights)
    maps = (prediction.objectness, prediction.weight)
    return Belief(*(resample_map(scene.backend, values, scene.shape) for values in maps))
