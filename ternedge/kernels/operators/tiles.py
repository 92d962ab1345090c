"""The loop nest of every product: a block of encoded rows times one tile of weights."""

from collections.abc import Callable

from ternedge.kernels.block import Block
from ternedge.kernels.builder.arithmetic import ceil_div, smaller
from ternedge.kernels.builder.flow import either, routine, span, when
from ternedge.kernels.builder.memory import CACHE_LINE, prefetch
from ternedge.kernels.builder.values import I8, I64, Value, Variable, typed
from ternedge.kernels.products import STEP_BYTES, Product

_CHUNK_BYTES = 2**14
_SHORT_LOOK_AHEAD = 2**12
_MOST_UNROLLED = 8  # steps


def _run_steps(
    rows: list[Value],
    height: int,
    weights: Value,
    first: Value,
    stop: Value,
    look_ahead: Callable[[], None],
    product: Product,
) -> list[Value]:
    """The tile's totals over some steps, row by row."""
    tile = [[product.start(height) for _ in range(product.vectors)] for _ in range(height)]
    short = product.depth is not None and product.depth <= _MOST_UNROLLED
    for unrolled in either(stop - first == product.depth, likely=True) if short else [False]:
        for step in (first + index for index in range(product.depth or 0)) if unrolled else span(first, stop):
            look_ahead()
            places = [row + step * STEP_BYTES for row in rows]
            product.advance(tile, places, weights + step * (product.step_words * product.columns))
    return [product.total(partials) for row in tile for partials in row]


@routine()
def _multiply_rows(
    block: Block, weights: Value, start: Value, stop: Value, height: int, product: Product
) -> None:
    """Rows take turns over a chunk of weights, which stays in the first cache while they fetch the next."""
    encoded, stride, steps, all_totals = block.rows, block.stride, block.steps, block.totals
    step_bytes, tallest = 4 * product.step_words * product.columns, height == product.rows
    chunk = smaller(steps, _CHUNK_BYTES // step_bytes) if tallest else steps
    ahead = Variable(weights.view(I8) + (chunk * step_bytes if tallest else _SHORT_LOOK_AHEAD))
    pace = ceil_div(step_bytes * height, stop - start) if tallest else step_bytes

    def look_ahead() -> None:
        for line in range(0, step_bytes * height // 8 if tallest else step_bytes, CACHE_LINE):
            prefetch(ahead + line)
        ahead.set(ahead + pace)

    for chunk_start in span(0, steps, chunk):
        chunk_stop = smaller(chunk_start + chunk, steps)
        for top in span(start, stop, height):
            rows = [encoded + (top + row) * stride for row in range(max(height, 2))]
            for first in span(chunk_start, chunk_stop, product.depth) if product.depth else [chunk_start]:
                last = smaller(first + product.depth, chunk_stop) if product.depth else chunk_stop
                totals = _run_steps(rows, height, weights, first, last, look_ahead, product)
                for fresh in either(first == 0):
                    for index, total in enumerate(totals):
                        place = all_totals + top * product.columns + index * product.lanes
                        place.store(total if fresh else place.load(product.lanes) + total)


def multiply_block(block: Block, weights: Value, product: Product) -> None:
    """Fill `block.totals`, covering the rows with the tallest tiles that fit."""
    start, count = typed(0, I64), block.count
    for height in (size for size in (8, 4, 2, 1) if size <= product.rows):
        stop = count & -height
        with when(start < stop):
            _multiply_rows(block, weights, start, stop, height, product)
        start = stop
