"""An 8-bit product for AVX2 that passes over zeros, which are half of what a ReLU gives.

Its weights keep each input's digits together: 32 bytes hold those of 128 columns, four to a byte. A row becomes a
list of its nonzero codes, and any two of them are multiplied at once by interleaving their weights. For rows with
few zeros, `transpose` turns a tile into eight of the ordinary product's.
"""

from dataclasses import dataclass

import numpy as np

from ternedge.kernels.block import Block
from ternedge.kernels.builder.arithmetic import lanes_of, lanewise, round_up, smaller
from ternedge.kernels.builder.flow import constant_bytes, span
from ternedge.kernels.builder.memory import CACHE_LINE, prefetch
from ternedge.kernels.builder.values import I8, I16, I32, I64, Value, Variable, typed, vector
from ternedge.kernels.instructions import vpmaddubsw, vpshufb
from ternedge.kernels.products import STEP_BYTES, ByteProduct

INPUT_BYTES = 32  # of weights in a tile
PARTS = 8  # ordinary tiles in a tile
_AT_ONCE, _LOOK_AHEAD = 4, 64  # entries of a list
_PLACE = INPUT_BYTES // 8  # places count in the largest unit that an x86 address can scale, and fit 16 bits
MOST_INPUTS = 2**16 // _PLACE - 2 * _LOOK_AHEAD
# A 16-bit sum of four times the digits holds 32 entries. Brought to scale, it holds four such spans.
_SPAN, _SPANS = 32, 4
_SIGNED_START = _SPAN * 2 * 128  # keeps a span's sum of signed codes above zero


def _interleaved(first: Value, second: Value, upper: int) -> Value:
    """As x86 unpacks: each half of the result alternates lanes from a quarter of both."""
    quarter = first.lanes // 4
    lanes = (half + upper * quarter + lane for half in (0, 2 * quarter) for lane in range(quarter))
    return first.pick((lane + side * first.lanes for lane in lanes for side in (0, 1)), second)


def _positions(mask: Value) -> Value:
    """The numbers of a byte's set bits, rising, in the first of eight lanes."""
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
    table = np.argsort(1 - bits, kind="stable").astype(np.uint8)
    return (constant_bytes("positions", table.tobytes()) + mask * 8).load(8)


