"""What a file says about itself, stored as JSON in its metadata."""

from dataclasses import dataclass, field
from typing import Literal

from ternedge.format.schema import Schema

FORMAT_VERSION = 1
BATCH = "batch"

Dtype = Literal["float32", "float64", "float16", "int64", "int32", "int16", "int8", "uint8", "bool"]


@dataclass(frozen=True)
class TensorSpec:
    """An input or an output. A name in `shape` is a dynamic axis.

    `limits` are the least and greatest values that an integer input may hold, and `axis_limits` the least
    and greatest sizes of a dynamic axis. `tolerance` is 0 for an output that is the same everywhere;
    otherwise it is the largest difference between two platforms, as a share of its largest magnitude.
    """

    name: str
    dtype: Dtype
    shape: tuple[int | str, ...]
    limits: tuple[int, int] | None = None
    axis_limits: dict[str, tuple[int, int]] = field(default_factory=dict)
    tolerance: float = 0.0

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype} [{', '.join(map(str, self.shape))}]"


@dataclass(frozen=True)
class LayerRecord:
    """One layer that has weights. `bytes` is 0 where they are tied to an earlier layer's.

    `macs` counts one row of the example. `reason` says why the layer is not ternary.
    """

    name: str
    operator: str
    shape: tuple[int, ...]
    bits: float
    bytes: int
    macs: int = 0
    zeros: float = 0.0
    reason: str = ""


@dataclass(frozen=True)
class Probe:
    """How to generate one synthetic input."""

    shape: tuple[int, ...]
    low: float
    high: float


@dataclass(frozen=True)
class SelfCheck:
    """Torch's answers to the probes: a sample of each output, as little-endian bytes."""

    seed: int
    probes: tuple[Probe, ...]
    answers: tuple[bytes, ...] = ()


@dataclass(frozen=True)
class Manifest:
    """`kind` is "network", "ternary_mlp" or "k_head". `inexact` names the operators that need a tolerance.

    `digests` has the digest of each node of ours, by name.
    """

    kind: str
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    layers: tuple[LayerRecord, ...]
    self_check: SelfCheck
    inexact: tuple[str, ...] = ()
    schema: Schema = field(default_factory=Schema)
    digests: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (self.inputs and self.outputs):
            raise ValueError("a model needs an input and an output")  # msgspec reports this as invalid data
