"""A finalized model as an ONNX graph. Torch's exporter translates all but our own layers."""

import re
from collections.abc import Sequence

import onnx
import torch
from onnx import GraphProto, ValueInfoProto
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch.export import Dim

from ternedge.errors import TernedgeError, first_line
from ternedge.format.manifest import TensorSpec
from ternedge.format.operators import DOMAIN, OPSET
from ternedge.graph.nodes import Initializers, layer_node
from ternedge.nn.finalized import FinalizedModel
from ternedge.nn.lowering.capture import quietly


def translate(
    model: FinalizedModel,
    example: tuple[torch.Tensor, ...],
    inputs: Sequence[TensorSpec],
    output_names: Sequence[str],
) -> GraphProto:
    dynamic = [
        {axis: Dim.AUTO for axis, size in enumerate(spec.shape) if isinstance(size, str)} for spec in inputs
    ]
    try:
        with quietly():
            program = torch.onnx.export(
                model.program,
                example,
                input_names=[spec.name for spec in inputs],
                output_names=output_names,
                dynamic_shapes=dynamic,
                opset_version=OPSET,
                verbose=False,
            )
    except Exception as error:  # the exporter wraps some failures and not others
        raise _untranslatable(model, error) from error
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # they hold source paths
    graph = program.model_proto.graph
    graph.name = "ternedge"
    _fill_in_layers(graph, model)
    _name_axes(graph, inputs)
    for item in (*graph.input, *graph.output, *graph.value_info, *graph.initializer):
        item.ClearField("metadata_props")
    return graph


def trim(graph: GraphProto) -> None:
    """Keep only the types that onnxruntime cannot infer, which are those of our nodes."""
    ours = {node.output[0] for node in graph.node if node.domain == DOMAIN}
    kept = [value for value in graph.value_info if value.name in ours]
    del graph.value_info[:]
    graph.value_info.extend(kept)


def value_spec(value: ValueInfoProto, tolerance: float) -> TensorSpec:
    tensor = value.type.tensor_type
    shape = tuple(size.dim_param or size.dim_value for size in tensor.shape.dim)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
    return TensorSpec(value.name, dtype, shape, tolerance=tolerance)  # type: ignore[arg-type]


def _fill_in_layers(graph: GraphProto, model: FinalizedModel) -> None:
    layers, initializers = {module.name: module for module in model.integer_layers()}, Initializers(graph)
    for node in graph.node:
        if node.domain == DOMAIN:
            layer = layers[node.attribute[0].s.decode()].layer()
            node.CopyFrom(layer_node(layer, list(node.input), node.output[0], initializers))
        elif node.domain:
            raise TernedgeError(f"the model uses {node.domain}::{node.op_type}, which is not standard ONNX")
        else:
            node.ClearField("name")


def _name_axes(graph: GraphProto, inputs: Sequence[TensorSpec]) -> None:
    """Our names in place of the tracer's symbols, which differ from run to run."""
    names: dict[object, str] = {}
    for value, spec in zip(graph.input, inputs, strict=True):
        for size, name in zip(value.type.tensor_type.shape.dim, spec.shape, strict=True):
            if isinstance(name, str):
                if not size.dim_param:
                    raise TernedgeError(
                        f"the exporter fixed the {name} axis of {spec.name}: leave it out of dynamic_axes"
                    )
                names.setdefault(size.dim_param, name)
                size.dim_param = name
    for value in (*graph.output, *graph.value_info):
        for size in value.type.tensor_type.shape.dim:
            if not size.HasField("dim_value"):
                size.dim_param = names.setdefault(size.dim_param or object(), f"axis_{len(names)}")


def _untranslatable(model: FinalizedModel, error: BaseException) -> TernedgeError:
    while error.__cause__ is not None:
        error = error.__cause__
    advice = "Replace it with operators that torch.onnx.export supports, or move it outside the model"
    if found := re.search(r"No ONNX function found for <OpOverload\(op='([\w.]+)'", str(error)):
        stem = found[1].rpartition(".")[2]
        places = (node.meta.get("place") for node in model.program.graph.nodes if stem in str(node.target))
        place = next(filter(None, places), "the model")
        return TernedgeError(f"cannot export {place}: ONNX has no form of {found[1]}. {advice}")
    return TernedgeError(f"cannot export the model: {first_line(error)[:300]}. {advice}")
