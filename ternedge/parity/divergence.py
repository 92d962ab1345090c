"""Finding the first layer at which an engine parts from the numpy reference."""

from collections.abc import Callable

import numpy as np
import onnx
import onnxruntime as ort

from ternedge.format.operators import DOMAIN
from ternedge.graph.nodes import port_info
from ternedge.graph.reading import ModelFile
from ternedge.parity.interpreter import Feed
from ternedge.parity.reference import apply_layer


def first_inexact_layer(
    file: ModelFile, start: Callable[[bytes], ort.InferenceSession], feed: Feed
) -> str | None:
    """Give the reference each layer's input as the engine saw it, so earlier float drift does not count."""
    exposed = onnx.ModelProto()
    exposed.CopyFrom(file.proto)
    nodes = [node for node in exposed.graph.node if node.domain == DOMAIN]
    ports: dict[str, str] = {}
    for node in nodes:
        operator = file.layers[node.name].operator
        ports |= dict.fromkeys(node.input[: len(operator.operands)], operator.source)
        ports[node.output[0]] = operator.result
    visible = {*feed, *(value.name for value in exposed.graph.output)}
    exposed.graph.output.extend(port_info(name, port) for name, port in ports.items() if name not in visible)
    names = [name for name in ports if name not in feed]
    seen = feed | dict(zip(names, start(exposed.SerializeToString()).run(names, feed), strict=False))
    for node in nodes:
        layer = file.layers[node.name]
        operands = [seen[name] for name in node.input[: len(layer.operator.operands)]]
        if not np.array_equal(apply_layer(layer, *operands), seen[node.output[0]]):
            return node.name
    return None


def first_unequal_layer(file: ModelFile, values: Feed, by_layer: Feed) -> str | None:
    """`values` are the reference's, by value name; `by_layer` are torch's outputs, by layer name."""
    for node in file.proto.graph.node:
        if node.domain == DOMAIN and not np.array_equal(values[node.output[0]], by_layer.get(node.name, ())):
            return node.name
    return None
