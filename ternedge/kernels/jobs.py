"""One call of a kernel, and how its units of work are shared among onnxruntime's threads."""

from collections.abc import Iterator
from typing import Any

from ternedge.kernels.builder.arithmetic import larger, select, smaller
from ternedge.kernels.builder.flow import as_long_as, call, either, routine, static
from ternedge.kernels.builder.values import (
    BYTES,
    I64,
    VOID,
    Field,
    Operand,
    PointerTo,
    Record,
    Value,
    emit,
)
from ternedge.kernels.host import STATUS, Tensor, api, attempt, require
from ternedge.kernels.plan import Plan

# Costs are in 8-bit multiply-adds. Less work than this is done before a second thread would have started.
_COST_OF_A_WORKER = 2**19


class Job(Record):
    plan: Any = Field(PointerTo(Plan))
    x, second, y = Field(BYTES), Field(BYTES), Field(BYTES)
    x_count = Field(I64)
    rows = Field(I64)  # of the output: elements, rows of a matrix or pixels
    height, width, channels, out_height, out_width = (Field(I64) for _ in range(5))
    block_rows, slices = Field(I64), Field(I64)  # a unit is a block of rows, or one slice of its columns
    units, out_of_memory = Field(I64), Field(I64)
    claimed = Field(I64, 3)  # in all, and from each end


JOB = PointerTo(Job)


def new_job(plan: Plan, x: Tensor) -> Job:
    job = Job.local()
    job.plan, job.x, job.x_count = plan, x.data, x.count
    return job


def processors_cell() -> Value:
    return static("processors", I64(1), I64)


def workers_for(cost: Value) -> Value:
    """How many threads the work could keep busy. The API does not tell how many the session has."""
    return larger(smaller(cost // _COST_OF_A_WORKER, processors_cell()[0]), 1)


def shares_for(workers: Value) -> Value:
    """Several units for each worker, so that none waits long for the last."""
    return select(workers > 1, 4 * workers, 1)


def units(job: Job, worker: Value) -> Iterator[Value]:
    """Loop over the units that this worker gets to first. One that starts late finds none left.

    Odd workers begin at the far end, so that a core meets the rows or the weights that its cache already holds.
    """

    def claim(counter: Operand) -> Value:
        return Value(emit().atomic_rmw("add", (job.claimed + counter).raw, I64(1), "monotonic"))

    with as_long_as(lambda: claim(0) < job.units):
        taken = claim(1 + (worker & 1))
        yield select(worker & 1 == 0, taken, job.units - 1 - taken)


def blocks(job: Job, worker: Value) -> Iterator[tuple[Value, Value]]:
    """Loop over units that are whole blocks: the first row of each, and the row after its last."""
    for unit in units(job, worker):
        first = unit * job.block_rows
        yield first, smaller(first + job.block_rows, job.rows)


@routine(STATUS)
def share(job: Job, context: Value, workers: Value) -> None:
    """Run the plan's `work(job, worker)` until every unit is done."""
    job.claimed[0] = job.claimed[1] = job.claimed[2] = job.out_of_memory = 0
    wanted = smaller(workers, job.units)
    for alone in either(wanted <= 1):
        if alone:
            call(job.plan.work, VOID, job, 0)
        else:
            attempt(api("KernelContext_ParallelFor", context, job.plan.work, wanted, 0, job))
    require(job.out_of_memory == 0, "there is no memory for scratch space")


def share_rows(job: Job, context: Value, row_cost: Operand) -> Value:
    """Share `job.rows` independent rows, in blocks for `blocks`."""
    workers = workers_for(job.rows * row_cost)
    job.block_rows = (job.rows // shares_for(workers) // 64 + 1) * 64
    job.units = (job.rows + job.block_rows - 1) // job.block_rows
    return share(job, context, workers)
