"""Linear and Conv as one matrix product: fill lines, encode them, multiply by tiles, take the final step."""

from ternedge.format.operators import PORT_DTYPE, Operator
from ternedge.kernels.block import BLOCK, Block
from ternedge.kernels.builder.arithmetic import ceil_div, round_up, smaller
from ternedge.kernels.builder.flow import either, leave, routine, span, when
from ternedge.kernels.builder.values import BOOL, I64, Value, typed
from ternedge.kernels.host import STATUS, attempt, input_tensor, output_data, require
from ternedge.kernels.instruction_sets import InstructionSet
from ternedge.kernels.jobs import JOB, Job, new_job, share, shares_for, workers_for
from ternedge.kernels.operators import shortcuts
from ternedge.kernels.operators.lines import copy_lines, quantize_lines
from ternedge.kernels.operators.rounding import FinalStep
from ternedge.kernels.operators.row_blocks import claimed_tiles, encode_block, finish_tile, rows_in
from ternedge.kernels.operators.tiles import multiply_block
from ternedge.kernels.operators.weights import repack_in_tiles
from ternedge.kernels.plan import Plan
from ternedge.kernels.products import STEP_BYTES, Product

FILL = (JOB, BLOCK, I64, I64)
_BLOCK_BYTES = 2**18  # to stay in the second cache
_FILL_COST, _FINAL_STEP_COST = 24, 48
_DYNAMIC_ZERO = 128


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


@routine()
def _work(job: Job, worker: Value, product: Product) -> None:
    def prepare(block: Block) -> None:
        encode_block(job, block, product)
        block.offsets = job.plan.offsets

    for block, weights, column in claimed_tiles(job, worker, product, prepare):
        multiply_block(block, weights, product)
        finish_tile(job, block, column)


@routine(STATUS)
def multiply(job: Job, context: Value, product: Product) -> Value:
    plan, rows = job.plan, job.rows
    with when(rows == 0):
        leave(0)
    fewest_blocks = ceil_div(rows, rows_in(_BLOCK_BYTES, plan.steps * STEP_BYTES))
    job.block_rows = smaller(round_up(ceil_div(rows, fewest_blocks), 8), rows)
    blocks = ceil_div(rows, job.block_rows) * plan.group
    row_cost = plan.outputs * (plan.steps * product.cost + _FINAL_STEP_COST) + plan.fan_in * _FILL_COST
    workers = workers_for((rows + 1) * row_cost)
    job.slices = smaller(ceil_div(shares_for(workers), blocks), plan.tiles)
    job.units = blocks * job.slices
    return share(job, context, workers)


def prepare_product(plan: Plan, operator: Operator, isa: InstructionSet) -> None:
    product, integer_bias = isa.product(operator.source), typed(int(operator.result != "f32"), BOOL)
    paired, skipping = (isa.paired, isa.skipping) if product is isa.bytes else (None, None)
    if operator.source == "dyn":
        plan.input_zero = _DYNAMIC_ZERO
    for skips in either(shortcuts.suits_skipping(plan, operator)) if skipping else [False]:
        attempt(repack_in_tiles(plan, integer_bias, skipping if skips else product))
        if skips:
            zero = _DYNAMIC_ZERO if operator.source == "dyn" else 0
            plan.work = shortcuts.work_skipping.address(JOB, I64, product, skipping, zero)
        else:
            plan.work = _work.address(JOB, I64, product)
    if paired:
        with when(shortcuts.suits_pairs(plan)):
            attempt(shortcuts.prepare_pairs(plan, product, paired))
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
