"""Tasks whose best policy is known. A state holds its difficulty one-hot, and Gaussian noise elsewhere."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ternedge.khead.diagnostic import Diagnostic, diagnose
from ternedge.khead.head import HIDDEN, K_CHOICES, AdaptiveKHead, seeded_head
from ternedge.khead.table import BlockTable
from ternedge.khead.trainer import KHeadConfig, train_online

_NOISE_FEATURES = 27
_NOISE = 0.5
_DEPENDENCE = (0.03, 0.2, 0.8, 3.0, 12.0)  # nats that one pass loses, at each difficulty of the table


def synthetic_states(count: int, seed: int = 0, levels: int = len(K_CHOICES)) -> tuple[Tensor, Tensor]:
    """States [count, levels + 27] and their difficulties [count], uniform from 0 to `levels - 1`."""
    generator = torch.Generator().manual_seed(seed)
    difficulty = torch.randint(levels, (count,), generator=generator)
    noise = _NOISE * torch.randn(count, _NOISE_FEATURES, generator=generator)
    return torch.cat([torch.eye(levels)[difficulty], noise], dim=1), difficulty


def train_synthetic(
    ternary: bool = True,
    hidden: int = HIDDEN,
    seed: int = 0,
    k_choices: Sequence[int] = K_CHOICES,
    steps: int = 1000,
) -> tuple[AdaptiveKHead, Diagnostic]:
    """Train by REINFORCE on the reward `-|action - difficulty|`, and diagnose on fresh states."""
    states, difficulty = synthetic_states(22_000, seed, len(k_choices))
    fresh = slice(20_000, None)
    head = seeded_head(states.shape[1], hidden, k_choices, ternary, seed)
    choices = torch.tensor(k_choices)

    def reward(rows: Tensor, k: Tensor) -> Tensor:
        return -(torch.searchsorted(choices, k) - difficulty[rows]).abs()

    train_online(head, states[: fresh.start], reward, KHeadConfig(steps, clusters=1, seed=seed))
    return head, diagnose(head(states[fresh]), k_choices, difficulty[fresh].numpy())


def synthetic_table(blocks: int = 20_000, seed: int = 0) -> tuple[BlockTable, np.ndarray]:
    """A table whose gap at K is `dependence * (1/K - 1/16)` plus noise, and each block's expected quality.

    Its confidence is a noisy view of the difficulty.
    """
    states, difficulty = (part.numpy() for part in synthetic_states(blocks, seed))
    generator = np.random.default_rng(seed)
    gap = np.outer(np.take(_DEPENDENCE, difficulty), 1 / np.array(K_CHOICES) - 1 / K_CHOICES[-1])
    nll = 5 + gap + generator.normal(0, 0.2, gap.shape)
    confidence = 1 / (1 + np.exp(generator.normal(difficulty - 2, 1)))
    return BlockTable(states, nll, confidence=confidence), -gap