@dataclass(frozen=True)
class SkippingProduct(ByteProduct):
    """A `zero` of 128 makes the listed codes signed. Totals are `[part, row, 16]`, as the parts' would be."""

    def pack(self, digits: Value, step: Value, column: Value) -> None:
        """Column `32 field + 16 a + 8 b + 4 c + d` is in byte `16 c + 8 a + 4 b + d`, which two unpacks undo."""
        place, shift = (
            step.view(I8) + ((column & 4) << 2 | (column & 24) >> 1 | column & 3),
            (column >> 5) * 2,
        )
        for index in range(self.step_codes):
            place[index * INPUT_BYTES] |= digits[index] << shift.to(I8)

    def spare_bytes(self, rows: Value, steps: Value) -> Value:
        return (self._capacity(rows, steps) * 3) + steps * (STEP_BYTES * INPUT_BYTES)

    def _capacity(self, rows: Value, steps: Value) -> Value:
        return rows * steps * STEP_BYTES + 2 * _LOOK_AHEAD

    def _lists(self, block: Block) -> tuple[Value, Value]:
        """Where each entry's weights lie in a tile, and its code."""
        return block.spare.view(I16), block.spare + 2 * self._capacity(block.count, block.steps)

    def count_nonzero(self, block: Block, zero: int) -> Value:
        count = Variable(0)
        for row in span(0, block.count):
            for step in span(0, block.steps):
                codes = (block.rows + row * block.stride + step * STEP_BYTES).load(STEP_BYTES)
                count.set(count + lanewise("ctpop", (codes != zero).bitcast(I16).to(I64)))
        return count

    def list_nonzero(self, block: Block, zero: int) -> None:
        """From encoded rows. The lists follow each other, each filled up with zeros to a multiple of four."""
        (places, codes), length, end = self._lists(block), block.steps * STEP_BYTES, Variable(0)
        block.list_ends[0] = 0
        for row in span(0, block.count):
            start, line = end.get(), block.rows + row * block.stride
            for index in span(0, length, 8):
                some = (line + index).load(8) ^ zero
                mask = (some != 0).bitcast(I8).to(I64)
                order = _positions(mask)
                (places + end).store((order.to(I16) + index.to(I16)) * _PLACE)
                (codes + end).store(
                    vpshufb(some.pick([*range(8)] * 2), order.pick([*range(8)] * 4)).pick(range(8))
                )
                end.set(end + lanewise("ctpop", mask))
            for target in (places, codes):
                (target + end).store(typed(0, vector(target.type.element, _AT_ONCE)))
            end.set(round_up(end, _AT_ONCE))
            block.list_ends[row + 1] = end.get()
            if zero:
                block.row_terms[row] += (
                    round_up(end - start, _SPAN) // _SPAN * _SIGNED_START - zero * length
                ).to(I32)
        next_tile = (lanes_of(I16, range(0, 2 * _LOOK_AHEAD, 2)) + length.to(I16)) * _PLACE
        (places + end).store(next_tile)  # only ever prefetched

    def multiply_lists(self, block: Block, weights: Value, zero: int) -> None:
        lists, part_words = self._lists(block), block.count * (self.columns // PARTS)
        for row in span(0, block.count):
            start, stop = block.list_ends[row], block.list_ends[row + 1]
            totals = [
                block.totals + part * part_words + row * 16 + half for part in range(PARTS) for half in (0, 8)
            ]
            for place in totals:
                place.store(typed(0, vector(I32, 8)))
            for first in span(start, stop, _SPAN * _SPANS):
                sums = self._sum_spans(
                    lists, weights.view(I64), first, smaller(first + _SPAN * _SPANS, stop), zero
                )
                wide = (_interleaved(each, typed(0, each.type), upper) for each in sums for upper in (0, 1))
                for place, some in zip(totals, wide, strict=True):
                    place.store(place.load(8) + some.view(I32))

    def _sum_spans(
        self, lists: tuple[Value, Value], weights: Value, start: Value, stop: Value, zero: int
    ) -> list[Value]:
        """16-bit sums for each part. Odd fields are masked where they lie, which spares two shifts."""
        (places, codes), kind = lists, vector(I16, 16)
        raised = [2 * (part // 2 % 2) for part in range(PARTS)]
        sums = [Variable(0, kind) for _ in range(PARTS)]
        for first in span(start, stop, _SPAN):
            partials = [Variable((_SIGNED_START if zero else 0) << shift, kind) for shift in raised]
            for group in span(first, smaller(first + _SPAN, stop), _AT_ONCE):
                for entry in (group + offset for offset in range(0, _AT_ONCE, 2)):
                    for side in (0, 1):
                        prefetch(weights + places[entry + (_LOOK_AHEAD + side)].to(I64))
                    pair = typed((codes + entry).view(I16)[0], kind)
                    both = [(weights + places[entry + side].to(I64)).load(_PLACE).view(I8) for side in (0, 1)]
                    for upper in (0, 1):
                        packed = _interleaved(both[0], both[1], upper).view(I16)
                        for field in range(4):
                            partial = partials[2 * field + upper]
                            digits = (packed >> 4 * (field // 2)) & (0x0303 << 2 * (field % 2))
                            factors = (digits, pair) if zero else (pair, digits)
                            partial.set(vpmaddubsw([partial], *factors)[0])
            for total, partial, shift in zip(sums, partials, raised, strict=True):
                total.set(total + (partial >> shift))
        return list(sums)

    def transpose(self, block: Block, weights: Value) -> Value:
        """The tile as `[part, step, 16]` words of the ordinary product, in the block's spare room."""
        steps, target = block.steps, block.spare.view(I32)
        for step in span(0, steps):
            source = weights + step * self.columns
            for line in range(0, 4 * self.columns, CACHE_LINE):
                prefetch(source.view(I8) + (32 * self.columns + line))
            by_byte = [
                _swap_fields([(source + 8 * (4 * field + byte)).load(8) for field in range(4)])
                for byte in range(4)
            ]
            for field, (a, b, c, d) in enumerate(zip(*by_byte, strict=True)):
                for upper in (0, 1):
                    pairs = [
                        _interleaved(x.view(I8), y.view(I8), upper).view(I16) for x, y in ((a, b), (c, d))
                    ]
                    for half in (0, 1):
                        place = target + ((2 * field + upper) * steps + step) * 16 + 8 * half
                        place.store(_interleaved(pairs[0], pairs[1], half))
        return target


def _swap_fields(rows: list[Value]) -> list[Value]:
    """In every byte, field `f` of vector `v` changes places with field `v` of vector `f`."""
    for distance, mask in ((1, 0x33333333), (2, 0x0F0F0F0F)):
        for low in (index for index in range(4) if not index & distance):
            change = ((rows[low] >> 2 * distance) ^ rows[low + distance]) & mask
            rows[low], rows[low + distance] = (
                rows[low] ^ change << 2 * distance,
                rows[low + distance] ^ change,
            )
    return rows
