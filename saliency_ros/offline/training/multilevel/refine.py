"""Level 3: classifies all superpixels in one pass, then refines the edges per pixel."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from saliency_ros.fusion.multilevel.superpixel_ranking import HANDCRAFTED_COUNT
from saliency_ros.offline.training.multilevel.coarse import (
    make_conv_block,
    resize_maps,
    standardise_image,
)
from saliency_ros.offline.training.multilevel.config import MultilevelConfig


class RefineNetwork(nn.Module):
    """Predicts a correction to level 1's logits, at the input resolution."""

    def __init__(self, config: MultilevelConfig) -> None:
        super().__init__()
        c4, c8 = config.widths
        self.columns = HANDCRAFTED_COUNT + 3 * c8 + 1
        self.classifier = nn.Sequential(nn.Linear(self.columns, 32), nn.ReLU(), nn.Linear(32, 1))
        self.photo = make_conv_block(3, c4, 4, 2)
        self.maps = nn.Conv2d(3, c4, 3, padding=1)
        self.detail = nn.Conv2d(c4, c4, 1)
        self.body = make_conv_block(c4, c4)
        self.head = nn.Conv2d(c4, 4, 1)
        nn.init.zeros_(self.head.weight)  # Training starts from level 1's map.

    def forward(
        self, image: Tensor, detail: Tensor, coarse: Tensor, table: Tensor, labels: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return N×1×S×S logits, and each pixel's superpixel logit at S/2.

        `image` is N×S×S×3; `detail` and `coarse` are level 1's features and logits; `table` is
        N×K×F from level 2, with the ranking as its last column; `labels` is N×S/2×S/2.
        """
        count, size = labels.shape[0], labels.shape[-1]
        scores = torch.cat([self.classifier(table), table[..., -1:]], 2).flatten(0, 1)
        first_rows = torch.arange(count, device=labels.device).view(-1, 1, 1) * table.shape[1]
        per_pixel = functional.embedding(labels.long() + first_rows, scores).permute(0, 3, 1, 2)
        segment_logits, ranking = per_pixel[:, :1], per_pixel[:, 1:]
        maps = [resize_maps(coarse, size).sigmoid(), ranking, segment_logits.sigmoid()]
        cues = self.maps(torch.cat(maps, 1)) + resize_maps(self.detail(detail), size)
        features = self.body(functional.relu(self.photo(standardise_image(image)) + cues))
        correction = functional.pixel_shuffle(4 * self.head(features), 2)
        return resize_maps(coarse, 2 * size) + correction, segment_logits
