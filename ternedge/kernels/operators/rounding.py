"""From floats to codes, and the final step of every layer with weights."""

from ternedge.format.operators import TOP_CODE
from ternedge.kernels.builder.arithmetic import larger, smaller
from ternedge.kernels.builder.memory import load_first, store_first
from ternedge.kernels.builder.values import F32, I8, I32, Operand, Value
from ternedge.kernels.plan import Plan

# Floats of this size have no fraction, so adding it rounds halves to even and leaves the integer in the low bits.
_ROUNDER = 1.5 * 2**23


def to_codes(values: Value, zero: Value, port: str) -> Value:
    """`clip(round(values) + zero, 0, top)`. NaN gives code 0."""
    clipped = smaller(larger(values, (0 - zero).to(F32)), (TOP_CODE[port] - zero).to(F32))
    return (clipped + _ROUNDER).view(I32).to(I8) + zero.to(I8)


class FinalStep:
    """The final step for `lanes` outputs from `column` on, of which `room` exist. Loads its constants once."""

    def __init__(self, plan: Plan, result: str, column: Value, lanes: int, room: Value, masked: bool) -> None:
        self._result, self._room, self._masked, self._zero = result, room, masked, plan.output_zero
        self._offsets = (plan.offsets + column).load(lanes)
        self._multiplier = load_first(plan.multiplier + column, lanes, room, masked)
        if result == "f32":
            self._bias = load_first(plan.bias.view(F32) + column, lanes, room, masked)

    def store(self, y: Value, index: Value, totals: Value, row_step: Operand = 1.0) -> None:
        sums = (totals + self._offsets).to(F32)
        if self._result == "f32":
            target, values = y.view(F32), (sums * row_step + self._bias) * self._multiplier
        else:
            target, values = y, to_codes(sums * self._multiplier, self._zero, self._result)
        store_first(target + index, values, self._room, self._masked)
