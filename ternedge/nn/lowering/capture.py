"""Tracing a model's `forward` to a graph of ATen operators in which each site's product is marked."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.export import Dim
from torch.export.graph_signature import InputKind, OutputKind

from ternedge.errors import TernedgeError
from ternedge.format.manifest import BATCH
from ternedge.nn.calls import Arguments, failure, named_outputs
from ternedge.nn.layers import named_sites
from ternedge.nn.sites import Site

_ADVICE = (
    "Its forward must be traceable by torch.export: replace Python branches on tensor values with "
    "torch.where, and keep values in tensors rather than .item(), .tolist() or numpy"
)


@dataclass(frozen=True)
class Axis:
    """A dynamic axis, with the sizes that the model's own code allows, if it restricts them."""

    name: str
    limits: tuple[int, int] | None = None


@dataclass(frozen=True)
class Captured:
    """`constants` gives each stored tensor's node with its name in the model. `axes` has an entry per input."""

    graph: fx.Graph
    inputs: list[fx.Node]
    output_names: tuple[str, ...]
    constants: dict[fx.Node, tuple[str, Tensor]]
    sites: list[tuple[str, Site]]
    axes: list[dict[int, Axis]]
    batched: bool


class _Flat(nn.Module):
    def __init__(self, model: nn.Module, keywords: tuple[str, ...]) -> None:
        super().__init__()
        self.model, self.keywords = model, keywords

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        # Copies, so that a forward that writes to its argument is still a function of it.
        inputs = Arguments(tensors, self.keywords).map(torch.clone)
        return tuple(named_outputs(inputs.apply(self.model)).values())


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Torch's tracers warn of their own internals, and print the whole graph when they fail."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)


def capture(
    model: nn.Module, example: Arguments, output_names: tuple[str, ...], wanted: list[list[int]]
) -> Captured:
    """`wanted` lists each input's axes that should stay dynamic if the model allows it. Marks the sites."""
    sites = [(name, site) for name, site, _ in named_sites(model)]
    for index, (_, site) in enumerate(sites):
        site.marker = index
    shapes = (tuple(dict.fromkeys(axes, Dim.AUTO) for axes in wanted),)
    try:
        with quietly():
            program = torch.export.export(
                _Flat(model, example.keywords), example.tensors, dynamic_shapes=shapes
            )
            program = program.run_decompositions({})  # only to make in-place operators functional
    except Exception as error:  # tracing runs the user's code, which may raise anything
        raise failure(model, error, "trace", _ADVICE) from error

    signature = program.graph_signature
    for output in signature.output_specs:
        if output.kind != OutputKind.USER_OUTPUT:
            name = str(output.target).removeprefix("model.")
            raise TernedgeError(f"forward changes {name} even in eval mode, and a file cannot keep state")
    stored: Mapping[str, Any] = {**program.state_dict, **program.constants}
    inputs, constants = [], {}
    for node, spec in zip(
        program.graph.find_nodes(op="placeholder", sort=True), signature.input_specs, strict=True
    ):
        if spec.kind == InputKind.USER_INPUT:
            inputs.append(node)
        else:
            constants[node] = (str(spec.target).removeprefix("model."), stored[str(spec.target)].detach())
    _bypass_copies(program.graph)
    axes = _name_axes(inputs, program.range_constraints)
    leading = {str(value_of(node).shape[:1]) for node in [*inputs, *results(program.graph)]}
    batched = len(leading) == 1 and 0 in axes[0]
    return Captured(program.graph, inputs, output_names, constants, sites, axes, batched)


def value_of(node: fx.Node) -> Any:
    """The traced stand-in for a node's value: a tensor with symbolic sizes, a number, or a tuple."""
    return node.meta.get("val")


def results(graph: fx.Graph) -> Sequence[fx.Node]:
    return graph.output_node().args[0]  # type: ignore[return-value]


def operator_name(node: fx.Node) -> str:
    """`aten.add.Tensor` is "add"."""
    return getattr(node.target, "__name__", "").partition(".")[0] if node.op == "call_function" else ""


def arguments(node: fx.Node) -> dict[str, Any]:
    """An ATen call's arguments by their names in its schema, defaults included."""
    schema = node.target._schema.arguments  # type: ignore[union-attr]
    positional = dict(zip((item.name for item in schema), node.args, strict=False))
    return {item.name: item.default_value for item in schema} | positional | dict(node.kwargs)


def _bypass_copies(graph: fx.Graph) -> None:
    """Drop what has no effect in a functional graph, so that neighbours meet."""
    for node in list(graph.nodes):
        name = operator_name(node)
        if name in ("view", "_unsafe_view"):  # lowering changes strides, which a view depends on
            node.target = (
                torch.ops.aten.reshape.default if node.target != torch.ops.aten.view.dtype else node.target
            )
        elif name.startswith(("_assert", "sym_constrain")):
            graph.erase_node(node)
        elif name in ("clone", "alias", "detach", "contiguous", "_to_copy"):
            source = node.all_input_nodes[0]
            if value_of(source).dtype == value_of(node).dtype:
                node.replace_all_uses_with(source)
    graph.eliminate_dead_code()


def _name_axes(inputs: list[fx.Node], constraints: Mapping[Any, Any]) -> list[dict[int, Axis]]:
    """Axes that the trace found to be of one size share a name."""
    known: dict[Any, Axis] = {}
    axes: list[dict[int, Axis]] = []
    for node in inputs:
        sizes = {
            axis: size.node.expr
            for axis, size in enumerate(value_of(node).shape)
            if not isinstance(size, int)
        }
        sizes = {axis: symbol for axis, symbol in sizes.items() if not symbol.is_number}
        for axis, symbol in sizes.items():
            if symbol not in known:
                stem = {0: BATCH, 1: "sequence"}.get(axis, "size")
                taken = sum(other.name.startswith(stem) for other in known.values())
                known[symbol] = Axis(
                    f"{stem}_{taken + 1}" if taken else stem, _limits(constraints.get(symbol))
                )
        axes.append({axis: known[symbol] for axis, symbol in sizes.items()})
    return axes


def _limits(allowed: Any) -> tuple[int, int] | None:
    """The tracer assumes sizes of 2 or more, which is no real limit."""
    if allowed is None:
        return None
    unbounded = 2**31 - 1
    limits = (0 if allowed.lower <= 2 else int(allowed.lower), int(min(allowed.upper, unbounded)))
    return None if limits == (0, unbounded) else limits
