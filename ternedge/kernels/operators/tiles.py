"""The loop nest of every product: a block of encoded rows times one tile of weights."""

from collections.abc import Callable

from ternedge.kernels.builder.arithmetic import smaller
from ternedge.kernels.builder.flow import as_long_as, routine, span
from ternedge.kernels.builder.memory import prefetch
from ternedge.kernels.builder.values import I32, Value, Variable, typed, vector
from ternedge.kernels.products import STEP_BYTES, Product

_PREFETCH_WORDS = 512


def _words(row: Value, product: Product) -> Callable[[int], Value]:
    if product.lanes == 4:  # NEON multiplies by one lane of a register, and x86 broadcasts as it loads
        whole = row.view(I32).load(4)
        return lambda index: whole.pick([index] * 4)
    return lambda index: typed(row.view(I32)[index], vector(I32, product.lanes))


@routine()
def multiply_tile(
    rows: Value, stride: Value, weights: Value, steps: Value, totals: Value, height: int, product: Product
) -> None:
    """Write `totals[height, columns]`."""
    places = [
        [totals + (row * product.columns + index * product.lanes) for index in range(product.vectors)]
        for row in range(height)
    ]
    step_words = product.step_words * product.columns

    def run(first: Value | int, stop: Value) -> list[tuple[Value, Value]]:
        tile = [[product.start(height) for _ in row] for row in places]
        for step in span(first, stop):
            here = weights + step * step_words
            if height < product.rows:
                for line in range(0, step_words, 16):
                    prefetch(here + (_PREFETCH_WORDS + line))
            words = [_words(rows + row * stride + step * STEP_BYTES, product) for row in range(height)]
            product.advance(tile, words, here)
        return [
            (place, product.total(partials))
            for row, own in zip(places, tile, strict=True)
            for place, partials in zip(row, own, strict=True)
        ]

    if product.depth is None:
        for place, total in run(0, steps):
            place.store(total)
        return
    totals.store(typed(0, vector(I32, height * product.columns)))
    for first in span(0, steps, product.depth):
        for place, total in run(first, smaller(first + product.depth, steps)):
            place.store(place.load(product.lanes) + total)


def multiply_block(
    rows: Value, count: Value, stride: Value, weights: Value, steps: Value, totals: Value, product: Product
) -> None:
    """Cover `count` rows with the tallest tiles that fit."""
    done = Variable(0)
    for height in (size for size in (8, 4, 2, 1) if size <= product.rows):
        with as_long_as(lambda height=height: done + height <= count):  # type: ignore[misc]
            own = totals + done * product.columns
            multiply_tile(rows + done * stride, stride, weights, steps, own, height, product)
            done.set(done + height)
