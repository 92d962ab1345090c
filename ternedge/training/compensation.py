"""`warm_start`: first trits for a trained model, chosen so that their errors cancel on real inputs."""

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from ternedge.errors import TernedgeError
from ternedge.nn.calls import checked_example, run_example
from ternedge.nn.conversion import Model
from ternedge.nn.layers import embedding_tables, named_sites
from ternedge.nn.quantizers import ternary_rows
from ternedge.nn.sites import Site
from ternedge.training.evaluation import in_mode

MOST_INPUTS = 16_384  # memory grows with the square of a layer's inputs, and time with the cube
_BLOCK = 64
_DAMPING = 0.1


def warm_start(model: Model, example: Any) -> Model:
    """Move the weights of each ternary Linear so that rounding them changes its outputs on `example` least.

    Call it between `ternarize` and fine-tuning. `example` is a tensor, or a tuple or dict of them, and runs as one
    batch. Each layer is fitted to what the rounded layers before it pass on.
    """
    sites, tables = (
        (named_sites(model), embedding_tables(model)) if isinstance(model, nn.Module) else ((), ())
    )
    linears = [
        (site, weight)
        for _, site, weight in sites
        if site.packed and weight.ndim == 2 and weight.shape[1] <= MOST_INPUTS and weight not in tables
    ]
    if not linears:
        raise TernedgeError("warm_start takes a model with ternary Linear layers: call ternarize first")
    like = linears[0][1]
    inputs = checked_example(example).map(
        lambda x: x.to(like.device, like.dtype if x.is_floating_point() else None)
    )
    moved: dict[int, Tensor] = {}  # by address, so that tied weights move once

    def substitute(_: Site, arguments: tuple[Any, Tensor, Tensor]) -> tuple[Any, Tensor, Tensor]:
        product, x, weight = arguments
        if weight.data_ptr() not in moved and x.shape[-1] == weight.shape[1]:
            moved[weight.data_ptr()] = compensated(weight, x.reshape(-1, x.shape[-1]))
        return product, x, moved.get(weight.data_ptr(), weight)

    with torch.no_grad(), in_mode(model, training=False), ExitStack() as hooks:
        for site, _ in linears:
            hooks.enter_context(site.register_forward_pre_hook(substitute))
        run_example(model, inputs)
        for _, weight in linears:
            weight.copy_(moved.get(weight.data_ptr(), weight))
    return model


def compensated(weight: Tensor, rows: Tensor) -> Tensor:
    """Latents whose trits keep `rows @ weight.T` close (Frantar et al., GPTQ, 2023).

    Inputs are taken from the strongest to the weakest. The error of rounding one input's weights is spread over
    the weights still to come, as far as their inputs can stand in for it.
    """
    strength = rows.float().square().sum(0)
    if not strength.sum().isfinite():
        raise ValueError("its input holds NaN, infinity or huge values")
    if not strength.any():
        return weight
    order = strength.argsort(descending=True)
    spread = _spread(rows[:, order].float() / strength.mean().sqrt())
    step = ternary_rows(weight.float())[1].T.clamp(min=1e-30)
    errors = weight.float().T[order] / step  # an input a row, in units of each output's step
    work = errors.clone()
    for start in range(0, len(work), _BLOCK):
        end = start + _BLOCK
        for index, error in enumerate(errors[start:end], start):
            error -= work[index].round().clamp_(-1, 1)
            work[index + 1 : end].addr_(spread[index, index + 1 : end], error)
        work[end:].addmm_(spread[start:end, end:].T, errors[start:end])
    trits = work.round().clamp_(-1, 1)
    # Half of the remainder tells training which trits were close calls, and keeps each clear of the threshold.
    latents = trits + (work - trits).clamp_(-0.5, 0.5) / 2
    return (latents * step)[order.argsort()].T.to(weight.dtype)


def _spread(rows: Tensor) -> Tensor:
    """Upper triangular `U` with a unit diagonal, where `rows.T @ rows + damping * I = U @ D @ U.T`.

    The fewer the rows, the less they count against plain rounding.
    """
    backwards = rows.flip(1)
    factor = backwards.T @ backwards
    factor.diagonal().add_(_DAMPING * (1 + rows.shape[1] / len(rows)))
    factor = torch.linalg.cholesky(factor)
    return factor.div_(factor.diagonal().clone()).flip(0, 1)
