"""Each of our operators in standard ONNX, which is what runs where the kernel library is absent.

Everything that depends only on constants is folded as onnxruntime loads the file. What remains are its
fast quantized operators, whose transposes cancel once it moves them to channels last.
"""

from collections.abc import Iterable

import numpy as np
from onnx import FunctionProto

from ternedge.format.operators import (
    DOMAIN,
    EXP2_SCALES,
    EXP2_TERMS,
    LEAST_EXPONENT,
    LOG2_E,
    SMALLEST_ROW_PEAK,
    TOP_CODE,
    WINDOW,
    Operator,
)
from ternedge.format.packing import TRIT_TABLE, TRITS_PER_BYTE
from ternedge.graph.function_builder import Body, Forwarded

_ONE = np.float32(1)
_CHANNELS_FIRST = [0, 3, 1, 2]
_CHANNELS_LAST = [0, 2, 3, 1]
_WINDOW = {name: Forwarded(name) for name in WINDOW}


def function_bodies(operators: Iterable[Operator]) -> list[FunctionProto]:
    """The functions that a file with these operators must hold, in a fixed order."""
    used = sorted(set(operators), key=lambda operator: operator.name)
    functions = [_unpack()] if any(op.packed and "weights" in op.tensors for op in used) else []
    for operator in used:
        body = Body()
        _BODIES[operator.kind](body, operator)
        inputs = [*operator.operands, *operator.tensors]
        functions.append(body.finish(operator.name, inputs, operator.attributes))
    return functions


def _unpack() -> FunctionProto:
    body = Body()
    trits = body.Gather(TRIT_TABLE, body.cast("packed", "int32"))
    padded_width = body.Mul(body.Shape("packed", start=-1), TRITS_PER_BYTE)
    rows = body.Reshape(trits, body.Concat(body.Shape("packed", end=-1), padded_width, axis=0), allowzero=1)
    body.Slice(rows, [0], body.Unsqueeze("width", [0]), [-1])
    return body.finish("Unpack", ["packed", "width"])


def _weights(body: Body, operator: Operator, stored: str = "weights") -> str:
    return body.Unpack(stored, body.attribute("fan_in"), domain=DOMAIN) if operator.packed else stored


def _factor(body: Body, operator: Operator, weights: str) -> tuple[str, np.generic]:
    """Weights and their zero point, as an integer product takes them.

    Without VNNI, onnxruntime adds pairs of uint8 x int8 products in 16 bits. Trits cannot overflow
    that. 8-bit weights can, so they go in as uint8, for which it widens first.
    """
    if operator.packed:
        return weights, np.int8(0)
    return body.cast(body.Add(body.cast(weights, "int32"), np.int32(128)), "uint8"), np.uint8(128)


def _zero(body: Body, name: str, dtype: str = "uint8") -> str:
    return body.cast(body.attribute(name), dtype)


def _narrow(body: Body, codes: str, port: str) -> str:
    return body.Clip(codes, "", np.uint8(TOP_CODE[port])) if port == "t3" else codes


def _scale_sums(body: Body, sums: str) -> str:
    return body.Mul(body.Add(sums, "bias"), "multiplier")


def _linear(body: Body, operator: Operator) -> None:
    weights, weight_zero = _factor(body, operator, body.Transpose(_weights(body, operator)))
    if operator.source == "dyn":
        peak = body.Max(body.ReduceMax(body.Abs("x"), [-1]), np.float32(SMALLEST_ROW_PEAK))
        step = body.Div(peak, np.float32(127))
        codes = body.QuantizeLinear(body.Div("x", step), _ONE, np.uint8(128))
        sums = body.MatMulInteger(codes, weights, np.uint8(128), weight_zero)
        _scale_sums(body, body.Mul(body.cast(sums, "float32"), step))
        return
    zero = _zero(body, "input_zero")
    x = body.Mul(body.Sub("x", "centre"), "gain") if operator.source == "std" else "x"
    codes = x if operator.source in TOP_CODE else body.QuantizeLinear(x, body.attribute("input_scale"), zero)
    sums = body.MatMulInteger(codes, weights, zero, weight_zero)
    if operator.result == "f32":
        _scale_sums(body, body.cast(sums, "float32"))
    else:
        scaled = body.Mul(body.cast(body.Add(sums, "bias"), "float32"), "multiplier")
        _narrow(body, body.QuantizeLinear(scaled, _ONE, _zero(body, "output_zero")), operator.result)


