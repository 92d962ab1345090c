"""From floats to codes, and the final step of every layer with weights."""

from ternedge.format.operators import TOP_CODE
from ternedge.kernels.builder.arithmetic import larger, smaller
from ternedge.kernels.builder.memory import CACHE_LINE, load_first, prefetch, store_first
from ternedge.kernels.builder.values import F32, I8, I32, Operand, Value, size_of
from ternedge.kernels.instruction_sets import InstructionSet
from ternedge.kernels.plan import Plan

# Floats of this size have no fraction, so adding it rounds halves to even and leaves the integer in the low bits.
_ROUNDER = 1.5 * 2**23


def to_codes(values: Value, zero: Value, port: str, isa: InstructionSet) -> Value:
    """`clip(round(values) + zero, 0, top)`. NaN gives code 0."""
    clipped = smaller(larger(values, (0 - zero).to(F32)), (TOP_CODE[port] - zero).to(F32))
    return isa.low_bytes((clipped + _ROUNDER).view(I32)) + zero.to(I8)


class FinalStep:
    """The final step for `lanes` outputs from `column` on, of which `room` exist. Loads its constants once."""

    def __init__(
        self,
        plan: Plan,
        offsets: Value,
        result: str,
        column: Value,
        lanes: int,
        room: Value,
        isa: InstructionSet,
    ) -> None:
        self._result, self._room, self._isa, self._zero = result, room, isa, plan.output_zero
        self._offsets = (offsets + column).load(lanes)
        self._multiplier = load_first(plan.multiplier + column, lanes, room, isa.masked)
        if result == "f32":
            self._bias = load_first(plan.bias.view(F32) + column, lanes, room, isa.masked)

    def store(self, y: Value, index: Value, totals: Value, row_step: Operand = 1.0) -> None:
        sums = (totals + self._offsets).to(F32)
        if self._result == "f32":
            target, values = y.view(F32), (sums * row_step + self._bias) * self._multiplier
        else:
            target, values = y, to_codes(sums * self._multiplier, self._zero, self._result, self._isa)
        # Rows lie too far apart for the CPU to see that the next tile's outputs follow these.
        for line in range(0, size_of(values.type), CACHE_LINE):
            prefetch((target + index).view(I8) + (2 * CACHE_LINE + line), level=2)
        store_first(target + index, values, self._room, self._isa.masked)
