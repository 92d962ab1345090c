"""Choosing a file's probe inputs, and recording torch's answers to them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ternedge.errors import TernedgeError
from ternedge.format.manifest import BATCH, Probe, SelfCheck, TensorSpec
from ternedge.format.probes import probe_inputs, stored_part
from ternedge.nn.finalized import FinalizedModel

_ROWS, _ROWS_IF_LARGE, _LARGE_ROW = 8, 2, 2**14
_LONGEST_SEQUENCE = 32
_SEEDS = 8


def make_self_check(model: FinalizedModel, example: Sequence[np.ndarray]) -> SelfCheck:
    """Of the example, only the shapes and the orders of magnitude go in."""
    rows = _ROWS if max(x[:1].size if x.ndim else 1 for x in example) < _LARGE_ROW else _ROWS_IF_LARGE
    probes = tuple(_probe(spec, x, rows) for spec, x in zip(model.inputs, example, strict=True))
    for seed in range(_SEEDS):  # a random mask may hide a whole row, which gives NaN
        check = SelfCheck(seed, probes)
        try:
            outputs = model.answers(*probe_inputs(check, model.inputs))
        except (RuntimeError, IndexError) as error:
            raise TernedgeError(
                f"the model fails on random inputs in the example's range: {error}"
            ) from error
        if all(np.isfinite(output).all() for output in outputs):
            return replace(check, answers=tuple(stored_part(output).tobytes() for output in outputs))
    raise TernedgeError(
        "the model answers random inputs in the example's range with NaN, so it cannot check itself"
    )


def _probe(spec: TensorSpec, x: np.ndarray, rows: int) -> Probe:
    shape = []
    for axis, size in zip(spec.shape, x.shape, strict=True):
        if isinstance(axis, str):
            size = (
                rows
                if axis.startswith(BATCH)
                else min(size, _LONGEST_SEQUENCE)
                if axis.startswith("sequence")
                else size
            )
            size = int(np.clip(size, *spec.axis_limits.get(axis, (size, size))))
        shape.append(size)
    if spec.limits:
        return Probe(tuple(shape), *spec.limits)
    if x.dtype.kind != "f":  # inwards, as a larger integer might index past the end of something
        return Probe(tuple(shape), -_power_below(-int(x.min())), _power_below(int(x.max())))
    low, high = -_power_above(-float(x.min())), _power_above(float(x.max()))
    return Probe(tuple(shape), *((low, high) if low < high else (-1, 1)))


def _power_above(value: float) -> float:
    return 2.0 ** min(math.ceil(math.log2(value)), 120) if value > 0 else 0


def _power_below(value: int) -> int:
    return 1 << value.bit_length() - 1 if value > 0 else 0
