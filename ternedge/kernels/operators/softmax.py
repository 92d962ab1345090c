"""Softmax along the last axis, in the contract's order of operations."""

import math

from ternedge.format.operators import EXP2_TERMS, LEAST_EXPONENT, LOG2_E, SUM_BITS
from ternedge.kernels.builder.arithmetic import across, lanes_of, lanewise, larger, select
from ternedge.kernels.builder.flow import routine, span
from ternedge.kernels.builder.memory import load_first, store_first
from ternedge.kernels.builder.values import F32, I32, I64, Value, Variable, vector
from ternedge.kernels.host import STATUS, input_tensor, output_data, require
from ternedge.kernels.instruction_sets import InstructionSet
from ternedge.kernels.plan import Plan

_LANES = 8
_EXPONENT_BIAS, _FRACTION_BITS = 127, 23


def _scaled_exp(gaps: Value) -> Value:
    power = larger(gaps * LOG2_E, LEAST_EXPONENT)
    whole = lanewise("roundeven", power)
    series = (power - whole) * EXP2_TERMS[0] + EXP2_TERMS[1]
    for term in EXP2_TERMS[2:]:
        series = (power - whole) * series + term
    scale = ((whole.to(I32) + (SUM_BITS + _EXPONENT_BIAS)) << _FRACTION_BITS).view(F32)
    return select(whole > LEAST_EXPONENT, series * scale, 0)


def _row(x: Value, y: Value, width: Value, masked: bool) -> None:
    def logits(index: Value) -> Value:
        real = lanes_of(I64, range(_LANES)) < width - index
        return select(real, load_first(x + index, _LANES, width - index, masked), -math.inf)

    peaks, sums = Variable(-math.inf, vector(F32, _LANES)), Variable(0, vector(I64, _LANES))
    for index in span(0, width, _LANES):
        peaks.set(larger(logits(index), peaks))
    peak = across("fmax", peaks)
    for index in span(0, width, _LANES):
        terms = _scaled_exp(logits(index) - peak)
        sums.set(sums + terms.to(I64))
        store_first(y + index, terms, width - index, masked)
    total = across("add", sums).to(F32)
    for index in span(0, width, _LANES):
        store_first(
            y + index, load_first(y + index, _LANES, width - index, masked) / total, width - index, masked
        )


@routine(STATUS)
def run_softmax(plan: Plan, context: Value, _: str, isa: InstructionSet) -> None:
    x = input_tensor(context, 0, "float32")
    require(x.rank >= 1, "its input must have at least one axis")
    y, width = output_data(context, x).view(F32), x.shape[x.rank - 1]
    for start in span(0, x.count, width):
        _row(x.data.view(F32) + start, y + start, width, isa.masked)
