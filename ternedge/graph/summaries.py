"""A table of layers, for a file or a model."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from ternedge.files import PathLike
from ternedge.format.manifest import LayerRecord, TensorSpec
from ternedge.format.schema import Schema
from ternedge.graph.reading import read_model
from ternedge.tables import aligned


@dataclass(frozen=True)
class Summary:
    """`exact` says whether every output is the same bits everywhere; only a file knows, so else it is None."""

    layers: tuple[LayerRecord, ...]
    kind: str = "network"
    inputs: tuple[TensorSpec, ...] = ()
    outputs: tuple[TensorSpec, ...] = ()
    schema: Schema = field(default_factory=Schema)
    file_bytes: int | None = None
    exact: bool | None = None
    inexact: tuple[str, ...] = ()

    @property
    def ternary_weights(self) -> int:
        return sum(math.prod(layer.shape) for layer in self.layers if layer.bytes and layer.bits < 2)

    def __str__(self) -> str:
        rows = [("layer", "operator", "weights", "bits", "bytes", "MACs", "zeros", "")]
        rows += [_row(layer) for layer in self.layers]
        lines = [aligned(rows, "<<<>>>><"), ""]
        lines += [f"input   {spec}" for spec in self.inputs]
        lines += [f"output  {spec}{_promise(spec)}" for spec in self.outputs]
        for title, names in (("columns", self.schema.columns), ("labels ", self.schema.labels)):
            if names:
                lines.append(f"{title} {', '.join(names[:12])}{f', ... ({len(names)})' * (len(names) > 12)}")
        size = "" if self.file_bytes is None else f" in a file of {self.file_bytes:,} bytes"
        lines.append(f"{self.ternary_weights:,} ternary weights{size}")
        if self.exact is not None:
            held = f"held to a tolerance, because of {', '.join(self.inexact)}"
            lines.append("exact: the same bits on every device" if self.exact else held)
        return "\n".join(lines)


def summarise_file(path: PathLike) -> Summary:
    manifest = read_model(path).manifest
    exact = not any(spec.tolerance for spec in manifest.outputs)
    return Summary(
        manifest.layers,
        manifest.kind,
        manifest.inputs,
        manifest.outputs,
        manifest.schema,
        Path(path).stat().st_size,
        exact,
        manifest.inexact,
    )


def _row(layer: LayerRecord) -> tuple[str, str, str, str, str, str, str, str]:
    return (
        layer.name,
        layer.operator,
        "x".join(map(str, layer.shape)),
        f"{layer.bits:g}",
        f"{layer.bytes:,}" if layer.bytes else "tied",
        f"{layer.macs:,}" if layer.macs else "",
        f"{layer.zeros:.0%}" if layer.bits < 32 else "",
        layer.reason,
    )


def _promise(spec: TensorSpec) -> str:
    if not spec.tolerance:
        return ", exact"
    if spec.dtype.startswith("float"):
        return f", within {spec.tolerance:.2%} of its largest value"
    return ", may differ at near ties"
