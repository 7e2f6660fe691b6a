"""The optimisation loop of all networks, with resumable checkpoints."""

import logging
import math
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

LOG = logging.getLogger("saliency_ros")
CHECKPOINT_INTERVAL_S = 120
WARM_UP_FRACTION = 0.04
MAX_POSITIVE_WEIGHT = 20.0


def compute_mask_loss(logits: Tensor, truth: Tensor, min_area: float = 0) -> Tensor:
    """Return cross-entropy plus soft IoU of N×1×S×S `logits` against `truth` in [0, 1].

    NaN in `truth` is void. A mask that covers less than the fraction `min_area` of its frame is
    weighted like one of that size.
    """
    logits, valid, truth = logits.float(), ~truth.isnan(), truth.nan_to_num()
    probability = logits.sigmoid() * valid
    overlap = (probability * truth).sum((1, 2, 3))
    union = (probability + truth).sum((1, 2, 3)) - overlap
    smooth = 0.002 * truth[0].numel()  # Bounds the ratio and its gradient on empty masks.
    area = truth.mean((1, 2, 3), keepdim=True) + 1e-4
    pos_weight = (min_area / area).clamp(1, MAX_POSITIVE_WEIGHT)
    entropy = functional.binary_cross_entropy_with_logits(
        logits, truth, valid.float(), pos_weight=pos_weight
    )
    return entropy + (1 - (overlap + smooth) / (union + smooth)).mean()


def make_autocast(device: torch.device) -> torch.autocast:
    """Return an autocast context that uses bfloat16 if `device` supports it natively."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def make_adamw(groups: list[dict[str, Any]]) -> torch.optim.Optimizer:
    """Return AdamW for the parameter `groups`, each of which gives its peak learning rate."""
    return torch.optim.AdamW(groups, weight_decay=0.02, fused=True)


def run_training_loop(
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    losses: Callable[[int], Iterable[Tensor]],
    *,
    steps: int,
    checkpoint: Path,
    freeze_batch_norm: bool = False,
) -> None:
    """Minimise `losses(first_step)`, which yields one loss per step, up to step `steps`.

    Training resumes from `checkpoint` if that exists. With `freeze_batch_norm`, the running
    statistics of batch norm are not updated.
    """
    peak_rates = [group["lr"] for group in optimiser.param_groups]
    step = _load_checkpoint(network, optimiser, checkpoint) if checkpoint.exists() else 0
    save_time, average = time.monotonic(), None
    network.train(not freeze_batch_norm)
    progress = tqdm(desc=checkpoint.stem, total=steps, initial=step, mininterval=2, disable=None)
    with progress:
        for loss in losses(step) if step < steps else ():
            step += 1
            decay = math.cos(step / (steps + 1) * math.pi / 2)
            factor = min(step / (WARM_UP_FRACTION * steps), decay)
            for group, peak in zip(optimiser.param_groups, peak_rates, strict=True):
                group["lr"] = peak * factor**2
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
            optimiser.step()
            optimiser.zero_grad()
            average = loss.item() if average is None else 0.98 * average + 0.02 * loss.item()
            progress.set_postfix(loss=f"{average:.3f}", refresh=False)
            progress.update()
            if step == steps or time.monotonic() - save_time > CHECKPOINT_INTERVAL_S:
                _save_checkpoint(network, optimiser, step, checkpoint)
                save_time = time.monotonic()
                if progress.disable:  # Without a progress bar, log one line per checkpoint.
                    LOG.info("%s: step %d of %d, loss %.3f", checkpoint.stem, step, steps, average)
    network.eval()


def _save_checkpoint(
    network: nn.Module, optimiser: torch.optim.Optimizer, step: int, path: Path
) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": value for name, value in state.items()}
    tensors["step"] = torch.tensor(step)
    partial = path.with_suffix(".partial")
    save_file({name: value.contiguous() for name, value in tensors.items()}, partial)
    partial.replace(path)


def _load_checkpoint(network: nn.Module, optimiser: torch.optim.Optimizer, path: Path) -> int:
    tensors = load_file(path)
    step = int(tensors.pop("step"))
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    weights = {}
    for key, value in tensors.items():
        prefix, _, name = key.partition("/")
        if prefix == "network":
            weights[name] = value
            continue
        index, name = name.split("/")
        parameter = parameters[int(index)]
        # The fused optimiser needs its moments in the parameter's own memory layout.
        moment = torch.empty_like(parameter).copy_(value) if value.ndim else value
        optimiser.state[parameter][name] = moment.to(parameter.device)
    network.load_state_dict(weights)
    return step
