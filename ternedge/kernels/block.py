"""A block of rows on its way through a matrix product: one worker's scratch space."""

from ternedge.kernels.builder.values import BYTES, F32, I32, I64, Field, PointerTo, Record

MOST_ROWS = 64
MOST_EXCESSES = 1024


class Block(Record):
    first, count, group = Field(I64), Field(I64), Field(I64)
    lines, line_stride, most_lines = Field(BYTES), Field(I64), Field(I64)  # a few rows of codes at a time
    rows, stride, steps = Field(BYTES), Field(I64), Field(I64)  # all of them, as the product encodes them
    row_terms, row_steps = Field(I32, MOST_ROWS), Field(F32, MOST_ROWS)
    totals, offsets = Field(PointerTo(I32)), Field(PointerTo(I32))  # `[count, columns]` of the current tile

    # For a PairedProduct: the row, the position and the content of each word that lost something to its clamp.
    excess_count, excesses = Field(I64), Field(I32, 3 * MOST_EXCESSES)

    # For a SkippingProduct: room for the rows' lists or a transposed tile, and where each list ends.
    spare, list_ends = Field(BYTES), Field(I64, MOST_ROWS + 1)


BLOCK = PointerTo(Block)
