"""The settings of `saliency train`. This module imports neither kernels nor torch."""

from dataclasses import dataclass

from saliency_ros.core.models import MULTILEVEL_MODELS
from saliency_ros.core.setting_fields import BaseSettings, setting
from saliency_ros.core.settings import DS_DETECTORS
from saliency_ros.detectors import DETECTORS
from saliency_ros.errors import SettingError


@dataclass(frozen=True)
class SamplingSettings(BaseSettings):
    """The base maps and the pixel sampling of a learned fusion."""

    detectors: tuple[str, ...] = setting(DS_DETECTORS, "The base maps.", choices=DETECTORS)
    samples: int = setting(100, "Pixels to sample from each image.", limits=(2, 10_000))
    salient_share: float = setting(
        0.25, "Fraction of salient pixels in the sample; the paper uses 0.1.", limits=(0.01, 0.99)
    )
    seed: int = setting(0, "Seed of the pixel sampling.", limits=(0, 2**31))

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.detectors or len(set(self.detectors)) < len(self.detectors):
            raise SettingError(f"detectors must name each map once, not {self.detectors}")


@dataclass(frozen=True)
class RuleSettings(SamplingSettings):
    """The discretisation and precision of MODLEM."""

    step: int = setting(43, "Intensities within one step are indiscernible.", limits=(1, 128))
    precision: float = setting(
        0.5,
        "Fraction of indiscernible pixels that must agree to enter a lower approximation; "
        "the paper uses 1.",
        limits=(0.5, 1.0),
    )


@dataclass(frozen=True)
class TorchSettings(BaseSettings):
    """The settings that all networks share."""

    fine_tune: bool = setting(False, "Start from trained weights, and limit forgetting.")
    seed: int = setting(0, "Seed of the initial weights and of augmentation.", limits=(0, 2**31))
    device: str = setting("auto", "The training device.", choices=("auto", "cpu", "cuda"))
    threads: int = setting(0, "Maximum CPU threads; 0 means one per core.", limits=(0, 256))


@dataclass(frozen=True)
class InstanceSettings(TorchSettings):
    """The training settings of the objects model."""

    weights: str = setting("", "Initial weights; if empty, fine-tuning uses the shipped file.")
    stock: str = setting("", "Asset directory with surfaces/, pictures/, views/ and scans/.")
    scenes: int = setting(0, "Scenes to render; 0 is automatic.", limits=(0, 1_000_000))
    steps: int = setting(-1, "Colour network steps; -1 is automatic.", limits=(-1, 10**7))
    depth_steps: int = setting(-1, "Depth network steps; -1 is automatic.", limits=(-1, 10**7))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fine_tune and self.depth_steps > 0:
            raise SettingError("fine_tune does not train the depth network; omit depth_steps")


@dataclass(frozen=True)
class MultilevelSettings(TorchSettings):
    """The training settings of the multi-level model. Zero or empty selects the model's default."""

    model: str = setting(MULTILEVEL_MODELS[0], "The model to train.", choices=MULTILEVEL_MODELS)
    weights: str = setting("", "The file to fine-tune; empty means the model's shipped one.")
    backbone: str = setting("", "A timm model's hub name, such as timm/vgg16.tv_in1k.")
    epochs: float = setting(0.0, "Training epochs of level 1.", limits=(0, 10_000))
    refine_epochs: float = setting(0.0, "Training epochs of level 3.", limits=(0, 10_000))
    batch: int = setting(0, "Batch size of level 1.", limits=(0, 1024))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fine_tune and self.backbone:
            raise SettingError("fine_tune uses the backbone of its weights; omit backbone")
        if self.weights and not self.fine_tune:
            raise SettingError("weights names the file to fine-tune, so it requires fine_tune")
