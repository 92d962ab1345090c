"""The workers for products that are quicker on some blocks only, and fall back on the ordinary one."""

from ternedge.format.operators import Operator
from ternedge.kernels.block import Block
from ternedge.kernels.builder.arithmetic import select, smaller
from ternedge.kernels.builder.flow import either, routine, span, when
from ternedge.kernels.builder.memory import allocate, free
from ternedge.kernels.builder.values import BOOL, I8, I64, Value, Variable
from ternedge.kernels.host import STATUS, require
from ternedge.kernels.jobs import JOB, Job
from ternedge.kernels.operators.row_blocks import claimed_tiles, encode_block, finish_tile
from ternedge.kernels.operators.tiles import multiply_block
from ternedge.kernels.pairing import PairedProduct
from ternedge.kernels.plan import Plan
from ternedge.kernels.products import STEP_BYTES, Product
from ternedge.kernels.skipping import MOST_INPUTS, PARTS, SkippingProduct

_FEWEST_PAIRED_ROWS, _FEWEST_PAIRED_OUTPUTS = 4, 64
_FEWEST_TO_SKIP = 256  # inputs and outputs; in a smaller layer, listing the codes takes what skipping saves


def suits_pairs(plan: Plan) -> Value:
    return (plan.group == 1) & (plan.outputs >= _FEWEST_PAIRED_OUTPUTS)


@routine(STATUS)
def prepare_pairs(plan: Plan, product: Product, paired: PairedProduct) -> None:
    block = Block.local()
    block.rows, block.stride, block.steps, block.count = (
        allocate(I8, plan.steps * STEP_BYTES),
        0,
        plan.steps,
        1,
    )
    require(block.rows != 0, "there is no memory for its weights")
    for tile in span(0, plan.tiles):
        block.totals = plan.shortcut_offsets + tile * paired.columns
        multiply_block(block, plan.tile(tile), paired)
        offsets = (plan.offsets + tile * paired.columns).load(paired.columns)
        block.totals.store(offsets - block.totals.load(paired.columns))
    free(block.rows)
    plan.work = _work_in_pairs.address(JOB, I64, product, paired)


@routine()
def _work_in_pairs(job: Job, worker: Value, product: Product, paired: PairedProduct) -> None:
    pairing = Variable(job.rows >= _FEWEST_PAIRED_ROWS)

    def prepare(block: Block) -> None:
        with when(pairing):
            encode_block(job, block, paired)
            pairing.set(paired.pays(block))
        with when(~pairing):
            encode_block(job, block, product)
        block.offsets = select(pairing, job.plan.shortcut_offsets, job.plan.offsets)

    for block, weights, column in claimed_tiles(job, worker, product, prepare):
        for in_pairs in either(pairing):
            multiply_block(block, weights, paired if in_pairs else product)
            if in_pairs:
                paired.add_excesses(block, weights)
        finish_tile(job, block, column)


def suits_skipping(plan: Plan, operator: Operator) -> Value:
    """Codes that start at zero have been through a ReLU. Dynamic ones may have."""
    large = (plan.group == 1) & (smaller(plan.fan_in, plan.outputs) >= _FEWEST_TO_SKIP)
    large &= plan.fan_in <= MOST_INPUTS
    return large if operator.source == "dyn" else large & (plan.input_zero == 0)


@routine()
def work_skipping(job: Job, worker: Value, product: Product, skipping: SkippingProduct, zero: int) -> None:
    plan, listed = job.plan, Variable(0, BOOL)

    def prepare(block: Block) -> None:
        encode_block(job, block, product)
        # A listed code costs a third more than a code of a tall tile, and transposing as much as one more row.
        by_list = 4 * skipping.count_nonzero(block, zero) * plan.tiles * skipping.columns
        listed.set(by_list < 3 * (block.count + 1) * plan.fan_in * plan.outputs)
        with when(listed):
            skipping.list_nonzero(block, zero)
        # Listed codes have lost their zero, and a dynamic layer has no integer bias.
        block.offsets = select(listed, plan.shortcut_offsets, plan.offsets) if zero else plan.offsets

    for block, weights, column in claimed_tiles(job, worker, skipping, prepare):
        totals = block.totals
        for by_list in either(listed):
            if by_list:
                skipping.multiply_lists(block, weights, zero)
            else:
                parts = skipping.transpose(block, weights)
            for part in span(0, smaller((plan.outputs - column - 1) // product.columns + 1, PARTS)):
                if by_list:
                    block.totals = totals + part * block.count * product.columns
                else:
                    multiply_block(block, parts + part * block.steps * product.columns, product)
                finish_tile(job, block, column + part * product.columns)
        block.totals = totals
