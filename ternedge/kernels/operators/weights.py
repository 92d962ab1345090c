"""Reading the file's five trits a byte, and laying them out for the kernels, once, at load."""

from collections.abc import Iterator

import numpy as np

from ternedge.format.packing import TRIT_TABLE, TRITS_PER_BYTE
from ternedge.kernels.builder.arithmetic import across, ceil_div
from ternedge.kernels.builder.flow import constant_bytes, routine, span, when
from ternedge.kernels.builder.memory import CACHE_LINE, allocate, free
from ternedge.kernels.builder.values import I8, I32, I64, Operand, Value, Variable, typed, vector
from ternedge.kernels.host import STATUS, require
from ternedge.kernels.plan import Plan
from ternedge.kernels.products import Product


def digits_of(byte: Value) -> Value:
    """`trit + 1` for the five trits of a byte, in the first five of eight lanes."""
    table = np.ones((256, 8), np.int8)
    table[:, :TRITS_PER_BYTE] += TRIT_TABLE[np.arange(256).astype(np.int8)]
    return (constant_bytes("digits", table.tobytes()) + byte.to(I64) * 8).load(8)


@routine(I32)
def _unpack(plan: Plan, output: Value, digits: Value) -> Value:
    """One output's digits, then 64 that stand for zero. Gives the sum of its trits."""
    fan_in, row = plan.fan_in, plan.weights + output * plan.row_bytes
    for index in span(0, plan.row_bytes):
        (digits + index * TRITS_PER_BYTE).store(digits_of(row[index]))
    (digits + fan_in).store(typed(1, vector(I8, CACHE_LINE)))
    total = Variable(0, I32)
    for index in span(0, fan_in, CACHE_LINE):
        total.set(total + across("add", (digits + index).load(CACHE_LINE)).to(I32) - CACHE_LINE)
    return total


def _unpacked(plan: Plan, origin: Operand, integer_bias: Value) -> Iterator[tuple[Value, Value]]:
    """Loop over the outputs with their digits, and work out each one's offset."""
    digits = allocate(I8, plan.fan_in + CACHE_LINE)
    require(digits != 0, "there is no memory for its weights")
    for output in span(0, plan.outputs):
        plan.offsets[output] = _unpack(plan, output, digits) * (origin - plan.input_zero).to(I32)
        with when(integer_bias):
            plan.offsets[output] += plan.bias.view(I32)[output]
        yield output, digits
    free(digits)


@routine(STATUS)
def repack_in_tiles(plan: Plan, integer_bias: Value, product: Product) -> None:
    """As `[group, tile, step]`, each step as the product packs it."""
    plan.per_group = per_group = plan.outputs // plan.group
    plan.steps = steps = ceil_div(plan.fan_in, product.step_codes)
    plan.tiles = tiles = ceil_div(per_group, product.columns)
    plan.tile_words = steps * (product.step_words * product.columns)
    plan.reserve(plan.group * tiles * plan.tile_words * 4)
    for output, digits in _unpacked(plan, product.origin, integer_bias):
        column = output % per_group
        target = plan.tile(output // per_group * tiles + column // product.columns)
        for step in span(0, steps):
            place = target + step * (product.step_words * product.columns)
            product.pack(digits + step * product.step_codes, place, column % product.columns)


@routine(STATUS)
def repack_by_tap(plan: Plan, integer_bias: Value) -> None:
    """As int8 trits `[tap, channel]`, for a depthwise convolution, which subtracts its zero itself."""
    plan.reserve(plan.fan_in * plan.outputs)
    for output, digits in _unpacked(plan, plan.input_zero, integer_bias):
        for tap in span(0, plan.fan_in):
            plan.repacked[tap * plan.outputs + output] = digits[tap] - 1
