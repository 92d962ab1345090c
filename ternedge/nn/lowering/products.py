"""Writing a site's product as a Linear, Conv or Embedding layer."""

from typing import Any

import numpy as np
import torch
from torch import fx

from ternedge.format.operators import INPUT_VECTORS, Operator
from ternedge.format.packing import pack
from ternedge.nn.grids import Grid
from ternedge.nn.lowering.capture import arguments, value_of
from ternedge.nn.lowering.folding import Affine, final_step
from ternedge.nn.lowering.program import Program, Value, aten
from ternedge.nn.lowering.steps import Product
from ternedge.nn.lowering.windows import conv_window

_FEW_TERMS = 32


def emit_product(program: Program, step: Product, x: Value, result: Grid | None) -> Value:
    site, weight = step.site, step.weight
    levels, scale = site.weight_quantizer(weight.flatten(1))
    # Rounded in torch's order, as in training, and only then moved to channels last.
    weights = levels.view_as(weight).movedim(1, -1).flatten(1).to(torch.int8).numpy()
    scale = scale.flatten()
    if site.activations == "indices":
        indices = x.node
        if value_of(step.source).dtype != torch.int64:
            indices = program.call(aten.to.dtype, indices, torch.int64)
        tensors = {"weights": pack(weights) if site.packed else weights, "multiplier": scale.numpy()}
        operator = Operator("Embedding", "i64", "f32", site.packed)
        return Value(program.layer(step.name, operator.name, [indices], tensors, fan_in=weights.shape[1]))

    grid = site.grid() if site.static else None
    image_rank = weight.ndim if weight.ndim > 2 else 0
    if grid and (x.grid or image_rank or grid.port == "t3"):  # else the layer quantizes its input itself
        x = program.on_grid(step.name, x, grid)
    geometry = {}
    if image_rank:
        geometry = conv_window(step.call, list(weight.shape[2:])).attributes() | {
            "group": arguments(step.call)["groups"]
        }
    unit = Affine(scale.double() * (grid.scale if grid else 1.0), torch.zeros(1))
    x, affine = program.in_layout(x, image_rank), unit.then(step.affine)
    # A sum of a few three-level codes is so coarse that rounding the bias to an integer would show in 8 bits.
    if grid and result and (grid.port, result.port) == ("t3", "u8") and weights.shape[1] < _FEW_TERMS:
        floats = emit_sums(program, step.name, x, grid, weights, affine, None, site.packed, geometry)
        return program.on_grid(step.name, floats, result)
    x, scaling = _absorb_scaling(program, x, step.source) if grid and not x.grid else (x, {})
    return emit_sums(program, step.name, x, grid, weights, affine, result, site.packed, geometry, scaling)


def _absorb_scaling(program: Program, x: Value, source: fx.Node) -> tuple[Value, dict[str, np.ndarray]]:
    """If `x` is `(raw - centre) * gain` with a value for each feature: `raw`, and those two for the layer to apply."""
    raw, like = x.node, value_of(source)
    vectors: list[np.ndarray] = []
    for target in (aten.mul.Tensor, aten.sub.Tensor):
        if raw.target is not target or source.target is not target or raw.kwargs:
            return x, {}
        vector, raw, source = program.stored(raw.args[1]), raw.all_input_nodes[0], source.all_input_nodes[0]
        if vector is None or vector.shape != like.shape[-1:] or not vector.isfinite().all():
            return x, {}
        before = value_of(source)
        if {vector.dtype, before.dtype} != {torch.float32} or before.shape[-1:] != vector.shape:
            return x, {}
        vectors.insert(0, vector.numpy())
    return Value(raw), dict(zip(INPUT_VECTORS, vectors, strict=True))


def emit_sums(
    program: Program,
    name: str,
    x: Value,
    grid: Grid | None,
    weights: np.ndarray,
    affine: Affine,
    result: Grid | None,
    packed: bool,
    geometry: dict[str, Any],
    scaling: dict[str, np.ndarray] | None = None,
) -> Value:
    """A layer that gives `affine(sum)`. `grid` is its input's, or None for one scale a row."""
    source = x.grid.port if x.grid else "std" if scaling else "f32" if grid else "dyn"
    operator = Operator("Conv" if geometry else "Linear", source, result.port if result else "f32", packed)
    tensors, output_zero = final_step(weights, affine, grid.top if grid else 2**100, result)
    if packed:
        tensors["weights"] = pack(tensors["weights"])
    given = {"input_scale": grid.scale, "input_zero": grid.zero} if grid else {}
    given |= {"fan_in": weights.shape[1], "output_zero": output_zero, **geometry}
    return Value(
        program.layer(name, operator.name, [x.node], tensors | (scaling or {}), **given), result, x.image_rank
    )
