"""The losses of both networks."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from saliency_ros.offline.training.instance import networks
from saliency_ros.offline.training.instance.networks import EDGE, OBJECTNESS

_MIDDLES = np.s_[..., 2::4, 2::4]
"""The cells for which the rough maps stand."""


def compute_loss(logits: Tensor, rough_logits: Tensor, wanted: Tensor) -> Tensor:
    """Score the first C maps, N×C×h×w and a quarter of that, against N×2×8×h×w targets."""
    count = logits.shape[1]
    truth, weight = wanted[:, 0, :count], wanted[:, 1, :count]
    logits = logits.float().contiguous()
    shares = logits.new_tensor([2.0, 6.0, 0.3, 1.5][:count])
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, weight, reduction="none")
    rough_weight = functional.avg_pool2d(weight, 4)
    rough_truth = functional.avg_pool2d(truth * weight, 4) / (rough_weight + 1e-6)
    rough = functional.binary_cross_entropy_with_logits(
        rough_logits[:, :count].float(), rough_truth, rough_weight, reduction="none"
    )
    total = ((entropy.mean((0, 2, 3)) + 0.3 * rough.mean((0, 2, 3))) * shares).sum()
    belief, truth, weight = logits[:, :2].sigmoid(), truth[:, :2], weight[:, :2]
    overlap = (belief * truth * weight).sum((2, 3))
    sizes = ((belief + truth) * weight).sum((2, 3))
    slack = 0.004 * truth[0, 0].numel()  # Keeps the ratio, and its gradient, sane on empty scenes.
    things = 1 - (2 * overlap[:, OBJECTNESS] + slack) / (sizes[:, OBJECTNESS] + slack)
    edges = 1 - (2 * overlap[:, EDGE].sum() + slack) / (sizes[:, EDGE].sum() + slack)
    if rough_logits.shape[1] > count:
        boxes = wanted[:, :, networks.BOX_OFFSETS][_MIDDLES]
        total = total + 1.5 * _box_loss(rough_logits[:, networks.BOX_OFFSETS], boxes)
    return total + things.mean() + 0.7 * edges


def _box_loss(sides: Tensor, wanted: Tensor) -> Tensor:
    """One less the generalised IoU (Rezatofighi et al. 2019)."""
    said, truth, weight = networks.decode_box_offsets(sides), wanted[:, 0], wanted[:, 1, 0]

    def area(reach: Tensor) -> Tensor:
        return (reach[:, 0] + reach[:, 2]) * (reach[:, 1] + reach[:, 3])

    shared, hull = area(torch.minimum(said, truth)), area(torch.maximum(said, truth)) + 1e-3
    union = area(said) + area(truth) - shared + 1e-3
    return ((2 - shared / union - union / hull) * weight).sum() / (weight.sum() + 1)
