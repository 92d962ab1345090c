"""Operations on values that Python has no operator for."""

from llvmlite import ir

from ternedge.kernels.builder.flow import call
from ternedge.kernels.builder.values import BOOL, Operand, Value, element_of, emit, matched, typed, wrap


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
