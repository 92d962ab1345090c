"""Elementwise functions of one tensor, however many operators spell them: `x * sigmoid(x)` is one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, fx

from ternedge.nn.grids import Grid, Interval
from ternedge.nn.lowering.capture import operator_name, value_of
from ternedge.nn.lowering.constants import Constants, call

_CLAMPS = {"relu", "relu6", "hardtanh", "clamp", "clamp_min", "clamp_max", "clip"}
_CORRECTLY_ROUNDED = _CLAMPS | {
    "add",
    "sub",
    "rsub",
    "mul",
    "div",
    "neg",
    "abs",
    "leaky_relu",
    "prelu",
    "where",
}
_CORRECTLY_ROUNDED |= {"gt", "ge", "lt", "le", "maximum", "minimum", "sign", "round", "floor", "ceil"}
_UNTAGGED = {
    "hardswish",
    "hardsigmoid",
    "prelu",
    "log_sigmoid",
    "softplus",
    "softshrink",
    "threshold",
    "_to_copy",
}


@dataclass(frozen=True)
class Function:
    """`nodes`, in order, compute the last of them from `source` and scalar constants alone."""

    source: fx.Node
    nodes: tuple[fx.Node, ...]
    constants: Constants

    @property
    def exact_in_float(self) -> bool:
        return all(operator_name(node) in _CORRECTLY_ROUNDED for node in self.nodes)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        values: dict[fx.Node, Any] = {self.source: torch.tensor(x, dtype=torch.float32)[None]}

        def lookup(node: fx.Node) -> Tensor:
            return values[node] if node in values else self.constants[node].reshape(())

        for node in self.nodes:
            values[node] = call(node, lookup)
        # The grid may reach past the function's domain, where no real input goes.
        return np.nan_to_num(values[self.nodes[-1]].reshape(-1).numpy(), posinf=1e30, neginf=-1e30)

    def image(self, interval: Interval) -> Interval:
        values = self(np.linspace(*interval, 1025))
        return float(values.min()), float(values.max())

    def implied_by(self, grid: Grid) -> bool:
        """Whether this is a clamp that the grid's own saturation already performs."""
        if not all(operator_name(node) in _CLAMPS for node in self.nodes):
            return False
        return grid.encode(self(np.array([-1e30, 1e30]))).tolist() == [0, grid.top]


def function_at(node: fx.Node, known: dict[fx.Node, Function], constants: Constants) -> Function | None:
    """The longest function that ends at `node`. `known` holds those that end at earlier nodes."""
    elementwise = torch.Tag.pointwise in getattr(node.target, "tags", ()) or operator_name(node) in _UNTAGGED
    operands = [x for x in node.all_input_nodes if x not in constants]
    if not elementwise or not all(isinstance(value_of(x), Tensor) for x in [node, *node.all_input_nodes]):
        return None
    if any(value_of(x).numel() != 1 for x in node.all_input_nodes if x in constants):
        return None
    sources = {known[x].source if x in known else x for x in operands}
    if len(sources) != 1:
        return None
    (source,) = sources
    if value_of(source).dtype != torch.float32 or value_of(source).ndim != value_of(node).ndim:
        return None
    earlier = {step for x in operands if x in known for step in known[x].nodes}
    return Function(source, (*sorted(earlier), node), constants)
