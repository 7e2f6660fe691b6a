"""The model loaders that `core.models.LOADERS` names. Each takes settings and a back end."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name

from saliency_ros.compute.backend import Backend
from saliency_ros.compute.kernel import Buffer
from saliency_ros.compute.weights import resolve_weights_path
from saliency_ros.core.models import LOADERS
from saliency_ros.core.settings import DS_DETECTORS, Settings
from saliency_ros.detectors import Belief, Detector, get_detector
from saliency_ros.errors import SettingError, WeightsError
from saliency_ros.fusion import dempster_shafer
from saliency_ros.fusion.logistic import read_logistic
from saliency_ros.fusion.model import FusedModel, Fusion, Model
from saliency_ros.fusion.rules.lookup_table import RuleTable
from saliency_ros.fusion.rules.rule_set import read_rules
from saliency_ros.scene.emptiness import is_never_empty


def load_model(settings: Settings, backend: Backend) -> Model:
    """Return the model `settings.model` on `backend`, with its rules or weights loaded."""
    model = resolve_name(f"saliency_ros.{LOADERS[settings.model]}")(settings, backend)
    if settings.detectors and set(settings.detectors) != set(model.map_names):
        raise SettingError(
            f"model {settings.model} has the maps {', '.join(model.map_names)}; to fuse others, "
            "use model ds, or train rules on them"
        )
    return model


def load_ds(settings: Settings, _: Backend) -> Model:
    """Return the Dempster-Shafer fusion of `settings.detectors`, or of `DS_DETECTORS`."""
    _reject_weights(settings)
    names = settings.detectors or DS_DETECTORS
    if len(names) < 2 or len(set(names)) < len(names):
        raise SettingError(f"ds fuses two or more different detectors, not {', '.join(names)}")
    return FusedModel(_load_detectors(names), _fuse_dempster_shafer)


class _RuleModel(FusedModel):
    def threshold(self, requested: float) -> float:
        return 0.5  # The map is the fraction of salient votes, and the majority decides.


def load_rules(settings: Settings, _: Backend) -> Model:
    """Return the decision rules in `settings.weights`, over the detectors that the file names."""
    path = resolve_weights_path(settings.weights, "default.rules")
    rules = read_rules(path)
    try:
        return _RuleModel(_load_detectors(rules.detectors), _ignore_weights(RuleTable(rules).fuse))
    except WeightsError as error:
        raise WeightsError(f"{path}: {error}") from error


def load_pixelwise(settings: Settings, _: Backend) -> Model:
    """Return the logistic fusion in `settings.weights`, over the detectors that the file names."""
    logistic = read_logistic(resolve_weights_path(settings.weights, "default.pixelwise"))
    return FusedModel(_load_detectors(logistic.detectors), _ignore_weights(logistic.fuse))


def load_detector(settings: Settings, _: Backend) -> Model:
    """Return the base detector `settings.model` as a model."""
    return FusedModel({settings.model: bind_detector_weights(settings)}, select_single_map)


def load_fcn(settings: Settings, _: Backend) -> Model:
    """Return the coarse network as a model, without the empty-scene test that fusion needs."""
    detectors = {settings.model: replace(bind_detector_weights(settings), is_empty=is_never_empty)}
    return FusedModel(detectors, select_single_map)


def bind_detector_weights(settings: Settings) -> Detector:
    """Return the detector `settings.model`, with `settings.weights` bound to its `detect`."""
    detector = get_detector(settings.model)
    if not detector.weights:
        _reject_weights(settings)
        return detector
    path = resolve_weights_path(settings.weights, detector.weights)
    return replace(detector, detect=partial(detector.detect, weights=path))


def _reject_weights(settings: Settings) -> None:
    if settings.weights:
        message = f"model {settings.model} takes no weights, but {settings.weights} was given"
        raise SettingError(message)


def _load_detectors(names: Sequence[str]) -> dict[str, Detector]:
    return {name: get_detector(name) for name in names}


def _fuse_dempster_shafer(backend: Backend, beliefs: Sequence[Belief]) -> Buffer:
    maps, weights = zip(*beliefs, strict=True)
    return dempster_shafer.fuse_maps(backend, maps, weights)


def _ignore_weights(fuse: Callable[[Backend, Sequence[Buffer]], Buffer]) -> Fusion:
    return lambda backend, beliefs: fuse(backend, [belief.values for belief in beliefs])


def select_single_map(_: Backend, beliefs: Sequence[Belief]) -> Buffer:
    """Return the map of the only element of `beliefs`: the identity fusion."""
    return beliefs[0].values
