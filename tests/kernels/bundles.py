"""Many cases as one model without function bodies, so that nothing but the kernels can run it."""

from dataclasses import replace

import numpy as np
from onnx import helper

from ternedge.format.operators import IR_VERSION
from ternedge.graph.function_builder import OPSET_IMPORTS
from ternedge.graph.nodes import Initializers, layer_node, port_info
from ternedge.parity.reference import apply_layer


def bare_model(layers):
    """Layer `i` reads `x{i}`, or `a{i}` and `b{i}`, and writes `y{i}`."""
    graph = helper.make_graph([], "cases", [], [])
    initializers = Initializers(graph)
    for index, layer in enumerate(layers):
        operands = [f"{name}{index}" for name in layer.operator.operands]
        graph.input.extend(port_info(name, layer.operator.source) for name in operands)
        graph.output.append(port_info(f"y{index}", layer.operator.result))
        graph.node.append(
            layer_node(replace(layer, name=f"case{index}"), operands, f"y{index}", initializers)
        )
    return helper.make_model(graph, opset_imports=OPSET_IMPORTS, ir_version=IR_VERSION)


def save_bundle(cases, path):
    """The model, its inputs and the reference's answers, as `replay.py` reads them."""
    arrays = {"model": np.frombuffer(bare_model(layer for layer, _ in cases).SerializeToString(), np.uint8)}
    for index, (layer, operands) in enumerate(cases):
        arrays |= {f"{name}{index}": x for name, x in zip(layer.operator.operands, operands, strict=True)}
        arrays[f"y{index}"] = apply_layer(layer, *operands)
    np.savez(path, **arrays)
    return path
