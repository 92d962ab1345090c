"""The graph being written, and its values: floats, or codes that know their grid and layout."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, fx, nn

from ternedge.format.layer import Layer
from ternedge.format.operators import OPERATORS
from ternedge.nn.grids import Grid
from ternedge.nn.integer import IntegerLayer

aten = torch.ops.aten


@dataclass(frozen=True)
class Value:
    """`image_rank` is 0 in torch's layout. Otherwise the node is `[n, h, w, c]`, and torch's rank is that."""

    node: fx.Node
    grid: Grid | None = None
    image_rank: int = 0

    def axis(self, axis: int) -> int:
        """Where one of torch's axes lies in the node."""
        return {3: (0, 3, 2), 4: (0, 3, 1, 2)}[self.image_rank][axis] if self.image_rank else axis


class Program:
    def __init__(self) -> None:
        self.graph, self._root = fx.Graph(), nn.Module()
        self._names: Counter[str] = Counter()
        self._made: dict[tuple[Any, ...], Value] = {}

    def module(self) -> fx.GraphModule:
        module = fx.GraphModule(self._root, self.graph)
        self.graph.eliminate_dead_code()
        module.recompile()
        return module

    def call(self, target: Any, *arguments: Any) -> fx.Node:
        return self.graph.call_function(target, arguments)

    def constant(self, tensor: Tensor) -> fx.Node:
        name = f"constant_{len(self._root._buffers)}"
        self._root.register_buffer(name, tensor.contiguous())
        return self.graph.get_attr(name)

    def stored(self, node: Any) -> Tensor | None:
        """The tensor behind a node that `constant` made."""
        return self._root._buffers[str(node.target)] if getattr(node, "op", "") == "get_attr" else None

    def layer(
        self, name: str, operator: str, operands: list[fx.Node], tensors: dict | None = None, **given: Any
    ) -> fx.Node:
        """Append one of our operators. Of the attributes `given`, it takes those that it has."""
        self._names[name] += 1
        name = name if self._names[name] == 1 else f"{name}#{self._names[name]}"
        attributes = {key: given[key] for key in OPERATORS[operator].attributes}
        attribute = f"layer_{len(self._root._modules)}"
        self._root.add_module(
            attribute, IntegerLayer(Layer(name, OPERATORS[operator], attributes, tensors or {}))
        )
        return self.graph.call_module(attribute, tuple(operands))

    def lookup(self, name: str, value: Value, results: np.ndarray, grid: Grid | None) -> Value:
        """Map each of the 256 codes to its entry in `results`, as floats or on a grid."""
        table = grid.encode(results) if grid else results.astype(np.float32)
        node = self.layer(name, f"Lookup_u8_{'u8' if grid else 'f32'}", [value.node], {"table": table})
        return Value(node, grid, value.image_rank)

    def on_grid(self, name: str, value: Value, grid: Grid) -> Value:
        key = ("grid", value, grid)
        if value.grid != grid and key not in self._made:
            if value.grid:
                self._made[key] = self.lookup(f"{name}/requantize", value, value.grid.values(), grid)
            else:
                scale = {"input_scale": grid.scale, "input_zero": grid.zero}
                node = self.layer(
                    f"{name}/quantize", f"Quantize_f32_{grid.port}", [value.node], None, **scale
                )
                self._made[key] = Value(node, grid, value.image_rank)
        return self._made.get(key, value)

    def in_layout(self, value: Value, image_rank: int) -> Value:
        """Channels last for an `image_rank` of 3 or 4, and torch's layout for 0."""
        key = ("layout", value, image_rank)
        if value.image_rank != image_rank and key not in self._made:
            if 4 in (image_rank, value.image_rank):
                node = self.call(
                    aten.permute.default, value.node, [0, 2, 3, 1] if image_rank else [0, 3, 1, 2]
                )
            elif image_rank:
                node = self.call(aten.unsqueeze.default, self.call(aten.transpose.int, value.node, 1, 2), 1)
            else:
                node = self.call(aten.transpose.int, self.call(aten.squeeze.dim, value.node, 1), 1, 2)
            self._made[key] = replace(value, node=node, image_rank=image_rank)
        return self._made.get(key, value)
