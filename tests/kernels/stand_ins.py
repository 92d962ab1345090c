"""The AVX-512 kernels for a CPU without AVX-512, which qemu cannot emulate either.

The generated loops are the real ones. Only the three intrinsics are spelled out, from Intel's pseudocode.
"""

from dataclasses import replace
from functools import reduce
from operator import or_

from ternedge.kernels import compiler, entry, instructions
from ternedge.kernels.builder.arithmetic import joined
from ternedge.kernels.builder.flow import call, routine, span
from ternedge.kernels.builder.values import I8, I32, I64, stack, vector
from ternedge.kernels.instruction_sets import instruction_sets_of

_WORDS, _BYTES = vector(I32, 16), vector(I8, 64)


@routine(_WORDS)
def _vpdpbusd(sums, unsigned, signed):
    products = unsigned.to(I32) * signed.to(I32, signed=True)
    return sum((products.pick(range(byte, 64, 4)) for byte in range(4)), sums)


def _pternlog(a, b, c, table):
    def minterm(row):
        return (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)

    return reduce(or_, (minterm(row) for row in range(8) if table.raw.constant >> row & 1))


@routine(_BYTES)
def _vpermi2var(low, indices, high):
    table, found = stack(I8, 128), stack(I8, 64)
    table.store(joined([low, high]))
    found.store(indices & 127)
    for lane in span(0, 64):
        found[lane] = table[found[lane].to(I64)]
    return found.load(64)


def build_with_stand_ins(name, folder, monkeypatch):
    """The path of a library that holds only this instruction set, and runs wherever AVX2 does."""
    spelled = {"vpdpbusd": _vpdpbusd, "pternlog": _pternlog, "vpermi2var": _vpermi2var}

    def portable_call(callee, returns, *arguments):
        if callee.startswith("llvm.x86.avx512."):
            return spelled[callee.split(".")[3]](*arguments)
        return call(callee, returns, *arguments)

    known = {isa.name: isa for isa in instruction_sets_of("x86_64")}
    only = [replace(known[name], features=known["avx2"].features)]
    monkeypatch.setattr(instructions, "call", portable_call)
    for module in (compiler, entry):
        monkeypatch.setattr(module, "instruction_sets_of", lambda machine: only)
    return compiler.build_library("x86_64", folder)
