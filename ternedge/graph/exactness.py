"""Which outputs are the same bits everywhere, and what tolerance the others are held to.

A value is exact if its inputs are, and its operator only moves, compares or selects values, works on
integers, or is one correctly rounded IEEE operation. Float sums depend on their order, and transcendental
functions on the maths library.
"""

from enum import IntEnum

from onnx import GraphProto, NodeProto, TensorProto

from ternedge.format.operators import DOMAIN

_EXACT = frozenset(
    """Abs Add And ArgMax ArgMin Cast CastLike Ceil Clip Concat Constant ConstantOfShape DepthToSpace Div Equal
    Expand Flatten Floor Gather GatherElements GatherND Greater GreaterOrEqual Identity IsInf IsNaN LeakyRelu
    Less LessOrEqual Max MaxPool Min Mul Neg Not Or PRelu Pad ReduceMax ReduceMin Relu Reshape Round Sign Slice
    SpaceToDepth Split Squeeze Sub Tile Transpose Trilu Unsqueeze Where Xor""".split()  # noqa: SIM905
)
_INTEGERS = frozenset(
    getattr(TensorProto, name) for name in ("BOOL", "UINT8", "INT8", "INT16", "INT32", "INT64")
)


class _Drift(IntEnum):
    NONE = 0
    LAST_BITS = 1
    CODES = 2  # a last bit may have moved a value across a rounding boundary


_TOLERANCE = {_Drift.NONE: 0.0, _Drift.LAST_BITS: 1e-4, _Drift.CODES: 0.1}


def output_tolerances(graph: GraphProto) -> tuple[list[float], tuple[str, ...]]:
    """The tolerance of each output, and the operators that made one necessary."""
    types = {value.name: value.type.tensor_type.elem_type for value in [*graph.input, *graph.value_info]}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    drift: dict[str, _Drift] = {}
    inexact = set()
    for node in graph.node:
        if node.op_type in ("Shape", "Size"):
            continue
        level = max((drift.get(name, _Drift.NONE) for name in node.input), default=_Drift.NONE)
        if node.domain == DOMAIN:
            level = _Drift.CODES if level else level
        elif not _is_exact(node, types):
            level = max(level, _Drift.LAST_BITS)
            inexact.add(node.op_type)
        drift.update(dict.fromkeys(node.output, level))
    return [_TOLERANCE[drift.get(value.name, _Drift.NONE)] for value in graph.output], tuple(sorted(inexact))


def _is_exact(node: NodeProto, types: dict[str, int]) -> bool:
    if node.op_type == "Resize":
        return all(attribute.s == b"nearest" for attribute in node.attribute if attribute.name == "mode")
    on_integers = all(types.get(name) in _INTEGERS for name in node.input if name)
    return node.op_type in _EXACT or (on_integers and node.op_type not in ("If", "Loop", "Scan"))
