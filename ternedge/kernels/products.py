"""Ways to multiply rows of codes by columns of trits. All keep two bits a weight.

A tile is `columns` outputs wide, one to each lane of `vectors` registers. Its weights are a run of
steps, and each step a few words of every column. A step reads 16 bytes of each encoded row.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from ternedge.kernels.block import Block
from ternedge.kernels.builder.arithmetic import lanes_of, lanewise, select, sum_each
from ternedge.kernels.builder.flow import span
from ternedge.kernels.builder.values import I32, I64, Operand, Value, Variable, typed, vector

STEP_BYTES = 16
Partials = list[Variable]  # the running state of one row and one vector of columns
Tile = list[list[Partials]]
Words = Callable[[int], Value]  # word `i` of a row's step, in every lane


@dataclass(frozen=True)
class Product(ABC):
    """`total - row term + (origin - input_zero) * sum(trits)` is the layer's sum."""

    name: str
    lanes: int
    vectors: int
    rows: int  # the tallest tile that the registers hold
    depth: int | None  # steps after which partial sums must be widened
    widen: Callable[[list[Value]], Value]  # partial sums to int32 lanes

    step_codes: ClassVar[int]
    origin: ClassVar[int]
    cost: ClassVar[int]  # of a step of one column, in 8-bit multiply-adds

    @property
    def columns(self) -> int:
        return self.lanes * self.vectors

    @property
    def in_place(self) -> bool:
        """Whether a line of codes is an encoded row as it stands."""
        return self.step_codes == STEP_BYTES

    @property
    def step_words(self) -> int:
        return self.step_codes // 16

    def spare_bytes(self, rows: Value, steps: Value) -> Operand:
        """The scratch space that a block needs beside its rows."""
        return 0

    @abstractmethod
    def pack(self, digits: Value, step: Value, column: Value) -> None:
        """Write one column of the weights at `step`, from the bytes `trit + 1` at `digits`."""

    @abstractmethod
    def encode(self, block: Block, top: Value, lines: list[Value]) -> None:
        """Make lines of codes into the block's rows from `top` on, and give each its row term."""

    @abstractmethod
    def start(self, height: int) -> Partials: ...

    @abstractmethod
    def advance(self, tile: Tile, rows: list[Value], weights: Value) -> None:
        """One step. `rows` point at its bytes of each row of the tile, and of the row after a lone one."""

    @abstractmethod
    def total(self, partials: Partials) -> Value: ...

    def _words(self, rows: list[Value]) -> list[Words]:
        def of(row: Value) -> Words:
            if self.lanes == 4:  # NEON multiplies by one lane of a register, and x86 broadcasts as it loads
                whole = row.view(I32).load(4)
                return lambda index: whole.pick([index] * 4)
            return lambda index: typed(row.view(I32)[index], vector(I32, self.lanes))

        return [of(row) for row in rows]

    def _weights(self, step: Value, word: int) -> list[Value]:
        first = step + word * self.columns
        return [(first + index * self.lanes).load(self.lanes) for index in range(self.vectors)]


