"""What `benchmark` reports."""

from dataclasses import dataclass

from ternedge.runtime.timing import format_seconds
from ternedge.tables import aligned

OURS, BODIES = "ternedge", "ternedge, no library"


@dataclass(frozen=True)
class Entry:
    """One way to run the model. `time_ratio` is its median over that of the first entry, which is ours."""

    name: str
    file_bytes: int
    median_seconds: float
    p99_seconds: float
    calls: int
    rows_per_second: float
    time_ratio: float
    load_seconds: float | None = None
    resident_bytes: int | None = None
    peak_bytes: int | None = None


@dataclass(frozen=True)
class LayerKernel:
    layer: str
    operator: str
    kernel: str


@dataclass(frozen=True)
class BenchReport:
    """`speedup` is over `best_stock`, the fastest of onnxruntime's quantized twins; None if none was made."""

    inputs: dict[str, tuple[int, ...]]
    threads: int
    instruction_set: str | None
    entries: tuple[Entry, ...]
    best_stock: str | None
    speedup: float | None
    layers: tuple[LayerKernel, ...]
    skipped: dict[str, str]

    @property
    def headline(self) -> str:
        ours = f"{format_seconds(self.entries[0].median_seconds)} a call"
        if self.speedup is None:
            return ours
        return f"{ours}, {self.speedup:.2f}x the speed of onnxruntime's best twin ({self.best_stock})"

    def __str__(self) -> str:
        shapes = ", ".join(f"{name} {list(shape)}" for name, shape in self.inputs.items())
        threads = f"{self.threads} thread{'s' * (self.threads > 1)}"
        setting = f"{shapes}; {threads}; {self.instruction_set or 'no'} kernels"
        layers = [("layer", "operator", "runs on"), *((k.layer, k.operator, k.kernel) for k in self.layers)]
        entries = [("", "median", "p99", "rows/s", "time", "file", "load", "memory", "peak")]
        entries += map(_row, self.entries)
        parts = [aligned(layers, "<<<")] if self.layers else []
        parts += [f"{setting}\n{aligned(entries, '<>>>>>>>>')}"]
        notes = [
            f"not timed: {', '.join(name for name, why in self.skipped.items() if why == reason)} ({reason})"
            for reason in dict.fromkeys(self.skipped.values())
        ]
        return "\n\n".join([*parts, "\n".join([*notes, self.headline])])


def format_bytes(count: int | None) -> str:
    if count is None:
        return ""
    return f"{count / 1e6:,.1f} MB" if count >= 1e6 else f"{max(count, 0) / 1e3:.0f} KB"


def _row(entry: Entry) -> tuple[str, str, str, str, str, str, str, str, str]:
    return (
        entry.name,
        format_seconds(entry.median_seconds),
        format_seconds(entry.p99_seconds),
        f"{entry.rows_per_second:,.{0 if entry.rows_per_second >= 100 else 1}f}",
        f"{entry.time_ratio:.2f}x",
        format_bytes(entry.file_bytes),
        "" if entry.load_seconds is None else format_seconds(entry.load_seconds),
        format_bytes(entry.resident_bytes),
        format_bytes(entry.peak_bytes),
    )
