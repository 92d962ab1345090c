"""AdamW, with a rate that depends on the step alone, so that a resumed run needs no scheduler state."""

import math

import torch
from torch import nn

_WARMUP = 0.1


def default_learning_rate(model: nn.Module) -> float:
    """5e-3 up to two million parameters, and less in proportion beyond that."""
    return 5e-3 * min(1.0, 2e6 / max(sum(parameter.numel() for parameter in model.parameters()), 1))


def make_optimizer(model: nn.Module, weight_decay: float) -> torch.optim.Optimizer:
    """Matrices decay; biases and gains do not."""
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    groups = [
        {"params": [p for p in trained if p.ndim > 1], "weight_decay": weight_decay},
        {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, fused=True)


def set_rate(optimizer: torch.optim.Optimizer, peak: float, step: int, steps: int) -> None:
    """Rises for the first tenth of the steps, then falls to zero along a cosine."""
    done = (step + 0.5) / steps
    falling = 0.5 + 0.5 * math.cos(math.pi * (done - _WARMUP) / (1 - _WARMUP))
    for group in optimizer.param_groups:
        group["lr"] = peak * (done / _WARMUP if done < _WARMUP else falling)
