"""Recognising the nodes that have an integer form, and the range of values that each takes.

Ranges start from what the sites observed, and follow the graph by interval arithmetic.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

import torch
from torch import Tensor, fx

from ternedge.errors import TernedgeError
from ternedge.nn.grids import Interval
from ternedge.nn.lowering.capture import Captured, arguments, operator_name, value_of
from ternedge.nn.lowering.constants import Constants
from ternedge.nn.lowering.folding import Affine, batch_norm_of, next_affine
from ternedge.nn.lowering.functions import Function, function_at
from ternedge.nn.lowering.windows import Window, pool_window
from ternedge.nn.sites import Site

_MOVES = {"reshape", "permute", "transpose", "t", "squeeze", "unsqueeze", "slice", "select", "expand", "flip"}
_MAX_POOLS = {f"{prefix}max_pool{rank}d" for prefix in ("", "adaptive_") for rank in (1, 2)}
_AVERAGE_POOLS = {name.replace("max", "avg") for name in _MAX_POOLS}
_NORMAL_REACH = 8  # deviations beyond which a normalised value is clipped


@dataclass(frozen=True)
class Product:
    """A site's Linear, Conv or Embedding, with all that folds into it. `affine` acts on `x @ weights`."""

    source: fx.Node
    name: str
    site: Site
    call: fx.Node
    weight: Tensor
    affine: Affine


@dataclass(frozen=True)
class Norm:
    """A BatchNorm with no layer to fold into."""

    source: fx.Node
    affine: Affine


@dataclass(frozen=True)
class Move:
    """Rearranges values, and so works on codes as it stands."""

    source: fx.Node


@dataclass(frozen=True)
class MaxPool:
    source: fx.Node
    window: Window


@dataclass(frozen=True)
class Average:
    """Over whole `axes`, over windows, or with neither over the uneven cells of an adaptive pool."""

    source: fx.Node
    axes: tuple[int, ...] = ()
    window: Window | None = None


@dataclass(frozen=True)
class Join:
    """An add, or with an `axis` a concatenation."""

    sources: tuple[fx.Node, ...]
    axis: int | None = None


Step = Product | Norm | Function | Move | MaxPool | Average | Join


