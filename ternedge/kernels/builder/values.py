"""Typed values with Python's operators: scalars, vectors, pointers and records.

Integers divide and compare as signed; `>>` and `to` fill with zeros. A Python number, or a scalar beside a
vector, takes the other operand's type. No float operation carries a fast-math flag.
"""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, Union

from llvmlite import ir

BOOL, I8, I16, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 16, 32, 64))
F32, VOID = ir.FloatType(), ir.VoidType()

Operand = Union["Value", int, float]
CURRENT: ContextVar[ir.IRBuilder] = ContextVar("the builder of the function being emitted")
emit = CURRENT.get


class PointerTo(ir.PointerType):
    """An opaque pointer that remembers what it points to: a type, or a subclass of Record."""

    def __new__(cls, element: Any) -> "PointerTo":
        return object.__new__(cls)

    def __init__(self, element: Any) -> None:
        super().__init__()
        self.element = element


BYTES = PointerTo(I8)


def vector(element: ir.Type, lanes: int) -> ir.Type:
    return ir.VectorType(element, lanes)


def element_of(kind: ir.Type) -> ir.Type:
    return kind.element if isinstance(kind, ir.VectorType) else kind


def size_of(kind: ir.Type) -> int:
    if isinstance(kind, ir.VectorType):
        return kind.count * size_of(kind.element)
    return 8 if isinstance(kind, ir.PointerType) else 4 if kind == F32 else kind.width // 8


def _arithmetic(integer: str, real: str = "", swapped: bool = False) -> Callable[[Any, Operand], "Value"]:
    def operate(self: "Value", other: Operand) -> "Value":
        left, right = matched(other, self) if swapped else matched(self, other)
        return Value(getattr(emit(), real if left.is_float else integer)(left.raw, right.raw))

    return operate


def _comparison(relation: str) -> Callable[[Any, Any], Any]:
    def compare(self: "Value", other: Operand) -> "Value":
        left, right = matched(self, other)
        instruction = emit().fcmp_ordered if left.is_float else emit().icmp_signed
        return Value(instruction(relation, left.raw, right.raw))

    return compare


