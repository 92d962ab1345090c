"""Float operators that torch's exporter would write in a form that is slow, or wrong, on onnxruntime."""

import math
from collections.abc import Callable

import torch
from torch import fx

from ternedge.nn.lowering.capture import arguments, operator_name, value_of
from ternedge.nn.lowering.program import Program, aten

Lookup = Callable[[fx.Node], fx.Node]


def respell(program: Program, node: fx.Node, floats: Lookup) -> fx.Node | None:
    """The same value in other operators, or None where the node is best copied."""
    name = operator_name(node)
    if name == "gelu" and arguments(node)["approximate"] == "none":
        return _gelu(program, floats(arguments(node)["self"]))
    if name == "scaled_dot_product_attention" and arguments(node)["attn_mask"] is not None:
        return _masked_attention(program, node, floats)
    return None


def _gelu(program: Program, x: fx.Node) -> fx.Node:
    """In the order that onnxruntime recognises and fuses."""
    erf = program.call(aten.erf.default, program.call(aten.div.Tensor, x, math.sqrt(2)))
    return program.call(
        aten.mul.Tensor, program.call(aten.mul.Tensor, x, 0.5), program.call(aten.add.Tensor, erf, 1.0)
    )


def _masked_attention(program: Program, node: fx.Node, floats: Lookup) -> fx.Node:
    """A query that may attend to nothing gives zeros in torch, and NaN in a plain softmax.

    A finite mask avoids the NaN, and one factor a query gives the zeros, with no extra pass over the scores.
    """
    given = dict(fx.map_arg(arguments(node), floats))
    mask, lowest = given["attn_mask"], torch.finfo(torch.float32).min
    if value_of(arguments(node)["attn_mask"]).dtype == torch.bool:
        allowed, additive = mask, program.call(aten.where.Scalar, mask, 0.0, lowest)
    else:
        allowed, additive = (
            program.call(aten.ge.Scalar, mask, lowest),
            program.call(aten.clamp.default, mask, lowest),
        )
    tensors = [given.pop(name) for name in ("query", "key", "value")]
    mixed = program.graph.call_function(node.target, tuple(tensors), given | {"attn_mask": additive})  # type: ignore[arg-type]
    attends = program.call(aten.amax.default, program.call(aten.to.dtype, allowed, torch.float32), [-1], True)
    return program.call(aten.mul.Tensor, mixed, attends)
