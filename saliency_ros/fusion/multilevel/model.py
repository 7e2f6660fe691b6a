"""The multi-level model, which runs its three levels in sequence."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from saliency_ros.compute.backend import Backend, Shape
from saliency_ros.compute.kernel import Buffer
from saliency_ros.compute.onnx_network import open_networks
from saliency_ros.compute.weights import resolve_weights_path
from saliency_ros.core.frame import Frame
from saliency_ros.core.settings import Settings
from saliency_ros.detectors.fcn import MultilevelNetworks
from saliency_ros.fusion.model import Model
from saliency_ros.fusion.multilevel.superpixel_ranking import (
    describe_superpixels,
    precompute_features,
)
from saliency_ros.imaging.resampling import resample_map
from saliency_ros.imaging.upsampling import upsample_bilinear
from saliency_ros.scene.scene import Scene


def load_multilevel(settings: Settings, backend: Backend) -> Model:
    """Return the model on `backend`, from `settings.weights` or the model's shipped file."""
    return MultilevelModel(backend, resolve_weights_path(settings.weights, f"{settings.model}.npz"))


class MultilevelModel(Model):
    """The model in the file `weights`. Its base maps are the outputs of levels 1 and 2."""

    map_names = ("fcn", "ranking")
    has_network = True

    def __init__(self, backend: Backend, weights: Path) -> None:
        self._networks = open_networks(MultilevelNetworks, backend, weights)

    def shapes(self, frame: Frame) -> tuple[Shape, ...]:
        side = self._networks.size
        return (side // 2, side // 2), (side, side)

    def enlarge(self, scene: Scene, values: Buffer) -> Buffer:
        # The refinement network has already aligned the edges, so no guided filter is needed.
        return upsample_bilinear(scene.backend, values, scene.frame.shape)

    def base_maps(self, scene: Scene, names: Collection[str]) -> dict[str, Buffer]:
        if not names:
            return {}
        saliency, _, table = scene.shared(self._run_first_levels)
        coarse = resample_map(scene.backend, saliency, scene.shape)
        return {"fcn": coarse, "ranking": scene.superpixels.paint(table[:, -1])}

    def __call__(self, scene: Scene) -> Buffer:
        backend = scene.backend
        _, detail, table = scene.shared(self._run_first_levels)
        inputs = (self._get_input(scene), detail, backend.upload(table), scene.superpixels.labels)
        return self._networks.refine(backend, *inputs)[0]

    def _get_input(self, scene: Scene) -> Buffer:
        return scene.rgb_at((self._networks.size,) * 2)

    def _run_first_levels(self, scene: Scene) -> tuple[Buffer, Buffer, Buffer]:
        image, work = self._get_input(scene), partial(precompute_features, scene)
        saliency, detail, deep = self._networks.coarse(scene.backend, image, concurrent_work=work)
        return saliency, detail, describe_superpixels(scene, deep)
