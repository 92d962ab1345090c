"""Deciding which values are made as codes, and on which grid, from the outputs backwards.

Quantizing commutes with moving values and with taking a maximum, and absorbs a clamp at the grid's ends.
So the grid that a layer wants travels back through those to the layer before, and becomes its final step.
"""

from collections import defaultdict
from dataclasses import dataclass
from enum import Enum

from torch import fx

from ternedge.nn.grids import Grid, Interval
from ternedge.nn.lowering.capture import operator_name
from ternedge.nn.lowering.functions import Function
from ternedge.nn.lowering.steps import Average, Join, MaxPool, Move, Norm, Product, Step, Steps


class _Want(Enum):
    FLOAT = "float"
    ANY_CODES = "8-bit codes on any grid"
    SHAPE = "only the shape"


_Demand = Grid | _Want


@dataclass(frozen=True)
class Plan:
    """How to make one value: by `step`, or by the node's own operator; on `grid`, or as floats."""

    step: Step | None
    grid: Grid | None = None


def assign(graph: fx.Graph, steps: Steps) -> dict[fx.Node, Plan]:
    """A plan for each node whose value is needed."""
    demands: dict[fx.Node, set[_Demand]] = defaultdict(set)
    demands[graph.output_node()].add(_Want.FLOAT)
    before_layer: set[fx.Node] = set()
    plans = {}
    for node in reversed(graph.nodes):
        if node not in demands:
            continue
        wants = demands[node] - {_Want.SHAPE}
        coded = node in steps.coded and wants and _Want.FLOAT not in wants
        grid = _common_grid(wants, steps.ranges[node]) if coded else None
        step = steps.of.get(node)
        worthwhile = isinstance(step, Product | Norm | Average)
        # After the last layer, floats keep their full precision and nothing is rounded twice.
        worthwhile |= isinstance(step, Function) and not step.exact_in_float and node in before_layer
        plan = plans[node] = Plan(step if grid or worthwhile else None, grid)
        if node in steps.constants and not plan.step:
            continue
        for source, demand in _demands(node, plan, wants == {_Want.ANY_CODES}):
            demands[source].add(demand)
            if node in before_layer or isinstance(step, Product):
                before_layer.add(source)
    return plans


def _demands(node: fx.Node, plan: Plan, indifferent: bool) -> list[tuple[fx.Node, _Demand]]:
    """What the plan needs of each value that it reads."""
    step, grid = plan.step, plan.grid
    match step:
        case Product():
            return [(step.source, step.site.grid() if step.site.static else _Want.FLOAT)]
        case Norm():
            return [(step.source, _Want.FLOAT)]
        case Function():
            return [(step.source, grid if grid and step.implied_by(grid) else _Want.ANY_CODES)]
        case Average():
            return [(step.source, _Want.ANY_CODES)]
        case Join():
            return [
                (source, grid if grid and step.axis is not None else _Want.ANY_CODES)
                for source in step.sources
            ]
        case Move() | MaxPool():
            assert grid
            sizes = [(x, _Want.FLOAT) for x in node.all_input_nodes[1:]]
            return [(step.source, _Want.ANY_CODES if indifferent else grid), *sizes]
    return [
        (x, _Want.SHAPE if operator_name(node) == "sym_size" else _Want.FLOAT) for x in node.all_input_nodes
    ]


def _common_grid(wants: set[_Demand], interval: Interval) -> Grid:
    """The one grid that all want, or else an 8-bit one from which each can be looked up."""
    grids = [want for want in wants if isinstance(want, Grid)]
    if len(grids) == 1 and (len(wants) == 1 or (grids[0].port == "u8" and grids[0].holds(*interval))):
        return grids[0]
    own = Grid.spanning(*interval)
    three_levels = [grid.scale for grid in grids if grid.port == "t3"]
    return aligned(own, min(three_levels)) if three_levels else own


def aligned(grid: Grid, step: float) -> Grid:
    """Widen a grid until `step` is an odd number of its own, so that rounding twice equals rounding once."""
    count = 2 * int((step / grid.scale - 1) / 2) + 1
    return Grid(step / count, grid.zero) if count >= 3 else grid