class Steps:
    """`of[node]` is the step that makes a node's value. `coded` nodes can be made directly as codes."""

    def __init__(self, captured: Captured) -> None:
        self.constants = Constants(captured)
        self.of: dict[fx.Node, Step] = {}
        self.ranges: dict[fx.Node, Interval] = {}
        self.coded: set[fx.Node] = set()
        self._functions: dict[fx.Node, Function] = {}
        folded, observed = set(), {}
        for node in captured.graph.nodes:
            if operator_name(node) == "mark":
                chain, step = self._product(node, *captured.sites[node.args[1]])
                folded.update(chain)
                if step.site.static:
                    observed[step.source] = tuple(step.site.input_range.tolist())
        for node in captured.graph.nodes:
            if node not in folded and node not in self.constants and isinstance(value_of(node), Tensor):
                self._recognise(node)
            if node in observed and node in self.ranges:
                self.ranges[node] = observed[node]

    def _product(self, mark: fx.Node, name: str, site: Site) -> tuple[list[fx.Node], Product]:
        (node,) = mark.users
        given, constants = arguments(node), self.constants
        if given["weight"] not in constants or given.get("bias") not in constants:
            raise TernedgeError(
                f"the weights of {name} depend on the model's input: leave it float with skip=[{name!r}]"
            )
        weight, chain = constants[given["weight"]], [node]
        after = Affine(
            torch.ones(len(weight), dtype=torch.float64), torch.zeros(len(weight), dtype=torch.float64)
        )
        channel_axis = value_of(node).ndim - weight.ndim + 1
        while site.activations != "indices" and (found := next_affine(chain[-1], channel_axis, constants)):
            chain, after = chain + found[0], after.then(found[1])
        affine = Affine(torch.ones(1), constants.exact(given.get("bias"))).then(after)
        if not all(tensor.isfinite().all() for tensor in (weight, affine.gain, affine.offset)):
            raise TernedgeError(f"layer {name}, or the BatchNorm after it, holds NaN or infinity")
        step = self.of[chain[-1]] = Product(mark.all_input_nodes[0], name, site, node, weight, affine)
        if site.static:
            ends = site.output_range * after.gain + after.offset
            self.ranges[chain[-1]] = (float(ends.min()), float(ends.max()))
            self.coded.add(chain[-1])
        return [mark, *chain], step

    def _recognise(self, node: fx.Node) -> None:
        if norm := batch_norm_of(node, self.constants):
            self.of[node] = Norm(*norm)
            if norm[0] in self.ranges:
                given = arguments(node.all_input_nodes[0])
                centre = self.constants.exact(given["bias"])
                reach = _NORMAL_REACH * self.constants.exact(given["weight"], 1.0).abs()
                ends = torch.tensor(self.ranges[norm[0]])[:, None] * norm[1].gain + norm[1].offset
                ends = ends.clamp(centre - reach, centre + reach)
                self.ranges[node] = (float(ends.min()), float(ends.max()))
            return
        function = function_at(node, self._functions, self.constants)
        if function:
            self._functions[node] = function
        if value_of(node).dtype != torch.float32:
            return
        step = function or self._structure(node)
        sources = (
            (step.sources if isinstance(step, Join) else [step.source]) if step else node.all_input_nodes
        )
        if not sources or not all(source in self.ranges for source in sources):
            return
        ranges = [self.ranges[source] for source in sources]
        name = operator_name(node)
        if function:
            self.ranges[node] = function.image(ranges[0])
        elif name in ("add", "mul") and len(ranges) == 2 and not node.kwargs:
            corners = [a + b if name == "add" else a * b for a, b in product(*ranges)]
            self.ranges[node] = (min(corners), max(corners))
        elif step or name in ("getitem", "split", "split_with_sizes", "pad", "amax", "prelu"):
            self.ranges[node] = (min(low for low, _ in ranges), max(high for _, high in ranges))
        # An average or a transcendental function is only exact on codes. The rest gain only if codes come in.
        needs_codes = isinstance(step, Average) or (function and not function.exact_in_float)
        if step and (needs_codes or all(source in self.coded for source in sources)):
            self.of[node] = step
            if not isinstance(step, Average) or step.window:
                self.coded.add(node)

    def _structure(self, node: fx.Node) -> Move | MaxPool | Average | Join | None:
        name, first = operator_name(node), next(iter(node.all_input_nodes), node)
        if (
            name == "getitem"
            and node.args[1] == 0
            and operator_name(first) in _MAX_POOLS
            and len(first.users) == 1
        ):
            return self._structure(first)
        if name in _MOVES or name.startswith("upsample_nearest"):
            return Move(first)
        if name == "cat":
            return Join(tuple(arguments(node)["tensors"]), arguments(node)["dim"] % value_of(node).ndim)
        if name == "add" and len(node.all_input_nodes) == 2 and not node.kwargs:
            shapes = {str(getattr(value_of(x), "shape", None)) for x in node.all_input_nodes}
            return Join(tuple(node.all_input_nodes)) if len(shapes) == 1 else None
        if name in _MAX_POOLS:
            window = pool_window(node)
            return MaxPool(first, window) if window else None
        return _average(node, first) if name in _AVERAGE_POOLS or name == "mean" else None


def _average(node: fx.Node, source: fx.Node) -> Average | None:
    given: dict[str, Any] = arguments(node)
    shape = value_of(source).shape
    if operator_name(node) == "mean":
        return (
            Average(source, tuple(sorted(axis % len(shape) for axis in given["dim"])))
            if given.get("dim")
            else None
        )
    rank = 1 if "1d" in operator_name(node) else 2
    if len(shape) != rank + 2:
        return None
    if set(given.get("output_size", ())) == {1}:
        return Average(source, tuple(range(2, len(shape))))
    window, static = pool_window(node), all(isinstance(size, int) for size in shape[1:])
    return Average(source, window=window) if static and (window or "output_size" in given) else None
