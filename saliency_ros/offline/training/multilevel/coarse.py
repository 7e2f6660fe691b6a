"""Level 1: a pretrained backbone and a convolutional decoder."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from saliency_ros.offline.training.multilevel.config import MultilevelConfig


def make_conv_block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    """Return convolution, batch norm and ReLU, which divide the resolution by `stride`."""
    padding = (kernel - stride + 1) // 2
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def resize_maps(maps: Tensor, size: int) -> Tensor:
    """Resize N×C×S×S `maps` bilinearly to `size`×`size`."""
    if maps.shape[-1] == size:
        return maps
    return functional.interpolate(maps, size=(size, size), mode="bilinear")


def standardise_image(image: Tensor) -> Tensor:
    """Convert N×S×S×3 `image` in [0, 255] to N×3×S×S floats with ImageNet normalisation."""
    mean = torch.tensor([123.675, 116.28, 103.53], device=image.device).view(1, 3, 1, 1)
    std = torch.tensor([58.395, 57.12, 57.375], device=image.device).view(1, 3, 1, 1)
    return (image.permute(0, 3, 1, 2).float() - mean) * (1 / std)


def _create_backbone(config: MultilevelConfig, *, pretrained: bool) -> Any:
    # timm builds its own models without the hub, so fine-tuning works offline.
    is_timm = config.backbone.startswith("timm/")
    name = config.backbone.removeprefix("timm/") if is_timm else f"hf-hub:{config.backbone}"
    cfg = timm.get_pretrained_cfg(name) if is_timm else None
    sizing: dict[str, Any] = {}
    if cfg is not None and cfg.fixed_input_size:
        sizing = {"img_size": config.backbone_size, "dynamic_img_size": True}
    return timm.create_model(
        name, pretrained=pretrained, features_only=True, out_indices=config.layers, **sizing
    )


class CoarseNetwork(nn.Module):
    """Predicts a coarse saliency map, and the deep features that level 2 pools."""

    def __init__(self, config: MultilevelConfig, *, pretrained: bool) -> None:
        super().__init__()
        c4, c8 = config.widths
        self.backbone = _create_backbone(config, pretrained=pretrained)
        self.backbone_share = config.backbone_size / config.size
        strides = self.backbone.feature_info.reduction()
        self.stride = strides[-1]
        # Each cell of the coarsest layers is unfolded to 2×2 by a pixel shuffle.
        self.unfolds = [2 if stride == self.stride else 1 for stride in strides]
        layouts = zip(self.backbone.feature_info.channels(), self.unfolds, strict=True)
        self.laterals = nn.ModuleList(
            nn.Linear(channels, c8 * unfold**2) for channels, unfold in layouts
        )
        self.context = nn.Sequential(make_conv_block(3 * c8, c8, 1), make_conv_block(c8, c8))
        self.quarter = nn.Sequential(make_conv_block(3, c4, 6, 4), make_conv_block(c4, c4))
        self.eighth = nn.Sequential(make_conv_block(c4, c8, 3, 2), make_conv_block(c8, c8))
        self.merge_eighth = nn.Sequential(make_conv_block(2 * c8, c8), make_conv_block(c8, c4, 1))
        self.merge_quarter = make_conv_block(c4, c4)
        self.head = nn.Conv2d(c4, 1, 1)
        self.context_head = nn.Conv2d(c8, 1, 1)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Run the network on the N×S×S×3 `image` in [0, 255].

        Return logits and their features at S/4, the three layers' features on the backbone's grid,
        and auxiliary logits from those features, which are used only in training.
        """
        inputs = standardise_image(image)
        cells = round(int(inputs.shape[-1]) * self.backbone_share / self.stride)
        layers = self.backbone(resize_maps(inputs, cells * self.stride))
        projected = []
        for layer, lateral, unfold in zip(layers, self.laterals, self.unfolds, strict=True):
            tokens = functional.layer_norm(layer.permute(0, 2, 3, 1), [layer.shape[1]])
            unfolded = functional.pixel_shuffle(lateral(tokens).permute(0, 3, 1, 2), unfold)
            projected.append(resize_maps(unfolded, 2 * cells))
        deep = torch.cat(projected, 1)
        context = self.context(deep)
        quarter = self.quarter(inputs)
        eighth = self.eighth(quarter)
        merged = self.merge_eighth(torch.cat([eighth, resize_maps(context, eighth.shape[-1])], 1))
        detail = self.merge_quarter(quarter + resize_maps(merged, quarter.shape[-1]))
        return self.head(detail), detail, deep, self.context_head(context)
