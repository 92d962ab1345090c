"""The heap, and vector loads and stores that stop where an array does."""

from llvmlite import ir

from ternedge.kernels.builder.arithmetic import lanes_of, mangled
from ternedge.kernels.builder.flow import call, either
from ternedge.kernels.builder.values import (
    BYTES,
    I8,
    I32,
    I64,
    VOID,
    Operand,
    Value,
    Variable,
    emit,
    size_of,
    stack,
    typed,
    vector,
)

CACHE_LINE = 64


def address_of(pointer: Value) -> Value:
    return Value(emit().ptrtoint(pointer.raw, I64))


def aligned(pointer: Value, boundary: Operand) -> Value:
    """The first byte at or after `pointer` whose address is a multiple of `boundary`."""
    return pointer + ((0 - address_of(pointer)) & (boundary - 1))


def allocate(element: ir.Type, count: Operand) -> Value:
    """Zeroed memory, or null."""
    return call("calloc", BYTES, count, size_of(element)).view(element)


def free(pointer: Value) -> None:
    call("free", VOID, pointer)


def copy(target: Value, source: Value, count: Operand) -> None:
    call("memcpy", BYTES, target, source, count * size_of(source.type.element))


def prefetch(pointer: Value, level: int = 1) -> None:
    """Ask for a cache line early. Any address is safe."""
    read, keep, data = (typed(flag, I32) for flag in (0, 4 - level, 1))
    call("llvm.prefetch.p0", VOID, pointer, read, keep, data)


def opaque(value: Value) -> Value:
    """`value`, computed here and into a register, where LLVM would regroup a long sum and spill its terms."""
    signature = ir.FunctionType(value.type, [value.type])
    return Value(emit().asm(signature, "", "=x,0", [value.raw], side_effect=True))


def _first_lanes(lanes: int, count: Value) -> Value:
    return lanes_of(I8, range(lanes)) < count.to(I8)


def load_first(source: Value, lanes: int, available: Value, masked: bool = False) -> Value:
    """A vector from an array that has `available` elements left; lanes past its end are zero."""
    result = Variable(0, vector(source.type.element, lanes))
    for whole in either(available >= lanes, likely=True):
        if whole:
            result.set(source.load(lanes))
        elif masked:
            name = f"llvm.masked.load.{mangled(result.type)}.p0"
            result.set(call(name, result.type, source, _first_lanes(lanes, available), result))
        else:
            spare = stack(source.type.element, lanes)
            spare.store(result)
            copy(spare, source, available)
            result.set(spare.load(lanes))
    return result.get()


def store_first(target: Value, value: Value, room: Value, masked: bool) -> None:
    """Store as many lanes as there is `room` for. `masked` says that one instruction can do so."""
    for whole in either(room >= value.lanes):
        if whole:
            target.store(value)
        elif masked:
            wanted = _first_lanes(value.lanes, room)
            call(f"llvm.masked.store.{mangled(value.type)}.p0", VOID, value, target, wanted)
        else:
            spare = stack(target.type.element, value.lanes)
            spare.store(value)
            copy(target, spare, room)
