"""Muon (Jordan et al. 2024), which trains convolutions in fewer steps than Adam.

torch's implementation accepts only matrices, and computes in bfloat16, which most CPUs emulate.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.9
ADAM_RATE_RATIO = 0.3
"""The AdamW rate of all parameters but dense convolutions, as a multiple of Muon's relative rate.
"""


class Muon(torch.optim.AdamW):
    """Muon for dense convolutions, and AdamW at `adam_ratio` times the rate for other parameters.

    `rates` pairs each module with the norm of its weights' update, relative to their own norm.
    """

    def __init__(
        self, rates: Sequence[tuple[nn.Module, float]], adam_ratio: float = ADAM_RATE_RATIO
    ) -> None:
        groups = []
        for module, rate in rates:
            weights = list(module.parameters())
            dense = [w for w in weights if w.ndim == 4 and min(w.shape[:2]) > 4]
            rest = [w for w in weights if not any(w is other for other in dense)]
            groups.append({"params": dense, "lr": rate, "muon": True})
            groups.append({"params": rest, "lr": adam_ratio * rate})
        super().__init__(groups, weight_decay=0.01, fused=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"] if "muon" in group else ():
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 1 - MOMENTUM)
                update = _orthogonalise(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
                scale = group["lr"] * weight.norm() / (update.norm() + 1e-12)
                weight -= scale * update.reshape(weight.shape)
                weight.grad = None  # AdamW skips parameters without a gradient.
        return super().step(closure)


def _orthogonalise(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):  # Newton-Schulz steps, which bring every singular value near 1.
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix
