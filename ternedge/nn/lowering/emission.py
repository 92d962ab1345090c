"""Writing the integer graph, node by node as planned. What has no integer form is copied as it is."""

from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor, float32, fx

from ternedge.errors import TernedgeError
from ternedge.format.operators import add_scales
from ternedge.nn.grids import Grid
from ternedge.nn.lowering.assignment import Plan, aligned, assign
from ternedge.nn.lowering.averages import emit_average
from ternedge.nn.lowering.capture import Captured, arguments, operator_name, results, value_of
from ternedge.nn.lowering.functions import Function
from ternedge.nn.lowering.products import emit_product
from ternedge.nn.lowering.program import Program, Value, aten
from ternedge.nn.lowering.respelling import respell
from ternedge.nn.lowering.steps import Average, Join, MaxPool, Move, Norm, Product, Steps


@dataclass(frozen=True)
class Lowered:
    """`float_tensors` names the model's tensors that remain as floats. `index_limits` is by input position."""

    module: fx.GraphModule
    float_tensors: frozenset[str]
    index_limits: dict[int, tuple[int, int]]


def lower(captured: Captured) -> Lowered:
    emitter = _Emitter(captured)
    plans = assign(captured.graph, emitter.steps)
    for node in captured.graph.nodes:
        if node.op not in ("placeholder", "output") and node in plans and node not in emitter.steps.constants:
            emitter.values[node] = emitter.emit(node, plans[node])
    emitter.program.graph.output(tuple(map(emitter.floats, results(captured.graph))))
    return Lowered(emitter.program.module(), frozenset(emitter.float_tensors), _index_limits(captured))


class _Emitter:
    def __init__(self, captured: Captured) -> None:
        self.steps, self.program = Steps(captured), Program()
        self.float_tensors: set[str] = set()
        self._sizes = {name: tensor.numel() for name, tensor in captured.constants.values()}
        graph = self.program.graph
        self.values = {
            node: Value(graph.placeholder(f"input_{index}")) for index, node in enumerate(captured.inputs)
        }

    def emit(self, node: fx.Node, plan: Plan) -> Value:
        step, grid, program = plan.step, plan.grid, self.program
        match step:
            case Product():
                return emit_product(program, step, self._value(step.source), grid)
            case Norm():
                return self._norm(node, step)
            case Function():
                if grid and step.implied_by(grid):
                    return self._codes(step.source, grid)
                x = self._codes(step.source)
                assert x.grid
                return program.lookup(node.name, x, step(x.grid.values()), grid)
            case Average():
                return emit_average(program, node, step, self._codes(step.source), grid)
            case Join():
                assert grid
                return self._add(node, step, grid) if step.axis is None else self._cat(step, step.axis, grid)
            case MaxPool():
                x = program.in_layout(self._codes(step.source), value_of(node).ndim)
                return replace(
                    x, node=program.layer(node.name, "MaxPool_u8_u8", [x.node], **step.window.attributes())
                )
            case Move():
                x = program.in_layout(self._codes(step.source), 0)
                return replace(
                    x, node=self._copy(node, lambda n: x.node if n is step.source else self.floats(n))
                )
        if operator_name(node) == "sym_size":
            x = self._value(node.all_input_nodes[0])
            return Value(program.call(node.target, x.node, x.axis(arguments(node)["dim"])))
        if self._is_final_softmax(node):
            return Value(program.layer(node.name, "Softmax_f32_f32", [self.floats(arguments(node)["self"])]))
        return Value(respell(program, node, self.floats) or self._copy(node, self.floats))

    def floats(self, node: fx.Node) -> fx.Node:
        value = self._value(node)
        assert value.grid is None
        return self.program.in_layout(value, 0).node

    def _is_final_softmax(self, node: fx.Node) -> bool:
        """Class probabilities straight from an integer layer, which would be the model's one inexact step."""
        if operator_name(node) != "softmax" or any(user.op != "output" for user in node.users):
            return False
        given, result = arguments(node), value_of(node)
        along_last = given["dim"] % result.ndim == result.ndim - 1 and result.dtype == float32
        return along_last and self.floats(given["self"]).op == "call_module"

    def _value(self, node: fx.Node) -> Value:
        if node not in self.values:
            constants = self.steps.constants
            tensor = constants[node]
            stored = sum(self._sizes[name] for name in constants.sources[node])
            # Folded here, so that torch and the file hold the same bits, unless that makes the file larger.
            if isinstance(tensor, Tensor) and tensor.numel() <= max(stored, 1024):
                self.values[node] = Value(self.program.constant(tensor))
                self.float_tensors |= constants.sources[node]
            else:
                self.values[node] = Value(self._copy(node, self.floats))
        return self.values[node]

    def _codes(self, node: fx.Node, grid: Grid | None = None) -> Value:
        value = self.values[node]
        return self.program.on_grid(
            node.name, value, grid or value.grid or Grid.spanning(*self.steps.ranges[node])
        )

    def _copy(self, node: fx.Node, lookup: Any) -> fx.Node:
        if node.op != "call_function":
            raise TernedgeError(
                "forward uses torch.cond, torch.autocast or a like construct that holds a graph of its own, "
                "which cannot be converted: use torch.where, and set the precision outside the model"
            )
        copy = self.program.graph.node_copy(node, lookup)
        paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
        copy.meta = {
            "place": paths[-1].partition(".")[2] if paths else ""
        }  # for errors, should it not translate
        return copy

    def _norm(self, node: fx.Node, step: Norm) -> Value:
        """A multiply and an add, each rounded, where BatchNorm's own formula differs between runtimes."""
        program, shape = self.program, (-1, *[1] * (value_of(node).ndim - 2))
        for source in node.all_input_nodes[0].all_input_nodes[1:]:
            self.float_tensors |= self.steps.constants.sources[source]
        gain, offset = (
            program.constant(part.float().reshape(shape)) for part in (step.affine.gain, step.affine.offset)
        )
        return Value(
            program.call(
                aten.add.Tensor, program.call(aten.mul.Tensor, self.floats(step.source), gain), offset
            )
        )

    def _in_one_layout(self, values: list[Value]) -> list[Value]:
        return [self.program.in_layout(value, max(other.image_rank for other in values)) for value in values]

    def _cat(self, step: Join, axis: int, grid: Grid) -> Value:
        parts = self._in_one_layout([self._codes(source, grid) for source in step.sources])
        joined = self.program.call(aten.cat.default, [part.node for part in parts], parts[0].axis(axis))
        return replace(parts[0], node=joined)

    def _add(self, node: fx.Node, step: Join, grid: Grid) -> Value:
        a, b = self._in_one_layout([self._codes(source) for source in step.sources])
        assert a.grid and b.grid
        if grid.port == "t3":  # Add gives 8 bits; whoever wants three levels looks them up
            grid = aligned(Grid(grid.scale / 32, 128), grid.scale)
        a_scale, b_scale = add_scales(a.grid.scale / grid.scale, b.grid.scale / grid.scale)
        given = {"a_scale": a_scale, "a_zero": a.grid.zero, "b_scale": b_scale, "b_zero": b.grid.zero}
        total = self.program.layer(
            node.name, "Add_u8_u8", [a.node, b.node], None, output_zero=grid.zero, **given
        )
        return Value(total, grid, a.image_rank)


def _index_limits(captured: Captured) -> dict[int, tuple[int, int]]:
    """ONNX would take a negative index as counting from the end, where torch refuses it."""
    limits: dict[int, tuple[int, int]] = {}
    for node in captured.graph.find_nodes(op="call_function", target=aten.embedding.default):
        table, indices = node.all_input_nodes
        while operator_name(indices) in ("mark", "reshape", "_to_copy", "transpose", "permute", "unsqueeze"):
            indices = indices.all_input_nodes[0]
        if indices in captured.inputs and not value_of(indices).is_floating_point():
            position, last = captured.inputs.index(indices), len(value_of(table)) - 1
            limits[position] = min(limits.get(position, (0, last)), (0, last))
    return limits
