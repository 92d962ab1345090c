"""The float32 network of a file's architecture, to time it against.

Layers, shapes and the pattern of weights are the file's. Its scales are not: each layer keeps the spread
of its input instead, which costs the same time and needs no operator that a float model would lack.
"""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from ternedge.format.layer import Layer
from ternedge.format.operators import DOMAIN, IR_VERSION, OPSET, WINDOW
from ternedge.graph.reading import ModelFile


def make_float_twin(file: ModelFile) -> onnx.ModelProto:
    original = file.proto.graph
    graph = helper.make_graph([], "float twin", original.input, original.output)
    for node in original.node:
        if node.domain == DOMAIN:
            writer = _Writer(graph, node.output[0])
            layer = file.layers[node.name]
            operands = [
                writer.add("Cast", x, to=TensorProto.FLOAT)
                for x in node.input[: len(layer.operator.operands)]
            ]
            result = _translate(writer, layer, node.input[:1] if layer.operator.source == "i64" else operands)
            graph.node.append(helper.make_node("Identity", [result], node.output))
        else:
            graph.node.append(node)
            if node.op_type == "Cast" and node.attribute[0].i == TensorProto.UINT8:
                graph.node[-1].attribute[0].i = TensorProto.FLOAT
    used = {name for node in graph.node for name in node.input}
    for tensor in original.initializer:
        if tensor.name in used:
            array = numpy_helper.to_array(tensor)
            is_codes = array.dtype == np.uint8
            graph.initializer.append(
                numpy_helper.from_array(array.astype(np.float32), tensor.name) if is_codes else tensor
            )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)


class _Writer:
    """Appends the nodes that stand for one layer. An array among a node's inputs becomes an initializer."""

    def __init__(self, graph: onnx.GraphProto, prefix: str) -> None:
        self._graph, self._prefix = graph, prefix

    def add(self, op_type: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        name = f"{self._prefix}/{op_type}{len(self._graph.node)}"
        sources = [x if isinstance(x, str) else f"{name}:{place}" for place, x in enumerate(inputs)]
        for source, x in zip(sources, inputs, strict=True):
            if isinstance(x, np.ndarray):
                self._graph.initializer.append(numpy_helper.from_array(x, source))
        self._graph.node.append(helper.make_node(op_type, sources, [name], name, **attributes))
        return name

    def add_channels_first(self, op_type: str, x: str, *constants: np.ndarray, **attributes: Any) -> str:
        """onnxruntime cancels the transposes of neighbouring layers."""
        result = self.add(op_type, self.add("Transpose", x, perm=[0, 3, 1, 2]), *constants, **attributes)
        return self.add("Transpose", result, perm=[0, 2, 3, 1])


def _translate(writer: _Writer, layer: Layer, operands: list[str]) -> str:
    attributes, x = layer.attributes, operands[0]
    window = {name: attributes.get(name) for name in WINDOW}
    match layer.operator.kind:
        case "Linear":
            weights = _float_weights(layer)
            if layer.operator.source == "std":
                x = writer.add("Mul", writer.add("Sub", x, layer.tensors["centre"]), layer.tensors["gain"])
            x = writer.add("Add", writer.add("MatMul", x, weights.T), _bias(weights))
        case "Conv":
            weights = _float_weights(layer)
            filters = weights.reshape(len(weights), *attributes["kernel_shape"], -1).transpose(0, 3, 1, 2)
            x = writer.add_channels_first(
                "Conv", x, filters, _bias(weights), group=attributes["group"], **window
            )
        case "Embedding":
            x = writer.add("Gather", _float_weights(layer), x)
        case "Add":
            x = writer.add("Add", *operands)
        case "MaxPool":
            x = writer.add_channels_first("MaxPool", x, **window)
        case "Mean":
            x = writer.add("ReduceMean", x, np.array(attributes["axes"], np.int64))
        case "Softmax":
            x = writer.add("Softmax", x)
        case "Lookup" if not _only_rescales(layer.tensors["table"]):
            x = writer.add("Sigmoid", x)  # the table does not say which function it was; this one is cheap
    # Codes that begin at zero are how the file writes a ReLU.
    return writer.add("Relu", x) if attributes.get("output_zero") == 0 else x


def _float_weights(layer: Layer) -> np.ndarray:
    weights = layer.weights().astype(np.float32)
    weights /= np.maximum(np.linalg.norm(weights, axis=1, keepdims=True), 1)
    return weights


def _bias(weights: np.ndarray) -> np.ndarray:
    return np.full(len(weights), 0.1, np.float32)


def _only_rescales(table: np.ndarray) -> bool:
    """Whether the table is a straight line to within a code, but for where it is clipped."""
    values = table.astype(np.float64)
    inner = values[(values > values.min()) & (values < values.max())]
    line = np.linspace(inner[0], inner[-1], len(inner)) if len(inner) else inner
    return bool(np.allclose(inner, line, rtol=0, atol=np.ptp(values) / 100 + (table.dtype == np.uint8)))
