"""Operations on values that Python has no operator for."""

from collections.abc import Iterable, Sequence

from llvmlite import ir

from ternedge.kernels.builder.flow import call
from ternedge.kernels.builder.values import (
    BOOL,
    Operand,
    Value,
    element_of,
    emit,
    matched,
    typed,
    vector,
    wrap,
)


def mangled(kind: ir.Type) -> str:
    """The suffix that selects an overload of an intrinsic."""
    lanes = f"v{kind.count}" if isinstance(kind, ir.VectorType) else ""
    return lanes + element_of(kind).intrinsic_name


def lanewise(name: str, first: Value, *others: Operand) -> Value:
    """LLVM's intrinsic `name`, whose operands and result have one type."""
    operands = (typed(other, first.type) for other in others)
    return call(f"llvm.{name}.{mangled(first.type)}", first.type, first, *operands)


def across(name: str, value: Value) -> Value:
    """All lanes folded into one by `add`, `umax` and the like."""
    return call(f"llvm.vector.reduce.{name}.{mangled(value.type)}", element_of(value.type), value)


def lanes_of(element: ir.Type, numbers: Iterable[int]) -> Value:
    listed = list(numbers)
    return Value(vector(element, len(listed))(listed))


def joined(values: Sequence[Value]) -> Value:
    """One vector from a power of two of them."""
    if len(values) == 1:
        return values[0]
    left, right = joined(values[: len(values) // 2]), joined(values[len(values) // 2 :])
    return left.pick(range(2 * left.lanes), right)


def sum_each(values: Sequence[Value]) -> Value:
    """Lane `i` is the sum of the lanes of `values[i]`."""
    sums = joined(values)
    while sums.lanes > len(values):
        sums = sums.pick(range(0, sums.lanes, 2)) + sums.pick(range(1, sums.lanes, 2))
    return sums


def magnitude(value: Value) -> Value:
    """The absolute value of integers; the most negative stays as it is, so read the result as unsigned."""
    return call(f"llvm.abs.{mangled(value.type)}", value.type, value, typed(0, BOOL))


def select(condition: Value, yes: Operand, no: Operand) -> Value:
    first, second = matched(yes, no)
    return wrap(emit().select(condition.raw, first.raw, second.raw), first.type)


def smaller(value: Operand, bound: Operand) -> Value:
    """NaN gives `bound`, as x86's minps does."""
    left, right = matched(value, bound)
    return select(left < right, left, right)


def larger(value: Operand, bound: Operand) -> Value:
    left, right = matched(value, bound)
    return select(left > right, left, right)


def between(value: Value, least: Operand, most: Operand) -> Value:
    return (value >= least) & (value <= most)


def ceil_div(value: Operand, divisor: Operand) -> Value:
    left, right = matched(value, divisor)
    return (left + right - 1) // right


def round_up(value: Operand, multiple: Operand) -> Value:
    return ceil_div(value, multiple) * multiple
