"""Between a Layer and its ONNX node with initializers."""

import hashlib
from collections.abc import Sequence

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from ternedge.errors import TernedgeError
from ternedge.format.layer import Layer
from ternedge.format.operators import DOMAIN, IR_VERSION, OPERATORS, PORT_DTYPE
from ternedge.graph.bodies import function_bodies
from ternedge.graph.function_builder import OPSET_IMPORTS, attribute_type


class Initializers:
    """Adds tensors to a graph, each distinct content once, so that tied weights are stored once."""

    def __init__(self, graph: GraphProto) -> None:
        self._graph = graph
        self._names: dict[tuple[object, ...], str] = {}

    def add(self, name: str, tensor: np.ndarray) -> str:
        key = (tensor.dtype, tensor.shape, hashlib.sha256(tensor.tobytes()).digest())
        if key not in self._names:
            self._names[key] = name
            self._graph.initializer.append(numpy_helper.from_array(tensor, name))
        return self._names[key]


def layer_node(layer: Layer, operands: Sequence[str], output: str, initializers: Initializers) -> NodeProto:
    operator = layer.operator
    tensors = [initializers.add(f"{layer.name}:{name}", layer.tensors[name]) for name in operator.tensors]
    node = helper.make_node(operator.name, [*operands, *tensors], [output], layer.name, domain=DOMAIN)
    node.attribute.extend(
        helper.make_attribute(name, layer.attributes[name], attr_type=attribute_type(name))
        for name in operator.attributes
    )
    return node


def read_layer(node: NodeProto, initializers: dict[str, TensorProto]) -> Layer:
    operator = OPERATORS.get(node.op_type)
    if operator is None:
        raise TernedgeError(f"layer {node.name!r} has the unknown operator {node.op_type!r}")
    stored = node.input[len(operator.operands) :]
    if len(node.output) != 1 or len(stored) != len(operator.tensors) or not set(stored) <= set(initializers):
        raise TernedgeError(f"layer {node.name!r} does not have the inputs and output of {node.op_type}")
    tensors = {
        name: numpy_helper.to_array(initializers[source])
        for name, source in zip(operator.tensors, stored, strict=True)
    }
    return Layer(
        node.name, operator, {a.name: helper.get_attribute_value(a) for a in node.attribute}, tensors
    )


def port_info(name: str, port: str, rank: int | None = None) -> ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(PORT_DTYPE[port]))
    return helper.make_tensor_value_info(name, element, None if rank is None else [None] * rank)


def single_layer_model(layer: Layer, rank: int) -> ModelProto:
    """A bare model, without metadata, that applies one layer to operands of any size."""
    operator = layer.operator
    inputs = [port_info(name, operator.source, rank) for name in operator.operands]
    graph = helper.make_graph([], layer.name, inputs, [port_info("y", operator.result)])
    graph.node.append(layer_node(layer, operator.operands, "y", Initializers(graph)))
    return helper.make_model(
        graph, functions=function_bodies([operator]), opset_imports=OPSET_IMPORTS, ir_version=IR_VERSION
    )