class Value:
    def __init__(self, raw: ir.Value, kind: ir.Type = None) -> None:
        self._raw, self.type = raw, raw.type if kind is None else kind

    @property
    def raw(self) -> ir.Value:
        return self._raw

    @property
    def lanes(self) -> int:
        return getattr(self.type, "count", 0)

    @property
    def is_float(self) -> bool:
        return element_of(self.type) == F32

    _sum = _arithmetic("add", "fadd")
    __radd__, __truediv__ = _arithmetic("add", "fadd", swapped=True), _arithmetic("", "fdiv")
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", swapped=True)
    __mul__, __rmul__ = _arithmetic("mul", "fmul"), _arithmetic("mul", "fmul", swapped=True)
    __floordiv__, __rfloordiv__ = _arithmetic("sdiv"), _arithmetic("sdiv", swapped=True)
    __mod__ = _arithmetic("srem")
    __and__, __or__, __xor__ = _arithmetic("and_"), _arithmetic("or_"), _arithmetic("xor")
    __lshift__, __rshift__ = _arithmetic("shl"), _arithmetic("lshr")
    __lt__, __le__, __gt__, __ge__ = (_comparison(relation) for relation in ("<", "<=", ">", ">="))
    __eq__, __ne__ = _comparison("=="), _comparison("!=")

    def __add__(self, other: Operand) -> "Value":
        if not isinstance(self.type, PointerTo):
            return Value._sum(self, other)
        return Value(emit().gep(self.raw, [typed(other, I64).raw], source_etype=self.type.element), self.type)

    def __invert__(self) -> "Value":
        return self ^ -1

    def __bool__(self) -> bool:
        raise TypeError("a Value is known only when the kernel runs: branch on it with `when`")

    def to(self, element: ir.Type, signed: bool = False) -> "Value":
        """Each lane converted: an integer to another width, or between signed and float, towards zero."""
        kind = vector(element, self.lanes) if self.lanes else element
        if element == F32:
            return Value(emit().sitofp(self.raw, kind))
        if self.is_float:
            return Value(emit().fptosi(self.raw, kind))
        widen = emit().sext if signed else emit().zext
        return Value((widen if element.width > element_of(self.type).width else emit().trunc)(self.raw, kind))

    def view(self, element: Any) -> "Value":
        """The same bits, or the same address, read as another type of element."""
        if isinstance(self.type, PointerTo):
            return wrap(self.raw, PointerTo(element))
        kind = vector(element, size_of(self.type) // size_of(element)) if self.lanes else element
        return self.bitcast(kind)

    def bitcast(self, kind: ir.Type) -> "Value":
        return Value(emit().bitcast(self.raw, kind))

    def pick(self, lanes: Iterable[int], other: "Value | None" = None) -> "Value":
        """The given lanes of this vector, followed by `other`."""
        order = list(lanes)
        second = self if other is None else other
        return Value(emit().shuffle_vector(self.raw, second.raw, vector(I32, len(order))(order)))

    def __getitem__(self, index: Operand) -> "Value":
        if self.lanes:
            return Value(emit().extract_element(self.raw, typed(index, I64).raw))
        return wrap(emit().load((self + index).raw, typ=self.type.element, align=1), self.type.element)

    def __setitem__(self, index: Operand, value: Operand) -> None:
        (self + index).store(typed(value, self.type.element))

    def load(self, lanes: int) -> "Value":
        return Value(emit().load(self.raw, typ=vector(self.type.element, lanes), align=1))

    def store(self, value: "Value") -> None:
        emit().store(value.raw, self.raw, align=1)


def typed(value: Operand, kind: ir.Type) -> Value:
    """`value` as a `kind`: a number becomes a constant, 0 a null pointer, and a scalar fills a vector."""
    if not isinstance(value, Value):
        element = element_of(kind)
        scalar = element(float(value) if element == F32 else value or None)
        return Value(scalar if kind is element else kind([scalar] * kind.count), kind)
    if isinstance(kind, ir.VectorType) and not value.lanes:
        return Value(emit().insert_element(kind(None), value.raw, I32(0))).pick([0] * kind.count)
    return value


def matched(left: Operand, right: Operand) -> tuple[Value, Value]:
    known = [value for value in (left, right) if isinstance(value, Value)]
    kind = max(known, key=lambda value: value.lanes).type if known else I64
    return typed(left, kind), typed(right, kind)


def wrap(raw: ir.Value, kind: ir.Type) -> Value:
    is_record = isinstance(kind, PointerTo) and isinstance(kind.element, type)
    return (kind.element if is_record else Value)(raw, kind)


def stack(element: ir.Type, count: int = 1, alignment: int | None = None) -> Value:
    """A pointer to room on the stack."""
    at_entry = ir.IRBuilder()
    at_entry.position_at_start(emit().function.entry_basic_block)
    room = at_entry.alloca(ir.ArrayType(element, count))
    room.type, room.align = PointerTo(element), alignment
    return Value(room)


class Variable(Value):
    """A value that loops may change. Each use reads what it holds at that point."""

    def __init__(self, initial: Operand, kind: ir.Type = I64) -> None:
        self.type = initial.type if isinstance(initial, Value) else kind
        self._cell = stack(self.type)
        self.set(initial)

    @property
    def raw(self) -> ir.Value:
        return self.get().raw

    def get(self) -> Value:
        return self._cell[0]

    def set(self, value: Operand) -> None:
        self._cell[0] = value


class Field:
    """A member of a Record. With a `count` it is an array, and reads as a pointer to its start."""

    def __init__(self, kind: ir.Type, count: int = 0) -> None:
        self.kind, self.count = kind, count

    def __set_name__(self, record: type["Record"], name: str) -> None:
        self.offset = record.size
        record.size += -(-size_of(self.kind) * max(self.count, 1) // 8) * 8

    def address(self, record: "Record") -> Value:
        return (record.view(I8) + self.offset).view(self.kind)

    def __get__(self, record: "Record", _: type) -> Value:
        return self.address(record) if self.count else self.address(record)[0]

    def __set__(self, record: "Record", value: Operand) -> None:
        self.address(record)[0] = value


class Record(Value):
    """A pointer to a struct, whose members a subclass lists as Fields."""

    size = 0

    @classmethod
    def local(cls) -> Any:
        return stack(I64, cls.size // 8).view(cls)
