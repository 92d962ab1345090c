"""MaxPool, with channels in lanes."""

from ternedge.format.operators import Operator
from ternedge.kernels.builder.arithmetic import lanewise
from ternedge.kernels.builder.flow import leave, routine, span, when
from ternedge.kernels.builder.memory import load_first, store_first
from ternedge.kernels.builder.values import I8, I64, Value, Variable, vector
from ternedge.kernels.host import STATUS, input_tensor, require
from ternedge.kernels.instruction_sets import InstructionSet
from ternedge.kernels.jobs import JOB, Job, blocks, new_job, share_rows
from ternedge.kernels.operators.windows import Window, shape_output
from ternedge.kernels.plan import Plan

_TAP_COST = 4


@routine()
def _work(job: Job, _: Value, isa: InstructionSet) -> None:
    window, x, x_count, y = Window(job), job.x, job.x_count, job.y
    channels, lanes = window.channels, isa.vector_bytes
    for first, stop in blocks(job):
        for pixel in window.pixels(first, stop):
            for channel in span(0, channels, lanes):
                largest = Variable(0, vector(I8, lanes))
                for _tap, index in window.taps(pixel):
                    codes = load_first(x + index + channel, lanes, x_count - index - channel, isa.masked)
                    largest.set(lanewise("umax", largest, codes))
                # Surplus lanes land on pixels that this block has yet to write.
                start = pixel.row * channels + channel
                store_first(y + start, largest, stop * channels - start, isa.masked)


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
