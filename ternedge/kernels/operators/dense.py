"""Linear and Conv as one matrix product: fill lines, encode them, multiply by tiles, take the final step."""

from ternedge.format.operators import PORT_DTYPE, Operator
from ternedge.kernels.builder.arithmetic import ceil_div, larger, round_up, smaller
from ternedge.kernels.builder.flow import call, leave, routine, span, when
from ternedge.kernels.builder.memory import CACHE_LINE, aligned, free
from ternedge.kernels.builder.values import (
    BOOL,
    BYTES,
    F32,
    I32,
    I64,
    VOID,
    PointerTo,
    Value,
    Variable,
    stack,
    typed,
    vector,
)
from ternedge.kernels.host import STATUS, attempt, input_tensor, output_data, require
from ternedge.kernels.instruction_sets import InstructionSet
from ternedge.kernels.jobs import JOB, Job, new_job, share, units, workers_for
from ternedge.kernels.operators.lines import copy_lines, quantize_lines
from ternedge.kernels.operators.rounding import FinalStep
from ternedge.kernels.operators.tiles import multiply_block
from ternedge.kernels.operators.weights import repack_in_tiles, tiling
from ternedge.kernels.plan import Plan
from ternedge.kernels.products import STEP_BYTES, Product

_MOST_ROWS = 64  # in a block, whose totals stay in the first cache
_MOST_BYTES = 2**18  # of a block's encoded rows, which stay in the second
_LINES = 8  # filled at a time, then encoded
_FINAL_STEP_COST = 48

FILL = (JOB, I64, I64, I64, BYTES, I64, PointerTo(F32))
_FINISH = (JOB, I64, I64, I64, I64, PointerTo(I32), PointerTo(I32), PointerTo(F32))


def _pitch(size: Value) -> Value:
    """An odd number of cache lines, so that the rows of a tile fall in different cache sets."""
    return round_up(size, CACHE_LINE) | CACHE_LINE


@routine()
def _finish(
    job: Job,
    first: Value,
    count: Value,
    column: Value,
    room: Value,
    totals: Value,
    row_terms: Value,
    row_steps: Value,
    result: str,
    isa: InstructionSet,
) -> None:
    columns, y, outputs = isa.bytes.columns, job.y, job.plan.outputs
    final = FinalStep(job.plan, result, column, columns, room, isa.masked)
    for row in span(0, count):
        own = (totals + row * columns).load(columns) - row_terms[row]
        final.store(y, (first + row) * outputs + column, own, row_steps[row] if result == "f32" else 1.0)


@routine()
def _work(job: Job, _: Value, product: Product) -> None:
    plan = job.plan
    steps, tiles, tile_words = tiling(plan, product)
    per_group, slices = plan.outputs // plan.group, job.slices
    stride, line_stride = _pitch(steps * STEP_BYTES), _pitch(plan.fan_in)
    in_place = product.step_codes == STEP_BYTES
    encoded_bytes = job.block_rows * stride
    memory = call("malloc", BYTES, encoded_bytes + (0 if in_place else _LINES * line_stride) + 3 * CACHE_LINE)
    with when(memory == 0, likely=False):
        job.out_of_memory = 1
        leave()
    encoded = aligned(memory, CACHE_LINE)
    totals = stack(I32, _MOST_ROWS * product.columns, CACHE_LINE)
    row_terms, row_steps = stack(I32, _MOST_ROWS), stack(F32, _MOST_ROWS)

    def encode_block(first: Value, count: Value, group: Value) -> None:
        for start in span(0, count, _LINES):
            stop = smaller(start + _LINES, count)
            lines = encoded + (start * stride if in_place else encoded_bytes)
            (row_steps + start).store(typed(1, vector(F32, _LINES)))
            call(
                plan.fill,
                VOID,
                job,
                first + start,
                first + stop,
                group,
                lines,
                line_stride,
                row_steps + start,
            )
            for row in span(start, stop):
                row_terms[row] = product.encode(
                    lines + (row - start) * line_stride, steps, encoded + row * stride
                )

    ready = Variable(-1)
    for unit in units(job):
        block, part = unit // slices, unit % slices
        first, group = block // plan.group * job.block_rows, block % plan.group
        count = smaller(job.block_rows, job.rows - first)
        with when(block != ready):
            encode_block(first, count, group)
            ready.set(block)
        for tile in span(tiles * part // slices, tiles * (part + 1) // slices):
            weights = plan.repacked.view(I32) + (group * tiles + tile) * tile_words
            multiply_block(encoded, count, stride, weights, steps, totals, product)
            column = tile * product.columns
            where = (first, count, group * per_group + column, per_group - column)
            call(plan.finish, VOID, job, *where, totals, row_terms, row_steps)
    free(memory)


@routine(STATUS)
def multiply(job: Job, context: Value, product: Product) -> Value:
    plan, rows = job.plan, job.rows
    with when(rows == 0):
        leave(0)
    steps, tiles, _ = tiling(plan, product)
    most = larger(smaller(_MOST_BYTES // (steps * STEP_BYTES), _MOST_ROWS) & -_LINES, _LINES)
    job.block_rows = smaller(round_up(ceil_div(rows, ceil_div(rows, most)), _LINES), rows)
    blocks = ceil_div(rows, job.block_rows) * plan.group
    workers = workers_for((rows + 1) * plan.outputs * (steps * product.cost + _FINAL_STEP_COST))
    job.slices = smaller(ceil_div(4 * workers - 3, blocks), tiles)
    job.units = blocks * job.slices
    return share(job, context, workers)


def prepare_product(plan: Plan, operator: Operator, isa: InstructionSet) -> None:
    product = isa.product(operator.source)
    if operator.source == "dyn":
        plan.input_zero = 128
    attempt(repack_in_tiles(plan, typed(int(operator.result != "f32"), BOOL), product))
    plan.work = _work.address(JOB, I64, product)
    plan.finish = _finish.address(*_FINISH, operator.result, isa)
    if PORT_DTYPE[operator.source] == "float32":
        plan.fill = quantize_lines.address(*FILL, operator.source, isa)
    else:
        plan.fill = copy_lines.address(*FILL, isa)


@routine(STATUS)
def run_linear(plan: Plan, context: Value, source: str, isa: InstructionSet) -> Value:
    x = input_tensor(context, 0, PORT_DTYPE[source])
    require(x.rank >= 1, "its input must have at least one axis")
    require(x.shape[x.rank - 1] == plan.fan_in, "the last axis of its input must have fan_in values")
    x.shape[x.rank - 1] = plan.outputs
    job = new_job(plan, x)
    job.rows, job.y = x.count // plan.fan_in, output_data(context, x)
    return multiply(job, context, isa.product(source))
