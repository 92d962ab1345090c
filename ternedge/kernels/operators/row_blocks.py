"""A worker's part of a matrix product: its scratch space, and the blocks of rows and tiles that it claims."""

from collections.abc import Callable, Iterator

from ternedge.kernels.block import MOST_ROWS, Block
from ternedge.kernels.builder.arithmetic import larger, round_up, smaller
from ternedge.kernels.builder.flow import call, leave, routine, span, when
from ternedge.kernels.builder.memory import CACHE_LINE, aligned, free
from ternedge.kernels.builder.values import BYTES, F32, I32, VOID, Value, Variable, stack, typed, vector
from ternedge.kernels.jobs import Job, units
from ternedge.kernels.products import STEP_BYTES, Product

_LINE_BYTES = 2**14  # to stay in the first cache


def rows_in(capacity: int, row_bytes: Value) -> Value:
    return larger(smaller(capacity // row_bytes, MOST_ROWS) & -8, 8)


@routine()
def encode_block(job: Job, block: Block, product: Product) -> None:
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


def claimed_tiles(
    job: Job, worker: Value, product: Product, prepare: Callable[[Block], None]
) -> Iterator[tuple[Block, Value, Value]]:
    """Loop over this worker's tiles, with the block, the tile's weights and its first column in the group.

    `prepare` encodes each new block.
    """
    plan, slices, ready = job.plan, job.slices, Variable(-1)
    block, memory = _new_block(job, product)
    for unit in units(job, worker):
        index, part = unit // slices, unit % slices
        with when(index != ready):
            ready.set(index)
            block.first, block.group = index // plan.group * job.block_rows, index % plan.group
            block.count = smaller(job.block_rows, job.rows - block.first)
            prepare(block)
        for tile in span(plan.tiles * part // slices, plan.tiles * (part + 1) // slices):
            yield block, plan.tile(block.group * plan.tiles + tile), tile * product.columns
    free(memory)


def finish_tile(job: Job, block: Block, column: Value) -> None:
    per_group = job.plan.per_group
    call(job.plan.finish, VOID, job, block, block.group * per_group + column, per_group - column)


def _pitch(size: Value) -> Value:
    """An odd number of cache lines, so that the rows of a tile fall in different cache sets."""
    return round_up(size, CACHE_LINE) | CACHE_LINE


def _new_block(job: Job, product: Product) -> tuple[Block, Value]:
    """A block, and the memory to free after it. Leaves if there is none."""
    block, steps = Block.local(), job.plan.steps
    block.steps, block.line_stride = steps, _pitch(job.plan.fan_in + job.plan.line_slack)
    block.stride = block.line_stride if product.in_place else _pitch(steps * STEP_BYTES)
    block.most_lines = smaller(rows_in(_LINE_BYTES, block.line_stride), job.block_rows)
    row_bytes = round_up(job.block_rows, 2) * block.stride
    line_bytes = 0 if product.in_place else block.most_lines * block.line_stride
    memory = call(
        "malloc", BYTES, row_bytes + line_bytes + product.spare_bytes(job.block_rows, steps) + CACHE_LINE
    )
    with when(memory == 0, likely=False):
        job.out_of_memory = 1
        leave()
    block.rows = aligned(memory, CACHE_LINE)
    block.lines, block.spare = block.rows + row_bytes, block.rows + (row_bytes + line_bytes)
    block.totals = stack(I32, MOST_ROWS * product.columns, CACHE_LINE)
    block.row_steps.store(typed(1, vector(F32, MOST_ROWS)))
    return block, memory
