"""FT: frequency-tuned saliency (Achanta et al., CVPR 2009)."""

from numpy import float32

from saliency_ros.compute.kernel import Buffer, Kernel
from saliency_ros.core.arrays import Array
from saliency_ros.scene.levels import normalised
from saliency_ros.scene.scene import Scene
from saliency_ros.scene.thumbnail import compute_thumbnail


def detect(scene: Scene) -> Buffer:
    """Return a map of squared Lab distance from the mean colour. Downsampling replaces the blur."""
    backend = scene.backend
    mean = backend.upload(scene.shared(compute_thumbnail).mean((1, 2)))
    return normalised(backend, backend.make(_square_error, scene.shape, float32, scene.lab, mean))


@Kernel
def _square_error(y: int, start: int, stop: int, output: Array, lab: Array, mean: Array) -> None:
    for x in range(start, stop):
        dl, da, db = lab[0, y, x] - mean[0], lab[1, y, x] - mean[1], lab[2, y, x] - mean[2]
        output[y, x] = dl * dl + da * da + db * db
