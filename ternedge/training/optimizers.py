"""AdamW or Muon, with a rate that depends on the step alone, so that a resumed run needs no scheduler state."""

import math

import torch
from torch import nn

from ternedge.training.muon import SMALLEST_SIDE, MuonAdamW

_WARMUP = 0.1
_LARGE_WEIGHT = 0.25


def default_learning_rate(model: nn.Module) -> float:
    """5e-3 up to 100,000 parameters, and beyond that in proportion to the inverse root of their number."""
    return 5e-3 * math.sqrt(1e5 / max(sum(parameter.numel() for parameter in model.parameters()), 1e5))


def make_optimizer(model: nn.Module, weight_decay: float, muon: bool) -> torch.optim.Optimizer:
    """One group for the biases and gains, which do not decay, then one for each matrix."""
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    groups = [{"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0}]
    tables = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
    for matrix in (p for p in trained if p.ndim > 1):
        suits = muon and matrix not in tables and min(matrix.flatten(1).shape) >= SMALLEST_SIDE
        groups.append({"params": [matrix], "weight_decay": weight_decay, "muon": suits})
    return MuonAdamW(groups, fused=True) if muon else torch.optim.AdamW(groups, fused=True)


@torch.no_grad()
def peak_rates(optimizer: torch.optim.Optimizer, rate: float) -> list[float]:
    """Each group's rate. Adam's steps are of one size, and would never flip a trit of a very large matrix."""
    sizes = (float(group["params"][0].float().square().mean().sqrt()) for group in optimizer.param_groups[1:])
    return [rate, *(rate * max(1.0, size / _LARGE_WEIGHT) for size in sizes)]


def set_rates(optimizer: torch.optim.Optimizer, peaks: list[float], step: int, steps: int) -> None:
    """They rise for the first tenth of the steps, then fall to zero along a cosine."""
    done = (step + 0.5) / steps
    falling = 0.5 + 0.5 * math.cos(math.pi * (done - _WARMUP) / (1 - _WARMUP))
    for group, peak in zip(optimizer.param_groups, peaks, strict=True):
        group["lr"] = peak * (done / _WARMUP if done < _WARMUP else falling)
