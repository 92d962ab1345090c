"""Writing an average as an exact sum of codes, followed by one scaling."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import fx
from torch.nn import functional

from ternedge.nn.grids import Grid
from ternedge.nn.lowering.capture import value_of
from ternedge.nn.lowering.constants import call
from ternedge.nn.lowering.folding import Affine
from ternedge.nn.lowering.products import emit_sums
from ternedge.nn.lowering.program import Program, Value, aten
from ternedge.nn.lowering.steps import Average
from ternedge.nn.lowering.windows import Window

WINDOW_SUM = "/sum"  # ends the name of a layer whose weights are not the model's


def emit_average(program: Program, node: fx.Node, step: Average, x: Value, result: Grid | None) -> Value:
    shape = value_of(step.source).shape
    if step.window:
        return _over_windows(program, node, step.window, program.in_layout(x, len(shape)), result)
    if not step.axes:
        return _over_cells(program, node.name, program.in_layout(x, 0), shape, value_of(node).shape, 2)
    mean = program.in_layout(_mean(program, node.name, x, step.axes), 0)
    return (
        mean
        if value_of(node).ndim == len(shape)
        else Value(program.call(aten.squeeze.dims, mean.node, step.axes))
    )


def _mean(program: Program, name: str, x: Value, axes: tuple[int, ...]) -> Value:
    assert x.grid
    given = {"axes": sorted(map(x.axis, axes)), "input_scale": x.grid.scale, "input_zero": x.grid.zero}
    return Value(program.layer(name, "Mean_u8_f32", [x.node], None, **given), None, x.image_rank)


def _over_windows(program: Program, node: fx.Node, window: Window, x: Value, result: Grid | None) -> Value:
    """A depthwise convolution whose weights are all +1."""
    assert x.grid
    _, channels, *sizes = value_of(node.all_input_nodes[0]).shape
    # Torch's own operator, run on ones, tells what it divides each window's sum by.
    ones = torch.ones(1, 1, *sizes, dtype=torch.float64)
    top, left, bottom, right = window.pads
    padded = functional.pad(ones.reshape(1, 1, -1, sizes[-1]), (left, right, top, bottom))
    counts = functional.avg_pool2d(padded, window.kernel_shape, window.strides, divisor_override=1)
    shares = call(node, lambda _: ones).reshape(counts.shape) / counts
    uniform = torch.allclose(shares, shares.mean())

    weights = np.ones((channels, math.prod(window.kernel_shape)), np.int8)
    affine = Affine(x.grid.scale * (shares.mean() if uniform else torch.tensor(1.0)), torch.zeros(1))
    geometry = window.attributes() | {"group": channels}
    sums = emit_sums(
        program,
        node.name + WINDOW_SUM,
        x,
        x.grid,
        weights,
        affine,
        result if uniform else None,
        True,
        geometry,
    )
    if uniform:
        return sums
    by_position = program.constant(shares[0, 0, :, :, None].float())
    return replace(sums, node=program.call(aten.mul.Tensor, sums.node, by_position))


def _over_cells(
    program: Program, name: str, x: Value, sizes: torch.Size, counts: torch.Size, axis: int
) -> Value:
    """Cell `i` of an adaptive pool runs from `floor(i * size / count)` to `ceil((i + 1) * size / count)`."""
    if axis == len(sizes):
        return _mean(program, name, x, tuple(range(2, axis)))
    size, count, cells = sizes[axis], counts[axis], []
    for index in range(count):
        part = program.call(
            aten.slice.Tensor, x.node, axis, index * size // count, -(-(index + 1) * size // count)
        )
        cells.append(_over_cells(program, name, replace(x, node=part), sizes, counts, axis + 1).node)
    return Value(program.call(aten.cat.default, cells, axis))