def _conv(body: Body, operator: Operator) -> None:
    shape = body.Concat([0], body.attribute("kernel_shape"), [-1], axis=0)
    filters = body.Transpose(body.Reshape(_weights(body, operator), shape), perm=_CHANNELS_FIRST)
    filters, filter_zero = _factor(body, operator, filters)
    image = body.Transpose("x", perm=_CHANNELS_FIRST)
    window = {**_WINDOW, "group": Forwarded("group")}
    if operator.result != "f32":
        source = (image, _ONE, _zero(body, "input_zero"))
        weights = (filters, "multiplier", body.Expand(filter_zero, body.Shape("multiplier")))
        codes = body.QLinearConv(*source, *weights, _ONE, _zero(body, "output_zero"), "bias", **window)
        _narrow(body, body.Transpose(codes, perm=_CHANNELS_LAST), operator.result)
        return
    if operator.packed:
        # A float convolution of small integers is exact, and several times faster than ConvInteger.
        # Round stops the optimiser from folding the bias and the multiplier into it.
        centred = body.Sub(body.cast(image, "float32"), _zero(body, "input_zero", "float32"))
        sums = body.Round(body.Conv(centred, body.cast(filters, "float32"), **window))
    else:
        zeros = (_zero(body, "input_zero"), filter_zero)
        sums = body.cast(body.ConvInteger(image, filters, *zeros, **window), "float32")
    _scale_sums(body, body.Transpose(sums, perm=_CHANNELS_LAST))


def _embedding(body: Body, operator: Operator) -> None:
    rows = _weights(body, operator, body.Gather("weights", "x"))
    body.Mul(body.cast(rows, "float32"), body.Unsqueeze(body.Gather("multiplier", "x"), [-1]))


def _quantize(body: Body, operator: Operator) -> None:
    codes = body.QuantizeLinear("x", body.attribute("input_scale"), _zero(body, "input_zero"))
    _narrow(body, codes, operator.result)


def _lookup(body: Body, operator: Operator) -> None:
    # Gather would call memcpy once per entry.
    entries = body.GatherElements("table", body.cast(body.Reshape("x", [-1]), "int32"))
    body.Reshape(entries, body.Shape("x"), allowzero=1)


def _add(body: Body, operator: Operator) -> None:
    terms = [body.DequantizeLinear(x, body.attribute(f"{x}_scale"), _zero(body, f"{x}_zero")) for x in "ab"]
    body.QuantizeLinear(body.Add(*terms), _ONE, _zero(body, "output_zero"))


def _max_pool(body: Body, operator: Operator) -> None:
    body.Transpose(body.MaxPool(body.Transpose("x", perm=_CHANNELS_FIRST), **_WINDOW), perm=_CHANNELS_LAST)


def _mean(body: Body, operator: Operator) -> None:
    axes = body.attribute("axes")
    sums = body.ReduceSum(body.Sub(body.cast("x", "int64"), body.attribute("input_zero")), axes)
    count = body.ReduceProd(body.Gather(body.Shape("x"), axes))
    body.Mul(body.Div(body.cast(sums, "float32"), body.cast(count, "float32")), body.attribute("input_scale"))


def _softmax(body: Body, operator: Operator) -> None:
    least, (series, *terms) = np.float32(LEAST_EXPONENT), np.array(EXP2_TERMS, np.float32)
    power = body.Max(body.Mul(body.Sub("x", body.ReduceMax("x", [-1])), np.float32(LOG2_E)), least)
    whole = body.Round(power)
    fraction = body.Sub(power, whole)
    for term in terms:
        series = body.Add(body.Mul(fraction, series), term)
    scale = body.Gather(np.array(EXP2_SCALES, np.float32), body.cast(body.Sub(whole, least), "int32"))
    scaled = body.Mul(series, scale)
    body.Div(scaled, body.cast(body.ReduceSum(body.cast(scaled, "int64"), [-1]), "float32"))


_BODIES = {
    "Linear": _linear,
    "Conv": _conv,
    "Embedding": _embedding,
    "Quantize": _quantize,
    "Lookup": _lookup,
    "Add": _add,
    "MaxPool": _max_pool,
    "Mean": _mean,
    "Softmax": _softmax,
}
