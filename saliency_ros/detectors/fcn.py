"""FCN: the multi-level model's first level, the coarse network's saliency map."""

from pathlib import Path

from saliency_ros.compute.backend import Backend
from saliency_ros.compute.kernel import Buffer
from saliency_ros.compute.onnx_network import Network, open_networks, wrap_load_errors
from saliency_ros.compute.weights import MODELS_DIRECTORY, read_weights
from saliency_ros.imaging.resampling import resample_map
from saliency_ros.scene.scene import Scene

WEIGHTS = "multilevel.npz"


class MultilevelNetworks:
    """The coarse and refinement networks of the weights file `path`, opened on `backend`."""

    def __init__(self, backend: Backend, path: Path) -> None:
        weights = read_weights(path)
        with wrap_load_errors(path):
            self.coarse = Network(backend, weights, "coarse")
            self.refine = Network(backend, weights, "refine")
            self.size: int = weights.config["size"]
            for network in (self.coarse, self.refine):
                if network.inputs[0][1] != (3, self.size, self.size):
                    raise ValueError(f"a graph's input shape is not (3, {self.size}, {self.size})")


def detect(scene: Scene, weights: Path = MODELS_DIRECTORY / WEIGHTS) -> Buffer:
    """Return the coarse network's map in [0, 1], not min-max scaled. `weights` is its file."""
    networks = open_networks(MultilevelNetworks, scene.backend, weights)
    saliency, *_ = networks.coarse(scene.backend, scene.rgb_at((networks.size, networks.size)))
    return resample_map(scene.backend, saliency, scene.shape)
