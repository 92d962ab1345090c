"""Quantize, Lookup and Add: one loop, with a formula for each."""

from collections.abc import Callable

from ternedge.format.operators import PORT_DTYPE, Operator
from ternedge.kernels.builder.arithmetic import lanewise
from ternedge.kernels.builder.flow import routine, span
from ternedge.kernels.builder.memory import load_first, store_first
from ternedge.kernels.builder.values import F32, I8, I32, I64, Value
from ternedge.kernels.host import STATUS, input_tensor, output_data, require
from ternedge.kernels.instruction_sets import InstructionSet
from ternedge.kernels.jobs import JOB, Job, blocks, new_job, share_rows
from ternedge.kernels.operators.rounding import to_codes
from ternedge.kernels.plan import Plan

_ELEMENT_COST = 16
Formula = Callable[..., Value]


def _quantize(plan: Plan, result: str, isa: InstructionSet) -> Formula:
    scale, zero = plan.input_scale, plan.input_zero
    return lambda x: to_codes(x / scale, zero, result, isa)


def _lookup(plan: Plan, _: str, isa: InstructionSet) -> Formula:
    table = [(plan.table + start).load(isa.vector_bytes) for start in range(0, 256, isa.vector_bytes)]
    return lambda x: isa.look_up(table, x)


def _add(plan: Plan, result: str, isa: InstructionSet) -> Formula:
    """The contract keeps every total clear of a half step, so the zeros may fold into one constant."""
    scales, zero = (plan.a_scale, plan.b_scale), plan.output_zero
    constant = (0 - plan.a_zero).to(F32) * plan.a_scale - plan.b_zero.to(F32) * plan.b_scale

    def formula(*operands: Value) -> Value:
        total = constant
        for codes, scale in zip(operands, scales, strict=True):
            total = lanewise("fma", codes.to(I32).to(F32), scale, total)
        return to_codes(total, zero, result, isa)

    return formula


_FORMULAS = {"Quantize": _quantize, "Lookup": _lookup, "Add": _add}


@routine()
def _work(job: Job, worker: Value, operator: Operator, isa: InstructionSet) -> None:
    formula, y, lanes = _FORMULAS[operator.kind](job.plan, operator.result, isa), job.y, isa.vector_bytes
    element = F32 if operator.source == "f32" else I8
    sources = [source.view(element) for source in (job.x, job.second)[: len(operator.operands)]]
    for first, stop in blocks(job, worker):
        for index in span(first, stop, lanes):
            operands = [load_first(source + index, lanes, stop - index, isa.masked) for source in sources]
            store_first(y + index, formula(*operands), stop - index, isa.masked)


def prepare_elementwise(plan: Plan, operator: Operator, isa: InstructionSet) -> None:
    plan.work = _work.address(JOB, I64, operator, isa)


@routine(STATUS)
def run_elementwise(plan: Plan, context: Value, source: str, _: InstructionSet) -> Value:
    x = input_tensor(context, 0, PORT_DTYPE[source])
    job = new_job(plan, x)
    job.rows, job.y = x.count, output_data(context, x)
    return share_rows(job, context, _ELEMENT_COST)


@routine(STATUS)
def run_add(plan: Plan, context: Value, source: str, _: InstructionSet) -> Value:
    a, b = (input_tensor(context, index, PORT_DTYPE[source]) for index in (0, 1))
    require(a.rank == b.rank, "its operands must have one shape")
    for axis in span(0, a.rank):
        require(a.shape[axis] == b.shape[axis], "its operands must have one shape")
    job = new_job(plan, a)
    job.second, job.rows, job.y = b.data, a.count, output_data(context, a)
    return share_rows(job, context, _ELEMENT_COST)
