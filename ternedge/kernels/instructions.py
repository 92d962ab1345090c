"""The few machine instructions that LLVM does not find from portable code."""

from ternedge.kernels.builder.arithmetic import joined, lanes_of, mangled, select
from ternedge.kernels.builder.flow import call
from ternedge.kernels.builder.memory import opaque
from ternedge.kernels.builder.values import I8, I16, I32, Value, typed, vector


def vpdpbusd(partials: list[Value], codes: Value, digits: Value) -> list[Value]:
    name = f"llvm.x86.avx512.vpdpbusd.{32 * codes.lanes}"
    return [call(name, codes.type, partials[0], codes.view(I8), digits.view(I8))]


def vpmaddubsw(partials: list[Value], codes: Value, digits: Value) -> list[Value]:
    """Digits are so small that the instruction never saturates, and its sums can stay in 16 bits."""
    pairs = call("llvm.x86.avx2.pmadd.ub.sw", partials[0].type, codes.view(I8), digits.view(I8))
    return [opaque(partials[0] + pairs)]


def vpmaddwd(partials: list[Value]) -> Value:
    return call("llvm.x86.avx2.pmadd.wd", vector(I32, 8), partials[0], typed(1, partials[0].type))


def udot(partials: list[Value], codes: Value, digits: Value) -> list[Value]:
    return [
        call("llvm.aarch64.neon.udot.v4i32.v16i8", codes.type, partials[0], digits.view(I8), codes.view(I8))
    ]


def umlal(partials: list[Value], codes: Value, digits: Value) -> list[Value]:
    """Products stay apart in 16 bits, two columns to a register."""
    halves = (range(8), range(8, 16))
    return [
        partial + codes.view(I8).pick(half).to(I16) * digits.view(I8).pick(half).to(I16)
        for partial, half in zip(partials, halves, strict=True)
    ]


def uaddlp(partials: list[Value]) -> Value:
    """Add neighbouring lanes, widening, until there is one int32 for each column."""
    wide = []
    for partial in partials:
        for element in (I16, I32)[partial.lanes == 8 :]:
            kind = vector(element, partial.lanes // 2)
            partial = call(f"llvm.aarch64.neon.uaddlp.{mangled(kind)}.{mangled(partial.type)}", kind, partial)
        wide.append(partial)
    return call("llvm.aarch64.neon.addp.v4i32", wide[0].type, *wide) if len(wide) == 2 else wide[0]


def carry_by_select(low: Value, row_zeros: Value, zeros: Value, agree: Value) -> tuple[Value, Value]:
    vanishes = row_zeros | zeros
    return low ^ vanishes, (vanishes & low) | (~vanishes & agree)


def carry_by_vpternlog(low: Value, row_zeros: Value, zeros: Value, agree: Value) -> tuple[Value, Value]:
    a, b, c = 0xF0, 0xCC, 0xAA  # any formula of these is its own truth table

    def ternlog(table: int, *operands: Value) -> Value:
        return call("llvm.x86.avx512.pternlog.d.512", low.type, *operands, typed(table & 0xFF, I32))

    flipped = ternlog(a ^ (b | c), low, row_zeros, zeros)
    return flipped, ternlog(((b ^ c) & b) | (~(b ^ c) & a), agree, low, flipped)


def low_bytes_by_vpermb(words: Value) -> Value:
    order = lanes_of(I8, [*range(0, 128, 4)] * 2)
    parts = [words.pick(range(start, start + 16)).view(I8) for start in range(0, words.lanes, 16)]
    pairs = [_vpermi2b(low, order, high) for low, high in zip(parts[::2], parts[1::2], strict=True)]
    return joined([pair.pick(range(32)) for pair in pairs])


def low_bytes_by_vpackus(words: Value) -> Value:
    """Packing works within each half of a register, so one permutation puts the groups of four in order."""
    parts = [words.pick(range(start, start + 8)) & 255 for start in range(0, words.lanes, 8)]
    pairs = zip(parts[::2], parts[1::2], strict=True)
    halves = [call("llvm.x86.avx2.packusdw", vector(I16, 16), *pair) for pair in pairs]
    packed = call("llvm.x86.avx2.packuswb", vector(I8, 32), halves[0], halves[-1])
    return packed.view(I32).pick([0, 4, 1, 5, 2, 6, 3, 7][: words.lanes // 4]).view(I8)


def _vpermi2b(low: Value, indices: Value, high: Value) -> Value:
    return call("llvm.x86.avx512.vpermi2var.qi.512", low.type, low, indices, high)


def look_up_by_vpermb(table: list[Value], codes: Value) -> Value:
    return select(codes < 0, _vpermi2b(table[2], codes, table[3]), _vpermi2b(table[0], codes, table[1]))


def vpshufb(entries: Value, indices: Value) -> Value:
    return call("llvm.x86.avx2.pshuf.b", indices.type, joined([entries, entries]), indices)


def look_up_by_vpshufb(table: list[Value], codes: Value) -> Value:
    """Sixteen entries at a time; the saturating add sets the top bit, which gives 0, for all other codes."""
    found = typed(0, codes.type)
    for part in range(16):
        entries = table[part // 2].pick(16 * (part % 2) + lane for lane in range(16))
        index = call("llvm.uadd.sat.v32i8", codes.type, codes ^ (16 * part), typed(0x70, codes.type))
        found = found | vpshufb(entries, index)
    return found


def look_up_by_tbx(table: list[Value], codes: Value) -> Value:
    found = typed(0, codes.type)
    for part in range(4):
        entries = table[4 * part :][:4]
        found = call("llvm.aarch64.neon.tbx4.v16i8", codes.type, found, *entries, codes ^ (64 * part))
    return found
