"""Rounding in the forward pass, with a surrogate gradient in the backward pass."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ternedge.format.operators import SMALLEST_ROW_PEAK
from ternedge.nn.grids import Grid

_THRESHOLD = 0.7


def ternary_rows(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Trits and one scale a row, along the last axis (Li and Liu, Ternary Weight Networks, 2016).

    `trit = sign(w)` where `|w| > 0.7 * mean|w|`, else 0. The scale is the mean of the `|w|` that remain,
    which minimises the squared error. Neither depends on how large the weights are as a whole.
    """
    work = rows.abs()
    threshold = work.mean(-1, keepdim=True).mul_(_THRESHOLD)
    kept = torch.gt(work, threshold, out=torch.empty_like(work))
    scale = work.mul_(kept).sum(-1, keepdim=True) / kept.sum(-1, keepdim=True).clamp_(min=1)
    return torch.copysign(kept, rows, out=kept), scale


def eight_bit_rows(rows: Tensor) -> tuple[Tensor, Tensor]:
    """`round(w / scale)` and `scale = max|w| / 127`, along the last axis."""
    scale = rows.abs().amax(-1, keepdim=True).clamp_(min=SMALLEST_ROW_PEAK) / 127
    return (rows / scale).round_(), scale


RowQuantizer = Callable[[Tensor], tuple[Tensor, Tensor]]


def round_rows(rows: Tensor, quantizer: RowQuantizer) -> Tensor:
    """`levels * scale`. The gradient passes straight through (Bengio et al., 2013)."""
    return _RoundRows.apply(rows, quantizer)


def round_to_grid(x: Tensor, grid: Grid) -> Tensor:
    """The nearest value of the grid. The gradient passes straight through.

    Three levels clip a good share of the values, so there it is 0 beyond half a step outside the grid.
    """
    return _RoundToGrid.apply(x, grid)


class _RoundRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, quantizer: RowQuantizer) -> Tensor:
        levels, scale = quantizer(rows.float())
        return levels.mul_(scale).to(rows.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient, None


class _RoundToGrid(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, grid: Grid) -> Tensor:
        low, high = -grid.zero, grid.top - grid.zero
        ctx.window = ((low - 0.5) * grid.scale, (high + 0.5) * grid.scale) if grid.port == "t3" else None
        if ctx.window:
            ctx.save_for_backward(x)
        return (x.float() / grid.scale).round_().clamp_(low, high).mul_(grid.scale).to(x.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        if ctx.window:
            gradient = torch.ops.aten.hardtanh_backward(gradient, *ctx.saved_tensors, *ctx.window)
        return gradient, None