@dataclass(frozen=True)
class ByteProduct(Product):
    """Four codes times four digits `trit + 1` in each lane. Bits 2f and 2f+1 of byte j hold digit 4f + j."""

    zeros: Callable[[], list[Value]]
    dot: Callable[[list[Value], Value, Value], list[Value]]  # (partial sums, codes, digits)

    step_codes, origin, cost = 16, 0, 16

    def pack(self, digits: Value, step: Value, column: Value) -> None:
        words = digits.view(I32)
        step[column] = words[0] | words[1] << 2 | words[2] << 4 | words[3] << 6

    def encode(self, block: Block, top: Value, lines: list[Value]) -> None:
        terms, words = [Variable(0, vector(I32, self.lanes)) for _ in lines], block.steps * 4
        for index in span(0, words, self.lanes):
            read = lanes_of(I32, range(self.lanes)) < (words - index).to(I32)
            for row, (line, term) in enumerate(zip(lines, terms, strict=True)):
                place = line.view(I32) + index
                codes = select(read, place.load(self.lanes), 0)
                term.set(term + self._row_terms(block, top + row, index, place, codes))
        (block.row_terms + top).store(sum_each(terms))

    def _row_terms(self, block: Block, row: Value, first_word: Value, place: Value, codes: Value) -> Value:
        """The codes themselves, as each will meet `trit + 1`."""
        return self.widen(self.dot(self.zeros(), codes, typed(0x01010101, codes.type)))

    def _spreads(self, height: int) -> bool:
        """Short tiles sum each field apart: that hides latency, and odd fields need no shift."""
        return 4 * height <= self.rows

    def start(self, height: int) -> Partials:
        return [Variable(zero) for zero in self.zeros() * (4 if self._spreads(height) else 1)]

    def advance(self, tile: Tile, rows: list[Value], weights: Value) -> None:
        words, spread, size = self._words(rows[: len(tile)]), self._spreads(len(tile)), len(self.zeros())
        packed = self._weights(weights, 0)
        for field in range(4):
            kept = 2 * (field % 2) if spread else 0
            digits = [(each >> (2 * field - kept)) & (0x03030303 << kept) for each in packed]
            for row, word in zip(tile, words, strict=True):
                codes = word(field)
                for partials, some in zip(row, digits, strict=True):
                    own = partials[field * size :][:size] if spread else partials
                    for partial, value in zip(own, self.dot(list(own), codes, some), strict=True):
                        partial.set(value)

    def total(self, partials: Partials) -> Value:
        size = len(self.zeros())
        if len(partials) == size:
            return self.widen(list(partials))
        fields = [partials[index::size] for index in range(size)]
        return self.widen([a + (b >> 2) + c + (d >> 2) for a, b, c, d in fields])


@dataclass(frozen=True)
class BitProduct(Product):
    """Trits `code - 1` times trits, 32 in each lane, as a plane of zeros and a plane of signs.

    Each bit position adds `product + 1` to a carry-save counter, so one population count serves both signs:
    a zero product flips the low bit and carries what it held; any other carries when the signs agree.
    """

    counter: Callable[[Value], Value]  # lanes of bits, viewed in the widest type that one instruction counts
    carry: Callable[[Value, Value, Value, Value], tuple[Value, Value]]  # (low, zeros, zeros, agree)

    step_codes, origin, cost = 64, 1, 24

    def _planes(self, codes: Value, sign: int) -> list[Value]:
        loaded = codes.load(self.step_codes)
        return [(loaded == code).bitcast(I64) for code in (1, sign)]

    def pack(self, digits: Value, step: Value, column: Value) -> None:
        """Weights mark -1 where rows mark +1, so that exclusive or finds agreement."""
        words = [(plane >> shift).to(I32) for plane in self._planes(digits, 0) for shift in (0, 32)]
        for index, word in enumerate(words):
            step[index * self.columns + column] = word

    def encode(self, block: Block, top: Value, lines: list[Value]) -> None:
        rows, stride, steps = block.rows, block.stride, block.steps
        for step in span(0, steps):
            for row, line in enumerate(lines):
                for index, plane in enumerate(self._planes(line + step * self.step_codes, 2)):
                    (rows + (top + row) * stride).view(I64)[2 * step + index] = plane
        (block.row_terms + top).store(typed((steps * self.step_codes).to(I32), vector(I32, len(lines))))

    def start(self, height: int) -> Partials:
        zero = typed(0, vector(I32, self.lanes))
        return [Variable(zero), Variable(self.counter(zero))]

    def advance(self, tile: Tile, rows: list[Value], weights: Value) -> None:
        words = self._words(rows[: len(tile)])
        for half in (0, 1):
            columns = list(zip(self._weights(weights, half), self._weights(weights, 2 + half), strict=True))
            for row, word in zip(tile, words, strict=True):
                row_zeros, row_signs = word(half), word(2 + half)
                for (low, count), (zeros, signs) in zip(row, columns, strict=True):
                    flipped, carries = self.carry(low.get(), row_zeros, zeros, row_signs ^ signs)
                    low.set(flipped)
                    count.set(count + lanewise("ctpop", self.counter(carries)))

    def total(self, partials: Partials) -> Value:
        low, count = partials
        return self.widen([count]) * 2 + self.widen([lanewise("ctpop", self.counter(low))])
