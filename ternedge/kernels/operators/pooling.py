"""MaxPool, with channels in lanes."""

from ternedge.format.operators import Operator
from ternedge.kernels.builder.arithmetic import lanewise
from ternedge.kernels.builder.flow import leave, routine, span, when
from ternedge.kernels.builder.memory import store_first
from ternedge.kernels.builder.values import I8, I64, Value, vector
from ternedge.kernels.host import STATUS, input_tensor, require
from ternedge.kernels.instruction_sets import InstructionSet
from ternedge.kernels.jobs import JOB, Job, blocks, new_job, share_rows
from ternedge.kernels.operators.windows import Window, shape_output
from ternedge.kernels.plan import Plan

_TAP_COST = 4


@routine()
def _work(job: Job, worker: Value, isa: InstructionSet) -> None:
    window, y, kind = Window(job), job.y, vector(I8, isa.vector_bytes)
    channels = window.channels

    def combine(largest: Value, codes: Value, _: Value) -> Value:
        return lanewise("umax", largest, codes)

    for first, stop in blocks(job, worker):
        for strip in window.strips(first, stop):
            for channel in span(0, channels, kind.count):
                for row, largest in window.fold(strip, channel, kind, combine, isa.masked):
                    store_first(y + row * channels + channel, largest, channels - channel, isa.masked)


def prepare_max_pool(plan: Plan, _: Operator, isa: InstructionSet) -> None:
    plan.work = _work.address(JOB, I64, isa)


@routine(STATUS)
def run_max_pool(plan: Plan, context: Value, _: str, __: InstructionSet) -> Value:
    x = input_tensor(context, 0, "uint8")
    require(x.rank == 4, "its input must have four axes")
    job = new_job(plan, x)
    shape_output(job, context, x, x.shape[3])
    with when(job.channels == 0):
        leave(0)
    return share_rows(job, context, job.channels * plan.taps * _TAP_COST)
