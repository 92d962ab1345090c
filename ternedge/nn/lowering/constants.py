"""Values of a captured graph that do not depend on its inputs."""

from typing import Any

import torch
from torch import Tensor, fx

from ternedge.nn.lowering.capture import Captured


class Constants:
    """Evaluates constant nodes on demand. `sources[node]` names the stored tensors that went into one."""

    def __init__(self, captured: Captured) -> None:
        self._values: dict[fx.Node, Any] = {node: tensor for node, (_, tensor) in captured.constants.items()}
        self.sources = {node: frozenset([name]) for node, (name, _) in captured.constants.items()}
        for node in captured.graph.nodes:
            random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
            if node.op == "call_function" and not random and all(x in self for x in node.all_input_nodes):
                self.sources[node] = frozenset().union(*(self.sources[x] for x in node.all_input_nodes))

    def __contains__(self, argument: Any) -> bool:
        return not isinstance(argument, fx.Node) or argument in self.sources

    def __getitem__(self, argument: Any) -> Any:
        if not isinstance(argument, fx.Node):
            return argument
        if argument not in self._values:
            self._values[argument] = call(argument, self.__getitem__)
        return self._values[argument]

    def exact(self, argument: Any, absent: float = 0.0) -> Tensor:
        """As float64, in which folding loses nothing."""
        return torch.as_tensor(absent if argument is None else self[argument], dtype=torch.float64)


def call(node: fx.Node, lookup: Any) -> Any:
    """Run a node's operator on real values."""
    return node.target(*fx.map_arg(node.args, lookup), **fx.map_arg(node.kwargs, lookup))  # type: ignore[operator]
