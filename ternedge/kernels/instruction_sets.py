"""The instruction sets that the library is built for: everything that differs between CPUs, as a table."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from llvmlite import ir

from ternedge.kernels import instructions as op
from ternedge.kernels.builder.values import I8, I16, I32, Value, typed, vector
from ternedge.kernels.lookups import LookupProduct
from ternedge.kernels.pairing import PairedProduct
from ternedge.kernels.products import BitProduct, ByteProduct, Product
from ternedge.kernels.skipping import SkippingProduct


@dataclass(frozen=True)
class InstructionSet:
    name: str
    machine: str
    features: tuple[str, ...]  # LLVM's names; `detection` knows how to ask a CPU for each
    bytes: ByteProduct
    trits: Product  # for three-level codes
    look_up: Callable[[list[Value], Value], Value]
    masked: bool = False  # loads and stores can skip lanes
    low_bytes: Callable[[Value], Value] = lambda words: words.to(I8)
    paired: PairedProduct | None = None
    skipping: SkippingProduct | None = None

    @property
    def vector_bytes(self) -> int:
        return 4 * self.bytes.lanes

    def product(self, source: str) -> Product:
        return self.trits if source == "t3" else self.bytes


def _zeros(element: ir.Type, lanes: int, registers: int = 1) -> Callable[[], list[Value]]:
    return lambda: [typed(0, vector(element, lanes))] * registers


def _as_is(partials: list[Value]) -> Value:
    return partials[0]


_AVX2 = ("avx2", "fma", "bmi2", "popcnt")
_AVX512 = ("avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vbmi", "avx512vnni", "avx512vpopcntdq")

# A byte counter gains at most 16 a step. A 16-bit sum gains at most 255 * 2 for each product in it.
_NEON_BITS = BitProduct(
    "popcount", 4, 2, 4, 15, op.uaddlp, counter=lambda bits: bits.view(I8), carry=op.carry_by_select
)

_MADDUBS = (4, 8, op.vpmaddwd, _zeros(I16, 16), op.vpmaddubsw)
_VNNI = (16, 2, 8, None, _as_is, _zeros(I32, 16), op.vpdpbusd)
_ICE_LAKE = InstructionSet(
    "avx512",
    "x86_64",
    _AVX2 + _AVX512,
    ByteProduct("vnni", *_VNNI),
    BitProduct("popcount", 16, 2, 4, None, _as_is, counter=lambda bits: bits, carry=op.carry_by_vpternlog),
    op.look_up_by_vpermb,
    masked=True,
    low_bytes=op.low_bytes_by_vpermb,
)

# Best first within each machine.
INSTRUCTION_SETS = (
    # Only AMD has SSE4a. Its cores have four vector ports, of which two multiply.
    replace(
        _ICE_LAKE,
        name="avx512-zen",
        features=(*_ICE_LAKE.features, "sse4a"),
        paired=PairedProduct("pairs", *_VNNI),
    ),
    _ICE_LAKE,
    InstructionSet(
        "avx2",
        "x86_64",
        _AVX2,
        ByteProduct("maddubs", 8, 2, *_MADDUBS),
        LookupProduct("shuffle", 16, 2, 8, 256, _as_is, op.vpshufb),
        op.look_up_by_vpshufb,
        low_bytes=op.low_bytes_by_vpackus,
        skipping=SkippingProduct("skipping", 8, 16, *_MADDUBS),
    ),
    InstructionSet(
        "dotprod",
        "aarch64",
        ("neon", "dotprod"),
        ByteProduct("udot", 4, 2, 8, None, _as_is, _zeros(I32, 4), op.udot),
        _NEON_BITS,
        op.look_up_by_tbx,
    ),
    InstructionSet(
        "neon",
        "aarch64",
        ("neon",),
        ByteProduct("umlal", 4, 2, 4, 32, op.uaddlp, _zeros(I16, 8, 2), op.umlal),
        _NEON_BITS,
        op.look_up_by_tbx,
    ),
)
MACHINES = tuple(dict.fromkeys(isa.machine for isa in INSTRUCTION_SETS))


def instruction_sets_of(machine: str) -> list[InstructionSet]:
    return [isa for isa in INSTRUCTION_SETS if isa.machine == machine]
