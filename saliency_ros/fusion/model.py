"""The `Model` interface, and the model that fuses base detectors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence

from saliency_ros.compute.backend import Backend, Shape
from saliency_ros.compute.kernel import Buffer
from saliency_ros.core.arrays import Array
from saliency_ros.core.frame import Frame
from saliency_ros.detectors import Belief, Detector
from saliency_ros.errors import FrameError
from saliency_ros.imaging.guided_filter import upsample_guided
from saliency_ros.scene.scene import Scene, get_working_shape

Fusion = Callable[[Backend, Sequence[Belief]], Buffer]


class Model(ABC):
    """The model-specific steps from a Scene to separate regions.

    Streams share a model, so it holds no per-frame state: use `Scene.shared` and `Scene.kept`.
    """

    map_names: tuple[str, ...]
    uses: frozenset[str] = frozenset()
    """The Frame fields it reads, among depth, camera and pose. With depth, frames wait for it."""
    has_network = False
    min_area = 0.0005
    """The default minimum region area, as a fraction of the frame."""

    def shapes(self, frame: Frame) -> tuple[Shape, ...]:
        """Return the working size (h, w) for `frame`, then any other size at which it is read."""
        return (get_working_shape(*frame.shape),)

    def is_empty(self, scene: Scene) -> bool:
        """Return whether `scene` is empty, in which case no map is computed."""
        return False

    @abstractmethod
    def __call__(self, scene: Scene) -> Buffer:
        """Return the final map of `scene`: low-resolution float32 in [0, 1]."""

    @abstractmethod
    def base_maps(self, scene: Scene, names: Collection[str]) -> dict[str, Buffer]:
        """Return float32 maps in [0, 1] for at least `names`, a subset of `map_names`."""

    def enlarge(self, scene: Scene, values: Buffer) -> Buffer:
        """Upsample `values`, one of the model's maps, to H×W uint8 at the frame's size."""
        return upsample_guided(scene.backend, values, scene.rgb_at(values.shape), scene.pixels)

    def threshold(self, requested: float) -> float:
        """Return the mask threshold in [0, 1], given the `requested` one from the settings."""
        return requested

    def separate(self, scene: Scene, saliency: Array, threshold: int) -> Array | None:
        """Return uint16 instance labels of any size, or None to use connected components.

        `saliency` is H×W uint8. Only its pixels of at least `threshold` (0-255) belong to a region.
        """
        return None

    def ground(self, scene: Scene) -> Buffer | None:
        """Return a low-resolution free-ground map in [0, 1], or None if the model predicts none."""
        return None


class FusedModel(Model):
    """A model that combines the maps of `detectors`, keyed by name, with `fusion`.

    A detector abstains if the frame lacks a required field, or if its `is_empty` test is true.
    """

    def __init__(self, detectors: Mapping[str, Detector], fusion: Fusion) -> None:
        self._detectors, self._fusion = detectors, fusion
        self.map_names = tuple(detectors)
        self.uses = frozenset(field for detector in detectors.values() for field in detector.needs)
        self.has_network = any(detector.weights for detector in detectors.values())

    def is_empty(self, scene: Scene) -> bool:
        has_fields = scene.frame.has_fields
        if not any(has_fields(detector.needs) for detector in self._detectors.values()):
            # An empty mask would wrongly report that there are no objects.
            missing = " and ".join(field for field in sorted(self.uses) if not has_fields((field,)))
            raise FrameError(f"{', '.join(self.map_names)} cannot work without {missing}")
        return all(_should_abstain(scene, detector) for detector in self._detectors.values())

    def __call__(self, scene: Scene) -> Buffer:
        beliefs = [scene.shared(_compute_belief, detector) for detector in self._detectors.values()]
        return self._fusion(scene.backend, beliefs)

    def base_maps(self, scene: Scene, names: Collection[str]) -> dict[str, Buffer]:
        return {name: scene.shared(_compute_belief, self._detectors[name]).values for name in names}


def _should_abstain(scene: Scene, detector: Detector) -> bool:
    return not scene.frame.has_fields(detector.needs) or scene.shared(detector.is_empty)


def _compute_belief(scene: Scene, detector: Detector) -> Belief:
    if _should_abstain(scene, detector):
        zeros = scene.backend.zeros(scene.shape)
        return Belief(zeros, zeros)
    return detector.compute_belief(scene)
