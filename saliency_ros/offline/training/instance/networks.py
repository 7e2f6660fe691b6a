"""The two networks: one sees colour, the other the shape of surfaces."""

from collections.abc import Sequence

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from saliency_ros.compute.weights import VERSIONS
from saliency_ros.scene.depth_features import FEATURE_COUNT

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
OBJECTNESS, EDGE, GROUND, OUTLINE = range(4)
"""The maps, as logits. The outline only helps the others to learn."""
BOX_OFFSETS = slice(4, 8)
"""How far a cell's object reaches to the left, up, to the right and down, as logarithms."""


def decode_box_offsets(sides: Tensor) -> Tensor:
    """Turn `BOX_OFFSETS` into pixels of the fine maps."""
    return 8 * sides.float().clamp(max=5).exp()


def _convolution(
    inputs: int, outputs: int, side: int = 3, stride: int = 1, dilation: int = 1
) -> nn.Sequential:
    convolution = nn.Conv2d(
        inputs, outputs, side, stride, side // 2 * dilation, dilation, bias=False
    )
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class _Decoder(nn.Module):
    """From layers of half the size each, finest first, to maps of twice the finest's size.

    It also gives rough maps, a quarter as wide. A `far_sighted` one adds `BOX_OFFSETS` to those.
    """

    def __init__(
        self, channels: Sequence[int], widths: Sequence[int], maps: int, *, far_sighted: bool
    ) -> None:
        super().__init__()
        above = [*widths[1:], channels[-1]]
        self.laterals = nn.ModuleList(map(_convolution, channels, widths, [1] * len(widths)))
        self.narrowings = nn.ModuleList(map(_convolution, above, widths, [1] * len(widths)))
        self.merges = nn.ModuleList(_Residual(_convolution(width, width)) for width in widths)
        self.head = nn.Conv2d(widths[0], 4 * maps, 1)
        self.middle_head = nn.Conv2d(widths[1], maps, 1)
        self.widenings = nn.ModuleList(
            _Residual(_convolution(width, width, dilation=2)) if far_sighted else nn.Identity()
            for width in (*widths[1:], channels[-1])
        )
        self.sides_head = nn.Conv2d(widths[1], 4, 1) if far_sighted else None
        for head in (self.head, self.middle_head):
            nn.init.constant_(head.bias, -1.5)  # type: ignore[arg-type]

    def forward(self, layers: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        merged = [layers[-1]]
        for level in reversed(range(len(self.merges))):
            merged[-1] = self.widenings[level](merged[-1])
            context = functional.interpolate(self.narrowings[level](merged[-1]), scale_factor=2)
            merged.append(self.merges[level](context + self.laterals[level](layers[level])))
        rough = [head(merged[-2]) for head in (self.middle_head, self.sides_head) if head]
        return functional.pixel_shuffle(self.head(merged[-1]), 2), torch.cat(rough, 1)


class RgbNetwork(nn.Module):
    """N×3×H×W in 0-255 to four maps at half that size, and rough ones at an eighth."""

    def __init__(self, *, pretrained: bool, version: int) -> None:
        super().__init__()
        backbone = timm.create_model(BACKBONE, pretrained=pretrained)
        # The finest layers cost the most to train, and gain the least.
        self.stem = nn.Sequential(backbone.conv_stem, backbone.bn1, backbone.blocks[0])
        self.stem.requires_grad_(False)
        self.stages = backbone.blocks[1:4]
        self.decoder = _Decoder((32, 64, 96, 128), (24, 56, 96), 4, far_sighted=version > 1)

    def forward(self, photo: Tensor) -> tuple[Tensor, Tensor]:
        layers = [self.stem.eval()((photo - 115) * (1 / 58))]
        for stage in self.stages:
            layers.append(stage(layers[-1]))
        return self.decoder(layers)


class DepthNetwork(nn.Module):
    """N×FEATURES×h×w to the first two maps at that size, and rough ones at a quarter."""

    def __init__(self) -> None:
        super().__init__()
        widths, dilations = (16, 32, 48, 64), ((1,), (1,), (1,), (1, 2, 4, 1))
        layouts = zip((FEATURE_COUNT, *widths), widths, dilations, strict=False)
        self.stages = nn.ModuleList(
            nn.Sequential(
                _convolution(inputs, width, stride=2),
                *(_Residual(_convolution(width, width, dilation=step)) for step in steps),
            )
            for inputs, width, steps in layouts
        )
        self.decoder = _Decoder(widths, widths[:-1], 2, far_sighted=False)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        layers = [features]
        for stage in self.stages:
            layers.append(stage(layers[-1]))
        return self.decoder(layers[1:])


class Networks(nn.Module):
    """Both networks, whose tensors' names are those of the weights file."""

    def __init__(self, *, pretrained: bool, version: int = VERSIONS["objects"][-1]) -> None:
        super().__init__()
        self.version = version
        self.things = RgbNetwork(pretrained=pretrained, version=version)
        self.height = DepthNetwork()
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
