"""What one core of this CPU can do at best: stream weights, multiply bytes, and count bits."""

import ctypes
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir

_STEPS = 20_000
_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
Step = Callable[[ir.IRBuilder, ir.Value, ir.Value, ir.Value], ir.Value]


@dataclass(frozen=True)
class Limit:
    """The least time that the weights' layers could take, and which resource sets it."""

    seconds: float
    resource: str


def least_time(weights: int, products: float, mode: str) -> Limit:
    """Weights are read once at two bits each. A kernel that skips zeros can beat either bound."""
    arithmetic = products / (trit_product_rate() if mode == "ternary" else byte_product_rate())
    traffic = weights / 4 / read_rate(weights // 4)
    return Limit(arithmetic, "arithmetic") if arithmetic > traffic else Limit(traffic, "bandwidth")


@cache
def read_rate(size: int) -> float:
    """Bytes a second, reading a buffer of this size over and over, from whichever cache holds it."""
    buffer = np.ones(max(size, 2**15) // 4, np.int32)
    passes = np.broadcast_to(buffer, (max(2**25 // buffer.nbytes, 2), buffer.size))
    return passes.nbytes / min(timeit.repeat(lambda: passes.max(axis=1), number=1, repeat=7))


@cache
def byte_product_rate() -> float:
    """8-bit products a second, by the CPU's densest instruction for them."""
    features = llvm.get_host_cpu_features()
    if features.get("avx512vnni"):
        return _rate(
            64, _I32, lambda b, *operands: _call(b, "x86.avx512.vpdpbusd.512", operands[0].type, *operands)
        )
    if features.get("avx2"):
        return _rate(
            32, _I16, lambda b, sums, x, w: b.add(sums, _call(b, "x86.avx2.pmadd.ub.sw", sums.type, x, w))
        )
    if features.get("dotprod"):
        return _rate(
            16,
            _I32,
            lambda b, *operands: _call(b, "aarch64.neon.sdot.v4i32.v16i8", operands[0].type, *operands),
        )
    return _rate(16, _I8, lambda b, sums, x, w: b.add(sums, b.mul(x, w)))


@cache
def trit_product_rate() -> float:
    """Products of trits a second. Each takes two masks, two counts and two sums of one bit.

    AVX2 has no count. There a byte takes one shuffle and one sum for four products.
    """
    features = llvm.get_host_cpu_features()
    wide = features.get("avx512vpopcntdq")
    if features.get("avx2") and not wide:
        return 4 * _rate(
            32, _I8, lambda b, sums, x, w: b.add(sums, _call(b, "x86.avx2.pshuf.b", sums.type, x, w))
        )
    size, lane = (64, _I32) if wide else (16, _I8)

    def count(b: ir.IRBuilder, sums: ir.Value, x: ir.Value, w: ir.Value) -> ir.Value:
        name = f"ctpop.v{sums.type.count}i{lane.width}"
        return b.add(sums, _call(b, name, sums.type, b.bitcast(b.and_(x, w), sums.type)))

    return _rate(size, lane, count) * 8 / 2


def _call(builder: ir.IRBuilder, name: str, result: ir.Type, *operands: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(builder.module.declare_intrinsic(f"llvm.{name}", fnty=signature), operands)


def _rate(size: int, lane: ir.IntType, step: Step) -> float:
    """Operand bytes a second, of a register tile that applies `step` to vectors of `size` bytes in L1."""
    module, (rows, columns) = (
        ir.Module(),
        (4, 2) if size == 32 else (8, 3),
    )  # AVX2 has 16 registers, others 32
    operand, sums = ir.VectorType(_I8, size), ir.VectorType(lane, size * 8 // lane.width)
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [operand.as_pointer()]), "tile")
    entry, loop, done = (function.append_basic_block() for _ in range(3))
    builder = ir.IRBuilder(entry)
    builder.branch(loop)
    builder.position_at_end(loop)
    index, *totals = [builder.phi(kind) for kind in [_I64, *[sums] * (rows * columns)]]
    base = builder.gep(function.args[0], [builder.and_(index, _I64(63))])
    vectors = [builder.load(builder.gep(base, [_I64(i)])) for i in range(rows + columns)]
    pairs = [(x, w) for x in vectors[columns:] for w in vectors[:columns]]
    results = [step(builder, total, x, w) for total, (x, w) in zip(totals, pairs, strict=True)]
    following = builder.add(index, _I64(1))
    for phi, value in zip([index, *totals], [following, *results], strict=True):
        phi.add_incoming(phi.type(None), entry)
        phi.add_incoming(value, loop)
    builder.cbranch(builder.icmp_signed("<", following, _I64(_STEPS)), loop, done)
    builder.position_at_end(done)
    for place, result in enumerate(results):
        builder.store(builder.bitcast(result, operand), builder.gep(function.args[0], [_I64(place)]))
    builder.ret_void()

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(
        features=llvm.get_host_cpu_features().flatten()
    )
    with llvm.create_mcjit_compiler(llvm.parse_assembly(str(module)), machine) as engine:
        tile = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(engine.get_function_address("tile"))
        memory = np.random.default_rng(0).integers(0, 256, 128 * size, np.uint8)
        aligned = memory.ctypes.data + -memory.ctypes.data % size
        return _STEPS * len(pairs) * size / min(timeit.repeat(lambda: tile(aligned), number=1, repeat=200))
