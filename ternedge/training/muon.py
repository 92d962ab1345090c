"""Muon (Jordan et al., 2024): a matrix steps along its momentum, with every singular value brought near to one.

torch's own takes no convolution filters, and works in bfloat16, which most CPUs lack.
"""

import math
from typing import Any

import torch
from torch import Tensor

SMALLEST_SIDE = 32  # a first convolution or a classifier has too few directions to gain
_MOMENTUM = 0.9
_QUINTIC, _ITERATIONS = (3.4445, -4.775, 2.0315), 5
_STEP_SIZE = 0.2  # the root mean square of AdamW's steps, so that one rate suits both


def orthogonalised(matrix: Tensor) -> Tensor:
    """By Newton-Schulz iteration, which leaves the singular values between about 0.7 and 1.2."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    (a, b, c), x = _QUINTIC, matrix / (matrix.norm() + 1e-9)
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        x = a * x + (b * gram + c * gram @ gram) @ x
    return x


class MuonAdamW(torch.optim.AdamW):
    """Muon for the groups marked `muon`, and AdamW for the rest."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in filter(lambda group: group.get("muon"), self.param_groups):
            for weight in (each for each in group["params"] if each.grad is not None):
                state = self.state[weight]
                if not state:
                    state.update(step=torch.zeros(()), exp_avg=torch.zeros_like(weight))
                state["step"] += 1
                ahead = weight.grad.lerp(state["exp_avg"].lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)
                direction = orthogonalised(ahead.flatten(1).float())
                rate = group["lr"] * _STEP_SIZE * math.sqrt(max(direction.shape))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(direction.reshape(weight.shape), alpha=rate)
                weight.grad = None  # so that AdamW passes over it
        return super().step(closure)
