"""Conv: a matrix product over gathered windows, or, when it is depthwise, a sum with channels in lanes."""

from llvmlite import ir

from ternedge.format.operators import Operator
from ternedge.kernels.builder.flow import either, leave, routine, span, when
from ternedge.kernels.builder.values import BOOL, I32, I64, Value, typed, vector
from ternedge.kernels.host import STATUS, input_tensor, require
from ternedge.kernels.instruction_sets import InstructionSet
from ternedge.kernels.jobs import JOB, Job, blocks, new_job, share_rows
from ternedge.kernels.operators.dense import FILL, multiply, prepare_product
from ternedge.kernels.operators.lines import gather_lines
from ternedge.kernels.operators.rounding import FinalStep
from ternedge.kernels.operators.weights import repack_by_tap
from ternedge.kernels.operators.windows import Window, shape_output
from ternedge.kernels.plan import Plan

_MOST_TAPS_IN_16_BITS = (2**15 - 1) // 255
_TAP_COST = 6


def _is_depthwise(plan: Plan) -> Value:
    return (plan.group > 1) & (plan.group == plan.outputs) & (plan.fan_in == plan.taps)


@routine()
def _depthwise(job: Job, worker: Value, bits: int, result: str, isa: InstructionSet) -> None:
    plan, window, element = job.plan, Window(job), ir.IntType(bits)
    y, trits, channels, zero = job.y, plan.repacked, window.channels, plan.input_zero.to(element)
    kind = vector(element, isa.vector_bytes // 2)
    for first, stop in blocks(job, worker):
        for channel in span(0, channels, kind.count):
            final = FinalStep(plan, plan.offsets, result, channel, kind.count, channels - channel, isa)

            def combine(total: Value, codes: Value, tap: Value, own: Value = trits + channel) -> Value:
                weights = (own + tap * channels).load(kind.count).to(element, signed=True)
                return total + (codes.to(element) - zero) * weights

            for strip in window.strips(first, stop):
                for row, total in window.fold(strip, channel, kind, combine, isa.masked):
                    final.store(y, row * channels + channel, total.to(I32, signed=True))


def prepare_conv(plan: Plan, operator: Operator, isa: InstructionSet) -> None:
    with when(_is_depthwise(plan)):
        for few in either(plan.fan_in <= _MOST_TAPS_IN_16_BITS):
            plan.work = _depthwise.address(JOB, I64, 16 if few else 32, operator.result, isa)
        leave(repack_by_tap(plan, typed(int(operator.result != "f32"), BOOL)))
    prepare_product(plan, operator, isa)
    moves = (plan.taps * plan.strides[0] * plan.strides[1] * plan.group) > 1
    with when(moves | (plan.pads[0] + plan.pads[1] + plan.pads[2] + plan.pads[3] > 0)):
        plan.fill, plan.line_slack = gather_lines.address(*FILL, isa), isa.vector_bytes


@routine(STATUS)
def run_conv(plan: Plan, context: Value, source: str, isa: InstructionSet) -> Value:
    x = input_tensor(context, 0, "uint8")
    require(x.rank == 4, "its input must have four axes")
    require(x.shape[3] == plan.fan_in // plan.taps * plan.group, "its input has the wrong number of channels")
    job = new_job(plan, x)
    shape_output(job, context, x, plan.outputs)
    with when(_is_depthwise(plan)):
        leave(share_rows(job, context, plan.outputs * (plan.fan_in + 8) * _TAP_COST))
    return multiply(job, context, isa.product(source))
