"""Our operators in plain numpy, as `format.operators` states them. Slow, obvious and independent."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ternedge.format.layer import Layer
from ternedge.format.operators import (
    EXP2_TERMS,
    LEAST_EXPONENT,
    LOG2_E,
    SMALLEST_ROW_PEAK,
    SUM_BITS,
    TOP_CODE,
    WINDOW,
)


def apply_layer(layer: Layer, *operands: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):  # a value too large for float32 saturates like any other
        return _KINDS[layer.operator.kind](layer, *operands)


def _codes(values: np.ndarray, zero: int, port: str) -> np.ndarray:
    return np.clip(np.rint(values) + np.float32(zero), 0, TOP_CODE[port]).astype(np.uint8)


def _quantize(layer: Layer, x: np.ndarray, port: str = "") -> np.ndarray:
    scale, zero = layer.attributes["input_scale"], layer.attributes["input_zero"]
    return _codes(x / np.float32(scale), zero, port or layer.operator.result)


def _centred(layer: Layer, codes: np.ndarray) -> np.ndarray:
    """As float64, whose matrix product is fast, and exact for integers of this size."""
    return codes.astype(np.float64) - layer.attributes["input_zero"]


def _final_step(layer: Layer, sums: np.ndarray) -> np.ndarray:
    bias, multiplier = layer.tensors["bias"], layer.tensors["multiplier"]
    if layer.operator.result == "f32":
        return (sums.astype(np.float32) + bias) * multiplier
    scaled = (sums + bias).astype(np.float32) * multiplier
    return _codes(scaled, layer.attributes["output_zero"], layer.operator.result)


def _dot(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    sums = rows.reshape(-1, rows.shape[-1]).astype(np.float64, copy=False) @ weights.T.astype(np.float64)
    return sums.reshape(*rows.shape[:-1], len(weights)) + 0.0  # an integer sum has no negative zero


def _linear(layer: Layer, x: np.ndarray) -> np.ndarray:
    if layer.operator.source == "dyn":
        peak = np.maximum(np.abs(x).max(axis=-1, keepdims=True), np.float32(SMALLEST_ROW_PEAK))
        step = peak / np.float32(127)
        return _final_step(layer, _dot(np.rint(x / step), layer.weights()).astype(np.float32) * step)
    if layer.operator.source == "std":
        x = (x - layer.tensors["centre"]) * layer.tensors["gain"]
    codes = x if layer.operator.source in TOP_CODE else _quantize(layer, x, "u8")
    return _final_step(layer, _dot(_centred(layer, codes), layer.weights()))


def _taps(layer: Layer, image: np.ndarray) -> Iterator[np.ndarray]:
    """For each kernel position, what it sees of the zero-padded image: `[n, h', w', c]`."""
    kernel, strides, dilations, pads = (layer.attributes[name] for name in WINDOW)
    padded = np.pad(image, [(0, 0), pads[0::2], pads[1::2], (0, 0)])
    height, width = (padded.shape[1 + axis] - dilations[axis] * (kernel[axis] - 1) for axis in (0, 1))
    for row, column in product(range(kernel[0]), range(kernel[1])):
        top, left = row * dilations[0], column * dilations[1]
        yield padded[:, top : top + height : strides[0], left : left + width : strides[1]]


def _conv(layer: Layer, x: np.ndarray) -> np.ndarray:
    group = layer.attributes["group"]
    patches = np.stack(list(_taps(layer, _centred(layer, x))), axis=3)
    sums = [
        _dot(channels.reshape(*channels.shape[:3], weights.shape[1]), weights)
        for channels, weights in zip(
            np.split(patches, group, -1), np.split(layer.weights(), group), strict=True
        )
    ]
    return _final_step(layer, np.concatenate(sums, axis=-1))


def _embedding(layer: Layer, x: np.ndarray) -> np.ndarray:
    return layer.weights()[x].astype(np.float32) * layer.tensors["multiplier"][x][..., None]


def _add(layer: Layer, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    given = layer.attributes
    total = (a.astype(np.float64) - given["a_zero"]) * given["a_scale"]
    total += (b.astype(np.float64) - given["b_zero"]) * given["b_scale"]
    return _codes(total, given["output_zero"], "u8")


def _mean(layer: Layer, x: np.ndarray) -> np.ndarray:
    axes = tuple(layer.attributes["axes"])
    sums = _centred(layer, x).sum(axis=axes, keepdims=True).astype(np.float32)
    count = np.float32(np.prod([x.shape[axis] for axis in axes]))
    return sums / count * np.float32(layer.attributes["input_scale"])


def _softmax(layer: Layer, x: np.ndarray) -> np.ndarray:
    power = np.maximum((x - x.max(axis=-1, keepdims=True)) * np.float32(LOG2_E), np.float32(LEAST_EXPONENT))
    whole = np.rint(power)
    series = np.polyval(np.array(EXP2_TERMS, np.float32), power - whole)
    scaled = np.ldexp(series, whole.astype(np.int32) + SUM_BITS) * (whole > LEAST_EXPONENT)
    return scaled / scaled.astype(np.int64).sum(axis=-1, keepdims=True).astype(np.float32)


_KINDS: dict = {
    "Linear": _linear,
    "Conv": _conv,
    "Embedding": _embedding,
    "Quantize": _quantize,
    "Lookup": lambda layer, x: layer.tensors["table"][x],
    "Add": _add,
    "MaxPool": lambda layer, x: np.max(list(_taps(layer, x)), axis=0),
    "Mean": _mean,
    "Softmax": _softmax,
}
