"""AdamW or Muon, and the rate that they take by default."""

import math

import torch
from torch import nn

from ternedge.nn.layers import embedding_tables
from ternedge.training.muon import SMALLEST_SIDE, MuonAdamW


def default_learning_rate(model: nn.Module) -> float:
    """5e-3 up to 100,000 parameters, and beyond that in proportion to the inverse root of their number."""
    return 5e-3 * math.sqrt(1e5 / max(sum(parameter.numel() for parameter in model.parameters()), 1e5))


def make_optimizer(model: nn.Module, weight_decay: float, muon: bool) -> torch.optim.Optimizer:
    """One group for the biases and gains, which do not decay, then one for each matrix."""
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    groups = [{"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0}]
    tables = embedding_tables(model)
    for matrix in (p for p in trained if p.ndim > 1):
        suits = muon and matrix not in tables and min(matrix.flatten(1).shape) >= SMALLEST_SIDE
        groups.append({"params": [matrix], "weight_decay": weight_decay, "muon": suits})
    return MuonAdamW(groups, fused=True) if muon else torch.optim.AdamW(groups, fused=True)
