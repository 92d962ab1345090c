"""Trits times trits by table lookup, for CPUs that shuffle bytes but cannot count bits.

Two weights of a column make a four-bit index. Two codes from each of two rows choose one of 81 constant tables,
whose entries hold both rows' `a0 * w0 + a1 * w1 + 2`, one in each half of a byte. One shuffle then does four
products for each of 32 columns. An entry's halves are at most 4, so three entries add without a carry.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import product
from operator import add

import numpy as np

from ternedge.kernels.block import Block
from ternedge.kernels.builder.arithmetic import lanewise
from ternedge.kernels.builder.flow import constant_bytes, either, span
from ternedge.kernels.builder.memory import opaque
from ternedge.kernels.builder.values import I8, I16, I32, I64, Value, Variable, typed, vector
from ternedge.kernels.products import STEP_BYTES, Partials, Product, Tile

_LOOKUPS = 2 * STEP_BYTES  # in a step; the choices of table for a pair of rows fill both rows' bytes
_CARRY_FREE = 3


def _tables(rows: int) -> Value:
    """Table `t` of one row serves the codes `(t % 3, t // 3)`; of two rows, table `t0 + 9 * t1` serves both."""
    trits = np.array(list(product((-1, 0, 1), repeat=2)))
    single = np.pad(trits @ trits.T + 2, [(0, 0), (0, 7)]).astype(np.uint8)
    tables = single if rows == 1 else single[None] + 16 * single[:, None]
    return constant_bytes(f"products.{rows}", tables.tobytes())


def _two_as_one(digits: Value) -> Value:
    """`first + 3 * second` for neighbouring bytes, each first clamped to a digit."""
    pairs = lanewise("umin", digits, 2).view(I16)
    return (pairs * 0x0301 >> 8).to(I8)


@dataclass(frozen=True)
class LookupProduct(Product):
    """A byte lane for each column. Even lanes hold the first `lanes` columns, so 16-bit halves part them."""

    shuffle: Callable[[Value, Value], Value]  # (the 16 entries, indices)

    step_codes, origin, cost = 4 * STEP_BYTES, 1, 24

    def pack(self, digits: Value, step: Value, column: Value) -> None:
        indices = _two_as_one(digits.load(self.step_codes)).view(I16)
        packed = (indices | indices >> 4).to(I8)
        lane = step.view(I8) + (2 * (column % self.lanes) + column // self.lanes)
        for index in range(packed.lanes):
            lane[index * self.columns] = packed[index]

    def encode(self, block: Block, top: Value, lines: list[Value]) -> None:
        """A byte is twice a table's number, which x86 can scale to its address. An odd row joins the row before."""
        rows, stride, steps = block.rows, block.stride, block.steps
        for step in span(0, steps):
            own = [_two_as_one((line + step * self.step_codes).load(self.step_codes)) * 2 for line in lines]
            joint = [even + odd * 9 for even, odd in zip(own[::2], own[1::2], strict=False)]
            for pair, choices in enumerate(joint or own):
                for half in (0, 1):
                    place = rows + ((top & -2) + 2 * pair + half) * stride + step * STEP_BYTES
                    some = choices.pick(range(half * STEP_BYTES, (half + 1) * STEP_BYTES))
                    for odd in [False] if joint else either(top & 1 == 1):
                        place.store(place.load(STEP_BYTES) + some * 9 if odd else some)
        (block.row_terms + top).store(typed((steps * self.step_codes).to(I32), vector(I32, len(lines))))

    def start(self, height: int) -> Partials:
        return [Variable(0, vector(I16, self.lanes))]

    def advance(self, tile: Tile, rows: list[Value], weights: Value) -> None:
        tables, alone = _tables(min(len(tile), 2)), len(tile) == 1
        pairs = list(zip(rows[::2], rows[1::2], strict=True))
        sums = [[typed(0, vector(I8, self.columns))] * 2 for _ in pairs]
        for first in range(0, _LOOKUPS, _CARRY_FREE):
            lookups = range(first, min(first + _CARRY_FREE, _LOOKUPS))
            indices = [self._indices(weights, lookup) for lookup in lookups]
            for pair, (whole, shifted) in enumerate(sums):
                choices = (pairs[pair][lookup // STEP_BYTES][lookup % STEP_BYTES] for lookup in lookups)
                entries = ((tables + choice.to(I64) * 8).load(16) for choice in choices)
                found = reduce(add, map(self.shuffle, entries, indices))
                sums[pair] = [opaque(whole + found), shifted if alone else opaque(shifted + _down(found, 4))]
        for pair, (whole, shifted) in enumerate(sums):
            words = whole.view(I16)
            found_by_row = [[words & 255, words >> 8]] if alone else _parted(words, shifted.view(I16))
            for row, by_vector in enumerate(found_by_row):
                for (partial,), some in zip(tile[2 * pair + row], by_vector, strict=True):
                    partial.set(partial + some)

    def _indices(self, weights: Value, lookup: int) -> Value:
        return _down((weights.view(I8) + lookup // 2 * self.columns).load(self.columns), lookup % 2 * 4) & 15

    def total(self, partials: Partials) -> Value:
        return partials[0].to(I32)


def _down(values: Value, bits: int) -> Value:
    """Bytes shifted in pairs, as x86 must: the high one of each spills into the low one."""
    return (values.view(I16) >> bits).view(I8)


def _parted(whole: Value, shifted: Value) -> list[list[Value]]:
    """The sums n0 to n3 of a word's four nibbles, each under 256, by row and then by column.

    Modulo 256, the bytes of `whole` hold n0 + 16 n1 and n2 + 16 n3, and those of `shifted` n1 + 16 n2 and n3.
    """
    n3 = shifted >> 8
    n2 = ((whole >> 8) - (n3 << 4)) & 255
    n1 = (shifted - (n2 << 4)) & 255
    n0 = (whole - (n1 << 4)) & 255
    return [[n0, n2], [n1, n3]]
