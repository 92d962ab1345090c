"""Turning a finished graph into the bytes of a file."""

import msgspec
from onnx import GraphProto, ModelProto, StringStringEntryProto, helper, inliner

from ternedge.errors import TernedgeError
from ternedge.format.envelope import DIGEST_KEY, MANIFEST_KEY, VERSION_KEY, content_digest
from ternedge.format.limits import MAX_FILE_BYTES
from ternedge.format.manifest import FORMAT_VERSION, Manifest
from ternedge.format.operators import DOMAIN, IR_VERSION, OPERATORS
from ternedge.graph.bodies import function_bodies
from ternedge.graph.function_builder import OPSET_IMPORTS


def file_content(graph: GraphProto, manifest: Manifest, inline: bool = False) -> bytes:
    """With `inline`, standard operators replace our nodes, for consumers that cannot call functions."""
    if sum(len(tensor.raw_data) for tensor in graph.initializer) > MAX_FILE_BYTES - 2**24:
        raise TernedgeError("the file would be larger than 2 GB, the limit; ternarize more of the layers")
    functions = function_bodies(OPERATORS[node.op_type] for node in graph.node if node.domain == DOMAIN)
    model = helper.make_model(
        graph,
        functions=functions,
        opset_imports=OPSET_IMPORTS,
        ir_version=IR_VERSION,
        producer_name="ternedge",
    )
    if inline:
        model = inliner.inline_local_functions(model)
        del model.opset_import[1:]
    metadata = {VERSION_KEY: str(FORMAT_VERSION), MANIFEST_KEY: msgspec.json.encode(manifest).decode()}
    helper.set_model_props(model, metadata)
    return seal(model)


def seal(model: ModelProto) -> bytes:
    """Store the digest of the model as it now is, and serialize it."""
    kept = [(entry.key, entry.value) for entry in model.metadata_props if entry.key != DIGEST_KEY]
    kept.append((DIGEST_KEY, content_digest(model.SerializeToString(deterministic=True))))
    del model.metadata_props[:]
    model.metadata_props.extend(StringStringEntryProto(key=key, value=value) for key, value in kept)
    return model.SerializeToString(deterministic=True)
