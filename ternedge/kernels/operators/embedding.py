"""Embedding, read straight from the file's packed bytes."""

from ternedge.format.packing import TRITS_PER_BYTE
from ternedge.kernels.builder.arithmetic import between, select
from ternedge.kernels.builder.flow import routine, span
from ternedge.kernels.builder.memory import store_first
from ternedge.kernels.builder.values import F32, I32, I64, Value
from ternedge.kernels.host import STATUS, input_tensor, output_data, require
from ternedge.kernels.instruction_sets import InstructionSet
from ternedge.kernels.operators.weights import digits_of
from ternedge.kernels.plan import Plan


@routine(STATUS)
def run_embedding(plan: Plan, context: Value, _: str, isa: InstructionSet) -> None:
    x = input_tensor(context, 0, "int64")
    fan_in, entries, row_bytes = plan.fan_in, plan.outputs, plan.row_bytes
    x.shape[x.rank] = fan_in
    x.rank += 1
    y = output_data(context, x).view(F32)
    for row in span(0, x.count):
        given = x.data.view(I64)[row]
        require(between(given, 0 - entries, entries - 1), "an index is out of range")
        entry = select(given < 0, given + entries, given)
        packed, multiplier = plan.weights + entry * row_bytes, plan.multiplier[entry]
        for index in span(0, row_bytes):
            start = index * TRITS_PER_BYTE
            values = (digits_of(packed[index]).to(I32) - 1).to(F32) * multiplier
            store_first(y + row * fan_in + start, values, fan_in - start, isa.masked)
