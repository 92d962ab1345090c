"""Asking the CPU, when the library runs, which of LLVM's features it has."""

from collections.abc import Iterable
from functools import reduce
from operator import and_

from llvmlite import ir

from ternedge.kernels.builder.arithmetic import select
from ternedge.kernels.builder.flow import call, when
from ternedge.kernels.builder.values import I32, I64, Value, Variable, emit

_EAX, _EBX, _ECX = 0, 1, 2
_YMM_STATE, _ZMM_STATE = 0x06, 0xE6  # the registers that the operating system must save
_OSXSAVE = 27

# CPUID's leaf, subleaf, register and bit, and the state that the feature needs.
_X86_FEATURES = {
    "fma": (1, 0, _ECX, 12, _YMM_STATE),
    "popcnt": (1, 0, _ECX, 23, 0),
    "sse4a": (0x80000001, 0, _ECX, 6, 0),
    "avx2": (7, 0, _EBX, 5, _YMM_STATE),
    "bmi2": (7, 0, _EBX, 8, 0),
    "avxvnni": (7, 1, _EAX, 4, _YMM_STATE),
    "avx512f": (7, 0, _EBX, 16, _ZMM_STATE),
    "avx512dq": (7, 0, _EBX, 17, _ZMM_STATE),
    "avx512bw": (7, 0, _EBX, 30, _ZMM_STATE),
    "avx512vl": (7, 0, _EBX, 31, _ZMM_STATE),
    "avx512vbmi": (7, 0, _ECX, 1, _ZMM_STATE),
    "avx512vnni": (7, 0, _ECX, 11, _ZMM_STATE),
    "avx512vpopcntdq": (7, 0, _ECX, 14, _ZMM_STATE),
}
_AT_HWCAP = 16
_ARM_FEATURES = {"neon": 1, "dotprod": 20}  # bits of Linux's AT_HWCAP


def _instruction(name: str, constraints: str, results: int, *inputs: int) -> list[Value]:
    """LLVM has no intrinsic for these two instructions in code that may not assume them."""
    signature = ir.FunctionType(ir.LiteralStructType([I32] * results), [I32] * len(inputs))
    answer = emit().asm(signature, name, constraints, [I32(each) for each in inputs], side_effect=True)
    return [Value(emit().extract_value(answer, index)) for index in range(results)]


def _x86_has(features: Iterable[str]) -> list[Value]:
    wanted = [_X86_FEATURES[feature] for feature in features]
    # A virtual machine traps each CPUID, so ask once for each leaf.
    leaves = {
        leaf: _instruction("cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}", 4, *leaf)
        for leaf in sorted({(0, 0), (1, 0), *(each[:2] for each in wanted)})
    }
    saved = Variable(0, I32)
    with when((leaves[1, 0][_ECX] >> _OSXSAVE) & 1 == 1):
        saved.set(_instruction("xgetbv", "={ax},={dx},{cx}", 2, 0)[_EAX])
    # Leaf 0 gives the highest basic leaf. Every x86-64 has the extended one, which is negative as an int32.
    return [
        ((select(leaves[0, 0][_EAX] >= leaf, leaves[leaf, sub][register], 0) >> bit) & 1 == 1)
        & (saved & state == state)
        for leaf, sub, register, bit, state in wanted
    ]


def _arm_has(features: Iterable[str]) -> list[Value]:
    capabilities = call("getauxval", I64, _AT_HWCAP)
    return [(capabilities >> _ARM_FEATURES[feature]) & 1 == 1 for feature in features]


def cpu_has(machine: str, features: Iterable[str]) -> Value:
    return reduce(and_, (_x86_has if machine == "x86_64" else _arm_has)(features))
