"""The architecture and training schedule of the multi-level models."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MultilevelConfig:
    """A model's architecture and schedule. The field names are keys stored in weights files."""

    backbone: str = "timm/vit_small_patch14_dinov2.lvd142m"
    layers: tuple[int, ...] = (2, 5, 8)
    """The backbone's early, middle and late layer; it is truncated after the last."""
    size: int = 224
    """The side of the square input image in pixels; a multiple of 8."""
    backbone_size: int = 126
    widths: tuple[int, ...] = (16, 32)
    """Channels at a quarter and at an eighth of `size`."""
    frozen: float = 0.3
    """The fraction of the backbone's parameter tensors, from its input, that are not trained."""
    epochs: float = 6
    refine_epochs: float = 1.5
    early_scale: float = 8 / 9
    """The input scale for the first 60% of level 1's steps, which saves time."""
    batch: int = 16
    rate: float = 1
    """Multiplies every learning rate."""
    seed: int = 0
    least_share: float = 0
    """Smaller objects are weighted like one that covers this fraction of the frame."""
    fine_tunes: bool = False
    """Whether training starts from trained networks, and limits forgetting."""
    keeps_matrices: bool = False
    """Train only the backbone's biases and gains. A short run changes a matrix by less than its
    int8 step, so quantisation would undo a change that later layers have adapted to."""


CONFIGS = {
    "multilevel": MultilevelConfig(),
    "multilevel-large": MultilevelConfig(
        layers=(3, 7, 11),
        size=320,
        backbone_size=252,
        widths=(32, 48),
        frozen=0.5,
        epochs=2.5,
        early_scale=2 / 3,
        batch=8,
    ),
}
