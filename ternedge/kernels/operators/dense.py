"""Linear and Conv as one matrix product: fill lines, encode them, multiply by tiles, take the final step."""

from ternedge.format.operators import PORT_DTYPE, Operator
from ternedge.kernels.block import BLOCK, MOST_ROWS, Block
from ternedge.kernels.builder.arithmetic import ceil_div, larger, round_up, select, smaller
from ternedge.kernels.builder.flow import call, leave, routine, span, when
from ternedge.kernels.builder.memory import CACHE_LINE, aligned, allocate, free
from ternedge.kernels.builder.values import (
    BOOL,
    BYTES,
    F32,
    I8,
    I32,
    I64,
    VOID,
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
from ternedge.kernels.pairing import PairedProduct
from ternedge.kernels.plan import Plan
from ternedge.kernels.products import STEP_BYTES, Product

FILL = (JOB, BLOCK, I64, I64)
_LINE_BYTES, _BLOCK_BYTES = 2**14, 2**18  # to stay in the first cache, and in the second
_FINAL_STEP_COST = 48
_FEWEST_PAIRED_ROWS, _FEWEST_PAIRED_OUTPUTS = 4, 64


def _pitch(size: Value) -> Value:
    """An odd number of cache lines, so that the rows of a tile fall in different cache sets."""
    return round_up(size, CACHE_LINE) | CACHE_LINE


def _rows_in(capacity: int, row_bytes: Value) -> Value:
    return larger(smaller(capacity // row_bytes, MOST_ROWS) & -8, 8)


@routine()
def _encode(job: Job, block: Block, product: Product) -> None:
    block.excess_count = 0
    for start in span(0, block.count, block.most_lines):
        stop = smaller(start + block.most_lines, block.count)
        if product.in_place:
            block.lines = block.rows + start * block.stride
        call(job.plan.fill, VOID, job, block, start, stop)
        for height, rows in ((8, (start, stop & -8)), (1, (stop & -8, stop))):
            for top in span(*rows, height):
                lines = [block.lines + (top - start + row) * block.line_stride for row in range(height)]
                product.encode(block, top, lines)


@routine()
def _finish(
    job: Job, block: Block, column: Value, room: Value, columns: int, result: str, isa: InstructionSet
) -> None:
    outputs, y, totals = job.plan.outputs, job.y, block.totals
    final = FinalStep(job.plan, block.offsets, result, column, columns, room, isa)
    start = block.first * outputs
    for row in span(0, block.count):
        own = (totals + row * columns).load(columns) - block.row_terms[row]
        final.store(y, start + row * outputs + column, own, block.row_steps[row])


def _new_block(job: Job, steps: Value, product: Product) -> tuple[Block, Value]:
    """A block, and the memory to free after it. Leaves if there is none."""
    block = Block.local()
    block.steps, block.line_stride = steps, _pitch(job.plan.fan_in + job.plan.line_slack)
    block.stride = block.line_stride if product.in_place else _pitch(steps * STEP_BYTES)
    block.most_lines = smaller(_rows_in(_LINE_BYTES, block.line_stride), job.block_rows)
    row_bytes = round_up(job.block_rows, 2) * block.stride
    line_bytes = 0 if product.in_place else block.most_lines * block.line_stride
    memory = call("malloc", BYTES, row_bytes + line_bytes + CACHE_LINE)
    with when(memory == 0, likely=False):
        job.out_of_memory = 1
        leave()
    block.rows = aligned(memory, CACHE_LINE)
    block.lines, block.totals = block.rows + row_bytes, stack(I32, MOST_ROWS * product.columns, CACHE_LINE)
    block.row_steps.store(typed(1, vector(F32, MOST_ROWS)))
    return block, memory


@routine()
def _work(job: Job, _: Value, product: Product, paired: PairedProduct | None) -> None:
    plan = job.plan
    steps, tiles, tile_words = tiling(plan, product)
    per_group, slices = plan.outputs // plan.group, job.slices
    block, memory = _new_block(job, steps, product)
    pairing = Variable((job.rows >= _FEWEST_PAIRED_ROWS) & (plan.paired_offsets != 0) & int(bool(paired)))
    ready = Variable(-1)
    for unit in units(job):
        index, part = unit // slices, unit % slices
        with when(index != ready):
            ready.set(index)
            block.first, block.group = index // plan.group * job.block_rows, index % plan.group
            block.count = smaller(job.block_rows, job.rows - block.first)
            if paired:
                with when(pairing):
                    _encode(job, block, paired)
                    pairing.set(paired.pays(block))
            with when(~pairing):
                _encode(job, block, product)
            block.offsets = select(pairing, plan.paired_offsets, plan.offsets)
        for tile in span(tiles * part // slices, tiles * (part + 1) // slices):
            weights = plan.repacked.view(I32) + (block.group * tiles + tile) * tile_words
            if paired:
                with when(pairing):
                    multiply_block(block, weights, paired)
                    paired.add_excesses(block, weights)
            with when(~pairing):
                multiply_block(block, weights, product)
            column = tile * product.columns
            call(plan.finish, VOID, job, block, block.group * per_group + column, per_group - column)
    free(memory)


@routine(STATUS)
def multiply(job: Job, context: Value, product: Product) -> Value:
    plan, rows = job.plan, job.rows
    with when(rows == 0):
        leave(0)
    steps, tiles, _ = tiling(plan, product)
    fewest_blocks = ceil_div(rows, _rows_in(_BLOCK_BYTES, steps * STEP_BYTES))
    job.block_rows = smaller(round_up(ceil_div(rows, fewest_blocks), 8), rows)
    blocks = ceil_div(rows, job.block_rows) * plan.group
    workers = workers_for((rows + 1) * plan.outputs * (steps * product.cost + _FINAL_STEP_COST))
    job.slices = smaller(ceil_div(4 * workers - 3, blocks), tiles)
    job.units = blocks * job.slices
    return share(job, context, workers)


@routine(STATUS)
def _prepare_pairs(plan: Plan, paired: PairedProduct) -> None:
    with when((plan.group > 1) | (plan.outputs < _FEWEST_PAIRED_OUTPUTS)):
        leave(0)
    steps, tiles, tile_words = tiling(plan, paired)
    block = Block.local()
    block.rows, block.stride, block.steps, block.count = allocate(I8, steps * STEP_BYTES), 0, steps, 1
    require(block.rows != 0, "there is no memory for its weights")
    plan.paired_offsets = plan.spare_offsets
    for tile in span(0, tiles):
        block.totals = plan.paired_offsets + tile * paired.columns
        multiply_block(block, plan.repacked.view(I32) + tile * tile_words, paired)
        offsets = (plan.offsets + tile * paired.columns).load(paired.columns)
        block.totals.store(offsets - block.totals.load(paired.columns))
    free(block.rows)


def prepare_product(plan: Plan, operator: Operator, isa: InstructionSet) -> None:
    product = isa.product(operator.source)
    paired = isa.paired if product is isa.bytes else None
    if operator.source == "dyn":
        plan.input_zero = 128
    attempt(repack_in_tiles(plan, typed(int(operator.result != "f32"), BOOL), product))
    if paired:
        attempt(_prepare_pairs(plan, paired))
    plan.work = _work.address(JOB, I64, product, paired)
    plan.finish = _finish.address(JOB, BLOCK, I64, I64, product.columns, operator.result, isa)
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
