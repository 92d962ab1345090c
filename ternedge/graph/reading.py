"""Reading a file's graph back as checked layers."""

import math
from dataclasses import dataclass

import onnx
from google.protobuf.message import DecodeError

from ternedge.errors import TernedgeError, first_line
from ternedge.files import PathLike
from ternedge.format.envelope import Envelope, read_envelope, require_intact
from ternedge.format.layer import Layer
from ternedge.format.manifest import Manifest
from ternedge.format.operators import DOMAIN
from ternedge.graph.nodes import read_layer


@dataclass(frozen=True)
class ModelFile:
    """`layers` holds the nodes of our domain by name, in the order in which they run."""

    proto: onnx.ModelProto
    manifest: Manifest
    layers: dict[str, Layer]


def read_model(path: PathLike) -> ModelFile:
    envelope = read_envelope(path)
    require_intact(envelope, path)
    return parse_model(envelope, path)


def parse_model(envelope: Envelope, path: PathLike) -> ModelFile:
    """Checks the structure, whether or not the digest matches."""
    try:
        proto = onnx.ModelProto.FromString(envelope.content)
        for tensor in proto.graph.initializer:
            _check_storage(tensor)
        onnx.checker.check_model(envelope.content)
        _check_interface(proto.graph, envelope.manifest)
        initializers = {tensor.name: tensor for tensor in proto.graph.initializer}
        nodes = [node for node in proto.graph.node if node.domain == DOMAIN]
        layers = {node.name: read_layer(node, initializers) for node in nodes}
        if len(layers) != len(nodes):
            raise TernedgeError("two layers have the same name")
    except (
        TernedgeError,
        DecodeError,
        onnx.checker.ValidationError,
        ValueError,
        TypeError,
        KeyError,
    ) as error:
        raise TernedgeError(f"{path} is not a valid ternedge model: {first_line(error)}") from error
    return ModelFile(proto, envelope.manifest, layers)


def _check_storage(tensor: onnx.TensorProto) -> None:
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        raise TernedgeError(f"tensor {tensor.name!r} refers to another file")
    declared = math.prod(tensor.dims) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    if declared != len(tensor.raw_data):
        raise TernedgeError(
            f"tensor {tensor.name!r} declares {declared:,} bytes and holds {len(tensor.raw_data):,}"
        )


def _check_interface(graph: onnx.GraphProto, manifest: Manifest) -> None:
    for values, specs in ((graph.input, manifest.inputs), (graph.output, manifest.outputs)):
        if [value.name for value in values] != [spec.name for spec in specs]:
            raise TernedgeError("its inputs and outputs are not those that its metadata lists")
