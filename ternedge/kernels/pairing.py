"""Winograd's inner product, for cores that add vectors on ports which cannot multiply them.

    (a0 + w1) * (a1 - 128 + w0) = a0*w0 + a1*w1 + a0*(a1 - 128) + w1*(w0 - 128)

One multiplication does the work of two; the last two terms belong to the row alone and the column alone. Pairing
two of a step's four fields balances the ports. The sums must fit a byte, so paired codes are clamped to 253,
and what the rare larger ones lose is multiplied apart. (S. Winograd, "A New Algorithm for Inner Product", 1968.)
"""

from dataclasses import dataclass

from ternedge.kernels.block import MOST_EXCESSES, Block
from ternedge.kernels.builder.arithmetic import across, lanes_of, lanewise, smaller
from ternedge.kernels.builder.flow import routine, span, when
from ternedge.kernels.builder.values import I8, I32, I64, Value, typed
from ternedge.kernels.products import ByteProduct, Tile

_MINUS_128 = 0x80808080


@routine()
def _note_excesses(block: Block, row: Value, first_word: Value, words: Value) -> None:
    for lane in span(0, words.lanes):
        with when((words[lane] != 0) & (block.excess_count < MOST_EXCESSES)):
            entry = block.excesses + 3 * block.excess_count
            entry[0], entry[1], entry[2] = row.to(I32), (first_word + lane).to(I32), words[lane]
            block.excess_count += 1


@dataclass(frozen=True)
class PairedProduct(ByteProduct):
    """Reads the same weights as its ByteProduct. An all-zero row's totals are the column terms."""

    def _row_terms(self, block: Block, row: Value, first_word: Value, place: Value, codes: Value) -> Value:
        def by_field(*words: int) -> Value:
            return lanes_of(I32, words * (self.lanes // 4))

        clamped = lanewise("umin", codes.view(I8), by_field(0xFDFDFDFD, 0xFDFDFDFD, -1, -1).view(I8)).view(
            I32
        )
        with when(across("or", clamped != codes), likely=False):
            place.store(clamped)
            _note_excesses(block, row, first_word, codes - clamped)
        partners = (clamped.pick(lane ^ 1 for lane in range(self.lanes)) ^ _MINUS_128) & by_field(-1, 0, 0, 0)
        sums = super()._row_terms(block, row, first_word, place, codes)
        return self.dot([sums], clamped, partners)[0]

    def _spreads(self, height: int) -> bool:
        return False

    def advance(self, tile: Tile, rows: list[Value], weights: Value) -> None:
        words = self._words(rows[: len(tile)])
        digits = [
            [(each >> 2 * field) & 0x03030303 for field in range(4)] for each in self._weights(weights, 0)
        ]
        for index, (row, word) in enumerate(zip(tile, words, strict=True)):
            a0, a1 = word(0).view(I8), word(1).view(I8)
            for (partial,), (w0, w1, _, _) in zip(row, digits, strict=True):
                factors = a0 + w1.view(I8), a1 + (w0 | _MINUS_128).view(I8)
                partial.set(self.dot([partial], *(factor.view(I32) for factor in factors))[0])
            for field in (2, 3):  # on other rows, whose sums are not in flight
                other = (index + len(tile) // 2 + field) % len(tile)
                codes = words[other](field)
                for (partial,), own in zip(tile[other], digits, strict=True):
                    partial.set(self.dot([partial], codes, own[field])[0])

    def pays(self, block: Block) -> Value:
        """Whether an encoded block has few enough excesses."""
        return block.excess_count < smaller(block.count * block.steps // 6 + 1, MOST_EXCESSES)

    def add_excesses(self, block: Block, weights: Value) -> None:
        totals = block.totals
        for entry in span(0, 3 * block.excess_count, 3):
            row, position, word = (block.excesses[entry + part] for part in range(3))
            for index, packed in enumerate(
                self._weights(weights + (position >> 2).to(I64) * self.columns, 0)
            ):
                place = totals + row.to(I64) * self.columns + index * self.lanes
                digits = (packed >> 2 * (position & 3)) & 0x03030303
                place.store(self.dot([place.load(self.lanes)], typed(word, packed.type), digits)[0])
