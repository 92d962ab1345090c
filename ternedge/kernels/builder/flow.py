"""Control flow, functions and constants of the module being emitted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from llvmlite import ir

from ternedge.kernels.builder.values import (
    BYTES,
    CURRENT,
    I8,
    I64,
    VOID,
    Operand,
    PointerTo,
    Value,
    Variable,
    emit,
    typed,
    wrap,
)


@contextmanager
def when(condition: Value, likely: bool | None = None) -> Iterator[None]:
    with emit().if_then(condition.raw, likely):
        yield


def either(condition: Value, likely: bool | None = None) -> Iterator[bool]:
    """`for holds in either(c)` emits its body twice, once for each side of the branch."""
    with emit().if_else(condition.raw, likely) as sides:
        for holds, side in zip((True, False), sides, strict=True):
            with side:
                yield holds


@contextmanager
def as_long_as(condition: Callable[[], Value]) -> Iterator[None]:
    test, body, after = (emit().append_basic_block() for _ in range(3))
    emit().branch(test)
    emit().position_at_end(test)
    emit().cbranch(condition().raw, body, after)
    emit().position_at_end(body)
    yield
    emit().branch(test)
    emit().position_at_end(after)


def span(start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Value]:
    """`range`, counted when the kernel runs. A loop over Python's own `range` is unrolled instead."""
    index = Variable(start)
    with as_long_as(lambda: index < stop):
        yield index.get()
        index.set(index + step)


def leave(result: Operand | None = None) -> None:
    """Return from the function being emitted."""
    if result is None:
        emit().ret_void()
    else:
        emit().ret(typed(result, emit().function.return_value.type).raw)


@contextmanager
def defining(module: ir.Module, name: str, returns: ir.Type, *parameters: ir.Type) -> Iterator[list[Any]]:
    """Emit the block as the body of a function, which returns zero unless it leaves earlier."""
    function = ir.Function(module, ir.FunctionType(returns, parameters), name)
    function.attributes.add("nounwind")
    slots, body = function.append_basic_block(), function.append_basic_block()
    ir.IRBuilder(slots).branch(body)
    outer = CURRENT.set(ir.IRBuilder(body))
    try:
        yield [wrap(argument, kind) for argument, kind in zip(function.args, parameters, strict=True)]
        if not emit().block.is_terminated:
            leave(None if returns == VOID else 0)
    finally:
        CURRENT.reset(outer)


class Routine:
    """A function of the library, emitted once for each set of arguments that are not Values."""

    def __init__(self, body: Callable[..., Any], returns: ir.Type) -> None:
        self.body, self.returns = body, returns

    def __call__(self, *arguments: Any) -> Value:
        function = self.address(*(each.type if isinstance(each, Value) else each for each in arguments))
        given = [each.raw for each in arguments if isinstance(each, Value)]
        return wrap(emit().call(function.raw, given), self.returns)

    def address(self, *arguments: Any) -> Value:
        """The function itself; a type among `arguments` stands for a parameter."""
        module = emit().module
        fixed = [str(getattr(each, "name", each)) for each in arguments if not isinstance(each, ir.Type)]
        name = ".".join([self.body.__module__.rpartition(".")[2], self.body.__name__, *fixed])
        if name not in module.globals:
            kinds = [each for each in arguments if isinstance(each, ir.Type)]
            with defining(module, name, self.returns, *kinds) as parameters:
                emit().function.linkage = "internal"
                emit().function.attributes.add("noinline")
                result = self.body(*(parameters.pop(0) if isinstance(a, ir.Type) else a for a in arguments))
                if result is not None:
                    leave(result)
        return Value(module.globals[name], BYTES)


def routine(returns: ir.Type = VOID) -> Callable[[Callable[..., Any]], Routine]:
    return lambda body: Routine(body, returns)


def call(callee: str | Value, returns: ir.Type, *arguments: Operand, fixed: int | None = None) -> Value:
    """Call an intrinsic, a function of libc or an address. `fixed` arguments precede a variadic part."""
    values = [typed(each, I64) for each in arguments]
    signature = ir.FunctionType(returns, [each.type for each in values[:fixed]], var_arg=fixed is not None)
    if isinstance(callee, str):
        function = emit().module.globals.get(callee) or ir.Function(emit().module, signature, callee)
    else:
        function = SimpleNamespace(function_type=signature, get_reference=callee.raw.get_reference)
    return wrap(emit().call(function, [each.raw for each in values]), returns)


def static(name: str, initial: ir.Constant, element: ir.Type, constant: bool = False) -> Value:
    """A pointer to the module's variable of this name."""
    module = emit().module
    if name not in module.globals:
        variable = ir.GlobalVariable(module, initial.type, name)
        variable.initializer, variable.linkage, variable.global_constant = initial, "private", constant
        variable.type = PointerTo(element)
    return Value(module.globals[name])


def constant_bytes(name: str, content: bytes) -> Value:
    return static(name, ir.ArrayType(I8, len(content))(bytearray(content)), I8, constant=True)


def text(content: str) -> Value:
    return constant_bytes(f"text.{content}", content.encode() + b"\0")
